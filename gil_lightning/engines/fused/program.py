"""A compiled graph, and the memory that one call of it works in."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gil_lightning.engines.aligned import aligned, zeros
from gil_lightning.engines.fused import dump
from gil_lightning.engines.fused.back import driver, machine, pair_heads, update
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import unit
from gil_lightning.engines.fused.callbacks import Callbacks
from gil_lightning.engines.fused.front.capture import Captured
from gil_lightning.engines.fused.graph import View, cloned
from gil_lightning.engines.fused.groups import END_TO_END, Group, end_to_end, in_queues, side_by_side
from gil_lightning.engines.fused.memory import TARGET_COLUMN, Memory
from gil_lightning.engines.fused.schedule import Lanes, Schedule


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def _in_lanes(values: np.ndarray) -> np.ndarray:
    """From [blocks, lanes, features] to [blocks, features, lanes]."""
    return aligned(values.swapaxes(1, 2))


def _at(values: np.ndarray, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`values[rows, steps]`, which takes several times as long."""
    return values.reshape(-1, values.shape[2]).take(rows * values.shape[1] + steps, 0)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    """Arrays [N, T, ·] as one. Those with fewer steps repeat their last."""
    steps = np.arange(max(array.shape[1] for array in arrays))
    return np.concatenate([array.take(steps, 1, mode="clip") for array in arrays])


def address(array: np.ndarray, dtype: Any, size: int) -> int:
    """The address of an array for compiled code, after checking its type, size and layout."""
    if array.dtype != dtype or array.size < size or not (array.flags.c_contiguous and array.flags.writeable):
        raise ValueError(
            f"The compiled code needs {size} contiguous {np.dtype(dtype)}, not {array.size} {array.dtype}."
        )
    return array.ctypes.data


class Layout(NamedTuple):
    """Where the weights lie in a run's rows."""

    offsets: tuple[tuple[str, int], ...]  # that of a trajectory's own weight is within its part
    shared: int  # where those parts begin
    own: int  # the length of each
    columns: int  # of the data

    @staticmethod
    def of(sizes: dict[str, int], own_sizes: dict[str, int], dim: int, columns: int) -> "Layout":
        ends, own_ends = (
            np.cumsum([LANES, *sizes.values()]).tolist(),
            np.cumsum([0, *own_sizes.values()]).tolist(),
        )
        offsets = (*zip(sizes, ends, strict=False), *zip(own_sizes, own_ends, strict=False))
        return Layout(offsets, padded(ends[-1]), own_ends[-1], TARGET_COLUMN + dim + columns)


@dataclass
class Program:
    memory: Memory
    layout: Layout
    run: Any
    offsets: dict[int, int]  # of each constant and table, by its place among the captured nodes
    checked: dict[Any, int] = field(
        default_factory=dict
    )  # by use, the steps for which it agreed with autograd

    @property
    def address(self) -> Any:
        return ctypes.cast(self.run, ctypes.c_void_p).value


_programs: dict[Any, Program] = {}


def compiled(captured: Captured, layout: Layout, lanes: Lanes, trains: bool, single: bool = False) -> Program:
    """With `single`, the code is faster on one trajectory, and slower on more."""
    takes_turns = lanes is Lanes.FEATURES and not single
    key = captured.fingerprint, layout, lanes, trains, takes_turns
    if key not in _programs:
        twins = cloned(captured.nodes)
        result, step = (View(twins[view.node], view.places) for view in (captured.result, captured.step))
        schedule = Schedule(result, step, lanes, trains, machine.IS_SHORT_OF_LOADS)
        memory = Memory(schedule, dict(layout.offsets), layout.columns, LANES, takes_turns)
        offsets = {
            i: memory.places[twin].offset for i, twin in enumerate(twins.values()) if twin.values is not None
        }
        text = str(driver.Driver(memory, layout.shared))
        if folder := os.environ.get(dump.VARIABLE):
            dump.write(Path(folder), captured, schedule, text)
        _programs[key] = Program(memory, layout, machine.load(text), offsets)
    return _programs[key]


