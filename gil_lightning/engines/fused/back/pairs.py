"""The kernels of a `pairs` node, which reduces a formula of a step and each earlier one.

Where the lanes are steps they hold queries, and a key goes to every lane. Otherwise one call takes one step.
Nothing is kept for the backward pass, which works the formula out again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.formulas import COMPARISONS, FORMULAS, dot
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import Routine
from gil_lightning.engines.fused.back.shuffles import sum_each
from gil_lightning.engines.fused.derivative import SLOPES
from gil_lightning.engines.fused.graph import Node
from gil_lightning.engines.fused.schedule import Lanes


def scratch_vectors(node: Node, blocks: int) -> int:
    """For each operand, a row for a lag and one for its gradient. Then what `add` gathers, by place."""
    widths = sum(view.places.shape[1] for view in node.args)
    return 2 * len(node.args) * (blocks + 1) + widths * blocks * LANES


class _Head:
    """One head, where the lanes are trajectories."""

    def __init__(self, code: Routine, node: Node, head: Any) -> None:
        self.code, self.node, self.head = code, node, head
        self.reduction, self.kinds, self.instructions = node.detail
        views = node.args[: len(self.kinds)]
        self.operands, self.widths = list(map(code.anywhere, views)), [v.places.shape[1] for v in views]
        self.firsts = [0, *accumulate(view.places.size for view in views)]  # of each one's gradient
        self.result = code.anywhere(node.whole)

    @contextmanager
    def queries(self) -> Iterator[None]:
        self.block = self.code.given("block")
        yield

    @contextmanager
    def keys(self) -> Iterator[None]:
        with self.code.loop(0, self.block + 1) as self.key:
            yield

    def _block_of(self, operand: int) -> Any:
        kind = self.kinds[operand]
        return self.block if kind == "query" else self.key if kind == "key" else self.block - self.key

    def read(self, operand: int, d: int) -> Vec:
        return self.operands[operand](self._block_of(operand)).get(self.head, d)

    def masked(self, value: Vec, otherwise: float = 0) -> Vec:
        return value

    def place(self, operand: int, d: int) -> Any:
        return self.firsts[operand] + self.head * self.widths[operand] + d

    def add(self, operand: int, d: int, x: Vec, y: Any) -> None:
        """Adds x * y to the gradient of a key or a lag."""
        there, place = self.result(self._block_of(operand)), self.place(operand, d)
        there.set(place, value=x.fma(y, there.get(place)))

    def finish(self) -> None:
        """Hands over the gradients that `add` has gathered."""

    def formula(self, op: str, *operands: Any) -> Vec:
        x, *others = map(self.code.vec, operands)
        if op in COMPARISONS:
            return COMPARISONS[op](x, *others).choose(1, 0)
        return x.differs(0).choose(*others) if op == "where" else FORMULAS[op](x, *others)

    def evaluate(self, queries: dict[int, list[Vec]]) -> tuple[list[list[Vec]], list[Vec]]:
        """Each operand's features and each instruction's value, for the pair at hand."""
        given = [queries.get(i) or [self.read(i, d) for d in range(n)] for i, n in enumerate(self.widths)]
        values: list[Vec] = []
        for op, *args in self.instructions:
            if op in ("number", "read"):
                values.append(self.code.vec(args[0]) if op == "number" else given[args[0]][0])
            elif op == "dot":
                values.append(dot(given[args[0]], given[args[1]]))
            else:
                values.append(self.formula(op, *(values[i] for i in args)))
        return given, values

    def read_queries(self) -> dict[int, list[Vec]]:
        own = [i for i, kind in enumerate(self.kinds) if kind == "query"]
        return {i: [self.read(i, d) for d in range(self.widths[i])] for i in own}


class _HeadBySteps(_Head):
    """One head, where the lanes are steps. A place is a step plus `pad`, and the padding acts as step 0."""

    def __init__(self, code: Routine, node: Node, head: Any) -> None:
        super().__init__(code, node, head)
        self.blocks, self.pad = code.given("blocks"), code.given("pad")
        self.scratch = code.given(f"scratch{code.memory.attending.index(node)}")
        self.lags = [i for i, kind in enumerate(self.kinds) if kind == "lag"]
        self.keyed = [
            (i, d) for i, kind in enumerate(self.kinds) if kind != "query" for d in range(self.widths[i])
        ]
        with code.loop(0, self.blocks) as block:
            for i in self.lags:
                code.store(self._row(i), self.operands[i](block).get(head, 0), block * LANES)
                code.store(self._row(i, 1), code.vec(0), block * LANES)
        if node.op == "pairs_back":
            with code.loop(0, self.blocks * (LANES * len(self.keyed))) as i:
                code.store(self._row(len(self.kinds)), code.vec(0), i * LANES - LANES)

    def _row(self, operand: int, which: int = 0) -> str:
        """Where a lag's values or gradients begin, after a vector that only masked lanes reach."""
        return self.code.at(self.scratch, ((self.blocks + 1) * (2 * operand + which) + 1) * LANES)

    @contextmanager
    def queries(self) -> Iterator[None]:
        with self.code.loop(0, self.blocks) as self.block:
            yield

    @contextmanager
    def keys(self) -> Iterator[None]:
        code = self.code
        places = code.ints("add", code.integers(self.block * LANES), code.lane_numbers)
        places = code.extreme("smax", places, code.integers(self.pad))
        with code.loop(self.pad, (self.block + 1) * LANES) as self.key:
            self.sees = Vec(code, code.ints("icmp sge", places, code.integers(self.key)))
            yield

    def read(self, operand: int, d: int) -> Vec:
        if self.kinds[operand] == "query":
            return super().read(operand, d)
        if self.kinds[operand] == "lag":
            return self.code.load(self._row(operand), self.block * LANES + self.pad - self.key)
        array = self.operands[operand](self.key // LANES)
        return self.code.load(
            array.pointer, array.index((self.head, d)) * LANES + (self.key & (LANES - 1)), 1
        )

    def masked(self, value: Vec, otherwise: float = 0) -> Vec:
        return self.sees.choose(value, otherwise)

    def _gathered(self, place: Any, feature: Any) -> tuple[str, Any]:
        return self._row(len(self.kinds)), (place * len(self.keyed) + feature - 1) * LANES

    def add(self, operand: int, d: int, x: Vec, y: Any) -> None:
        """A lag's place is that of its last lane: sums that overlapped would wait for one another."""
        place = self.block * LANES + LANES - 1 - self.key if operand in self.lags else self.key
        pointer, index = self._gathered(place, self.keyed.index((operand, d)))
        self.code.store(pointer, x.fma(y, self.code.load(pointer, index)), index)

    def finish(self) -> None:
        code = self.code
        for i in self.lags:
            with code.loop(0, LANES) as lane, code.loop(lane, self.blocks * LANES - self.pad, LANES) as lag:
                row, index = self._row(i, 1), lag + self.pad + 1 - LANES
                part = code.load(*self._gathered(lag, self.keyed.index((i, 0))))
                code.store(row, code.load(row, index) + part, index)
        with code.loop(0, self.blocks) as block:
            for i in self.lags:
                self.result(block).set(self.place(i, 0), value=code.load(self._row(i, 1), block * LANES))
            for i in (i for i, kind in enumerate(self.kinds) if kind == "key"):
                first = self.keyed.index((i, 0))
                with code.loop(0, self.widths[i]) as d:
                    parts = [
                        code.load(*self._gathered(block * LANES + lane, d + first)) for lane in range(LANES)
                    ]
                    self.result(block).set(self.place(i, d), value=sum_each(parts))


@contextmanager
def _heads(code: Routine, node: Node) -> Iterator[_Head]:
    with code.loop(0, len(node.args[0].places)) as head:
        yield (_HeadBySteps if code.lanes is Lanes.STEPS else _Head)(code, node, head)


def pairs(code: Routine, nodes: list[Node]) -> None:
    with _heads(code, nodes[0]) as head, head.queries():
        nothing = 0 if head.reduction == "total" else -float("inf")
        queries, sums = head.read_queries(), [Variable(code, nothing) for _ in range(head.widths[-1])]
        with head.keys():
            given, values = head.evaluate(queries)
            weight = head.masked(values[-1], nothing)
            for each, value in zip(sums, given[-1], strict=True):
                each.value = (
                    FORMULAS["maximum"](each.value, weight) if nothing else weight.fma(value, each.value)
                )
        for d, each in enumerate(sums):
            head.result(head.block).set(head.head * len(sums) + d, value=each.value)


def _pass_back(head: _Head, given: list[list[Vec]], values: list[Vec], d_weight: Vec, add: Any) -> None:
    """Reverse-mode differentiation of the instructions. `add(operand, feature, x, y)` takes x * y."""
    gradients = {len(values) - 1: d_weight}
    for line, (op, *args) in reversed(list(enumerate(head.instructions))):
        if (d := gradients.get(line)) is None:
            continue
        if op == "read":
            add(args[0], 0, head.masked(d), 1)
        elif op == "dot":
            for own, other in (args, args[::-1]):
                for feature, factor in enumerate(given[other]):
                    add(own, feature, head.masked(d), factor)
        for i, slope in zip(args, SLOPES.get(op, ()), strict=False):
            if slope:
                part: Any = slope(head.formula, d, values[line], *(values[j] for j in args))
                gradients[i] = gradients[i] + part if i in gradients else part


def pairs_back(code: Routine, nodes: list[Node]) -> None:
    """The gradients of the operands, side by side."""
    with _heads(code, nodes[0]) as head:
        with head.queries():
            queries, d_result = head.read_queries(), code.anywhere(nodes[0].args[-1])(head.block)
            dy = [d_result.get(head.head, d) for d in range(head.widths[-1])]
            own = {(i, d): Variable(code, 0) for i, features in queries.items() for d in range(len(features))}

            def add(operand: int, d: int, x: Vec, y: Any) -> None:
                if operand in queries:
                    own[operand, d].value = x.fma(y, own[operand, d].value)
                else:
                    head.add(operand, d, x, y)

            with head.keys():
                given, values = head.evaluate(queries)
                for d, each in enumerate(dy):
                    add(len(given) - 1, d, head.masked(values[-1]), each)
                _pass_back(head, given, values, dot(dy, given[-1]), add)
            for (i, d), total in own.items():
                head.result(head.block).set(head.place(i, d), value=total.value)
        head.finish()
