"""One step of each recurrent cell, for the vector of units from `k` on, as in models/.

Gates lie side by side without padding. The states of the step before lie `back` floats earlier.
"""

from typing import Any

from gil_lightning.engines.fused.simd import (
    LANES,
    Pointer,
    Vector,
    count_from,
    fma,
    if_above,
    inline,
    load,
    sigmoid,
    store,
    tanh,
)

RNN, GRU, LSTM = range(3)
GATES = (1, 3, 4)


@inline
def _store_gate(gates: Pointer, gate: int, hidden: int, k: int, value: Vector) -> None:
    """Leaves the next gate's units, which a gate's last vector overlaps, as they are."""
    if k + LANES > hidden:
        value = if_above(hidden, count_from(k), value, load(gates, gate * hidden + k))
    store(gates, gate * hidden + k, value)


@inline
def lstm_gates(hidden: int, gates: Pointer, from_state: Pointer) -> None:
    """All four side by side, which idles fewer lanes. The third is a tanh: 2 sigmoid(2x) - 1."""
    for k in range(0, 4 * hidden, LANES):
        scale = if_above(2 * hidden, count_from(k), 1.0, if_above(3 * hidden, count_from(k), 2.0, 1.0))
        store(gates, k, fma(sigmoid((load(gates, k) + load(from_state, k)) * scale), scale, 1.0 - scale))


@inline
def cell(kind: int, hidden: int, k: int, gates: Pointer, from_state: Pointer, states: Any, back: int) -> None:
    """Writes the new state, and leaves the gates' values in `gates`. An LSTM's come from `lstm_gates`."""
    h, c = states
    if kind == RNN:
        store(h, k, tanh(load(gates, k) + load(from_state, k)))
    elif kind == GRU:
        reset = sigmoid(load(gates, k) + load(from_state, k))
        update = sigmoid(load(gates, hidden + k) + load(from_state, hidden + k))
        new = tanh(fma(reset, load(from_state, 2 * hidden + k), load(gates, 2 * hidden + k)))
        store(h, k, fma(update, load(h, k - back) - new, new))
        _store_gate(gates, 0, hidden, k, reset)
        _store_gate(gates, 1, hidden, k, update)
        _store_gate(gates, 2, hidden, k, new)
    else:
        write, forget, new = load(gates, k), load(gates, hidden + k), load(gates, 2 * hidden + k)
        memory = fma(forget, load(c, k - back), write * new)
        store(c, k, memory)
        store(h, k, load(gates, 3 * hidden + k) * tanh(memory))


@inline
def cell_grad(
    kind: int, hidden: int, k: int, gates: Pointer, from_state: Pointer, states: Any, back: int
) -> None:
    h, c, dh, dc = states
    d = load(dh, k)
    if kind == RNN:
        store(gates, k, d * (1.0 - load(h, k) * load(h, k)))
        return
    first, second, new = load(gates, k), load(gates, hidden + k), load(gates, 2 * hidden + k)
    if kind == GRU:
        reset, update = first, second
        d_new = d * (1.0 - update) * (1.0 - new * new)
        d_first = d_new * load(from_state, 2 * hidden + k) * reset * (1.0 - reset)
        d_second = d * (load(h, k - back) - new) * update * (1.0 - update)
        store(dh, k - back, fma(d, update, load(dh, k - back)))
        _store_gate(from_state, 0, hidden, k, d_first)
        _store_gate(from_state, 1, hidden, k, d_second)
        _store_gate(from_state, 2, hidden, k, d_new * reset)
    else:
        write, forget, read = first, second, load(gates, 3 * hidden + k)
        squashed = load(h, k) / (read + 1e-30)  # tanh(c), for the price of a division
        d_memory = fma(d * read, 1.0 - squashed * squashed, load(dc, k))
        d_first = d_memory * new * write * (1.0 - write)
        d_second = d_memory * load(c, k - back) * forget * (1.0 - forget)
        d_new = d_memory * write * (1.0 - new * new)
        store(dc, k, d_memory * forget)
        _store_gate(gates, 3, hidden, k, d * squashed * read * (1.0 - read))
    _store_gate(gates, 0, hidden, k, d_first)
    _store_gate(gates, 1, hidden, k, d_second)
    _store_gate(gates, 2, hidden, k, d_new)
