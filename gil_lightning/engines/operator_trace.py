"""A record of the operators that a function calls."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gil_lightning.engines.operators import OperatorMode

aten = torch.ops.aten


@dataclass(frozen=True, slots=True)
class Slot:
    """The index of a tensor in a trace: one view of one storage."""

    index: int


class Call(NamedTuple):
    operator: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]
    reads: list[int]  # slots, as are the next two
    writes: list[int]  # in place
    results: list[int | None]


def swapped(value: Any, kind: type, swap: Callable[[Any], Any]) -> Any:
    """An operator's arguments, with each of one kind replaced."""
    if isinstance(value, list | tuple):
        return [swapped(item, kind, swap) for item in value]
    if isinstance(value, dict):
        return {key: swapped(item, kind, swap) for key, item in value.items()}
    return swap(value) if isinstance(value, kind) else value


def listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


def _written(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Iterator[Tensor]:
    for place, argument in enumerate(operator._schema.arguments if operator._schema.is_mutable else ()):
        if argument.alias_info and argument.alias_info.is_write:
            yield from listed(args[place] if place < len(args) else kwargs[argument.name])


def _out_of_place(operator: Any) -> Any:
    """The out-of-place form of an operator such as transpose_, which changes only a tensor's shape."""
    family = getattr(aten, operator.overloadpacket.__name__.removesuffix("_"))
    twins = (getattr(family, name) for name in family.overloads())
    names = [argument.name for argument in operator._schema.arguments]
    return next(twin for twin in twins if [argument.name for argument in twin._schema.arguments] == names)


class OperatorTrace(OperatorMode):
    """The ATen calls made under it. It keeps every tensor alive, so that no two storages share an address."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.values: list[Tensor] = []  # by slot, as is the next
        self.memory: list[int] = []
        self._slots: dict[tuple[Any, ...], int] = {}
        self.inputs = [self.slot(tensor) for tensor in inputs]
        self.outputs: list[int] = []
        self.outside = set(self.inputs)  # the slots that no call has made

    @staticmethod
    def of(function: Callable[[], Sequence[Tensor]], inputs: Sequence[Tensor]) -> "OperatorTrace":
        with OperatorTrace(inputs) as trace:
            outputs = function()
        trace.outputs = [trace.slot(tensor) for tensor in outputs]
        return trace

    def slot(self, x: Tensor) -> int:
        key = x.untyped_storage()._cdata, x.storage_offset(), x.shape, x.stride(), x.dtype, x.is_conj()
        if key not in self._slots:
            self._slots[key] = len(self.values)
            self.values.append(x.detach())
            self.memory.append(key[0])
        return self._slots[key]

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, reads = kwargs or {}, list[int]()

        def read(tensor: Tensor) -> Slot:
            known = len(self.values)
            reads.append(self.slot(tensor))
            self.outside.update(range(known, len(self.values)))
            return Slot(reads[-1])

        if operator is aten.lift_fresh.default:  # of torch.tensor(...), which must stay as it was made
            operator = aten.clone.default
        noted, given = operator, swapped([args, kwargs], Tensor, read)
        if torch.Tag.inplace_view in operator.tags:
            noted = _out_of_place(operator)
        writes = [self.slot(tensor) for tensor in _written(noted, args, kwargs)]
        result = operator(*args, **kwargs)
        results = [self.slot(x) if isinstance(x, Tensor) else None for x in listed(result)]
        if writes or results != reads:  # not a mere alias
            self.calls.append(Call(noted, given[0], given[1], reads, writes, results))
        return result

    def fingerprint(self, with_shapes: bool = True) -> str:
        """A digest that is equal for two traces which compute the same function of their inputs."""
        shapes = [self.values[i].shape for i in self.inputs if with_shapes]
        digest = hashlib.sha256(repr([self.calls, shapes]).encode())
        for slot in sorted(self.outside - set(self.inputs)):
            digest.update(self.values[slot].numpy(force=True).tobytes())
        return digest.hexdigest()
