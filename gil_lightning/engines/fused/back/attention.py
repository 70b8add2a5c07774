"""Causal attention where the lanes are steps: they hold queries, and keys are taken one by one.

A place counts the lanes of a group's blocks, and a query sees the keys of its own trajectory. The softmax's
numerators are kept for the backward pass, negated where dropout took them.
"""

from typing import Any

from gil_lightning.engines.fused.back.code import FLAGS, Variable, Vec
from gil_lightning.engines.fused.back.formulas import LOG2_E, absorb, exp2, fraction
from gil_lightning.engines.fused.back.machine import LANES, REGISTERS
from gil_lightning.engines.fused.back.routine import Array, Routine
from gil_lightning.engines.fused.back.shuffles import sum_each
from gil_lightning.engines.fused.graph import Node

LARGEST_SUM = 2.0**60
TOGETHER = 4  # keys in flight, which hides the latency of each one's long chain


def scratch_vectors(node: Node, blocks: int) -> int:
    """The backward pass's rows, then the numerators: [head][block][key in reach]."""
    reach = min(blocks, _reach(node) + 1)
    return blocks * (_row(node) + len(node.args[0].places) * reach * LANES)


def _is_crowded(node: Node) -> bool:
    """Whether a key, a value and their gradients overflow the registers."""
    return 2 * (node.args[0].places.shape[1] + node.args[2].places.shape[1]) + 4 > REGISTERS


