"""The one function that is called: whole epochs of forward pass, backward pass and update."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gil_lightning.engines.fused.back import (
    attention,
    cached_attention,
    elementwise,
    pairs,
    products,
    step_attention,
    update,
)
from gil_lightning.engines.fused.back.code import Code, Int, Module
from gil_lightning.engines.fused.back.machine import LANES, X86
from gil_lightning.engines.fused.back.routine import Routine, block_offset, unit
from gil_lightning.engines.fused.graph import Node
from gil_lightning.engines.fused.memory import Memory
from gil_lightning.engines.fused.schedule import CHUNK, Kernel, Lanes, Pass

# The function's table holds these addresses, then these integers, then each attention's scratch. If another
# function, `remainder`, takes some of the trajectories, its table follows.
POINTERS = (
    *("weights", "constants", "groups"),
    *("state", "own_gradients", "runs", "owners", "keys", "coefficients", "losses"),
)
INTEGERS = ("group count", "run count", "stride", "callback", "remainder")
# The record of each group of groups.py is likewise.
GROUP_POINTERS = ("work", "saved", "gradients", "data", "tables", "trajectory", "rows", "spans")
GROUP_INTEGERS = ("blocks", "pad", "reach")
FLUSH_DENORMALS = 0x9FC0  # x86's default mode, with denormals read and written as zero

Emit = Callable[[Routine, list[Node]], None]
KERNELS: dict[str, Emit] = {
    "map": elementwise.elementwise,
    "delay": elementwise.delay,
    "start": elementwise.start,
    **dict.fromkeys(("total", "largest"), elementwise.reduction),
    **dict.fromkeys(("lookup", "add_at"), elementwise.lookup),
    **dict.fromkeys(("own", "own_gradient"), elementwise.own),
    **dict.fromkeys(("call", "call_back"), elementwise.callback),
    "linear": products.linear,
    "turned": products.turn,
    "add_outer": products.outer,
    "pairs": pairs.pairs,
    "pairs_back": pairs.pairs_back,
}
ATTENTION = {Lanes.STEPS: attention, Lanes.FEATURES: cached_attention}


class Driver:
    def __init__(self, memory: Memory, shared: int) -> None:
        """Emits the function. `shared` counts a run's weights, less those of single trajectories."""
        self.memory, self.shared, self.lanes = memory, shared, memory.schedule.lanes
        self.code = code = Code(Module())
        table, epochs = code.parameter("ptr"), Int(code, code.parameter("i64"))
        self.frame = self._record(table, POINTERS, INTEGERS)
        for i in range(len(memory.attending)):
            self.frame[f"scratch{i}"] = code.pointer(table, len(POINTERS) + len(INTEGERS) + i)
        self.next_table = code.at(table, len(POINTERS) + len(INTEGERS) + len(memory.attending), "i64")
        before, during = code.stack(1), code.stack(1)
        if X86:  # denormals can slow it a hundredfold
            code.do(f"store i32 {FLUSH_DENORMALS}, ptr {during}")
            code.call("void", "llvm.x86.sse.stmxcsr", f"ptr {before}")
            code.call("void", "llvm.x86.sse.ldmxcsr", f"ptr {during}")
        with code.loop(0, epochs) as epoch:
            self._epoch(epoch)
        if X86:
            code.call("void", "llvm.x86.sse.ldmxcsr", f"ptr {before}")

    def __str__(self) -> str:
        return f"{self.code.module}\n{self.code.function('void @run')}"

    def _record(self, table: str, pointers: tuple[str, ...], integers: tuple[str, ...]) -> dict[str, Any]:
        found: dict[str, Any] = {name: self.code.pointer(table, i) for i, name in enumerate(pointers)}
        return found | {name: self.code.integer(table, len(pointers) + i) for i, name in enumerate(integers)}

    def _epoch(self, epoch: Int) -> None:
        code, frame, trains = self.code, self.frame, self.memory.schedule.trains
        together = self.memory.together
        frame["key"] = code.at(frame["keys"], epoch * LANES)
        if self.lanes is Lanes.RUNS:
            update.spread_weights(code, frame, self.shared)
        passes, is_shared = self.memory.schedule.passes, self.memory.schedule.is_shared and together == 1
        ends_once = is_shared and self.lanes is Lanes.STEPS  # the others must sum in one order
        self._turn_to(0)
        if is_shared:
            self._pass(passes[0])
        if ends_once:
            self._clear(frame["work"], self.memory.sizes["sums"])
        with code.loop(0, frame["group count"], together) as first:
            self._groups = first, code.whole("smin", first + together, frame["group count"])
            self._turn_to(first)
            if not ends_once:
                with self._each_group():
                    self._clear(frame["work"], self.memory.sizes["sums"])
            for each in passes[is_shared : len(passes) - ends_once]:
                self._pass(each)
            if trains and self.lanes is Lanes.FEATURES:
                with self._each_group():
                    update.add_trajectory(code, frame, self.shared)
        self._turn_to(0)
        if ends_once:
            self._pass(passes[-1])
        if trains and self.lanes is Lanes.TRAJECTORIES:
            self._add_remainder()
        if trains and self.lanes is not Lanes.FEATURES:
            update.add_lanes(code, frame, self.shared, in_order=self.lanes is not Lanes.STEPS)
        if trains:
            update.adam(code, frame, epoch)

    def _add_remainder(self) -> None:
        """Calls `remainder`, if there is one, for this epoch."""
        code, remainder = self.code, self.frame["remainder"]
        with code.when(code.pure(f"icmp ne i64 {remainder}, 0")):
            keys = code.at(self.next_table, POINTERS.index("keys"), "i64")
            code.do(f"store ptr {self.frame['key']}, ptr {keys}")
            function = code.pure(f"inttoptr i64 {remainder} to ptr")
            code.do(f"call void {function}(ptr {self.next_table}, i64 1)")

    def _turn_to(self, group: Any) -> None:
        record = self.code.at(self.frame["groups"], group * len(GROUP_POINTERS + GROUP_INTEGERS), "i64")
        self.frame |= self._record(record, GROUP_POINTERS, GROUP_INTEGERS)

    @contextmanager
    def _each_group(self, block: Any = None) -> Iterator[None]:
        """Of the groups that take turns, and that have such a block."""
        with ExitStack() as within:
            if self.memory.together > 1:
                self._turn_to(within.enter_context(self.code.loop(*self._groups)))
                if block is not None:
                    within.enter_context(
                        self.code.when(self.code.pure(f"icmp slt i64 {block}, {self.frame['blocks']}"))
                    )
            yield

    def _clear(self, pointer: str, features: int) -> None:
        if features:
            with self.code.loop(0, features * unit(self.lanes, "work"), LANES) as i:
                self.code.store(pointer, self.code.vec(0), i)

    def _call(self, kernel: Kernel, block: Any) -> None:
        routine = Routine(self.code, self.memory, self.frame, block)
        emit = KERNELS.get(kernel.op) or getattr(ATTENTION.get(self.lanes, step_attention), kernel.op)
        emit(routine, kernel.nodes)
        routine.finish()

    def _pass(self, each: Pass) -> None:
        code, frame = self.code, self.frame
        if not each.loops:
            with self._each_group():
                for kernel in each.kernels:
                    self._call(kernel, 0)
            return
        longest = code.stack(1)
        code.do(f"store i64 0, ptr {longest}")
        with self._each_group():
            self._prepare(each)
            code.do(f"store i64 {code.whole('smax', code.integer(longest), frame['blocks'])}, ptr {longest}")
        blocks = code.integer(longest)
        with code.loop(*((blocks - 1, -1, -1) if each.backward else (0, blocks))) as block:
            for kernel in each.kernels:
                with self._each_group(block):
                    self._call(kernel, block)
            if each.chunked:
                with code.when(code.pure(f"icmp eq i64 {block & (CHUNK - 1)}, 0")), self._each_group(block):
                    frame["last"] = code.whole("smin", block + CHUNK, frame["blocks"]) - 1
                    for kernel in each.chunked:
                        self._call(kernel, block)

    def _prepare(self, each: Pass) -> None:
        """Fills the blocks that delays read before the first, and clears what attention adds to."""
        code, blocks, memory = self.code, self.frame["blocks"], self.memory
        nodes = {
            node.target.node if node.target else node for kernel in each.kernels for node in kernel.nodes
        }
        for node in memory.schedule.nodes:
            if self.lanes is Lanes.STEPS:
                wanted = node.op == "delay" and node in nodes and node.detail < 0
            else:
                wanted = (
                    node.op == "delay" and node.args[0].node in nodes and node.args[0].node in memory.places
                )
            if wanted:
                lag = memory.lag(node)
                with code.loop(*((blocks, blocks + lag) if node.detail < 0 else (-lag, 0))) as block:
                    self._call(Kernel("start", [node]), block)
            if node.op in ("attend_back", "pairs_back") and node in nodes:
                with code.loop(0, blocks) as block:
                    place = memory.places[node]
                    self._clear(
                        code.at(self.frame["saved"], (place.offset + block_offset(place, block)) * LANES),
                        node.size,
                    )
