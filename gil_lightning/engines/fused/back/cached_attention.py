"""Causal attention for generating one long trajectory: the lanes hold keys, from a cache of those so far."""

import math
from collections.abc import Callable

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.formulas import FORMULAS, LOG2_E, dot, exp2
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.routine import Routine
from gil_lightning.engines.fused.graph import Node


def scratch_vectors(node: Node, steps: int) -> int:
    """One query's scores, then the cache: [head][vector of steps][feature of the key, then of the value]."""
    return (steps // LANES + 1) * (1 + node.args[1].places.size + node.args[2].places.size)


def _over_lanes(combine: Callable[[Vec, Vec], Vec], x: Vec) -> Vec:
    for bit in range(LANES.bit_length() - 1):
        x = combine(x, Vec(x.code, x.code.shuffle(x, "poison", [lane ^ (1 << bit) for lane in range(LANES)])))
    return x


def attend(code: Routine, nodes: list[Node]) -> None:
    [node] = nodes
    (window, scale), (q, k, v), now = node.detail, map(code.here, node.args), code.given("block")
    (heads, size), out, y = node.args[0].places.shape, node.args[2].places.shape[1], code.node(node)
    scores = code.given(f"scratch{code.memory.attending.index(node)}")
    first = code.whole("smax", now + 1 - window if window else 0, 0)
    with code.loop(0, heads) as h:
        cache = code.at(scores, (code.given("blocks") // LANES + 1) * (h * (size + out) + 1) * LANES)
        latest = code.at(cache, now // LANES * ((size + out) * LANES))
        with code.when(code.pure(f"icmp eq i64 {now & (LANES - 1)}, 0")), code.loop(0, size + out) as d:
            code.store(latest, code.vec(0), d * LANES)  # the last trajectory may have left a NaN
        for d in range(size + out):
            code.store(
                latest, k.get(h, d) if d < size else v.get(h, d - size), (now & (LANES - 1)) + d * LANES, 1
            )
        query = [q.get(h, d) * (scale * LOG2_E) for d in range(size)]
        top, total, sums = Variable(code, -1e38), Variable(code, 0), [Variable(code, 0) for _ in range(out)]
        with code.loop(first & -LANES, now + 1, LANES) as step:
            ahead = code.ints("add", code.integers(step - first), code.lane_numbers)
            seen = Vec(code, code.ints("icmp ule", ahead, code.integers(now - first)))
            key = [code.load(cache, step * (size + out) + d * LANES) for d in range(size)]
            code.store(scores, score := seen.choose(dot(query, key), -math.inf), step)
            top.value = (top.value < score).choose(score, top.value)
        shift = _over_lanes(FORMULAS["maximum"], top.value)
        with code.loop(first & -LANES, now + 1, LANES) as step:
            total.value += (weight := exp2(code.load(scores, step) - shift))
            for d, each in enumerate(sums, size):
                each.value = weight.fma(code.load(cache, step * (size + out) + d * LANES), each.value)
        inverse = 1 / _over_lanes(FORMULAS["add"], total.value)
        for d, each in enumerate(sums):
            y.write(h * out + d, _over_lanes(FORMULAS["add"], each.value) * inverse)
