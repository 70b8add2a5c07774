"""Recurrence in the block layout, where a block is one step and the lanes are trajectories."""

from gil_lightning.engines.fused.cells import GATES, GRU, LSTM, cell, cell_grad, lstm_gates
from gil_lightning.engines.fused.kernel import COUNT, FIRST, STEPS, Group, Pointers, Run, kernel
from gil_lightning.engines.fused.matmul import BIAS, VECTORS, matmul
from gil_lightning.engines.fused.simd import AVX512, LANES, at, put

TILE = (20, 1) if AVX512 else (10, 1)


@kernel
def lane_initial_state(hidden: int, stride: int, backward: int) -> Run:
    """Copies `h0`, whose trajectories are `stride` apart, to step -1; or its gradient back from there."""

    def run(p: Pointers, group: Group) -> None:
        h0, h = at(p[0], group[FIRST] * stride), at(p[1], -hidden * LANES)
        for member in range(group[COUNT]):
            for k in range(hidden):
                if backward:
                    h0[member * stride + k] = h[k * LANES + member]
                else:
                    h[k * LANES + member] = h0[member * stride + k]

    return run


@kernel
def lane_recur(kind: int, hidden: int) -> Run:
    """`gates` comes in as the input's linear map. Only the GRU keeps `from_state` for every step."""
    width = GATES[kind] * hidden
    pitch, gate_pitch = hidden * LANES, width * LANES

    def run(p: Pointers, group: Group) -> None:
        w, bias, gates, from_state, h, c = p[0], p[1], p[2], p[3], p[4], p[5]
        for t in range(group[STEPS]):
            mapped, before = at(from_state, t * gate_pitch if kind == GRU else 0), at(h, (t - 1) * pitch)
            shape = (width, hidden, 1)
            matmul((mapped, LANES, 0), (bias, 1, 0), BIAS, (w, hidden, 1), (before, LANES, 0), shape, TILE)
            own, states = at(gates, t * gate_pitch), (at(h, t * pitch), at(c, t * pitch))
            if kind == LSTM:
                lstm_gates(pitch, own, mapped)
            for unit in range(hidden):
                cell(kind, pitch, unit * LANES, own, mapped, states, pitch)

    return run


@kernel
def lane_recur_grad(kind: int, hidden: int) -> Run:
    """Overwrites `gates`, and the GRU's `from_state`, with their gradients. `dc` is scratch for one step."""
    width = GATES[kind] * hidden
    pitch, gate_pitch = hidden * LANES, width * LANES

    def run(p: Pointers, group: Group) -> None:
        w, gates, from_state, h, c, dh, dc = p[0], p[1], p[2], p[3], p[4], p[5], p[6]
        for k in range(hidden):
            put(dc, k, 0.0)
            put(dh, -1 - k, 0.0)
        for t in range(group[STEPS] - 1, -1, -1):
            own, mapped = at(gates, t * gate_pitch), at(from_state, t * gate_pitch)
            states = (at(h, t * pitch), at(c, t * pitch), at(dh, t * pitch), dc)
            for unit in range(hidden):
                cell_grad(kind, pitch, unit * LANES, own, mapped, states, pitch)
            before, d_mapped = (at(dh, (t - 1) * pitch), LANES, 0), (mapped if kind == GRU else own, LANES, 0)
            matmul(before, before, VECTORS, (w, 1, hidden), d_mapped, (hidden, width, 1), TILE)

    return run
