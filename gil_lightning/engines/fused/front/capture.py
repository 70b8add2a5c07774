"""Traces a predictor with its objective, or with its predictions fed back to generate."""

import contextlib
import math
import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gil_lightning.engines.base import Unsupported, real_size
from gil_lightning.engines.fused.front import (  # noqa: F401  (most only add rules)
    complex_numbers,
    fourier,
    hidden_state,
    layers,
    matrices,
    noise,
    polynomials,
    selection,
    torch_gradients,
)
from gil_lightning.engines.fused.front.guards import TRIED_STEPS, Guard, Trial, require_idle
from gil_lightning.engines.fused.front.proxies import Untraceable, floats
from gil_lightning.engines.fused.front.rolling import LoopRoller
from gil_lightning.engines.fused.front.task import Task
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.fused.front.tracer import LIBRARIES, Needs, Tracer
from gil_lightning.engines.fused.graph import Graph, Node, View, fingerprint, ordered, reachable, walked
from gil_lightning.engines.operators import has_gradient_hooks, tensors_of
from gil_lightning.models.draws import Draws
from gil_lightning.models.predictor import Predictor

SHORT, LONG, LONG_GENERATING = 16, 1024, 256  # steps, for traces of models that treat all steps alike
CHECKED = 40  # steps that are compared with PyTorch, past those that a graph treats specially
TRACED = 2  # trajectories
KEPT = 256
_traces: dict[Any, "Captured | str"] = {}  # each trace or refusal by its task's key, the latest last
_alike: dict[Any, tuple[int, int, str]] = {}  # by outline: two lengths with one graph, and its fingerprint


class Columns(NamedTuple):
    """The data that the compiled code reads at each step, in this order."""

    step: Any
    counted: Any  # 1 where the prediction counts
    fed: Any  # 1 where the last prediction is fed back
    forcing: Any
    target: Any  # [D]
    x: Any  # [C]

    def joined(self) -> np.ndarray:
        """All the columns side by side, [N, T, ·]."""
        singles = [np.broadcast_to(column, self.x.shape[:2])[..., None] for column in self[:4]]
        return np.concatenate([*singles, self.target, self.x], 2, dtype=np.float32)


@dataclass(eq=False)
class Captured:
    """The graph of one step of a task."""

    result: View  # each step's errors, or its predictions
    step: View
    reach: int  # the furthest step back that it reads, or the latest that it treats specially
    steps: int  # that were traced
    inputs: tuple[str, ...] = ()  # the buffers whose values `bound` fills in
    guards: Mapping[Guard, str] = field(default_factory=dict)  # where it asks how much a mask picks
    has_foreign_code: bool = True  # a user's, which may do anything with the size of its input
    alike_up_to: float = 0  # the model is known to compute this graph at any length up to this one
    template: "Captured | None" = None  # what it was bound from
    buffers: dict[str, np.ndarray] = field(default_factory=dict)  # the values that were filled in

    @property
    def shared(self) -> "Captured":
        """The one object that stands for this trace, whatever the buffers hold."""
        return self.template or self

    def steps_to_check(self, steps: int, context: int = 0) -> int:
        """How many of those steps must be compared with PyTorch, to know that the graph is right for all."""
        enough = context + CHECKED + 2 * self.reach
        if not self.has_foreign_code:
            return min(steps, enough)
        return min(steps, max(enough, self.steps)) if steps <= self.shared.alike_up_to else steps

    def bound(self, buffers: Mapping[str, Tensor]) -> "Captured":
        """The same graph, with the present values of those buffers as its constants."""
        if not self.inputs:
            return self
        shared = self.shared
        bound = replace(
            shared, template=shared, buffers={n: floats(buffers[n]).flatten() for n in self.inputs}
        )
        bound.nodes, bound.fingerprint = shared.nodes, shared.fingerprint
        bound.is_recurrent = shared.is_recurrent
        return bound

    def constant(self, node: Node) -> np.ndarray:
        """The values of one of its constants."""
        return (
            self.buffers.get(node.detail[1], node.values) if isinstance(node.detail, tuple) else node.values
        )

    @cached_property
    def nodes(self) -> list[Node]:
        return reachable([self.result.node, self.step.node])

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.nodes) + self.result.places.tobytes().hex()

    @cached_property
    def is_recurrent(self) -> bool:
        return ordered(self.nodes, through_delays=True) is None

    def leaves(self, op: str) -> list[Node]:
        return [node for node in self.nodes if node.op == op]

    @property
    def draws(self) -> bool:
        """Whether the model draws from torch's generator."""
        return any(node.detail == "rate" for node in self.leaves("constant"))

    @property
    def treats_steps_alike(self) -> bool:
        return not (self.leaves("table") or self.leaves("attend"))

    @property
    def tells_trajectories_apart(self) -> bool:
        """Whether a lane, or a vector of steps, must keep to one trajectory."""
        return any(map(self.leaves, ("own", "trajectory", "pairs")))

    def equals(self, other: "Captured") -> bool:
        """Whether it is the same graph, in whatever order its nodes were made."""
        ours, theirs = (walked([each.result.node, each.step.node]) for each in (self, other))
        return (
            fingerprint(ours) == fingerprint(theirs)
            and np.array_equal(self.result.places, other.result.places)
            and all(np.array_equal(a.values, b.values) for a, b in zip(ours, theirs, strict=True))
        )


