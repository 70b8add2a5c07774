"""A trace of one trajectory, made into a function of many, on any device."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.func import vmap

from gil_lightning.engines.base import Unsupported
from gil_lightning.engines.operator_trace import Call, OperatorTrace, Slot, aten, listed, swapped

BY_VALUE = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)


class Step(NamedTuple):
    call: Call
    widens: bool  # its result is the same for all trajectories, and will be overwritten by each
    last_uses: list[int]


def _reached(trace: OperatorTrace, memories: set[int]) -> set[int]:
    """Those storages, and all that are computed from them, also by writing in place."""
    reached, before = set(memories), None
    while before != len(reached):
        before = len(reached)
        for call in trace.calls:
            if any(trace.memory[slot] in reached for slot in call.reads):
                reached |= {trace.memory[slot] for slot in (*call.results, *call.writes) if slot is not None}
    return reached


def _refuse_choices(trace: OperatorTrace, call: Call) -> None:
    """Raises Unsupported if the call's result or its shape must be read back by the host."""
    is_by_value = any(tag in call.operator.tags for tag in BY_VALUE)
    if call.operator is aten.index.Tensor:
        is_by_value = any(trace.values[slot].dtype == torch.bool for slot in call.reads[1:])
    if is_by_value:
        raise Unsupported(
            f"what it does next depends on a tensor's values, by {call.operator.overloadpacket}"
        )


def _placed(call: Call, device: torch.device, is_written_later: bool) -> Call:
    if call.operator in (aten.view.default, aten._unsafe_view.default) and not is_written_later:
        return call._replace(operator=aten.reshape.default)  # a batch may lie otherwise in memory
    if any(argument.name == "device" and argument.kwarg_only for argument in call.operator._schema.arguments):
        return call._replace(kwargs=call.kwargs | {"device": device})
    return call


class Replay:
    """A trace as a batched function. What depends on no input is taken from the trace as a constant."""

    def __init__(self, trace: OperatorTrace, device: torch.device) -> None:
        memory, outside = trace.memory, trace.outside
        last_write = {memory[slot]: i for i, call in enumerate(trace.calls) for slot in call.writes}
        if last_write.keys() & {memory[slot] for slot in outside}:
            raise Unsupported("it changes a weight or a buffer as it runs")
        varying = _reached(trace, {memory[slot] for slot in trace.inputs})
        computed = _reached(trace, varying | last_write.keys())
        if any(memory[slot] in varying for slot in outside - set(trace.inputs)):
            raise Unsupported("it keeps a view of one of its weights or buffers")
        self.inputs, self.outputs, self.steps = trace.inputs, trace.outputs, list[Step]()
        needed = set(trace.outputs)
        for i, call in reversed(list(enumerate(trace.calls))):
            results = [slot for slot in call.results if slot is not None]
            if reads_varying := any(memory[slot] in varying for slot in call.reads):
                _refuse_choices(trace, call)
            if call.writes or any(memory[slot] in computed and slot in needed for slot in results):
                is_written_later = any(last_write.get(memory[slot], -1) > i for slot in results)
                widens = not reads_varying and any(memory[slot] in varying for slot in results)
                last_uses = [*{*call.reads, *results} - needed]
                self.steps.append(Step(_placed(call, device, is_written_later), widens, last_uses))
                needed |= set(call.reads)
        self.steps.reverse()
        self.constants = {
            slot: trace.values[slot].to(device) for slot in needed if memory[slot] not in computed
        }

    def _one(self, *inputs: Tensor) -> list[Tensor]:
        held = self.constants | dict(zip(self.inputs, inputs, strict=True))

        def value(slot: Slot) -> Tensor:
            return held[slot.index]

        for call, widens, last_uses in self.steps:
            results: Sequence[Any] = listed(
                call.operator(*swapped(call.args, Slot, value), **swapped(call.kwargs, Slot, value))
            )
            for slot, x in zip(call.results, results, strict=True):
                if slot is not None and widens:
                    held[slot] = inputs[0].new_empty_strided(x.shape, x.stride(), dtype=x.dtype).copy_(x)
                elif slot is not None:
                    held[slot] = x
            for slot in last_uses:
                del held[slot]
        return [held[slot] for slot in self.outputs]

    @torch.no_grad()
    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The outputs for a batch. Each input and output has one more axis than in the trace, the first."""
        with warnings.catch_warnings():  # what it cannot batch, it loops over
            warnings.filterwarnings("ignore", "There is a performance drop")
            return vmap(self._one)(*inputs)
