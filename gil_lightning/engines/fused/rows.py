"""Layers in the row layout: [step][member of the group][feature], the lanes being features.

So one trajectory fills the vectors as well as many do. A row is padded to whole vectors, and what the
padding holds never reaches a real lane. Weights are copied to padded rows once an epoch.
"""

from gil_lightning.engines.fused.cells import GATES, GRU, LSTM, cell, cell_grad, lstm_gates
from gil_lightning.engines.fused.kernel import COUNT, FIRST, SIZE, STEPS, Group, Pointers, Run, kernel
from gil_lightning.engines.fused.matmul import THIN, VECTORS, ZERO, Matrix, add_dots, add_sums, matmul
from gil_lightning.engines.fused.simd import AVX512, LANES, Pointer, at, inline, put

TILE_ROWS, TILE_VECTORS = (5, 5) if AVX512 else (4, 3)
GROUP = 10 if AVX512 else 8  # trajectories that advance together
STRETCH = 64  # rows that stay in the first-level cache

Sizes = tuple[int, int, int, int]


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _sizes(n: int, m: int) -> Sizes:
    """Worked out here, so that the compiler sees constants from the start."""
    return n, padded(n), padded(m), min(padded(m) // LANES, TILE_VECTORS)


@inline
def _product(y: Pointer, start: Matrix, mode: int, x: Pointer, w: Pointer, rows: int, sizes: Sizes) -> None:
    """y [rows][m] = start + x [rows][n] @ w [n][m]."""
    n, x_pitch, pitch, wide = sizes
    shape = (rows, n, pitch // LANES)
    matmul((y, pitch, LANES), start, mode, (x, x_pitch, 1), (w, pitch, LANES), shape, (TILE_ROWS, wide))


@kernel
def row_linear(n_in: int, n_out: int) -> Run:
    sizes = _sizes(n_in, n_out)

    def run(p: Pointers, group: Group) -> None:
        transposed, bias, x, y = p[0], p[1], p[2], p[3]
        _product(y, (bias, 0, LANES), VECTORS, x, transposed, group[SIZE], sizes)

    return run


@kernel
def row_input_grad(n_in: int, n_out: int) -> Run:
    sizes = _sizes(n_out, n_in)

    def run(p: Pointers, group: Group) -> None:
        w, dy, dx = p[0], p[1], p[2]
        _product(dx, (dx, 0, LANES), ZERO, dy, w, group[SIZE], sizes)

    return run


@kernel
def row_weight_grad(n_in: int, n_out: int, transposed: int, lag: int) -> Run:
    """With a `lag` of 1, each step's input is the row of the step before."""
    n, a_pitch, pitch, wide = _sizes(n_in, n_out) if transposed else _sizes(n_out, n_in)
    x_pitch, y_pitch = padded(n_in), padded(n_out)

    def run(p: Pointers, group: Group) -> None:
        dw, d_bias = (p[0], pitch, LANES), p[1]
        for first in range(0, group[SIZE], STRETCH):
            rows = min(STRETCH, group[SIZE] - first)
            x, dy = at(p[2], (first - lag * group[COUNT]) * x_pitch), at(p[3], first * y_pitch)
            a, b = (x if transposed else dy, 1, a_pitch), (dy if transposed else x, pitch, LANES)
            matmul(dw, dw, VECTORS, a, b, (n, rows, pitch // LANES), (TILE_ROWS, wide))
            add_sums(d_bias, dy, y_pitch // LANES, rows)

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
    pitch, gate_pitch, sizes = padded(hidden), padded(width), _sizes(hidden, width)

    def run(p: Pointers, group: Group) -> None:
        transposed, bias, gates, from_state, h, c, count = p[0], p[1], p[2], p[3], p[4], p[5], group[COUNT]
        for t in range(group[STEPS]):
            row = t * count
            mapped = at(from_state, row * gate_pitch if kind == GRU else 0)
            _product(
                mapped, (bias, 0, LANES), VECTORS, at(h, (row - count) * pitch), transposed, count, sizes
            )
            for m in range(count if kind == LSTM else 0):
                lstm_gates(hidden, at(gates, (row + m) * gate_pitch), at(mapped, m * gate_pitch))
            for vector in range(pitch // LANES):  # outermost: a load that straddles a fresh store would stall
                for m in range(count):
                    own, state = at(gates, (row + m) * gate_pitch), (row + m) * pitch
                    states = (at(h, state), at(c, state))
                    cell(kind, hidden, vector * LANES, own, at(mapped, m * gate_pitch), states, count * pitch)

    return run


@kernel
def recur_grad(kind: int, hidden: int) -> Run:
    """Overwrites `gates`, and the GRU's `from_state`, with their gradients. `dc` is scratch for one step."""
    width = GATES[kind] * hidden
    pitch, gate_pitch, sizes = padded(hidden), padded(width), _sizes(width, hidden)
    thin = hidden == LANES + THIN and width == gate_pitch  # the second vector is mostly padding

    def run(p: Pointers, group: Group) -> None:
        w, gates, from_state, h, c, dh, dc, transposed = p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]
        count = group[COUNT]
        for i in range(count * pitch // LANES):
            put(dc, i, 0.0)
            put(dh, -1 - i, 0.0)
        for t in range(group[STEPS] - 1, -1, -1):
            row = t * count
            for vector in range(pitch // LANES):
                for m in range(count):
                    k, own, state = vector * LANES, (row + m) * gate_pitch, (row + m) * pitch
                    states = (at(h, state), at(c, state), at(dh, state), at(dc, m * pitch))
                    cell_grad(kind, hidden, k, at(gates, own), at(from_state, own), states, count * pitch)
            before = at(dh, (row - count) * pitch)
            d_mapped = at(from_state if kind == GRU else gates, row * gate_pitch)
            dh_before = (before, pitch, LANES)
            if thin and count == GROUP:  # with fewer, one vector a row would keep too few sums in flight
                a, b = (d_mapped, width, 1), (w, pitch, LANES)
                matmul(dh_before, dh_before, VECTORS, a, b, (GROUP, width, 1), (GROUP, 1))
                last_units = at(transposed, LANES * width)
                add_dots(at(before, LANES), pitch, d_mapped, last_units, width // LANES, GROUP)
            else:
                _product(before, dh_before, VECTORS, d_mapped, w, count, sizes)

    return run
