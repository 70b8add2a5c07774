"""The record of a model's arithmetic, sorted by trajectory and step.

An operation on whole sequences is one family, with a member for every step. So are the calls that a Python
loop over time makes from one place. A member belongs to the latest step that its operands come from.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import NEVER, Origins, Proxies, Untraceable, as_proxies, floats
from gil_lightning.engines.fused.graph import in_order_of_appearance

SPAN = 1 << 32


class Reads(NamedTuple):
    """An operand: for each element wire * SPAN + the steps back to it, or -1 and a constant's value."""

    code: np.ndarray
    value: np.ndarray


@dataclass(eq=False)
class Family:
    op: str
    size: int
    stepwise: bool
    first_wire: int
    detail: Any = None
    line: str = ""
    steps: list[int] = field(default_factory=list)
    reads: list[list[Reads]] = field(default_factory=list)  # for each call its operands, [step, row, K]


def _reads(origins: Origins, step: Any) -> Reads:
    back = np.where(origins.step < 0, 0, step - origins.step)
    return Reads(np.where(origins.wire < 0, -1, origins.wire.astype(np.int64) * SPAN + back), origins.value)


def _along_an_axis(labels: np.ndarray, fewest: int) -> np.ndarray | None:
    """The largest label at each place of the axis along which they vary most, in a shape to broadcast."""
    axes = range(labels.ndim)
    lines = [labels.max(tuple(a for a in axes if a != axis), keepdims=True) for axis in axes]
    best = max(lines, key=lambda line: len(np.unique(line)), default=labels)
    return best if len(np.unique(best[best >= 0])) >= fewest else None


