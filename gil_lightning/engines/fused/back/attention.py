"""Causal attention where the lanes are steps: they hold queries, and keys are taken one by one.

A place counts the lanes of a group's blocks, and a query sees the keys of its own trajectory. The softmax's
numerators are kept for the backward pass, negated where dropout took them.
"""

from typing import Any

from gil_lightning.engines.fused.back.code import FLAGS, Variable, Vec
from gil_lightning.engines.fused.back.formulas import LOG2_E, absorb, dot, exp2, fraction
from gil_lightning.engines.fused.back.fours import Fours, KeySums, key_address, spread, turned
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import Array, Routine
from gil_lightning.engines.fused.graph import Node

LARGEST_SUM = 2.0**60
TOGETHER = 4  # keys in flight, which hides each one's latency


def scratch_vectors(node: Node, blocks: int) -> int:
    """What the backward pass works in, then the numerators: [head][block][key in reach]."""
    heads, out = node.args[2].places.shape
    return _before_numerators(node, blocks) + blocks * LANES * heads * min(blocks, _reach(node) + 1)


def _before_numerators(node: Node, blocks: Any) -> Any:
    return KeySums.vectors(blocks, node.args[0].places.shape[1] + node.args[2].places.shape[1])


def _reach(node: Node) -> int:
    """How many blocks back a query may see."""
    return -(-(node.detail[0] - 1) // LANES) if node.detail[0] else 1 << 30


class _Attention:
    head: Any

    def __init__(self, code: Routine, node: Node) -> None:
        self.code, self.node, (self.window, self.scale) = code, node, node.detail
        self.q, self.k, self.v = map(code.anywhere, node.args[:3])
        (self.heads, self.size), self.out = node.args[0].places.shape, node.args[2].places.shape[1]
        self.y, self.blocks, self.pad = code.anywhere(node.whole), code.given("blocks"), code.given("pad")
        self.drops = len(node.args) > 3
        self.scratch = code.given(f"scratch{code.memory.attending.index(node)}")
        self.spans, self.reach = code.given("spans"), code.whole("smin", code.given("reach"), _reach(node))

    def first_key(self, place: Any) -> Any:
        """The first place that the query there sees."""
        first = self.code.integer(self.spans, place, "i32")
        return self.code.whole("smax", first, place + 1 - self.window) if self.window else first

    def numerators(self, head: Any, block: Any) -> str:
        code, reach = self.code, self.reach
        first = (self.blocks * head + block) * (reach + 1) + reach - block
        return code.at(self.scratch, (first * LANES + _before_numerators(self.node, self.blocks)) * LANES)

    def scalar(self, of: Any, place: Any, later: int, d: int) -> Vec:
        """A feature of a key or a value, in every lane."""
        pointer, index = key_address(of, self.head, place, d)
        return self.code.load(pointer, index + later, 1)


class _Forward(_Attention):
    def run(self, head: Any, block: Any) -> None:
        code, window, start = self.code, self.window, block * LANES
        self.head, self.block, self.kept = head, block, self.numerators(head, block)
        self.queries = [self.q(block).get(head, d) * (self.scale * LOG2_E) for d in range(self.size)]
        self.places = code.ints("add", code.integers(start), code.lane_numbers)
        steps = code.ints("sub", self.places, code.load(self.spans, start).bits)
        self.seen = code.ints("add", steps, 1)  # how many keys each one sees
        for op, limit in (("smax", 0), ("smin", window))[: 1 + bool(window)]:
            self.seen = code.extreme(op, self.seen, f"splat (i32 {limit})")
        first, edge = self.first_key(start) & -TOGETHER, self.first_key(start + LANES - 1) + TOGETHER - 1
        edge = code.whole("smin", start, edge & -TOGETHER)  # from here to `start`, all see all

        # Scores are shifted by each query's score for itself, which saves a pass to find their maximum.
        own = [self.k(block).get(head, d) for d in range(self.size)]
        self.shift = Variable(code, -dot(self.queries, own))
        self.total, self.sums = Variable(code, 0), [Variable(code, 0) for _ in range(self.out)]
        with code.loop(0, 2):
            for each in (self.total, *self.sums):
                each.value = 0
            self.ahead = [Variable(code, score) for score in self._scores(first)]  # a round early, to overlap
            self._weigh(first, edge, masked=True)
            self._weigh(edge, start, masked=False)
            self._weigh(code.whole("smax", start, first), start + LANES, masked=True)
            large = self.total.value > LARGEST_SUM
            code.leave_unless(code.call("i1", f"llvm.vector.reduce.or.v{LANES}i1", f"{FLAGS} {large}"))
            with code.loop(first, start + LANES) as place:  # attention this sharp is rare
                score = -dot(self.queries, [self.scalar(self.k, place, 0, d) for d in range(self.size)])
                score = self._sees(place, 0).choose(score, self.shift.value)
                self.shift.value = (score < self.shift.value).choose(score, self.shift.value)
        inverse = 1 / (self.total.value + 1e-30)  # the padding sees no key
        self.y(block).set(self.heads * self.out + head, value=inverse)
        for d, each in enumerate(self.sums):
            self.y(block).set(head * self.out + d, value=each.value * inverse)

    def _sees(self, place: Any, later: int) -> Vec:
        code = self.code
        back = code.ints("sub", code.ints("sub", self.places, code.integers(place)), later)
        return Vec(code, code.ints("icmp ult", back, self.seen))

    def _scores(self, place: Any) -> list[Vec]:
        scores = [self.shift.value] * TOGETHER
        for d, query in enumerate(self.queries):
            scores = [query.fma(self.scalar(self.k, place, u, d), score) for u, score in enumerate(scores)]
        return scores

    def _weigh(self, first: Any, end: Any, masked: bool) -> None:
        code, last = self.code, (self.block + 1) * LANES - TOGETHER
        if self.drops:
            keys, rate = (
                code.anywhere(self.node.args[3])(self.block).get(self.head),
                code.here(self.node.args[4]).get(0),
            )
        with code.loop(first, end, TOGETHER) as place:
            scores = [each.value for each in self.ahead]
            for each, score in zip(
                self.ahead, self._scores(code.whole("smin", place + TOGETHER, last)), strict=True
            ):
                each.value = score
            for u, weight in enumerate(code.interleaved(exp2, scores)):
                weight = kept = self._sees(place, u).choose(weight, 0) if masked else weight
                self.total.value += weight
                if self.drops:
                    dropped = (
                        fraction(absorb(keys, code.ints("add", code.integers(place - self.pad), u))) < rate
                    )
                    weight, kept = dropped.choose(0, weight), dropped.choose(-weight, weight)
                code.store(self.kept, kept, (place + u) * LANES)
                for d, each in enumerate(self.sums):
                    each.value = weight.fma(self.scalar(self.v, place, u, d), each.value)


def attend(code: Routine, nodes: list[Node]) -> None:
    forward = _Forward(code, nodes[0])
    with code.loop(0, forward.heads) as head, code.loop(0, forward.blocks) as block:
        forward.run(head, block)


class _Backward(_Attention):
    """The gradients of the scores take the numerators' place, turned as in fours.py."""

    def run(self, node: Node, head: Any) -> None:
        code, size, out, heads, blocks = self.code, self.size, self.out, self.heads, self.blocks
        self.head, self.given, self.result = head, code.anywhere(node.args[-1]), code.anywhere(node.whole)
        self.dk = KeySums(code, self.scratch, blocks, size)
        self.dv = KeySums(code, code.at(self.scratch, KeySums.vectors(blocks, size) * LANES), blocks, out)
        with code.loop(0, blocks) as block:
            self._block(block)
        with code.loop(0, blocks) as block:
            for sums, first in ((self.dk, heads * size), (self.dv, 2 * heads * size)):
                with code.loop(0, sums.width) as d:
                    self.result(block).set(first + head * sums.width + d, value=sums.total(block, d))

    def _block(self, block: Any) -> None:
        code, head, size, scale = self.code, self.head, self.size, self.scale
        fours = Fours(code, head, self.first_key(block * LANES), block)
        row = Array(code, self.numerators(head, block), LANES, 0, (1,))
        self._through_values(block, fours, row)
        fours.sum_over_queries(row, lambda d: self.q(block).get(head, d) * scale, self.dk)
        fours.sum_over_keys(
            row, self.k, size, lambda d, total: self.result(block).set(head * size + d, value=total * scale)
        )

    def _through_values(self, block: Any, fours: Fours, row: Array) -> None:
        """Adds to the values' gradient, and leaves the scores' in the row."""
        code, head, out, y = self.code, self.head, self.out, self.y(block)
        inverse = y.get(self.heads * out + head)
        shares = [self.given(block).get(head, d) * inverse for d in range(out)]
        along = spread(-dot(shares, [y.get(head * out + d) for d in range(out)]))
        factors = list(map(spread, shares))
        with fours.each() as place:
            weights = kept = turned(fours.get(row, place))
            slopes = along
            if self.drops:
                kept, slopes = [(w < 0).choose(0, w) for w in weights], [code.vec(0)] * 4
            for d, four in enumerate(factors):
                value = fours.key(self.v, place, d)
                slopes = [factor.fma(value, slope) for factor, slope in zip(four, slopes, strict=True)]
                self.dv.add(place, d, kept, four)
            parts = zip(slopes, kept, weights, along, strict=True)
            fours.set(
                row, place, [s.fma(k, w.call("fabs") * a) if self.drops else s * w for s, k, w, a in parts]
            )


def attend_back(code: Routine, nodes: list[Node]) -> None:
    backward = _Backward(code, nodes[0].args[-2].node)
    with code.loop(backward.heads - 1, -1, -1) as head:
        backward.run(nodes[0], head)  # the last head is the likeliest to be in the cache
