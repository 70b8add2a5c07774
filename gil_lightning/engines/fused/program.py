"""A compiled graph, and the memory that one call of it works in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gil_lightning.engines.fused import dump
from gil_lightning.engines.fused.back import driver, machine, pairs, update
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import unit
from gil_lightning.engines.fused.callbacks import Callbacks
from gil_lightning.engines.fused.front.capture import Captured
from gil_lightning.engines.fused.graph import View, cloned
from gil_lightning.engines.fused.memory import TARGET_COLUMN, Memory
from gil_lightning.engines.fused.schedule import Lanes, Schedule


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def zeros(*shape: int) -> np.ndarray:
    """An array of float32 zeros, aligned to a cache line."""
    size = int(np.prod(shape))
    raw = np.zeros(size + 16, np.float32)
    return raw[-raw.ctypes.data % 64 // 4 :][:size].reshape(shape)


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


_programs: dict[Any, Program] = {}


def compiled(captured: Captured, layout: Layout, lanes: Lanes, trains: bool) -> Program:
    key = captured.fingerprint, layout, lanes, trains
    if key not in _programs:
        twins = cloned(captured.nodes)
        result, step = (View(twins[view.node], view.places) for view in (captured.result, captured.step))
        memory = Memory(Schedule(result, step, lanes, trains), dict(layout.offsets), layout.columns, LANES)
        offsets = {
            i: memory.places[twin].offset for i, twin in enumerate(twins.values()) if twin.values is not None
        }
        text = str(driver.Driver(memory, layout.shared))
        if folder := os.environ.get(dump.VARIABLE):
            dump.write(Path(folder), captured, memory.schedule, text)
        _programs[key] = Program(memory, layout, machine.load(text), offsets)
    return _programs[key]


class Run(NamedTuple):
    captured: Captured
    data: np.ndarray  # [N, T, columns]
    lengths: list[int]
    scale: float = 1.0  # of the loss


class Workspace:
    """The memory of one run, or of several that share the lanes."""

    def __init__(self, program: Program, runs: Sequence[Run]) -> None:
        self.program, self.runs, self.lanes = program, runs, program.memory.schedule.lanes
        layout, sizes, wide = program.layout, program.memory.sizes, unit(self.lanes, "work")
        lengths = [layout.shared + padded(layout.own * len(run.lengths)) for run in runs]
        self.state = zeros(len(runs), update.ROWS, max(lengths))
        members = [(r, n) for r, run in enumerate(runs) for n in range(len(run.lengths))]
        size = LANES if self.lanes in (Lanes.TRAJECTORIES, Lanes.RUNS) else 1
        if self.lanes is Lanes.RUNS and len(members) > LANES:
            raise ValueError(f"{len(members)} trajectories cannot share {LANES} lanes.")
        self.owners = np.array([r for r, _ in members + members[:1] * LANES][:LANES])
        self._tables: dict[int, np.ndarray] = {}
        self.groups = [self._group(members[first : first + size]) for first in range(0, len(members), size)]
        ends = np.cumsum([0, *(len(run.lengths) for run in runs)]).clip(max=LANES)
        blocks, margin = max(group["blocks"] for group in self.groups), program.memory.margin
        self.constants = zeros(sizes["constants"], unit(self.lanes, "constants"))
        self.set_constants()
        weights = zeros(layout.shared, LANES) if self.lanes is Lanes.RUNS else self.state
        saved = zeros(blocks + 2 * margin, sizes["saved"] * wide)[margin:]
        self._arrays = {  # each with its type, and the size that the code relies on
            "work": (zeros(sizes["work"], wide), np.float32, sizes["work"] * wide),
            "saved": (saved, np.float32, (blocks + margin) * sizes["saved"] * wide),
            "weights": (weights, np.float32, layout.shared * unit(self.lanes, "weights")),
            "constants": (self.constants, np.float32, sizes["constants"] * unit(self.lanes, "constants")),
            "gradients": (zeros(layout.shared, wide), np.float32, layout.shared * wide),
            "groups": (np.array([self._record(group) for group in self.groups]), np.int64, len(self.groups)),
            "own_gradients": (self.state.reshape(-1)[3 * max(lengths) :], np.float32, lengths[-1]),
            "runs": (np.c_[ends[:-1], ends[1:], lengths], np.int64, len(runs) * len(update.RUN)),
            "owners": (self.owners, np.int64, LANES),
        }
        self.callbacks = Callbacks(program.memory.calls)
        self._scratch = []
        for node in program.memory.attending:
            kernel: Any = driver.ATTENTION[self.lanes] if node.op == "attend" else pairs
            self._scratch.append(zeros(kernel.scratch_vectors(node, blocks), LANES))

    def set_constants(self, is_random: bool = True) -> None:
        """Fills in the constants. Unless `is_random`, draws are fixed, as by `HashedDraws(None)`."""
        for lane, r in enumerate(self.owners[: self.constants.shape[1]]):
            self.constants[0, lane] = self.runs[r].scale
            for i, offset in self.program.offsets.items():
                if (node := self.runs[r].captured.nodes[i]).op == "constant":
                    self.constants[offset : offset + node.size, lane] = (
                        node.values if is_random or node.detail != "rate" else 0
                    )

    def _in_lanes(self, rows: list[np.ndarray], pad: int) -> np.ndarray:
        """From each lane's [steps, features] to [blocks, features, lanes]. Padding repeats a step."""
        steps, width = max(map(len, rows)), rows[0].shape[1]
        if self.lanes is Lanes.STEPS:
            laid = rows[0][np.arange(-pad, steps).clip(0)].reshape(-1, LANES, width).swapaxes(1, 2)
        else:
            laid = np.stack([row[np.arange(steps).clip(max=len(row) - 1)] for row in rows], 2)
        result = zeros(*laid.shape)
        result[...] = laid
        return result

    def _table(self, run: Run) -> np.ndarray:
        table = np.zeros((run.data.shape[1], self.program.memory.sizes["tables"] or 1), np.float32)
        for i, offset in self.program.offsets.items():
            if (node := run.captured.nodes[i]).op == "table":
                table[:, offset : offset + node.size] = node.values[: len(table)]
        return table

    def _group(self, members: list[tuple[int, int]]) -> dict[str, Any]:
        """The data of trajectories that share the lanes. Idle lanes repeat the first, and do not count."""
        runs, layout, real = self.runs, self.program.layout, len(members)
        steps, by_steps = max(runs[r].lengths[n] for r, n in members), self.lanes is Lanes.STEPS
        pad = -steps % LANES if by_steps else 0
        members = (members + members[:1] * LANES)[: unit(self.lanes, "data")]
        rows = [runs[r].data[n, :steps] for r, n in members]
        data = self._in_lanes(rows, pad)
        step, counted = data[:, 0], data[:, 1]
        if by_steps:
            step[0, :pad], counted[0, :pad] = np.arange(-pad, 0), 0
        else:
            for lane, row in enumerate(rows):
                counted[len(row) if lane < real else 0 :, lane] = 0
        if pad not in self._tables:
            longest = max(run.data.shape[1] for run in runs)
            tables = {r: self._table(runs[r]) for r, _ in members}
            rows = [tables[r][: longest - (longest + pad) % LANES if by_steps else None] for r, _ in members]
            self._tables[pad] = self._in_lanes(rows, pad)
        owners, trajectory = np.array(members).T
        return {
            "data": data,
            "tables": self._tables[pad],
            "trajectory": trajectory.astype(np.float32),
            "rows": owners * self.state[0].size + layout.shared + trajectory * layout.own,
            "blocks": len(data),
            "pad": pad,
        }

    def _record(self, group: dict[str, Any]) -> list[int]:
        wide = unit(self.lanes, "data")
        widths = {"data": self.program.layout.columns, "tables": self.program.memory.sizes["tables"]}
        sizes = {name: width * group["blocks"] for name, width in widths.items()}
        pointers = [
            address(group[name], np.int64 if name == "rows" else np.float32, sizes.get(name, 1) * wide)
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
        scratch = [address(array, np.float32, LANES) for array in self._scratch]
        return np.array(
            [*(address(*arrays[name]) for name in driver.POINTERS), *integers, *scratch], np.int64
        )