def _draws(trace: Trace, trajectory: Tensor) -> Draws:
    made: dict[tuple[int, int], Tensor] = {}

    class Traced(Draws):
        def uniform(self, site: int, steps: int, units: int) -> Tensor:
            if (site, units) not in made:
                made[site, units] = trace.leaf("uniform", units, site)
            return made[site, units][:, self.first : self.first + steps].clone()

    return Traced(None, trajectory)  # type: ignore[arg-type]


def _run(task: Task, model: Predictor, trace: Trace, given: Columns, draws: Draws | None) -> Tensor:
    """Each step's errors or predictions, as `Objective.__call__` or `Predictor.generate` computes them."""
    objective, dim = task.objective, model.dim
    now, inputs = given.x[..., :dim], given.x[..., dim:]
    if draws and task.input_noise:
        now = now + trace.number("setting", task.input_noise) * draws.noise(trace.steps, dim)
    predictions, define = trace.placeholder(model.outputs if objective else dim)
    if objective is None or objective.feeds_back:
        last = trace.pinned(torch.cat([torch.zeros_like(now[:, :1]), predictions[:, :-1, :dim]], 1))
        if objective:
            if not torch.is_inference_mode_enabled():
                last.requires_grad_()  # a model may ask whether its input has a gradient
            flat = (each.flatten(0, 1) for each in (now, last, given.forcing))
            last = objective.feed(*flat).view(now.shape)
        now = torch.where(given.fed, last, now)
    define(model(torch.cat([now, inputs], -1), draws))
    if objective is None:
        return predictions
    return objective.errors(model, predictions, given.target, given.counted)


def _trace(
    task: Task, model: Predictor, inputs: Collection[str], needs: Collection[str], steps: int, trial: Trial
) -> Captured:
    """Traces `model`, a copy of the task's. Its trained weights and the buffers `inputs` become proxies."""
    trace, proxies, first = Trace(TRACED, steps), {}, 0
    originals, substitutes = tensors_of(task.predictor), {}
    for name, x in tensors_of(model).items():
        is_trained = False
        if name in inputs:
            proxies[name] = trace.leaf("buffer", x.numel(), name, False, stepwise=False).view(x.shape)
        elif name in originals and isinstance(x, nn.Parameter) and originals[name].requires_grad:
            own = name in model.per_trajectory and task.objective is not None
            shape = (trace.count, *x.shape[1:]) if own else x.shape
            size, is_trained = real_size(x[0] if own else x), task.objective is not None
            leaf = trace.leaf("own" if own else "weight", size, name, own, stepwise=False)
            proxies[name] = (
                torch.view_as_complex(leaf.view(*shape, 2)) if x.is_complex() else leaf.view(shape)
            )
        else:
            continue
        x.requires_grad_("autograd" in needs and is_trained).data = substitutes[id(originals[name])] = (
            proxies[name].clone()
        )
    parts = []
    for size in (1, 1, 1, 1, model.dim, task.columns):
        parts.append(trace.leaf("data", size, first))
        first += size
    draws = _draws(trace, trace.leaf("trajectory", 1, stepwise=False).view(-1)) if task.objective else None
    tracer = Tracer(trace, substitutes, "autograd" in needs, trial)
    tracer.noise = noise.Noise(trace, task) if "noise" in needs else None
    with hidden_state.no_python_randomness(), tracer.tracing():
        result = _run(task, model, trace, Columns(*parts), draws)
    after = tensors_of(model)
    for name, before in proxies.items():
        if name not in after or not np.array_equal(floats(after[name].data), floats(before)):
            raise Untraceable(f"changes its weight {name.removeprefix('network.')} as it runs")
    if any(floats(tensor).tobytes() != before for tensor, before in tracer.detached):
        raise Untraceable("changes a tensor through .data or .detach()")
    end = trace.placeholder(model.dim)[1](result)
    graph = Graph()
    roller = LoopRoller(trace, graph, graph.node("data", 1, [], 0, stepwise=True))
    return Captured(roller.roll(end), roller.step, roller.reach, steps, tuple(inputs), tracer.guards.asked)


