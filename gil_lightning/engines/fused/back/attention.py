"""Causal attention where the lanes are steps: they hold queries, and keys are taken one by one.

A place counts the lanes of a group's blocks, and a query sees the keys of its own trajectory. The softmax's
numerators are kept for the backward pass, negated where dropout took them.
"""

from typing import Any

from gil_lightning.engines.fused.back.code import FLAGS, Variable, Vec
from gil_lightning.engines.fused.back.formulas import LOG2_E, absorb, exp2, fraction
from gil_lightning.engines.fused.back.machine import LANES, REGISTERS
from gil_lightning.engines.fused.back.routine import Array, Routine
from gil_lightning.engines.fused.back.shuffles import transpose
from gil_lightning.engines.fused.graph import Node

LARGEST_SUM = 2.0**60
TOGETHER = 4  # keys in flight, which hides the latency of each one's long chain


def scratch_vectors(node: Node, blocks: int) -> int:
    """The gradients of one block's scores and result, then the numerators: [head][block][key in reach]."""
    heads, out = node.args[2].places.shape
    return out + blocks * LANES * (1 + heads * min(blocks, _reach(node) + 1))


def _reach(node: Node) -> int:
    """How many blocks back a query may see."""
    return -(-(node.detail[0] - 1) // LANES) if node.detail[0] else 1 << 30


def dot(xs: list[Vec], ys: list[Vec], start: Vec | None = None) -> Vec:
    for x, y in zip(xs, ys, strict=True):
        start = x * y if start is None else x.fma(y, start)
    assert start is not None
    return start


class _Attention:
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
        return code.at(self.scratch, ((first + self.blocks) * LANES + self.out) * LANES)

    def scalars(self, of: Any, head: Any, place: Any, count: int, later: int = 0) -> list[Vec]:
        """A key or a value, in every lane."""
        array, lane = of(place // LANES), (place & (LANES - 1)) + later
        return [self.code.load(array.pointer, array.index((head, d)) * LANES + lane, 1) for d in range(count)]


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
                score = -dot(self.queries, self.scalars(self.k, head, place, self.size))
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
        keys = (self.scalars(self.k, self.head, place, self.size, u) for u in range(TOGETHER))
        return [dot(self.queries, key, self.shift.value) for key in keys]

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
            for u, weight in enumerate(list(map(exp2, scores))):
                weight = kept = self._sees(place, u).choose(weight, 0) if masked else weight
                self.total.value += weight
                if self.drops:
                    dropped = (
                        fraction(absorb(keys, code.ints("add", code.integers(place - self.pad), u))) < rate
                    )
                    weight, kept = dropped.choose(0, weight), dropped.choose(-weight, weight)
                code.store(self.kept, kept, (place + u) * LANES)
                for each, value in zip(
                    self.sums, self.scalars(self.v, self.head, place, self.out, u), strict=True
                ):
                    each.value = weight.fma(value, each.value)


def attend(code: Routine, nodes: list[Node]) -> None:
    forward = _Forward(code, nodes[0])
    with code.loop(0, forward.heads) as head, code.loop(0, forward.blocks) as block:
        forward.run(head, block)


class _Backward(_Attention):
    """The queries' gradient is summed over keys, one by one. The keys' and the values' are summed over
    queries, so their weights are first turned, to put keys in the lanes.
    """

    def run(self, node: Node, head: Any, block: Any) -> None:
        code, size, out, heads = self.code, self.size, self.out, self.heads
        given, y, result = code.anywhere(node.args[-1])(block), self.y(block), code.anywhere(node.whole)
        first, numerators = self.first_key(block * LANES), self.numerators(head, block)
        inverse = y.get(heads * out + head)
        shares = Array(code, self.scratch, LANES, self.blocks * LANES, (0, 1))
        for d in range(out):
            shares.set(0, d, value=given.get(head, d) * inverse)
            result(block).set(2 * heads * size + head * out + d, value=code.vec(0))
        dy = [shares.get(0, d) * self.scale for d in range(out)]
        along = -dot(dy, [y.get(head * out + d) for d in range(out)])
        dq = [Variable(code, 0) for _ in range(size)]
        with code.loop(first & -TOGETHER, (block + 1) * LANES, TOGETHER) as place:
            for u in range(TOGETHER):
                weight = code.load(numerators, (place + u) * LANES)
                d_score = self._d_score(weight, dy, along, self.scalars(self.v, head, place, out, u))
                code.store(self.scratch, d_score, (place + u) * LANES)
                for each, key in zip(dq, self.scalars(self.k, head, place, size, u), strict=True):
                    each.value = d_score.fma(key, each.value)
        for d, each in enumerate(dq):
            result(block).set(head * size + d, value=each.value)
            result(block).set((heads + head) * size + d, value=code.vec(0))
        with code.loop(first // LANES, block + 1) as earlier:
            places = code.ints("add", code.integers(earlier * LANES), code.lane_numbers)
            is_seen = Vec(code, code.ints("icmp sge", places, code.integers(first)))
            for source, factors, count, to in (
                (self.scratch, self.q(block), size, heads * size),
                (numerators, shares, out, 2 * heads * size),
            ):
                weights = [code.load(source, (earlier * LANES + key) * LANES) for key in range(LANES)]
                turned = transpose(list(map(self._kept, weights)) if source is numerators else weights)
                for tile in code.tiles(count, REGISTERS // 5):
                    for d, _ in tile:
                        at = factors.index((head, d)) * LANES
                        row = [code.load(factors.pointer, at + query, 1) for query in range(LANES)]
                        total = dot(turned[::2], row[::2]) + dot(turned[1::2], row[1::2])
                        before = result(earlier).get(to + head * count + d)
                        result(earlier).set(
                            to + head * count + d, value=is_seen.choose(before + total, before)
                        )

    def _kept(self, weight: Vec) -> Vec:
        return (weight < 0).choose(0, weight) if self.drops else weight

    def _d_score(self, weight: Vec, dy: list[Vec], along: Vec, v: list[Vec]) -> Vec:
        if self.drops:
            return dot(dy, v).fma(self._kept(weight), weight.call("fabs") * along)
        return dot(dy, v, along) * weight


def attend_back(code: Routine, nodes: list[Node]) -> None:
    backward = _Backward(code, nodes[0].args[-2].node)
    with code.loop(backward.heads - 1, -1, -1) as head, code.loop(0, backward.blocks) as block:
        backward.run(nodes[0], head, block)  # the last head is the likeliest to be in the cache
