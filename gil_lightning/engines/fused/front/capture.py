"""Traces a predictor with its objective, or with its predictions fed back to generate."""

import copy
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.base import Unsupported
from gil_lightning.engines.fused.front import arithmetic, hidden_state, layers  # noqa: F401  (they add rules)
from gil_lightning.engines.fused.front.boxes import Untraceable, floats
from gil_lightning.engines.fused.front.rolling import Roller
from gil_lightning.engines.fused.front.signature import signature
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.fused.front.tracer import LIBRARIES, Tracer
from gil_lightning.engines.fused.graph import Graph, Node, View, fingerprint, ordered, reachable
from gil_lightning.models.draws import Draws
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Objective

SHORT, LONG, LONG_GENERATING = 16, 1024, 256  # steps, for traces of models that treat all steps alike
KEPT = 256
_traces: dict[Any, "Captured | str"] = {}  # by a task's key and the steps, the latest last
_enough: dict[Any, tuple[int, str]] = {}  # for such a model, the steps that gave the same graph as all did


class Columns(NamedTuple):
    """What the compiled code is told at each step, in this order."""

    step: Any
    counted: Any  # 1 where the prediction counts
    fed: Any  # 1 where the last prediction is fed back
    forcing: Any
    target: Any  # [D]
    x: Any  # [C]

    def joined(self) -> np.ndarray:
        """[N, T, all columns]."""
        singles = [np.broadcast_to(column, self.x.shape[:2])[..., None] for column in self[:4]]
        return np.concatenate([*singles, self.target, self.x], 2, dtype=np.float32)


class Task(NamedTuple):
    predictor: Predictor
    columns: int
    objective: Objective | None = None  # without one, it generates
    input_noise: float = 0.0

    def key(self) -> Any:
        """Equal for tasks that differ only in their trained weights. Else it is equal to no other."""
        model = self.predictor
        own = list(map(model.get_parameter, model.per_trajectory))
        return signature(self, own) or object(), repr(hidden_state.snapshot(model))


