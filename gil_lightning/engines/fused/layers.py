"""Layers in the block layout: [block][feature][LANES], the lanes being one trajectory's steps.

The trajectory is padded at its start, where causal attention has the least work to waste.
A weight's gradient is a whole vector here; its lanes are summed once an epoch.
"""

from gil_lightning.engines.fused.hashing import site_key, step_keys, uniform
from gil_lightning.engines.fused.kernel import FIRST, PAD, SIZE, Group, Pointers, Run, kernel
from gil_lightning.engines.fused.matmul import BIAS, VECTORS, ZERO, add_outer, add_sums, matmul, outer_tile
from gil_lightning.engines.fused.simd import (
    AVX512,
    LANES,
    Vector,
    at,
    count_from,
    fma,
    get,
    if_above,
    inline,
    load,
    put,
    splat,
    sqrt,
    tanh,
)
from gil_lightning.models.draws import MASK_SITE

TILE = (10, 2) if AVX512 else (5, 2)  # features, blocks
STRETCH = 208 // LANES  # blocks that stay in the first-level cache
NORM_EPS = 1e-5


@kernel
def linear(n_in: int, n_out: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        w, bias, x, y = p[0], p[1], p[2], p[3]
        xs, ys = (x, LANES, n_in * LANES), (y, LANES, n_out * LANES)
        matmul(ys, (bias, 1, 0), BIAS, (w, n_in, 1), xs, (n_out, n_in, group[SIZE]), TILE)

    return run


@kernel
def linear_input_grad(n_in: int, n_out: int, add: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        w, dy, dx = p[0], p[1], p[2]
        dxs, dys = (dx, LANES, n_in * LANES), (dy, LANES, n_out * LANES)
        matmul(dxs, dxs, VECTORS if add else ZERO, (w, 1, n_in), dys, (n_in, n_out, group[SIZE]), TILE)

    return run


@kernel
def linear_weight_grad(n_in: int, n_out: int, lag: int) -> Run:
    """With a `lag` of 1, each block's input is the block before."""
    tile = outer_tile(n_out, n_in)

    def run(p: Pointers, group: Group) -> None:
        dw, d_bias = p[0], p[1]
        for first in range(0, group[SIZE], STRETCH):
            x, dy = at(p[2], (first - lag) * n_in * LANES), at(p[3], first * n_out * LANES)
            blocks = min(STRETCH, group[SIZE] - first)
            add_sums(d_bias, dy, n_out, blocks)
            add_outer(dw, dy, x, (n_out, n_in), blocks, tile)

    return run


@kernel
def activation(width: int, is_relu: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        x = p[0]
        for i in range(group[SIZE] * width):
            v = get(x, i)
            put(x, i, if_above(0.0, v, 0.0, v) if is_relu else tanh(v))

    return run


@kernel
def activation_grad(width: int, is_relu: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        y, dy = p[0], p[1]
        for i in range(group[SIZE] * width):
            v, d = get(y, i), get(dy, i)
            put(dy, i, if_above(v, 0.0, d, 0.0) if is_relu else d * (1.0 - v * v))

    return run


@kernel
def add_by_step(width: int) -> Run:
    """Adds a table [block][feature][2 * LANES] whose block b starts at step (b - 1) * LANES."""

    def run(p: Pointers, group: Group) -> None:
        table, x = at(p[0], LANES - group[PAD]), p[1]
        for i in range(group[SIZE] * width):
            put(x, i, get(x, i) + load(table, 2 * LANES * i))

    return run


@kernel
def add_constant(width: int, by_trajectory: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        row, x = at(p[0], group[FIRST] * width * by_trajectory), p[1]
        for block in range(group[SIZE]):
            for k in range(width):
                put(x, block * width + k, get(x, block * width + k) + row[k])

    return run


@kernel
def dropout(width: int) -> Run:
    """In place. Leaves its factors in `keep`."""

    def run(p: Pointers, group: Group) -> None:
        rate, site, x, keep = p[0][0], int(p[0][1]), p[1], p[2]
        key, scale = site_key(group, 0, site), 1.0 / (1.0 - splat(rate))
        for block in range(group[SIZE]):
            keys = step_keys(key, block * LANES - group[PAD])
            for k in range(width):
                factor = if_above(rate, uniform(keys, k), 0.0, scale)
                put(keep, block * width + k, factor)
                put(x, block * width + k, get(x, block * width + k) * factor)

    return run


@kernel
def dropout_grad(width: int) -> Run:
    """Overwrites `keep` with the gradient."""

    def run(p: Pointers, group: Group) -> None:
        dy, keep = p[0], p[1]
        for i in range(group[SIZE] * width):
            put(keep, i, get(keep, i) * get(dy, i))

    return run


@inline
def _masked(group: Group, block: int, rate: float) -> Vector:
    """1 at the masked steps, which never include the first."""
    first = block * LANES - group[PAD]
    draw = uniform(step_keys(site_key(group, 0, MASK_SITE), first), 0)
    return if_above(count_from(first), 0.0, if_above(rate, draw, 1.0, 0.0), 0.0)


@kernel
def mask(width: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        rate, embedding, x = p[0][0], p[1], p[2]
        for block in range(group[SIZE]):
            masked = _masked(group, block, rate)
            for k in range(width):
                put(x, block * width + k, if_above(masked, 0.0, embedding[k], get(x, block * width + k)))

    return run


@kernel
def mask_grad(width: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        rate, d_embedding, dy = p[0][0], p[1], p[2]
        for block in range(group[SIZE]):
            masked = _masked(group, block, rate)
            for k in range(width):
                d = get(dy, block * width + k)
                put(d_embedding, k, fma(d, masked, get(d_embedding, k)))
                put(dy, block * width + k, if_above(masked, 0.0, 0.0, d))

    return run


@kernel
def add_norm(width: int) -> Run:
    """y = LayerNorm(skip + x). Leaves the standardised sum in `x`, and 1 / deviation in `inverse`."""

    def run(p: Pointers, group: Group) -> None:
        gain, bias, inverse = p[0], p[1], p[5]
        for block in range(group[SIZE]):
            offset = block * width * LANES
            skip, x, y = at(p[2], offset), at(p[3], offset), at(p[4], offset)
            mean, variance = splat(0.0), splat(0.0)
            for k in range(width):
                mean += get(skip, k) + get(x, k)
            mean *= 1 / width
            for k in range(width):
                centred = get(skip, k) + get(x, k) - mean
                variance = fma(centred, centred, variance)
            scale = 1.0 / sqrt(fma(variance, 1 / width, NORM_EPS))
            for k in range(width):
                standard = (get(skip, k) + get(x, k) - mean) * scale
                put(x, k, standard)
                put(y, k, fma(standard, gain[k], bias[k]))
            put(inverse, block, scale)

    return run


@kernel
def add_norm_grad(width: int) -> Run:
    """Overwrites `dy` with the gradient of the sum."""

    def run(p: Pointers, group: Group) -> None:
        gain, d_gain, d_bias, inverse = p[0], p[1], p[2], p[5]
        for block in range(group[SIZE]):
            standard, dy = at(p[3], block * width * LANES), at(p[4], block * width * LANES)
            mean, along = splat(0.0), splat(0.0)
            for k in range(width):
                d, both = get(dy, k), get(dy, k) * get(standard, k)
                put(d_gain, k, get(d_gain, k) + both)
                put(d_bias, k, get(d_bias, k) + d)
                mean, along = fma(d, gain[k], mean), fma(both, gain[k], along)
            mean, along, scale = mean * (-1 / width), along * (-1 / width), get(inverse, block)
            for k in range(width):
                put(dy, k, fma(get(dy, k), gain[k], fma(get(standard, k), along, mean)) * scale)

    return run
