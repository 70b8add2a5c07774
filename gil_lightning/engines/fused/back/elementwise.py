"""The kernels that are no products: fused elementwise loops, sums, delays, lookups and calls."""

from collections import Counter
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any

import numpy as np

from gil_lightning.engines.fused.back.code import FLAGS, FLOATS, INTS, Variable, Vec
from gil_lightning.engines.fused.back.formulas import COMPARISONS, FORMULAS, to_ints
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import Routine
from gil_lightning.engines.fused.graph import Node, View
from gil_lightning.engines.fused.schedule import Lanes

CHEAP = {"add", "sub", "mul", "copy", "stop", "put", "add_to", "where", "relu", "abs", *COMPARISONS}
UNROLLED = 48  # instructions in a loop's body, about
CHAINS = 4  # partial sums, or features, in flight
LONG = 150  # instructions for one feature, beyond which more would only take long to compile


def _nest(places: np.ndarray) -> tuple[list[tuple[int, np.ndarray]], np.ndarray]:
    """For [views, size]: loops from the innermost out, each (count, steps), and the places left to list."""
    loops = []
    while places.shape[1] > 1:
        size, steps = places.shape[1], places[:, 1] - places[:, 0]
        breaks = np.flatnonzero((np.diff(places) != steps[:, None]).any(0)) + 1
        count = int(np.gcd.reduce([size, *breaks]))
        if count == 1:
            break
        loops.append((count, steps))
        places = places[:, ::count]
    return loops or [(1, places[:, 0] * 0)], places


class _Body:
    """The nodes of one loop."""

    def __init__(self, code: Routine, nodes: list[Node]) -> None:
        self.code, self.nodes = code, nodes
        inputs = {view.key(): view for node in nodes for view in node.args if view.node not in nodes}
        self.slots = {key: i for i, key in enumerate(inputs)}
        stored = [node for node in nodes if node.target or node in code.memory.places]
        self.outputs = {node: len(inputs) + i for i, node in enumerate(stored)}
        self.views = [*inputs.values(), *(node.target or node.whole for node in stored)]
        self.arrays = [code.node(view.node) for view in self.views]
        uses = Counter(view.node for node in nodes for view in node.args)
        self.products = {n for n in nodes if n.op == "mul" and uses[n] == 1 and n not in self.outputs}

    def emit(self, pieces: list["_Piece"]) -> None:
        for node in self.nodes:
            results = self.code.interleaved(partial(_Piece.result, node=node), pieces)
            for piece, result in zip(pieces, results, strict=True):
                piece.keep(node, result)


class _Piece:
    """The values of a loop's nodes at one feature or, where the lanes are features, at `count` of them."""

    def __init__(self, body: _Body, indices: list[Any], count: int, steps: np.ndarray) -> None:
        self.body, self.indices, self.count, self.steps = body, indices, count, steps
        self.values: dict[Any, Vec] = {}
        self.tests: dict[Node, Vec] = {}

    def _value(self, view: View) -> Vec:
        key = view.node if view.node in self.values else self.body.slots[view.key()]
        if isinstance(key, int) and key not in self.values:
            self.values[key] = self.body.arrays[key].read(self.indices[key], self.count, self.steps[key])
        return self.values[key]

    def result(self, node: Node) -> Vec:
        args = list(map(self._value, node.args))
        product = next((i for i, view in enumerate(node.args) if view.node in self.body.products), None)
        if node.op in COMPARISONS:
            self.tests[node] = COMPARISONS[node.op](*args)
            return self.tests[node].choose(1, 0)
        if node.op == "where":
            return (self.tests.get(node.args[0].node) or args[0].differs(0)).choose(*args[1:])
        if node.op in ("add", "sub") and product is not None:
            x, y = map(self._value, node.args[product].node.args)
            other, minus = args[1 - product], node.op == "sub"
            return (-x if minus and product else x).fma(y, -other if minus and not product else other)
        return FORMULAS[node.op](*args)

    def keep(self, node: Node, result: Vec) -> None:
        """Stores it, if it has a place. Pieces that add to one place do so in turn."""
        self.values[node] = result
        if (slot := self.body.outputs.get(node)) is None:
            return
        array, index = self.body.arrays[slot], self.indices[slot]
        if node.op == "add_to":
            before, term = array.read(index, self.count), node.args[0].node
            x, y = map(self._value, term.args) if term in self.body.products else (None, None)
            result = x.fma(y, before) if x else before + result
        array.write(index, result, self.count)


