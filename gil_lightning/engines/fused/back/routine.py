"""A kernel's function. It is handed a pointer for each node, so equal layers share their code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gil_lightning.engines.fused.back.code import Code, Int, Vec
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.graph import Node, View, strides
from gil_lightning.engines.fused.memory import Memory, Place
from gil_lightning.engines.fused.schedule import Lanes


def unit(lanes: Lanes, area: str) -> int:
    """How many floats hold one feature in that area. One run's weights are kept once for all lanes."""
    narrow = lanes is Lanes.FEATURES or (area in ("weights", "constants") and lanes is not Lanes.RUNS)
    return 1 if narrow else LANES


def block_offset(place: Place, block: Any) -> Any:
    """How many features lie between a node's first block and that one."""
    block = block - place.back
    return (block & (place.ring - 1) if place.ring else block) * place.pitch


@dataclass
class Array:
    """A view's numbers. Where the lanes are features, `count` of them are taken at once, `stride` apart."""

    code: Code
    pointer: Any  # or the number that all are
    unit: int
    first: Any = 0
    steps: Any = ()

    def index(self, indices: Any) -> Any:
        return sum((i * step for i, step in zip(indices, self.steps, strict=True)), self.first)

    def read(self, index: Any, count: int = 1, stride: int = 1) -> Vec:
        if isinstance(self.pointer, float):
            return self.code.vec(self.pointer)
        return self.code.load(self.pointer, index * self.unit, self.unit * (count if stride else 1))

    def write(self, index: Any, value: Vec, count: int = 1) -> None:
        self.code.store(self.pointer, value, index * self.unit, self.unit * count)

    def get(self, *indices: Any, count: int = 1) -> Vec:
        """Loads the element at those indices, and `count` - 1 more along the last axis."""
        return self.read(self.index(indices), count, self.steps[-1])

    def set(self, *indices: Any, value: Vec, count: int = 1) -> None:
        self.write(self.index(indices), value, count)


class Routine(Code):
    def __init__(self, caller: Code, memory: Memory, areas: dict[str, Any], block: Any) -> None:
        """`areas` and `block` are the caller's values."""
        super().__init__(caller.module)
        self.caller, self.memory, self.lanes = caller, memory, memory.schedule.lanes
        self._areas, self._block = areas, block
        self._arguments: dict[str, str] = {}

    def _passed(self, kind: str, value: Any) -> str:
        if (argument := f"{kind} {value}") not in self._arguments:
            self._arguments[argument] = self.parameter(kind)
        return self._arguments[argument]

    def given(self, name: str) -> Any:
        """One of the caller's pointers or integers."""
        value = self._block if name == "block" else self._areas[name]
        if isinstance(value, str):
            return self._passed("ptr", value)
        return Int(self, self._passed("i64", value)) if isinstance(value, Int) else value

    def _array(self, view: View, block: Any, regular: bool) -> Array:
        node, first = view.node, int(view.places.flat[0]) if regular else 0
        steps = strides(view.places) if regular else ()
        if node.op == "number":
            return Array(self, node.detail, 1, 0, steps)
        place = self.memory.places[node]
        floats = unit(self.lanes, place.area)
        offset = place.offset + first + (0 if block is None else block_offset(place, block))
        pointer = self._passed("ptr", self.caller.at(self._areas[place.area], offset * floats))
        return Array(self, pointer, floats, 0, steps)

    def here(self, view: View, back: int = 0) -> Array:
        """A view with even steps, in the block at hand."""
        return self._array(view, self._block - back, True)

    def node(self, node: Node) -> Array:
        return self._array(node.whole, self._block, False)

    def anywhere(self, view: View) -> Callable[[Any], Array]:
        """A function from a block to the view in that block."""
        array, place = self._array(view, None, True), self.memory.places.get(view.node, Place("", 0))
        return lambda block: Array(self, array.pointer, array.unit, block_offset(place, block), array.steps)

    def span(self, *steps: int) -> int:
        """How many features one vector holds, along an axis with these steps."""
        return LANES if self.lanes is Lanes.FEATURES and set(steps) <= {0, 1} else 1

    def finish(self) -> None:
        # One trajectory's step is so little work that a call would show.
        name = self.module.add(self.function(inline=self.lanes is Lanes.FEATURES))
        self.caller.do(f"call void {name}({', '.join(self._arguments)})")