def _row(node: Node) -> int:
    return 2 * node.args[0].places.shape[1] + node.args[2].places.shape[1] + 1 + LANES * _is_crowded(node)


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
        self.drops, self.row = len(node.args) > 3, _row(node)
        self.scratch = code.given(f"scratch{code.memory.attending.index(node)}")
        self.spans, self.reach = code.given("spans"), code.whole("smin", code.given("reach"), _reach(node))

    def first_key(self, place: Any) -> Any:
        """The first place that the query there sees."""
        first = self.code.integer(self.spans, place, "i32")
        return self.code.whole("smax", first, place + 1 - self.window) if self.window else first

    def numerators(self, head: Any, block: Any) -> str:
        code, reach = self.code, self.reach
        first = (self.blocks * head + block) * (reach + 1) + reach - block
        return code.at(self.scratch, (first * LANES + self.blocks * self.row) * LANES)

    def scalars(self, of: Any, head: Any, place: Any, count: int, later: int = 0) -> list[Vec]:
        """A key or a value, in every lane."""
        return self.in_lane(of(place // LANES), head, (place & (LANES - 1)) + later, count)

    def in_lane(self, array: Array, head: Any, lane: Any, count: int) -> list[Vec]:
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

    def _weigh(self, first: Any, end: Any, masked: bool) -> None:
        code, shift = self.code, self.shift.value
        if self.drops:
            keys, rate = (
                code.anywhere(self.node.args[3])(self.block).get(self.head),
                code.here(self.node.args[4]).get(0),
            )
        with code.loop(first, end, TOGETHER) as place:
            ks = (self.scalars(self.k, self.head, place, self.size, u) for u in range(TOGETHER))
            for u, weight in enumerate([exp2(score) for score in [dot(self.queries, k, shift) for k in ks]]):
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
    """A row of scratch holds a block's q, dy and dq, then -(dy . y).

    Where the registers are crowded, the gradients of the scores for one block of keys come first, in a pass
    of their own, and end the row.
    """

    def run(self, node: Node, head: Any) -> None:
        code, size, out, heads = self.code, self.size, self.out, self.heads
        dy, result = code.anywhere(node.args[-1]), code.anywhere(node.whole)
        with code.loop(0, self.blocks) as block:
            y = self.y(block)
            inverse = y.get(heads * out + head)
            scaled = [dy(block).get(head, d) * inverse for d in range(out)]
            along = dot(scaled, [y.get(head * out + d) for d in range(out)])
            queries = [self.q(block).get(head, d) for d in range(size)]
            self._put(block, 0, [*queries, *scaled, *[code.vec(0)] * size, -along])
        squares = code.stack((size + out) * LANES)  # [dk and dv][key], each a vector over queries
        with code.loop(0, self.blocks) as block:
            if _is_crowded(self.node):
                self._queries(head, block)
            with code.loop(0, LANES) as lane:
                for i, each in enumerate(self._key(head, block, lane)):
                    code.store(squares, each.value, (i * LANES + lane) * LANES)
            for first, count, to, factor in (
                (0, size, heads * size, self.scale),
                (size, out, 2 * heads * size, 1),
            ):
                with code.loop(0, count) as d:
                    total = sum_each(
                        [code.load(squares, ((first + d) * LANES + i) * LANES) for i in range(LANES)]
                    )
                    result(block).set(to + head * count + d, value=total * factor)
            for d, dq in enumerate(self._part(block, size + out, size)):
                result(block).set(head * size + d, value=dq * self.scale)

    def _part(self, later: Any, first: Any, count: int) -> list[Vec]:
        return [self.code.load(self.scratch, (later * self.row + first + i) * LANES) for i in range(count)]

    def _put(self, later: Any, first: Any, values: list[Vec]) -> None:
        for i, value in enumerate(values):
            self.code.store(self.scratch, value, (later * self.row + first + i) * LANES)

    def _end(self, place: Any) -> Any:
        """The block after the last one whose queries see that key."""
        end = self.code.integer(self.spans, self.blocks * LANES + place, "i32")
        end = self.code.whole("smin", end, place + self.window) if self.window else end
        return (end + LANES - 1) // LANES

    def _kept(self, weight: Vec) -> Vec:
        return (weight < 0).choose(0, weight) if self.drops else weight

    def _d_score(self, weight: Vec, dy: list[Vec], along: Vec, v: list[Vec]) -> Vec:
        if self.drops:
            return dot(dy, v).fma(self._kept(weight), weight.call("fabs") * along)
        return dot(dy, v, along) * weight

    def _queries(self, head: Any, block: Any) -> None:
        code, size, out, start = self.code, self.size, self.out, block * LANES
        k, v = self.k(block), self.v(block)
        with code.loop(block, self._end(start + LANES - 1)) as later:
            dy, [along] = self._part(later, size, out), self._part(later, 2 * size + out, 1)
            dq = [Variable(code, x) for x in self._part(later, size + out, size)]
            numerators = self.numerators(head, later)
            first = self.first_key(later * LANES)
            with code.loop(code.whole("smax", (first & -TOGETHER) - start, 0), LANES, TOGETHER) as lane:
                lanes = [lane + u for u in range(TOGETHER)]
                weights = [code.load(numerators, (start + at) * LANES) for at in lanes]
                d_scores = [
                    self._d_score(weight, dy, along, self.in_lane(v, head, at, out))
                    for weight, at in zip(weights, lanes, strict=True)
                ]
                self._put(later, lane + 2 * size + out + 1, d_scores)
                for d_score, at in zip(d_scores, lanes, strict=True):
                    for each, key in zip(dq, self.in_lane(k, head, at, size), strict=True):
                        each.value = d_score.fma(key, each.value)
            self._put(later, size + out, [each.value for each in dq])

    def _key(self, head: Any, block: Any, lane: Any) -> list[Variable]:
        code, size, out, place = self.code, self.size, self.out, block * LANES + lane
        k, v = self.in_lane(self.k(block), head, lane, size), self.in_lane(self.v(block), head, lane, out)
        dk, dv = ([Variable(code, 0) for _ in range(count)] for count in (size, out))
        with code.loop(block, self._end(place)) as later:
            weight, dy = code.load(self.numerators(head, later), place * LANES), self._part(later, size, out)
            if _is_crowded(self.node):
                [d_score] = self._part(later, lane + 2 * size + out + 1, 1)
            else:
                d_score = self._d_score(weight, dy, self._part(later, 2 * size + out, 1)[0], v)
            for each, value in zip(dv, dy, strict=True):
                each.value = value.fma(self._kept(weight), each.value)
            for d, each in enumerate(dk):
                each.value = d_score.fma(self._part(later, d, 1)[0], each.value)
                if not _is_crowded(self.node):
                    [dq] = self._part(later, size + out + d, 1)
                    self._put(later, size + out + d, [d_score.fma(k[d], dq)])
        return dk + dv


def attend_back(code: Routine, nodes: list[Node]) -> None:
    backward = _Backward(code, nodes[0].args[-2].node)
    with code.loop(backward.heads - 1, -1, -1) as head:  # the last head is the likeliest to be in cache
        backward.run(nodes[0], head)