class Trace:
    def __init__(self, count: int, steps: int) -> None:
        self.count, self.steps, self.proxies = count, steps, Proxies()
        self.families: list[Family] = []
        self.place: Callable[[], tuple[Hashable, str]] = lambda: (None, "")  # the call's stack, and its line
        self._reasons = ["reads past the last step"]
        self._in_loops: dict[Hashable, list[Family]] = defaultdict(list)
        self._on_tails: set[Hashable] = (
            set()
        )  # the call sites that have worked on all steps but the first few
        self._timeless: dict[Hashable, Family] = {}
        self._results: dict[Hashable, np.ndarray] = {}
        self._calls_in_loops = 0
        self._matrices: dict[Hashable, int] = {}
        self.matrices: list[Reads] = []

    def _family(self, op: str, size: int, stepwise: bool, detail: Any) -> Family:
        wire = self.families[-1].first_wire + self.families[-1].size if self.families else 0
        self.families.append(Family(op, size, stepwise, wire, detail, self.place()[1]))
        return self.families[-1]

    def _proxies(self, family: Family, steps: Any, own: bool) -> np.ndarray:
        """New proxies for a family's results, [trajectory, step, feature]."""
        trajectory = np.arange(self.count)[:, None, None] if own else np.full((1, 1, 1), -1)
        return self.proxies.make(
            family.first_wire + np.arange(family.size), np.reshape(steps, (-1, 1)), trajectory
        )

    def leaf(self, op: str, size: int, detail: Any = None, own: bool = True, stepwise: bool = True) -> Tensor:
        """Proxies for an input of the graph, [N or 1, T or 1, size]."""
        family = self._family(op, size, stepwise, detail)
        return as_proxies(self._proxies(family, np.arange(self.steps) if stepwise else -1, own))

    def number(self, role: str, value: float) -> Tensor:
        """A constant that is always read from memory."""
        if (role, value) not in self._timeless:
            self._timeless[role, value] = self._family(role, 1, False, value)
        return as_proxies(self._proxies(self._timeless[role, value], -1, False)[0, 0, 0])

    def poison(self, shape: Sequence[int], reason: str) -> Tensor:
        """Proxies for what cannot be computed. They raise `reason` only if the loss needs them."""
        self._reasons.append(reason + self.place()[1])
        return as_proxies(np.full(shape, self.proxies.make(np.array(-1), NEVER + len(self._reasons) - 1, -1)))

    def placeholder(self, size: int) -> tuple[Tensor, Callable[[Tensor], Family]]:
        """A sequence [N, T, size] to use at once, and a function that says later what it is."""
        sequence, family = self.leaf("copy", size), self.families[-1]

        def define(x: Tensor) -> Family:
            origins, steps = self.proxies.open(x), np.arange(self.steps)[:, None]
            if (origins.step >= NEVER).any():
                raise Untraceable(self._reasons[origins.step.max() - NEVER])
            if (origins.step > steps).any():
                raise Untraceable("looks at later steps")
            if (
                (origins.trajectory >= 0) & (origins.trajectory != np.arange(self.count)[:, None, None])
            ).any():
                raise Untraceable("mixes trajectories")
            family.steps = list(range(self.steps))
            family.reads = [[self._shared(_reads(origins.each(lambda a: a[..., None]), steps[..., None]))]]
            return family

        return sequence, define

    def pinned(self, x: Tensor) -> Tensor:
        """A copy of x [N, T, size] in which each element belongs to the step at which it stands."""
        sequence, define = self.placeholder(x.shape[2])
        define(x)
        return sequence

    def spans_batch(self, x: Tensor) -> bool:
        """Whether each element belongs to a trajectory, and not all to the same."""
        owners = self.proxies.open(x).trajectory
        return bool(0 <= owners.min() < owners.max())

    def matrix(self, x: Any) -> int | None:
        """The index in `matrices` of a tensor that is the same for all steps and trajectories."""
        values = floats(x)
        key = values.shape, values.tobytes()
        if key not in self._matrices:
            origins = self.proxies.open(values)
            if origins.step.max() >= 0 or origins.trajectory.max() >= 0:
                return None
            self._matrices[key] = len(self.matrices)
            self.matrices.append(_reads(origins, 0))
        return self._matrices[key]

    @staticmethod
    def _shared(reads: Reads) -> Reads:
        """The reads of one trajectory. Raises Untraceable unless all trajectories read alike."""
        code, bits = reads.code, reads.value.view(np.int32)
        if (code[1:] != code[0]).any() or (bits[1:] != bits[0]).any():
            raise Untraceable("treats a trajectory by its place in the batch")
        return Reads(code[0], reads.value[0])

    def _assign_steps(self, step: np.ndarray) -> np.ndarray:
        """Each row's step, no earlier than its operands'. Past the end of a padded sequence it is NEVER."""
        sound = np.where(step >= NEVER, -1, step)
        seen = np.flatnonzero(np.bincount(sound.ravel() + 1)[1:])
        if len(seen) < 2:
            return np.maximum(step, sound.max())
        line = _along_an_axis(sound, min(len(seen), self.steps // 2 + 1))
        is_sequence = line is not None and line.size >= self.steps and (line >= 0).sum() == len(seen)
        if seen[0] and line is not None and np.array_equal(line.ravel(), np.arange(seen[0], self.steps)):
            site = self.place()[0]  # a parallel scan takes ever shorter tails of the sequence
            is_sequence |= site in self._on_tails
            self._on_tails |= {site} if len(seen) > self.steps // 2 else set()
        if len(seen) <= self.steps // 2 and not is_sequence:
            return np.maximum(step, sound.max())
        if line is None:
            return step
        flat = line.ravel()
        again = (flat >= 0) & (flat <= np.maximum.accumulate(np.r_[-1, flat[:-1]]))
        repeats = np.unique(flat[flat >= 0], return_counts=True)[1]
        if again.any() and (repeats.min() == repeats.max() or flat[: again.argmax()].max() < seen[-1]):
            return step  # the axis runs over more than steps
        return np.maximum(step, np.where(again, NEVER, flat).reshape(line.shape))

    def record(
        self, op: str, operands: Sequence[Any], width: int = 1, detail: Any = None, steps: Any = None
    ) -> Tensor:
        """Records an operation on operands [..., K], broadcast together, and returns [..., width]."""
        values = list(map(floats, operands))
        key = op, width, detail, *((x.shape, hash(x.tobytes())) for x in values)
        if key in self._results:  # a loop may work out the same thing again at every step
            return as_proxies(self._results[key])
        shape, calls = (*np.broadcast_shapes(*(x.shape[:-1] for x in values)), width), self._calls_in_loops
        if 0 in shape:
            return as_proxies(np.zeros(shape, int))
        try:
            result = self._record(op, [self.proxies.open(x) for x in values], width, detail, steps)
        except Untraceable as error:
            return self.poison(shape, str(error))
        if calls == self._calls_in_loops and op != "uniform":
            self._results[key] = result
        return as_proxies(result)

    def _record(self, op: str, opened: list[Origins], width: int, detail: Any, steps: Any) -> np.ndarray:
        step = trajectory = np.array(-1)
        for origins in opened:
            step = np.maximum(step, origins.step.max(-1))
            trajectory = np.maximum(trajectory, origins.trajectory.max(-1))
        if any(((c.trajectory != trajectory[..., None]) & (c.trajectory >= 0)).any() for c in opened):
            raise Untraceable("mixes trajectories")
        if steps is not None and ((step > steps) & (step < NEVER)).any():
            raise Untraceable("looks at later steps")
        reads_a_step = step.ravel() >= 0  # what all trajectories share is otherwise the same at every step
        shape, step = step.shape, self._assign_steps(step) if steps is None else np.maximum(step, steps)
        if trajectory.min() < 0 <= trajectory.max():
            line = _along_an_axis(trajectory, self.count)
            if line is not None and ((trajectory == line) | (trajectory < 0)).all():
                trajectory = np.broadcast_to(line, shape)
        step, trajectory = step.ravel(), trajectory.ravel()
        result = np.full((len(step), width), self.proxies.make(np.array(-1), max(NEVER, step.max()), -1))
        is_own = trajectory >= 0
        kind = np.where(step >= NEVER, 4, is_own + 2 * np.where(is_own, step >= 0, reads_a_step))
        rows_of = [
            np.broadcast_to(np.arange(c.wire[..., 0].size).reshape(c.wire.shape[:-1]), shape) for c in opened
        ]
        for which in np.flatnonzero(np.bincount(kind)[:4]):
            rows, (stepwise, own) = np.flatnonzero(kind == which), map(bool, divmod(which, 2))
            rows = self._arranged(rows, trajectory[rows], step[rows]) if which else rows[None, None]
            reads = []
            for origins, places in zip(opened, rows_of, strict=True):
                picked = places.ravel()[rows]
                chosen = Origins(*(a.reshape(-1, a.shape[-1]).take(picked, 0) for a in origins))
                reads.append(self._shared(_reads(chosen, step[rows][..., None])))
            if stepwise:
                made = self._stepwise(op, width, detail, step[rows[0, :, 0]], reads, own)
            else:
                made = self._timeless_rows(op, width, detail, reads, own)
            result[rows.ravel()] = made.reshape(-1, width)
        return result.reshape(*shape, width)

    def _arranged(self, rows: np.ndarray, trajectory: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The rows, sorted into [trajectory, step, row]."""
        count = self.count if trajectory[0] >= 0 else 1
        slot = trajectory.clip(0) * (self.steps + 1) + step + 1
        sizes = np.bincount(slot, minlength=count * (self.steps + 1)).reshape(count, -1)
        if (sizes != sizes[0]).any():
            raise Untraceable("treats a trajectory by its place in the batch")
        if (sizes[sizes > 0] != sizes.max()).any():
            raise Untraceable("does more work at some steps than at others")
        return rows[np.argsort(slot, kind="stable")].reshape(count, -1, sizes.max())

    def _timeless_rows(self, op: str, width: int, detail: Any, reads: list[Reads], own: bool) -> np.ndarray:
        if op == "uniform":
            raise Untraceable("applies dropout to something that is the same at every step")
        content = np.concatenate([part[0] for r in reads for part in (r.code, r.value.view(np.int32))], 1)
        first, which = in_order_of_appearance(content)
        key = op, width, detail, own, content.shape[1], content[first].tobytes()
        if key not in self._timeless:
            family = self._timeless[key] = self._family(op, len(first) * width, False, detail)
            family.steps, family.reads = [0], [[Reads(r.code[:, first], r.value[:, first]) for r in reads]]
        return self._proxies(self._timeless[key], -1, own).reshape(-1, len(first), width)[:, which]

    def _stepwise(
        self, op: str, width: int, detail: Any, steps: np.ndarray, reads: list[Reads], own: bool
    ) -> np.ndarray:
        def likeness(family: Family) -> tuple[int, int]:
            pairs = zip(family.reads[-1], reads, strict=True)
            return family.steps[-1], sum((a.code == b.code).sum() for a, b in pairs)

        kin: list[Family] = []
        if len(steps) == 1:
            self._calls_in_loops += 1
            kin = self._in_loops[self.place()[0], op, width, detail, *(r.code.shape for r in reads)]
        waiting = [family for family in kin if family.steps[-1] < steps[0]]
        if waiting:
            family = max(waiting, key=likeness) if len(waiting) > 1 else waiting[0]
        else:
            kin.append(family := self._family(op, reads[0].code.shape[1] * width, True, detail))
        family.steps += steps.tolist()
        family.reads.append(reads)
        return self._proxies(family, steps, own)
