"""The paper's two models, beside PyTorch, JAX and earlier releases."""

import time
from dataclasses import astuple
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.remote import Remote, jaxes
from benchmarks.work import PAPER, Cell, grid_seconds, learner_of, print_table, race, ratio
from gil_lightning.workers import measure as counting
from gil_lightning.workers.cost import WITH_BACKWARD
from gil_lightning.workers.inputs import Shape

HEAD_WIDTH = 5  # of the paper's Transformer


def peak() -> float:
    """The multiply-adds a second of NumPy's product of two large float32 matrices, at its best."""
    matrix, times = np.ones((1024, 1024), np.float32), []
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    return 1024**3 / min(times)


def multiply_adds(cell: Cell) -> float:
    """Those of an epoch. Causal attention needs half of its two products."""
    work = counting.measure(cell.run, Shape(2, cell.run.data.steps), 0)  # type: ignore[attr-defined]
    return WITH_BACKWARD * cell.n_seq * (work.multiply_adds - HEAD_WIDTH * work.scores)


def measure(against: dict[str, Path], jax: list[Path], short: bool) -> None:
    """With `short`, only beside the releases."""
    releases, others = {name: Remote(folder) for name, folder in against.items()}, {} if short else jaxes(jax)
    times, best = {}, 0.0
    for cell in PAPER:
        there = f"work.Cell(*{astuple(cell)})"
        close = {"fused": peers.fused(cell)}
        close |= {
            name: each.trainer("peers, work", f"peers.fused({there})") for name, each in releases.items()
        }
        scan = f"jax_peer.jax_scan(work.learner_of({there}.run))"
        far = {name: each.trainer("jax_peer, work", scan) for name, each in others.items()}
        far |= {} if short else {"plain": peers.plain(learner_of(cell.run))}
        peers.agreeing(close | far, 0.5 if cell.p_drop else 1e-3)  # with dropout, the masks differ
        times[cell], best = race(close, 4 if short else 9) | race(far, 1), max(best, peak())
    grid = {name: grid_seconds({cell: own[name] for cell, own in times.items()}) for name in times[PAPER[0]]}
    names = list(grid)[1:]
    rows = [
        (
            [str(cell), f"{own['fused'] * 1e6:,.0f} µs", f"{multiply_adds(cell) / own['fused'] / best:.0%}"],
            own,
        )
        for cell, own in times.items()
    ]
    rows.append((["**The paper's grid**", f"{grid['fused'] / 60:.1f} min", ""], grid))
    print_table(
        ["An epoch of", "fused", "Of the peak", *(f"{name} ÷ fused" for name in names)],
        [[*first, *(ratio(own[name], own["fused"]) for name in names)] for first, own in rows],
    )
    print(f"The peak is {best / 1e9:.0f} billion multiply-adds a second.\n")
