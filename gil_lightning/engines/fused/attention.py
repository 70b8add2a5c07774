"""Causal self-attention in the block layout. The lanes are queries, and keys are taken one by one.

`qkv` is [block][q, k, v][head][size][LANES]. `weights` is [head][block][key][LANES], and holds the
softmax's numerators; `inverse` is [head][block][LANES], and holds 1 / their sum. A `window` of 0 is none.
"""

from typing import Any

from gil_lightning.engines.fused.kernel import PAD, SIZE, Group, Pointers, Run, kernel
from gil_lightning.engines.fused.simd import (
    LANES,
    LOG2_E,
    Pointer,
    Vector,
    any_above,
    at,
    count_from,
    exp2,
    fma,
    get,
    if_above,
    inline,
    put,
    registers,
    rolled,
    splat,
    sum_each,
    transpose,
)

LARGEST_SUM = 2.0**60
TOGETHER = 4  # keys in flight, which hides the latency of each one's long chain
NEVER = 2**24  # a step that no query sees


@inline
def _step(first: Pointer, j: int, hidden: int) -> Pointer:
    """Step j of a head's keys or values. Its components are LANES apart."""
    lane = j & (LANES - 1)
    return at(first, (j - lane) * 3 * hidden + lane)


@inline
def _dot(vectors: Pointer, scalars: Pointer, size: int) -> Vector:
    total = get(vectors, 0) * scalars[0]
    for d in range(1, size):
        total = fma(get(vectors, d), scalars[d * LANES], total)
    return total


@inline
def _if_visible(queries: Vector, j: int, window: int, then: Vector, otherwise: float) -> Vector:
    if window:
        then = if_above(j + window, queries, then, otherwise)
    return if_above(j, queries, otherwise, then)


@inline
def _weigh(head: Any, q: Pointer, out: Pointer, shift: Vector, first: int, end: int, edge: bool) -> Vector:
    """Adds the weighted values of keys `first` to `end` to `out`. Returns the sum of the weights."""
    keys, weights, queries, pad, (hidden, size, window) = head
    total, score = splat(0.0), registers()
    for j in range(first, end, TOGETHER):
        key = _step(keys, j, hidden)
        for u in range(TOGETHER):
            put(score, u, get(q, 0) * key[u])
        for d in range(1, size):
            for u in range(TOGETHER):
                put(score, u, fma(get(q, d), key[d * LANES + u], get(score, u)))
        for u in range(TOGETHER):
            put(score, u, exp2(get(score, u) - shift))
        for u in range(TOGETHER):
            weight = get(score, u)
            if edge:
                weight = _if_visible(queries, j + u if j + u >= pad else NEVER, window, weight, 0.0)
            put(weights, j + u, weight)
            total += weight
            for d in range(size):
                put(out, d, fma(weight, key[(hidden + d) * LANES + u], get(out, d)))
    return total


@kernel
def attend(hidden: int, heads: int, window: int) -> Run:
    size = hidden // heads

    def run(p: Pointers, group: Group) -> None:
        qkv, y, inverse, blocks, pad = p[0], p[1], p[3], group[SIZE], group[PAD]
        q, out = registers(), registers()
        for h in range(rolled(heads)):
            keys = at(qkv, (hidden + h * size) * LANES)
            for block in range(blocks):
                start, own = block * LANES, at(qkv, (block * 3 * hidden + h * size) * LANES)
                weights, queries = at(p[2], (h * blocks + block) * blocks * LANES * LANES), count_from(start)
                head = (keys, weights, queries, pad, (hidden, size, window))
                first = max(pad, start + 1 - window) if window else pad
                # From `first_edge` to `start`, every query sees every key.
                first_edge = max(first, start + LANES - window) if window else first
                first_edge = min(start, (first_edge + TOGETHER - 1) & -TOGETHER)

                # One pass: scores are shifted by each query's score for itself, not by their maximum.
                for d in range(size):
                    put(q, d, get(own, d) * (LOG2_E / size**0.5))
                shift = get(q, 0) * get(own, hidden)
                for d in range(1, size):
                    shift = fma(get(q, d), get(own, hidden + d), shift)
                retried = False
                while True:
                    for d in range(size):
                        put(out, d, 0.0)
                    total = _weigh(head, q, out, shift, first & -TOGETHER, first_edge, True)
                    total += _weigh(head, q, out, shift, first_edge, start, False)
                    total += _weigh(head, q, out, shift, max(start, first & -TOGETHER), start + LANES, True)
                    if retried or not any_above(total, LARGEST_SUM):
                        break
                    retried = True  # attention this sharp is rare, and needs the maximum after all
                    for j in range(first, start + LANES):
                        score = _if_visible(queries, j, window, _dot(q, _step(keys, j, hidden), size), -1e38)
                        shift = if_above(score, shift, score, shift)

                scale = 1.0 / (total + 1e-30)  # the padding sees no key
                put(inverse, h * blocks + block, scale)
                for d in range(size):
                    put(y, block * hidden + h * size + d, get(out, d) * scale)

    return run


