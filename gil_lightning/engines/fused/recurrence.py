"""Layers in the row layout: [step][member of the group][feature], the lanes being features.

So one trajectory fills the vectors as well as many do. A row is padded to whole vectors, and what the
padding holds never reaches a real lane. Weights are copied to padded rows once an epoch.
"""

from gil_lightning.engines.fused.cells import GATES, GRU, cell, cell_grad
from gil_lightning.engines.fused.kernel import COUNT, FIRST, SIZE, STEPS, Group, Pointers, Run, kernel
from gil_lightning.engines.fused.matmul import VECTORS, ZERO, add_sums, matmul
from gil_lightning.engines.fused.simd import AVX512, LANES, Pointer, at, inline, put

TILE_ROWS, TILE_VECTORS = (5, 5) if AVX512 else (4, 3)
GROUP = 10 if AVX512 else 8  # trajectories that advance together


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


_padded = inline(padded)


@inline
def _product(
    y: Pointer, start: Pointer, start_pitch: int, mode: int, x: Pointer, w: Pointer, rows: int, n: int, m: int
) -> None:
    """y [rows][m] = start + x [rows][n] @ w [n][m]."""
    pitch = _padded(m)
    shape, tile = (rows, n, pitch // LANES), (TILE_ROWS, min(pitch // LANES, TILE_VECTORS))
    matmul((y, pitch, LANES), (start, start_pitch, LANES), mode, (x, _padded(n), 1), (w, pitch, LANES), shape, tile)


@inline
def _add_outer(g: Pointer, x: Pointer, y: Pointer, rows: int, n: int, m: int) -> None:
    """g [n][m] += x.T @ y, a stretch of rows at a time so that they stay in cache."""
    pitch = _padded(m)
    gs, tile = (g, pitch, LANES), (TILE_ROWS, min(pitch // LANES, TILE_VECTORS))
    for first in range(0, rows, 64):
        xs, ys = (at(x, first * _padded(n)), 1, _padded(n)), (at(y, first * pitch), pitch, LANES)
        matmul(gs, gs, VECTORS, xs, ys, (n, min(64, rows - first), pitch // LANES), tile)


@kernel
def row_linear(n_in: int, n_out: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        transposed, bias, x, y = p[0], p[1], p[2], p[3]
        _product(y, bias, 0, VECTORS, x, transposed, group[SIZE], n_in, n_out)

    return run


@kernel
def row_input_grad(n_in: int, n_out: int) -> Run:
    def run(p: Pointers, group: Group) -> None:
        w, dy, dx = p[0], p[1], p[2]
        _product(dx, dx, 0, ZERO, dy, w, group[SIZE], n_out, n_in)

    return run


@kernel
def row_weight_grad(n_in: int, n_out: int, transposed: int, lag: int) -> Run:
    """With a `lag` of 1, each step's input is the row of the step before."""

    def run(p: Pointers, group: Group) -> None:
        dw, d_bias, x, dy = p[0], p[1], at(p[2], -lag * group[COUNT] * _padded(n_in)), p[3]
        add_sums(d_bias, dy, _padded(n_out) // LANES, group[SIZE])
        if transposed:
            _add_outer(dw, x, dy, group[SIZE], n_in, n_out)
        else:
            _add_outer(dw, dy, x, group[SIZE], n_out, n_in)

    return run


@kernel
def initial_state(hidden: int, stride: int, backward: int) -> Run:
    """Copies `h0`, whose trajectories are `stride` apart, to step -1; or its gradient back from there."""
    pitch = padded(hidden)

    def run(p: Pointers, group: Group) -> None:
        h0, h = at(p[0], group[FIRST] * stride), at(p[1], -group[COUNT] * pitch)
        for member in range(group[COUNT]):
            for k in range(hidden):
                if backward:
                    h0[member * stride + k] = h[member * pitch + k]
                else:
                    h[member * pitch + k] = h0[member * stride + k]

    return run


@kernel
def recur(kind: int, hidden: int) -> Run:
    """`gates` comes in as the input's linear map. Only the GRU keeps `from_state` for every step."""
    width = GATES[kind] * hidden
    pitch, gate_pitch = padded(hidden), padded(width)

    def run(p: Pointers, group: Group) -> None:
        transposed, bias, gates, from_state, h, c, count = p[0], p[1], p[2], p[3], p[4], p[5], group[COUNT]
        for t in range(group[STEPS]):
            row = t * count
            mapped = at(from_state, row * gate_pitch if kind == GRU else 0)
            _product(mapped, bias, 0, VECTORS, at(h, (row - count) * pitch), transposed, count, hidden, width)
            for m in range(count):
                own, state = at(gates, (row + m) * gate_pitch), (row + m) * pitch
                cell(kind, hidden, own, at(mapped, m * gate_pitch), at(h, state), at(c, state), count * pitch)

    return run


@kernel
def recur_grad(kind: int, hidden: int) -> Run:
    """Overwrites `gates`, and the GRU's `from_state`, with their gradients. `dc` is scratch for one step."""
    width = GATES[kind] * hidden
    pitch, gate_pitch = padded(hidden), padded(width)

    def run(p: Pointers, group: Group) -> None:
        w, gates, from_state, h, c, dh, dc, count = p[0], p[1], p[2], p[3], p[4], p[5], p[6], group[COUNT]
        for i in range(count * pitch // LANES):
            put(dc, i, 0.0)
            put(dh, -1 - i, 0.0)
        for t in range(group[STEPS] - 1, -1, -1):
            row = t * count
            for m in range(count):
                own, state = (row + m) * gate_pitch, (row + m) * pitch
                states = (at(h, state), at(c, state), at(dh, state), at(dc, m * pitch))
                cell_grad(kind, hidden, at(gates, own), at(from_state, own), states, count * pitch)
            before = at(dh, (row - count) * pitch)
            d_mapped = at(from_state if kind == GRU else gates, row * gate_pitch)
            _product(before, before, pitch, VECTORS, d_mapped, w, count, width, hidden)

    return run
