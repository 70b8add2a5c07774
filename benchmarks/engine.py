"""The fused engine beside its peers, and beside itself."""

import math
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peak, peers
from benchmarks.work import PAPER, Cell, Train, grid_seconds, print_table, race
from gil_lightning.engines.fused import FusedEngine

AGREEMENT_EPOCHS = 20


def _agreeing(cell: Cell, makers: dict[str, Callable[[Cell], Train]]) -> dict[str, Train]:
    """The trainers, once each has reached our loss. With dropout their masks differ, so it is only near."""
    trainers = {name: make(cell) for name, make in makers.items()}
    losses = {name: train(AGREEMENT_EPOCHS) for name, train in trainers.items()}
    for name, loss in losses.items():
        if not math.isclose(loss, losses["fused"], rel_tol=0.5 if cell.p_drop else 1e-3):
            raise SystemExit(f"{cell}: {name} reached a loss of {loss}, and fused {losses['fused']}.")
    return trainers


def paper(spike: Path | None, everyone: bool) -> None:
    from benchmarks.jax_peer import jax_scan

    makers: dict[str, Callable[[Cell], Train]] = {"fused": peers.fused}
    if spike:
        makers["spike"] = partial(peers.spike, folder=spike)
    if everyone or not spike:
        makers |= {"plain": peers.plain, "JAX": jax_scan}
    if everyone:
        makers |= {"Lightning": peers.lightning, "torch.compile": peers.compiled}
    others, times, rows = list(makers)[1:], {}, []
    for cell in PAPER:
        trainers = _agreeing(cell, makers)
        close = {name: trainers.pop(name) for name in ("fused", "spike") if name in trainers}
        times[cell] = own = race(close | {"peak": peak.peak(cell)}, 21, 0.02) | race(trainers, 2, 0.3)
        share = peak.multiply_adds(cell) / own["fused"] / (peak.MULTIPLY_ADDS / own["peak"])
        ratios = [f"{own[name] / own['fused']:.3g}" for name in others]
        rows.append([str(cell), f"{own['fused'] * 1e6:,.0f} µs", f"{share:.0%}", *ratios])
    grid = {name: grid_seconds({cell: own[name] for cell, own in times.items()}) for name in makers}
    rate = peak.MULTIPLY_ADDS / min(own["peak"] for own in times.values())
    share = grid_seconds({cell: peak.multiply_adds(cell) for cell in PAPER}) / grid["fused"] / rate
    ratios = [f"{grid[name] / grid['fused']:.3g}" for name in others]
    rows.append(["**The paper's grid**", f"{grid['fused'] / 60:.1f} min", f"{share:.0%}", *ratios])
    print(f"The losses agree. The peak is {rate / 1e9:.0f} billion multiply-adds a second.\n")
    print_table(["An epoch of", "fused", "Of peak", *(f"{name} ÷ fused" for name in others)], rows)


def zoo() -> None:
    rows = []
    for model in ("rnn", "gru", "lstm", "mlp", "transformer", "universal"):
        cells = [Cell(data, model, 10) for data in ("point", "cyclic")]
        pairs = [race(_agreeing(cell, {"fused": peers.fused, "plain": peers.plain}), 5) for cell in cells]
        rows.append([model, *(f"{pair['plain'] / pair['fused']:.3g}" for pair in pairs)])
    print_table(["Plain ÷ fused at N = 10", "point", "cyclic"], rows)


def _megabytes_beyond_the_data(cell: Cell) -> float:
    model, points = cell.fresh()
    paths, run = list(points.numpy()), cell.run
    tracemalloc.start()
    engine = FusedEngine(run, model, paths)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del engine
    return (held - points.nbytes) / 1e6


def scaling() -> None:
    rows = []
    for model in ("rnn", "transformer"):
        cells = [Cell("point", model, n) for n in (50, 500)]
        few, many = race({str(cell): peers.fused(cell) for cell in cells}, 15).values()
        memory = " and ".join(f"{_megabytes_beyond_the_data(cell):.2f} MB" for cell in cells)
        trainers = {str(epoch): peers.fused(Cell("point", model, 2)) for epoch in (1000, 24_000)}
        for epoch, train in trainers.items():
            train(int(epoch))
        early, late = race(trainers, 21, 0.002).values()
        rows.append([model, f"{many / few:.3g}", memory, f"{late / early:.2f}"])
    print_table(["Model", "N = 500 ÷ 50", "Memory beyond the data", "Epoch 24,000 ÷ 1,000"], rows)


def _kernel_shares(cell: Cell) -> Counter[str]:
    """Times the tape cut short after each call, so that every kernel finds the cache as in training."""
    model, points = cell.fresh()
    engine = FusedEngine(cell.run, model, list(points.numpy()))
    calls, addresses = engine.tape.each.calls, engine._tables[1][:, 0]
    engine._tables[2][0, 0] = 0  # no Adam, so the weights stay sound
    best = np.full(len(addresses), np.inf)
    for _ in range(100):
        for cut, address in enumerate(addresses.tolist()):
            addresses[cut], start = 0, time.perf_counter()
            engine.advance(0, 10)
            addresses[cut], best[cut] = address, min(best[cut], time.perf_counter() - start)
    shares: Counter[str] = Counter()
    for (kernel, _), share in zip(calls, np.diff(best) / (best[-1] - best[0]), strict=True):
        shares[kernel._pyfunc.__qualname__.rstrip("_0123456789")] += share
    return shares


def profile() -> None:
    cells = [Cell("point", "rnn", 10), *(Cell(data, "transformer", 1, 0.1) for data in ("point", "cyclic"))]
    rows = [
        [str(cell), ", ".join(f"`{name}` {share:.0%}" for name, share in _kernel_shares(cell).most_common(6))]
        for cell in cells
    ]
    print_table(["An epoch of", "Its largest kernels"], rows)