@kernel
def attend_grad(hidden: int, heads: int, window: int) -> Run:
    """`rows` is scratch: [block][3 * size + 1][LANES]. So is `sums`: [2 * size, rounded up][LANES]."""
    size = hidden // heads
    row_size = 3 * size + 1  # a block's q, dy and dq, then -(dy . y)
    squares = -(-2 * size // LANES)

    def run(p: Pointers, group: Group) -> None:
        qkv, y, inverse, dy, d_qkv, rows, sums = p[0], p[1], p[3], p[4], p[5], p[6], p[7]
        blocks, pad = group[SIZE], group[PAD]
        k, v, g, dk, turned = registers(), registers(), registers(), registers(), registers()
        dv = at(dk, size * LANES)
        for h in range(rolled(heads) - 1, -1, -1):  # the last head's weights are the likeliest to be in cache
            unit = h * size
            for block in range(blocks):
                row, along = at(rows, block * row_size * LANES), splat(0.0)
                for d in range(size):
                    scaled = get(dy, block * hidden + unit + d) * get(inverse, h * blocks + block)
                    along = fma(scaled, get(y, block * hidden + unit + d), along)
                    put(row, d, get(qkv, block * 3 * hidden + unit + d))
                    put(row, size + d, scaled)
                    put(row, 2 * size + d, 0.0)
                put(row, 3 * size, 0.0 - along)

            for block in range(blocks):
                for j in range(block * LANES, pad):
                    for square in range(squares):
                        put(sums, square * LANES + j, 0.0)
                for j in range(max(pad, block * LANES), (block + 1) * LANES):
                    key = _step(at(qkv, (hidden + unit) * LANES), j, hidden)
                    for d in range(size):
                        put(k, d, key[d * LANES])
                        put(v, d, key[(hidden + d) * LANES])
                    for d in range(squares * LANES):
                        put(dk, d, 0.0)
                    end = min(blocks, (j + window - 1) // LANES + 1) if window else blocks
                    for later in range(block, end):
                        row = at(rows, later * row_size * LANES)
                        weight = get(p[2], (h * blocks + later) * blocks * LANES + j)
                        d_score = get(row, 3 * size)
                        for d in range(size):
                            put(g, d, get(row, size + d))
                            d_score = fma(get(g, d), get(v, d), d_score)
                            put(dv, d, fma(get(g, d), weight, get(dv, d)))
                        d_score *= weight
                        for d in range(size):
                            put(dk, d, fma(d_score, get(row, d), get(dk, d)))
                            put(row, 2 * size + d, fma(d_score, get(k, d), get(row, 2 * size + d)))
                    for square in range(squares):
                        put(
                            sums, square * LANES + (j & (LANES - 1)), sum_each(at(dk, square * LANES * LANES))
                        )
                for square in range(squares):
                    transpose(at(sums, square * LANES * LANES), at(turned, square * LANES * LANES))
                target = at(d_qkv, (block * 3 * hidden + unit) * LANES)
                for d in range(size):
                    put(target, d, get(rows, block * row_size + 2 * size + d) * size**-0.5)
                    put(target, hidden + d, get(turned, d) * size**-0.5)
                    put(target, 2 * hidden + d, get(turned, size + d))

    return run
