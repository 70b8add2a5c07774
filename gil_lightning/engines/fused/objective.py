"""Both ends of an epoch: the inputs and the loss, then gathering the gradients and Adam."""

from typing import Any

from numba import float32

from gil_lightning.engines.fused.hashing import absorb, site_key
from gil_lightning.engines.fused.kernel import (
    BY_FEATURE,
    BY_TRAJECTORY,
    COUNT,
    EPOCH,
    MEMBERS,
    PAD,
    STEPS,
    Group,
    Pointers,
    Run,
    kernel,
)
from gil_lightning.engines.fused.simd import (
    LANES,
    at,
    count_from,
    fma,
    get,
    if_above,
    inline,
    put,
    sqrt,
    sum_each,
)
from gil_lightning.models.draws import NOISE_SITES


@inline
def _place(group: Group, member: int, t: int, dim: int, layout: int) -> Any:
    """Where a step's first coordinate lies, and how far apart its coordinates are."""
    if layout == BY_TRAJECTORY:
        return t * dim * LANES + member, LANES
    if layout == BY_FEATURE:
        return (t * group[COUNT] + member) * ((dim + LANES - 1) // LANES * LANES), 1
    lane = (t + group[PAD]) & (LANES - 1)
    return (t + group[PAD] - lane) * dim + lane, LANES


@kernel
def inputs(dim: int, layout: int, noisy: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        deviation, x = p[1][0], p[2]
        for m in range(group[COUNT]):
            points, length = at(p[0], group[MEMBERS + 2 * m]), group[MEMBERS + 2 * m + 1]
            for t in range(-group[PAD], group[STEPS]):
                place, stride = _place(group, m, t, dim, layout)
                for d in range(dim):
                    x[place + d * stride] = points[t * dim + d] if 0 <= t < length else float32(0)
            if noisy:
                for site in NOISE_SITES:
                    key = site_key(group, m, site)
                    for t in range(length):
                        place, stride = _place(group, m, t, dim, layout)
                        for d in range(dim):
                            draw = float32(absorb(absorb(key, t), d) >> 8) * float32(2.0**-24)
                            x[place + d * stride] += (draw - float32(0.5)) * float32(3**0.5) * deviation

    return run


@kernel
def squared_error(dim: int, layout: int, predicts_change: int) -> Run:
    """Adds the group's share to `loss`, and overwrites `y` with its gradient."""

    def run(p: Pointers, group: Group) -> None:
        weight, x, y, loss = p[1][0], p[2], p[3], p[4]
        for m in range(LANES if layout == BY_TRAJECTORY else group[COUNT]):  # idle lanes have length 0
            targets, length = at(p[0], group[MEMBERS + 2 * m] + dim), group[MEMBERS + 2 * m + 1]
            total = float32(0)
            for t in range(-group[PAD], group[STEPS]):
                place, stride = _place(group, m, t, dim, layout)
                squares = float32(0)
                for d in range(dim):
                    i, error = place + d * stride, float32(0)
                    if 0 <= t < length:
                        error = (x[i] + y[i] if predicts_change else y[i]) - targets[t * dim + d]
                    squares += error * error
                    y[i] = error * (weight + weight)
                total += squares
            loss[0] += total * weight

    return run


@kernel
def sum_lanes() -> Run:
    """From the block layout's gradients, a vector a weight, to the flat gradient. Clears the former."""

    def run(p: Pointers, group: Group) -> None:
        count, wide, g = int(p[0][0]), p[1], p[2]
        for i in range((count + LANES - 1) // LANES):
            sums = sum_each(at(wide, i * LANES * LANES))
            put(g, i, if_above(count, count_from(i * LANES), sums, get(g, i)))  # past the end lies another's
            for lane in range(LANES):
                put(wide, i * LANES + lane, 0.0)

    return run


@kernel
def copy_matrix(clear: int) -> Run:
    """Between a flat matrix and a padded one, either of which may be transposed."""

    def run(p: Pointers, group: Group) -> None:
        shape, source, target = p[0], p[1], p[2]
        from_row, from_column, to_row, to_column = int(shape[2]), int(shape[3]), int(shape[4]), int(shape[5])
        for row in range(int(shape[0])):
            for column in range(int(shape[1])):
                target[row * to_row + column * to_column] = source[row * from_row + column * from_column]
                if clear:
                    source[row * from_row + column * from_column] = 0

    return run


@kernel
def adam() -> Run:
    """The betas come as 1 - beta, which float32 holds more exactly."""

    def run(p: Pointers, group: Group) -> None:
        vectors, lr, take1, take2, eps = int(p[0][0]), p[0][1], p[0][2], p[0][3], p[0][4]
        w, g, m, v, step = p[1], p[2], p[3], p[4], group[EPOCH] + 1.0
        rate, unbias = -lr / (1.0 - (1.0 - take1) ** step), (1.0 - (1.0 - take2) ** step) ** -0.5
        for i in range(vectors):
            mean = fma(get(g, i) - get(m, i), take1, get(m, i))
            square = fma(get(g, i) * get(g, i) - get(v, i), take2, get(v, i))
            put(m, i, mean)
            put(v, i, square)
            put(w, i, fma(mean / fma(sqrt(square), unbias, eps), rate, get(w, i)))

    return run
