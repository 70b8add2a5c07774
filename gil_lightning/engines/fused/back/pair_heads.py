"""One head of a `pairs` node: its loops over queries and keys, and the sums over either.

Where the lanes are steps they hold queries, and a key goes to every lane. Otherwise one call takes one step.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.formulas import dot
from gil_lightning.engines.fused.back.fours import Fours, KeySums, Put, key_address
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import Array, Routine
from gil_lightning.engines.fused.back.shuffles import sum_each
from gil_lightning.engines.fused.graph import Node

WIDE = 4  # features, from which a product with an operand is faster in a loop of its own
Take = Callable[[Vec], None]  # is given a weight for each key


class Head:
    """Where the lanes are trajectories. Products and sums are set up before the loop over the keys."""

    def __init__(self, code: Routine, node: Node, head: Any) -> None:
        self.code, self.head, self.kinds = code, head, node.detail.kinds
        views = node.args[: len(self.kinds)]
        self.operands, self.widths = list(map(code.anywhere, views)), [v.places.shape[1] for v in views]
        self.firsts = [0, *accumulate(view.places.size for view in views)]  # of each one's gradient
        self.result = code.anywhere(node.whole)
        self._after_keys: list[Callable[[], None]] = []

    @contextmanager
    def queries(self) -> Iterator[None]:
        self.block = self.code.given("block")
        yield

    @contextmanager
    def keys(self) -> Iterator[None]:
        with self._each_key():
            yield
        while self._after_keys:
            self._after_keys.pop(0)()

    @contextmanager
    def _each_key(self) -> Iterator[None]:
        with self.code.loop(0, self.block + 1) as self.key:
            yield

    def _block_of(self, operand: int) -> Any:
        kind = self.kinds[operand]
        return self.block if kind == "query" else self.key if kind == "key" else self.block - self.key

    def read(self, operand: int, d: int) -> Vec:
        return self.operands[operand](self._block_of(operand)).get(self.head, d)

    def masked(self, value: Vec, otherwise: float = 0) -> Vec:
        return value

    def place(self, operand: int, d: Any) -> Any:
        return self.firsts[operand] + self.head * self.widths[operand] + d

    def add(self, operand: int, d: int, x: Vec, y: Any) -> None:
        """Adds x * y to the gradient of a key or a lag."""
        there, place = self.result(self._block_of(operand)), self.place(operand, d)
        there.set(place, value=x.fma(y, there.get(place)))

    def product(self, own: Array, operand: int) -> Callable[[], Vec]:
        """What gives the dot product of the queries' features `own` with those of the key at hand."""
        features = [own.get(self.head, d) for d in range(self.widths[operand])]
        return lambda: dot(features, [self.read(operand, d) for d in range(len(features))])

    def sum_over_keys(self, operand: int, put: Put) -> Take:
        """Sums the keys' features by their weights."""
        sums = [Variable(self.code, 0) for _ in range(self.widths[operand])]

        def take(weight: Vec) -> None:
            for d, each in enumerate(sums):
                each.value = weight.fma(self.read(operand, d), each.value)

        def end() -> None:
            for d, each in enumerate(sums):
                put(d, each.value)

        self._after_keys.append(end)
        return take

    def sum_over_queries(self, own: Array, operand: int) -> Take:
        """Adds the queries' features `own`, by their weights, to the keys' gradient."""
        features = [own.get(self.head, d) for d in range(self.widths[operand])]

        def take(weight: Vec) -> None:
            for d, each in enumerate(features):
                self.add(operand, d, weight, each)

        return take

    def finish(self) -> None:
        """Hands over the gradients of the keys and the lags."""


class _Scratch:
    """Where a head's parts begin, in vectors. Each lag has a row of values and one of gradients first."""

    def __init__(self, node: Node, blocks: Any) -> None:
        kinds, places = node.detail.kinds, blocks * LANES
        widths = {i: node.args[i].places.shape[1] for i, kind in enumerate(kinds) if kind != "query"}
        self.narrow = [(i, d) for i, width in widths.items() if width < WIDE for d in range(width)]
        self.gathered = (blocks + 1) * 2 * len(kinds)  # a vector for each place and each of those
        self.rows, self.key_sums = self.gathered + places * len(self.narrow), {}
        for i in (i for i, width in widths.items() if width >= WIDE):
            self.key_sums[i] = self.rows
            self.rows += KeySums.vectors(blocks, widths[i])
        dots = sum(op == "dot" for op, *_ in node.detail.instructions)
        self.size = self.rows + places * (3 * dots + 2) * bool(self.key_sums)


def scratch_vectors(node: Node, blocks: int) -> int:
    return _Scratch(node, blocks).size