def elementwise(code: Routine, nodes: list[Node]) -> None:
    body = _Body(code, nodes)
    places = np.stack([view.places.ravel() for view in body.views])
    ((count, steps), *outer), listed = _nest(places)
    span = code.span(*steps) if all(steps[slot] for slot in body.outputs.values()) else 1
    cost = len(body.views) + sum(1 if node.op in CHEAP else 12 for node in nodes)
    with ExitStack() as loops:
        i = loops.enter_context(code.loop(0, listed.shape[1]))
        evenly = [np.unique(np.diff(row)) for row in listed]
        firsts = [
            code.table(row, i) if len(by) > 1 else int(row[0]) + i * int(by.sum())
            for row, by in zip(listed, evenly, strict=True)
        ]
        for turns, by in reversed(outer):
            i = loops.enter_context(code.loop(0, turns))
            firsts = [first + i * int(step) for first, step in zip(firsts, by, strict=True)]
        most = max(UNROLLED // cost, CHAINS if cost < LONG else 1)
        for tile in code.tiles(count, max(n for n in range(1, most + 1) if span > 1 or count % n == 0), span):
            pieces = []
            for i, length in tile:
                indices = [first + i * int(step) for first, step in zip(firsts, steps, strict=True)]
                pieces.append(_Piece(body, indices, length, steps))
            body.emit(pieces)


def reduction(code: Routine, nodes: list[Node]) -> None:
    [node] = nodes
    (rows, width), x, y = node.args[0].places.shape, code.here(node.args[0].T), code.node(node)
    combine, nothing = (FORMULAS["add"], 0) if node.op == "total" else (FORMULAS["maximum"], -np.inf)
    chains = min(CHAINS, -(-width // 4))
    for [(row, count)] in code.tiles(rows, 1, code.span(x.steps[1] or 2)):
        sums = [Variable(code, x.get(k, row, count=count) if width <= 32 else nothing) for k in range(chains)]
        for tile in code.tiles(width, 32):
            for i, (k, _) in enumerate(tile):
                if width > 32 or i >= chains:
                    sums[i % chains].value = combine(sums[i % chains].value, x.get(k, row, count=count))
        y.write(row, reduce(combine, [each.value for each in sums]), count)


def delay(code: Routine, nodes: list[Node]) -> None:
    """Emits a shift in time, where the lanes are steps. Backwards, the padding gets nothing."""
    [node] = nodes
    blocks, lanes = divmod(node.detail, LANES)
    real = code.vec(max(node.detail, 0)) <= code.here(code.memory.schedule.step).get(0)
    later, y, start = code.here(node.args[0], blocks), code.node(node), code.node(node.args[1].node)
    earlier = code.here(node.args[0], blocks + 1) if lanes else later
    with code.loop(0, node.size) as f:
        moved = Vec(code, code.shuffle(earlier.get(f), later.get(f), range(LANES - lanes, 2 * LANES - lanes)))
        y.write(f, real.choose(moved, start.read(_listed(code, node.args[1], f))))


def _listed(code: Routine, view: View, index: Any) -> Any:
    places = view.places
    return code.table(places, index) if (places != places[0]).any() else int(places[0])


def start(code: Routine, nodes: list[Node]) -> None:
    """Puts a delay's starting value in the block at hand of its source."""
    [node] = nodes
    source, value = code.node(node.args[0].node), code.node(node.args[1].node)
    with code.loop(0, node.size) as f:
        source.write(f, value.read(_listed(code, node.args[1], f)))


def _gather(code: Routine, pointer: str, places: str) -> tuple[str, Vec]:
    pointers = f"<{LANES} x ptr> " + code.pure(f"getelementptr float, ptr {pointer}, {INTS} {places}")
    args = pointers, "i32 4", f"{FLAGS} splat (i1 true)", f"{FLOATS} poison"
    return pointers, Vec(code, code.call(FLOATS, f"llvm.masked.gather.v{LANES}f32.v{LANES}p0", *args))


def lookup(code: Routine, nodes: list[Node]) -> None:
    """Emits a gather from a table, or for `add_at` the scatter that is its gradient."""
    [node] = nodes
    source, places = code.node((node.target or node.args[0]).node), code.here(node.args[1])
    with code.loop(0, len(node.args[1].places)) as f:
        where = to_ints(places.get(f))
        if source.unit > 1:
            where = code.ints("add", code.ints("mul", where, LANES), code.lane_numbers)
        pointers, found = _gather(code, source.pointer, where)
        if node.target:
            args = (
                f"{FLOATS} {found + code.here(node.args[0]).get(f)}",
                pointers,
                "i32 4",
                f"{FLAGS} splat (i1 true)",
            )
            code.call("void", f"llvm.masked.scatter.v{LANES}f32.v{LANES}p0", *args)
        else:
            code.node(node).write(f, found)


def callback(code: Routine, nodes: list[Node]) -> None:
    """Hands a node's place among the calls, its operand and its result to `Callbacks`."""
    [node] = nodes
    function = code.pure(f"inttoptr i64 {code.given('callback')} to ptr")
    source, target = (code.node(each).pointer for each in (node.args[0].node, node))
    code.do(f"call void {function}(i64 {code.memory.calls.index(node)}, ptr {source}, ptr {target})")


def own(code: Routine, nodes: list[Node]) -> None:
    """Fetches each lane's row of a weight that has one for each trajectory, or returns its gradient."""
    [node] = nodes
    wide, rows = code.node(node.args[0].node if node.args else node), code.given("rows")
    flat = code.at(code.given("own_gradients" if node.args else "state"), code.memory.weights[node.detail])
    with code.loop(0, 1 if code.lanes is Lanes.FEATURES else LANES) as lane:
        row = code.integer(rows, lane)
        with code.loop(0, node.size) as f:
            if node.args:
                total = code.load(flat, row + f, 1) + code.load(wide.pointer, f * wide.unit + lane, 1)
                code.store(flat, total, row + f, 1)
            else:
                code.store(wide.pointer, code.load(flat, row + f, 1), f * wide.unit + lane, 1)