def _stateless(task: Task, steps: int, inputs: Collection[str], *needs: str) -> Captured:
    """The trace of a model that keeps no state. It may fill a cache, if its second call computes the same."""
    model = task.copy_of_model()
    before = hidden_state.snapshot(model, inputs)
    traced = partial(_trace, task, model, inputs, needs)
    try:
        captured = traced(steps, Trial())
    except Needs as more:
        return _stateless(task, steps, inputs, *needs, *more.args)
    if changed := hidden_state.changes(before, before := hidden_state.snapshot(model, inputs)):
        with suppress(Untraceable):
            is_same = captured.equals(traced(steps, Trial()))
            if is_same and not hidden_state.changes(before, hidden_state.snapshot(model, inputs)):
                changed = []
    if changed:
        raise Untraceable(f"keeps {changed[0]} from one call to the next")
    if captured.guards:
        key, short = (task.key(inputs), tuple(inputs)), min(steps, TRIED_STEPS)
        require_idle(captured.guards, lambda how: _cached((key, short, how), partial(traced, short, how)))
    captured.has_foreign_code = task.outline().has_foreign_code
    if task.objective and captured.has_foreign_code:
        task.refuse_custom_backward(steps)
    return captured


def _cached(key: Any, make: Callable[[], Captured]) -> Captured:
    """What `make` returns or refuses, remembered under that key."""
    try:
        found = _traces.pop(key, None) or make()
    except Untraceable as error:
        found = _words(error)
    _traces[key] = found
    if len(_traces) > KEPT:
        del _traces[next(iter(_traces))]
    if isinstance(found, str):
        raise Untraceable(found)
    return found


def _rounded_up(steps: int) -> int:
    """The length at which so many steps are traced, so that few traces serve all lengths."""
    return min(max(SHORT, 1 << (steps - 1).bit_length()), math.ceil(steps / LONG) * LONG)


def _uniform(task: Task, length: int, traced: Callable[[int], Captured]) -> Captured:
    """A short trace that gives the graph of `length` steps, since a long one is slow to make."""

    def suffices(captured: Captured, steps: int) -> bool:
        return captured.treats_steps_alike and 2 * captured.reach < steps

    if task.settles() and suffices(captured := traced(SHORT), SHORT):
        captured.alike_up_to = math.inf
        return captured
    outline, length = task.outline(), max(length, 2 * SHORT)
    enough, longest, known = _alike.get(outline, (0, 0, ""))
    if not enough < length <= longest or traced(enough).fingerprint != known:
        captured, longest = traced(length), length
        for enough in (SHORT, length // 2):
            with suppress(Untraceable):
                if suffices(captured, enough) and captured.equals(traced(enough)):
                    break
        else:
            raise Untraceable("does not treat all steps alike")
        _alike[outline] = enough, longest, captured.fingerprint
    captured = traced(enough)
    captured.alike_up_to = max(captured.alike_up_to, longest)
    return captured


def _with_inputs(task: Task, steps: int, inputs: tuple[str, ...]) -> Captured:
    """A trace that serves for `steps` steps, and for any values of the buffers `inputs`."""
    key, length = (task.key(inputs), inputs), _rounded_up(steps)

    def traced(steps: int) -> Captured:
        return _cached((key, "traced", steps), lambda: _stateless(task, steps, inputs))

    def by_length() -> Captured:
        with suppress(Exception):
            captured = traced(length)
            if not captured.has_foreign_code or steps == length or task.ignores_length(steps, length):
                return captured
        return traced(steps)

    if steps >= SHORT:
        with suppress(Exception):  # at another length than its data's, a model may raise anything
            long = min(length, LONG if task.objective else LONG_GENERATING)
            return _cached((key, "uniform", long), lambda: _uniform(task, long, traced))
    return _cached((key, steps), by_length)


def _most_general(task: Task, steps: int) -> Captured:
    """A trace with the buffers as inputs, unless it needs their values to branch, mask or look up."""
    buffers = task.buffers()
    ours = tuple(name for name in buffers if not name.startswith("network."))
    if len(ours) < len(buffers):
        with suppress(Exception):  # the model's own code may raise anything, and is tried again below
            captured = _with_inputs(task, steps, tuple(buffers))
            tables = [reachable([node.args[0].node]) for node in captured.leaves("lookup")]
            if all(any(node.op == "weight" for node in table) for table in tables):
                return captured.bound(buffers)
    return _with_inputs(task, steps, ours).bound(buffers)


def _words(error: Untraceable) -> str:
    return f"{error}{'' if ', line ' in str(error) else _line(error)}"


def _line(error: Exception) -> str:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((*LIBRARIES, contextlib.__file__))
    ]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""


def capture(task: Task, steps: int) -> Captured:
    """The task's graph, for trajectories of up to `steps` steps. Raises Unsupported."""
    try:
        for name, p in task.predictor.named_parameters():
            if p.dtype not in (torch.float32, torch.complex64) or p.device.type != "cpu":
                name = name.removeprefix("network.")
                raise Untraceable(f"has a weight that is {p.dtype} on {p.device}, {name}")
        if task.objective and has_gradient_hooks(task.predictor):
            raise Untraceable("has a hook on its gradients")
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            return _most_general(task, steps)
    except Untraceable as error:
        raise Unsupported(f"it {_words(error)}") from None
    except Exception as error:  # the model's own code, which may do anything with what it is handed
        reason = (str(error).splitlines() or [""])[0]
        raise Unsupported(f"it cannot be traced{_line(error)}: {type(error).__name__}: {reason}") from error