@dataclass(eq=False)
class Captured:
    graph: Graph
    result: View  # each step's errors, or its predictions
    step: View
    reach: int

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
    def treats_steps_alike(self) -> bool:
        return not (self.leaves("table") or self.leaves("attend"))

    def equals(self, other: "Captured") -> bool:
        pairs = zip(self.nodes, other.nodes, strict=False)
        return self.fingerprint == other.fingerprint and all(
            np.array_equal(a.values, b.values) for a, b in pairs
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
    """As `Objective.__call__` and `Predictor.generate` do, with any loop through the predictions closed."""
    objective, dim = task.objective, model.dim
    now, inputs = given.x[..., :dim], given.x[..., dim:]
    if draws and task.input_noise:
        now = now + trace.number("setting", task.input_noise) * draws.noise(trace.steps, dim)
    predictions, keep = trace.promise(model.outputs if objective else dim)
    if objective is None or objective.feeds_back:
        last = trace.pinned(torch.cat([torch.zeros_like(now[:, :1]), predictions[:, :-1, :dim]], 1))
        if objective:
            flat = (each.flatten(0, 1) for each in (now, last, given.forcing))
            last = objective.feed(*flat).view(now.shape)
        now = torch.where(given.fed, last, now)
    keep(model(torch.cat([now, inputs], -1), draws))
    if objective is None:
        return predictions
    return objective.errors(model, predictions, given.target, given.counted)


def _trace(task: Task, model: Predictor, steps: int) -> Captured:
    trace, boxes, first = Trace(2, steps), {}, 0
    originals, stand_ins = dict(task.predictor.named_parameters()), {}
    for name, p in model.named_parameters():
        if originals[name].requires_grad:
            own = name in model.per_trajectory and task.objective is not None
            shape = (trace.count, *p.shape[1:]) if own else p.shape
            size = p[0].numel() if own else p.numel()
            boxes[name] = trace.leaf("own" if own else "weight", size, name, own, stepwise=False).view(shape)
            p.requires_grad_(False).data = stand_ins[id(originals[name])] = boxes[name].clone()
    parts = []
    for size in (1, 1, 1, 1, model.dim, task.columns):
        parts.append(trace.leaf("data", size, first))
        first += size
    draws = _draws(trace, trace.leaf("trajectory", 1, stepwise=False).view(-1)) if task.objective else None
    with hidden_state.no_python_randomness(), (tracer := Tracer(trace, stand_ins)).tracing():
        result = _run(task, model, trace, Columns(*parts), draws)
    for name, p in model.named_parameters():
        if name in boxes and not np.array_equal(floats(p.data), floats(boxes[name])):
            raise Untraceable(f"changes its weight {name.removeprefix('network.')} as it runs")
    if any(floats(tensor).tobytes() != before for tensor, before in tracer.detached):
        raise Untraceable("changes a tensor through .data or .detach()")
    end = trace.promise(model.dim)[1](result)
    graph = Graph()
    roller = Roller(trace, graph, graph.node("data", 1, [], 0, stepwise=True))
    return Captured(graph, roller.roll(end), roller.step, roller.reach)


def copied(task: Task) -> Predictor:
    held = [value for module in task.predictor.modules() for value in vars(module).values()]
    derived = {id(x): x.detach().clone() for x in held if isinstance(x, Tensor) and not x.is_leaf}
    model = copy.deepcopy(task.predictor, derived)
    return model if task.objective else model.eval()


def _stateless(task: Task, steps: int) -> Captured:
    """A model may fill a cache in its first call, so long as its second does the same sums."""
    model = copied(task)
    before = hidden_state.snapshot(model)
    captured = _trace(task, model, steps)
    if changed := hidden_state.changes(before, before := hidden_state.snapshot(model)):
        with suppress(Untraceable):
            is_same = captured.equals(_trace(task, model, steps))
            if is_same and not hidden_state.changes(before, hidden_state.snapshot(model)):
                return captured
        raise Untraceable(f"keeps {changed[0]} from one call to the next")
    return captured


def _settles(task: Task) -> bool:
    """Whether a cell's state soon holds nothing but fresh tensors, so that no later step can differ."""
    if task.predictor.has_forward or task.predictor.step_draws:
        return False
    model, state, outlines = copied(task), None, []
    with torch.enable_grad():
        for _ in range(SHORT // 2):
            _, state = model.step(torch.ones(2, task.columns, requires_grad=True).clone(), state)
            outlines.append((signature(state), hidden_state.snapshot(model)))
    return outlines[-1][0] is not None and outlines[-1] == outlines[-2]


def _shortest(task: Task, steps: int) -> Captured:
    """A long trace is slow, and says no more than a short one of a model that treats all steps alike.

    What is not traced is still checked: every step is held against PyTorch before the code is used.
    """
    key, long = task.key(), LONG if task.objective else LONG_GENERATING

    def traced(steps: int) -> Captured:
        try:
            found = _traces.pop((key, steps), None) or _stateless(task, steps)
        except Untraceable as error:
            found = _words(error)
        _traces[key, steps] = found
        if len(_traces) > KEPT:
            del _traces[next(iter(_traces))]
        if isinstance(found, str):
            raise Untraceable(found)
        return found

    def suffices(captured: Captured, steps: int) -> bool:
        return captured.treats_steps_alike and 2 * captured.reach < steps

    if steps <= SHORT or (_settles(task) and suffices(traced(SHORT), SHORT)):
        return traced(min(steps, SHORT))
    alike = hidden_state.identity(task.predictor), type(task.objective), min(steps, long)
    if alike in _enough and (captured := traced(_enough[alike][0])).fingerprint == _enough[alike][1]:
        return captured
    captured = traced(min(steps, long))
    for enough in (SHORT, long // 2):
        if suffices(captured, enough) and enough < steps:
            with suppress(Untraceable):
                if captured.equals(traced(enough)):
                    _enough[alike] = enough, captured.fingerprint
                    return traced(enough)
    return traced(steps)


def _words(error: Untraceable) -> str:
    return f"{error}{'' if ', line ' in str(error) else _line(error)}"


def _line(error: Exception) -> str:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(LIBRARIES)
    ]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""


def capture(task: Task, steps: int) -> Captured:
    try:
        for name, p in task.predictor.named_parameters():
            if p.dtype != torch.float32 or p.device.type != "cpu":
                kind = "complex" if p.is_complex() else f"{p.dtype} on {p.device}"
                raise Untraceable(f"has a weight that is {kind}, {name.removeprefix('network.')}")
        if task.objective:
            hidden_state.refuse_hooks(task.predictor)
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            return _shortest(task, steps)
    except Untraceable as error:
        raise Unsupported(f"it {_words(error)}") from None
    except Exception as error:  # the model's own code, which may do anything with what it is handed
        reason = (str(error).splitlines() or [""])[0]
        raise Unsupported(f"it cannot be traced{_line(error)}: {type(error).__name__}: {reason}") from error