class HeadBySteps(Head):
    """Where the lanes are steps. A place is a step plus `pad`, and the padding acts as step 0.

    Products with a wide operand pass through a row, which has a vector for each place.
    """

    def __init__(self, code: Routine, node: Node, head: Any) -> None:
        super().__init__(code, node, head)
        self.blocks, self.pad = code.given("blocks"), code.given("pad")
        self.scratch = code.given(f"scratch{code.memory.attending.index(node)}")
        self.parts, self._rows, self.key_sums = _Scratch(node, self.blocks), 0, dict[int, KeySums]()
        self.lags = [i for i, kind in enumerate(self.kinds) if kind == "lag"]
        with code.loop(0, self.blocks) as block:
            for i in self.lags:
                code.store(self._by_lag(i), self.operands[i](block).get(head, 0), block * LANES)
                code.store(self._by_lag(i, 1), code.vec(0), block * LANES)
        if node.op == "pairs_back":
            with code.loop(0, self.blocks * LANES * len(self.parts.narrow)) as i:
                code.store(self._at(self.parts.gathered), code.vec(0), i * LANES)
            for i, first in self.parts.key_sums.items():
                self.key_sums[i] = KeySums(code, self._at(first), self.blocks, self.widths[i])

    def _at(self, vector: Any) -> str:
        return self.code.at(self.scratch, vector * LANES)

    def _by_lag(self, operand: int, which: int = 0) -> str:
        """Where a lag's values or gradients begin, after a vector that only masked lanes reach."""
        return self._at((self.blocks + 1) * (2 * operand + which) + 1)

    def _new_row(self) -> Array:
        """Its places in the padding hold zeros."""
        row = Array(self.code, self._at(self.parts.rows + self.blocks * LANES * self._rows), LANES, 0, (1,))
        self._rows += 1
        with self.code.loop(0, self.pad) as place:
            row.set(place, value=self.code.vec(0))
        return row

    @contextmanager
    def queries(self) -> Iterator[None]:
        with self.code.loop(0, self.blocks) as self.block:
            self.fours = Fours(self.code, self.head, self.pad, self.block)
            yield

    @contextmanager
    def _each_key(self) -> Iterator[None]:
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
            return self.code.load(self._by_lag(operand), self.block * LANES + self.pad - self.key)
        return self.code.load(*key_address(self.operands[operand], self.head, self.key, d), 1)

    def masked(self, value: Vec, otherwise: float = 0) -> Vec:
        return self.sees.choose(value, otherwise)

    def _gathered(self, place: Any, feature: Any) -> tuple[str, Any]:
        return self._at(self.parts.gathered), (place * len(self.parts.narrow) + feature) * LANES

    def add(self, operand: int, d: int, x: Vec, y: Any) -> None:
        """A lag's place is that of its last lane: sums that overlapped would wait for one another."""
        place = self.block * LANES + LANES - 1 - self.key if operand in self.lags else self.key
        pointer, index = self._gathered(place, self.parts.narrow.index((operand, d)))
        self.code.store(pointer, x.fma(y, self.code.load(pointer, index)), index)

    def product(self, own: Array, operand: int) -> Callable[[], Vec]:
        if (width := self.widths[operand]) < WIDE:
            return super().product(own, operand)
        row = self._new_row()
        self.fours.products(row, partial(own.get, self.head), self.operands[operand], width)
        return lambda: row.get(self.key)

    def _taken(self, use: Callable[[Array], None]) -> Take:
        """Keeps the weights in a row, which is turned and used after the last key."""
        row = self._new_row()
        self._after_keys += [partial(self.fours.turn, row), partial(use, row)]
        return lambda weight: row.set(self.key, value=weight)

    def sum_over_keys(self, operand: int, put: Put) -> Take:
        if (width := self.widths[operand]) < WIDE:
            return super().sum_over_keys(operand, put)
        return self._taken(lambda row: self.fours.sum_over_keys(row, self.operands[operand], width, put))

    def sum_over_queries(self, own: Array, operand: int) -> Take:
        if self.widths[operand] < WIDE:
            return super().sum_over_queries(own, operand)
        feature = partial(own.get, self.head)
        return self._taken(lambda row: self.fours.sum_over_queries(row, feature, self.key_sums[operand]))

    def _key_gradient(self, operand: int, block: Any, d: Any) -> Vec:
        if operand in self.key_sums:
            return self.key_sums[operand].total(block, d)
        feature = self.parts.narrow.index((operand, 0)) + d
        return sum_each([self.code.load(*self._gathered(block * LANES + u, feature)) for u in range(LANES)])

    def finish(self) -> None:
        code = self.code
        for i in self.lags:
            with code.loop(0, LANES) as lane, code.loop(lane, self.blocks * LANES - self.pad, LANES) as lag:
                row, index = self._by_lag(i, 1), lag + self.pad + 1 - LANES
                part = code.load(*self._gathered(lag, self.parts.narrow.index((i, 0))))
                code.store(row, code.load(row, index) + part, index)
        with code.loop(0, self.blocks) as block:
            for i in self.lags:
                self.result(block).set(self.place(i, 0), value=code.load(self._by_lag(i, 1), block * LANES))
            for i in (i for i, kind in enumerate(self.kinds) if kind == "key"):
                with code.loop(0, self.widths[i]) as d:
                    self.result(block).set(self.place(i, d), value=self._key_gradient(i, block, d))