class Run(NamedTuple):
    captured: Captured
    data: np.ndarray  # [N, T, columns]
    lengths: list[int]
    scale: float = 1.0  # of the loss


class Workspace:
    """The memory of one run, or of several that share the lanes."""

    def __init__(
        self,
        program: Program,
        runs: Sequence[Run],
        part: slice = slice(None),
        remainder: "Workspace | None" = None,
    ) -> None:
        """It holds that part of the trajectories. `remainder`, with the others, adds to its gradient."""
        self.remainder = remainder
        self.program, self.runs, self.lanes = program, runs, program.memory.schedule.lanes
        layout, sizes, wide = program.layout, program.memory.sizes, unit(self.lanes, "work")
        lengths = [layout.shared + padded(layout.own * len(run.lengths)) for run in runs]
        self.state: np.ndarray = remainder.state if remainder else zeros(len(runs), update.ROWS, max(lengths))
        members = [(r, n) for r, run in enumerate(runs) for n in range(len(run.lengths))]
        if self.lanes is Lanes.RUNS and len(members) > LANES:
            raise ValueError(f"{len(members)} trajectories cannot share {LANES} lanes.")
        self.owners = np.array([r for r, _ in members + members[:1] * LANES][:LANES])
        self.groups = list(self._groups(np.array(members), part))
        ends = np.cumsum([0, *(len(run.lengths) for run in runs)]).clip(max=LANES)
        blocks, margin = max(group["blocks"] for group in self.groups), program.memory.margin
        self.constants = zeros(sizes["constants"], unit(self.lanes, "constants"))
        self.set_constants()
        weights = zeros(layout.shared, LANES) if self.lanes is Lanes.RUNS else self.state
        self._areas = [
            {
                "work": zeros(sizes["work"], wide),
                "saved": zeros(blocks + 2 * margin, sizes["saved"] * wide)[margin:],
                "gradients": zeros(layout.shared, wide),
            }
            for _ in self.groups[: program.memory.together]
        ]
        records = [self._record(group | areas) for group, areas in zip(self.groups, cycle(self._areas))]
        self._arrays = {  # each with its type, and the size that the code relies on
            "weights": (weights, np.float32, layout.shared * unit(self.lanes, "weights")),
            "constants": (self.constants, np.float32, sizes["constants"] * unit(self.lanes, "constants")),
            "groups": (np.array(records), np.int64, len(self.groups)),
            "own_gradients": (self.state.reshape(-1)[3 * max(lengths) :], np.float32, lengths[-1]),
            "runs": (np.c_[ends[:-1], ends[1:], lengths], np.int64, len(runs) * len(update.RUN)),
            "owners": (self.owners, np.int64, LANES),
        }
        self.callbacks = Callbacks(program.memory.calls)
        self._scratch = []
        for node in program.memory.attending:
            kernel: Any = driver.ATTENTION[self.lanes] if node.op == "attend" else pair_heads
            self._scratch.append(zeros(kernel.scratch_vectors(node, blocks), LANES))

    def set_constants(self, is_random: bool = True) -> None:
        """Fills in the constants. Unless `is_random`, draws are fixed, as by `HashedDraws(None)`."""
        if self.remainder:
            self.remainder.set_constants(is_random)
        for lane, r in enumerate(self.owners[: self.constants.shape[1]]):
            captured, self.constants[0, lane] = self.runs[r].captured, self.runs[r].scale
            for i, offset in self.program.offsets.items():
                if (node := captured.nodes[i]).op == "constant":
                    values = captured.constant(node) if is_random or node.detail != "rate" else 0
                    self.constants[offset : offset + node.size, lane] = values

    def _table(self, run: Run) -> np.ndarray:
        table = np.zeros((run.data.shape[1], self.program.memory.sizes["tables"] or 1), np.float32)
        for i, offset in self.program.offsets.items():
            if (node := run.captured.nodes[i]).op == "table":
                table[:, offset : offset + node.size] = node.values[: len(table)]
        return table

    def _arranged(self, part: slice) -> Iterator[Group]:
        lengths = [length for run in self.runs for length in run.lengths][part]
        if self.lanes is Lanes.QUEUES:
            return in_queues(lengths)
        if self.lanes is not Lanes.STEPS:
            return side_by_side(lengths, unit(self.lanes, "data"))
        return end_to_end(lengths, 0 if self.runs[0].captured.tells_trajectories_apart else END_TO_END)

    def _groups(self, members: np.ndarray, part: slice) -> Iterator[dict[str, Any]]:
        """What the code reads of each group. `members` holds each trajectory's run, and its number there."""
        layout, data = self.program.layout, _joined([run.data for run in self.runs])[part]
        tables, laid_tables = _joined([self._table(run)[None] for run in self.runs]), {}
        last_steps = np.array([run.data.shape[1] - 1 for run in self.runs])
        for group in self._arranged(part):
            (owner, number), step = members[part].T.take(group.trajectory, 1), np.maximum(group.step, 0)
            laid = _in_lanes(_at(data, group.trajectory, step))
            if self.lanes is Lanes.STEPS:
                laid[:, 0] = group.step
            laid[:, 1] *= group.is_real & (step <= last_steps[owner])
            if (key := step.tobytes()) not in laid_tables:
                laid_tables[key] = _in_lanes(_at(tables, owner, step))
            yield {
                "data": laid,
                "tables": laid_tables[key],
                "trajectory": number[0].astype(np.float32),
                "rows": owner[0] * self.state[0].size + layout.shared + number[0] * layout.own,
                "spans": group.spans,
                "blocks": len(laid),
                "pad": group.pad,
                "reach": group.reach,
            }

    def _record(self, group: dict[str, Any]) -> list[int]:
        wide, memory, layout = unit(self.lanes, "data"), self.program.memory, self.program.layout
        widths = {"data": layout.columns, "tables": memory.sizes["tables"]}
        sizes = {name: width * group["blocks"] for name, width in widths.items()}
        sizes["saved"] = (group["blocks"] + memory.margin) * memory.sizes["saved"]
        sizes["work"], sizes["gradients"] = memory.sizes["work"], layout.shared
        sizes["spans"] = 2 * group["blocks"] * (self.lanes is Lanes.STEPS)
        kinds = {"rows": np.int64, "spans": np.int32}
        pointers = [
            address(group[name], kinds.get(name, np.float32), sizes.get(name, 1) * wide)
            for name in driver.GROUP_POINTERS
        ]
        return pointers + [group[name] for name in driver.GROUP_INTEGERS]

    def call(self, keys: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Runs the program on keys [epochs, runs] and coefficients [epochs, runs, 7]. Returns the losses."""
        losses, keys = zeros(len(keys), len(self.runs)), np.ascontiguousarray(keys[:, self.owners])
        table = self.arguments(keys, coefficients, losses)
        with self.callbacks.raising():
            self.program.run(table.ctypes.data, len(keys))
        return losses * np.array([run.scale for run in self.runs])

    def arguments(self, keys: np.ndarray, coefficients: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """The table that the compiled function takes. It points into these arrays, which must outlive it."""
        epochs, runs = losses.shape
        arrays = self._arrays | {
            "state": (self.state, np.float32, runs * update.ROWS * self.program.layout.shared),
            "keys": (keys, np.int32, epochs * LANES),
            "coefficients": (coefficients, np.float32, epochs * runs * update.COEFFICIENTS),
            "losses": (losses, np.float32, epochs * runs),
        }
        integers = [len(self.groups), runs, self.state.shape[2], self.callbacks.address]
        integers.append(self.remainder.program.address if self.remainder else 0)
        scratch = [address(array, np.float32, LANES) for array in self._scratch]
        # The remainder is told of no run, so that it only adds to the gradient.
        remainder = self.remainder.arguments(keys, coefficients, losses[:, :0]) if self.remainder else ()
        return np.array(
            [*(address(*arrays[name]) for name in driver.POINTERS), *integers, *scratch, *remainder], np.int64
        )
