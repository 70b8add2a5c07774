"""The paper's two models, beside PyTorch, JAX and earlier releases."""

from dataclasses import astuple
from pathlib import Path
from timeit import repeat
from unittest.mock import patch

from benchmarks import peers
from benchmarks.remote import Remote, jaxes
from benchmarks.work import PAPER, Cell, Train, grid_seconds, learner_of, print_table, race, ratio
from gil_lightning.engines.aligned import zeros
from gil_lightning.engines.fused import engine, program
from gil_lightning.engines.fused.back import machine
from gil_lightning.engines.fused.back.code import Code, Int, Module, Variable
from gil_lightning.engines.fused.back.driver import Driver
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.workers import measure as counting
from gil_lightning.workers.cost import WITH_BACKWARD
from gil_lightning.workers.inputs import Shape

HEAD_WIDTH = 5  # of the paper's Transformer
PROFILED = Cell("cyclic", "transformer", 10)


def peak() -> float:
    """The multiply-adds a second of a loop that does nothing else, on whole vectors in registers."""
    code, chains, turns = Code(Module()), 12, 100_000
    memory, count = code.parameter("ptr"), Int(code, code.parameter("i64"))
    factor, *sums = (Variable(code, code.load(memory, i * LANES)) for i in range(chains + 1))
    with code.loop(0, count):
        for total in sums:
            total.value = factor.value.fma(factor.value, total.value)
    for i, total in enumerate(sums):
        code.store(memory, total.value, i * LANES)
    run = machine.load(f"{code.module}\n{code.function('void @run')}")
    numbers = zeros(chains + 1, LANES)
    return chains * turns * LANES / min(repeat(lambda: run(numbers.ctypes.data, turns), number=1, repeat=50))


def multiply_adds(cell: Cell) -> tuple[float, float]:
    """Those of a forward pass: outside attention, and in attention, which needs half of its two products."""
    work = counting.measure(cell.run, Shape(2, cell.run.data.steps), 0)  # type: ignore[attr-defined]
    attention = HEAD_WIDTH * work.scores
    return cell.n_seq * (work.multiply_adds - 2 * attention), cell.n_seq * attention


def _without(op: str) -> Train:
    """A trainer that skips one kind of kernel. Its numbers are wrong, and only its time is of use."""
    call = Driver._call
    with (
        patch.object(Driver, "_call", lambda self, kernel, at: kernel.op == op or call(self, kernel, at)),
        patch.object(engine, "check"),
        patch.dict(program._programs, clear=True),
    ):
        return peers.fused(PROFILED)


def _kernels(best: float) -> None:
    """A kind of kernel takes the time that an epoch saves without it."""
    learner, (_, attention) = learner_of(PROFILED.run), multiply_adds(PROFILED)
    layers = sum(p.numel() for p in learner.parameters.values() if p.ndim == 2) * int(
        learner.batch.lengths.sum()
    )
    kinds = {
        "linear": ("Linear layers, forward and backward", 2 * layers),
        "add_outer": ("Their weights' gradients", layers),
        "attend": ("Attention, forward", attention),
        "attend_back": ("Attention, backward", 2 * attention),
    }
    times, rows = race({"all": peers.fused(PROFILED)} | {op: _without(op) for op in kinds}, 30, 0.04), []
    for op, (name, work) in kinds.items():
        seconds = times["all"] - times[op]
        rows.append([name, f"{seconds / times['all']:.0%}", f"{work / seconds / best:.0%}"])
    print_table([f"Kernels of {PROFILED}", "Of the epoch", "Of the peak"], rows)


def measure(against: dict[str, Path], jax: list[Path], short: bool) -> None:
    """With `short`, each trainer has fewer turns."""
    releases, others = {name: Remote(folder) for name, folder in against.items()}, jaxes(jax)
    times, best = {}, 0.0
    for cell in PAPER:
        there = f"work.Cell(*{astuple(cell)})"
        close = {"fused": peers.fused(cell)}
        close |= {
            name: each.trainer("peers, work", f"peers.fused({there})") for name, each in releases.items()
        }
        scan = f"jax_peer.jax_scan(work.learner_of({there}.run))"
        far = {name: each.trainer("jax_peer, work", scan) for name, each in others.items()}
        far["plain"] = peers.plain(learner_of(cell.run))
        peers.agreeing(close | far, 0.5 if cell.p_drop else 1e-3)  # with dropout, the masks differ
        times[cell] = race(close, 4 if short else 9) | race(far, 1 if short else 3)
        best = max(best, peak())
    grid = {name: grid_seconds({cell: own[name] for cell, own in times.items()}) for name in times[PAPER[0]]}
    names, rows = list(grid)[1:], []
    for cell, own in times.items():
        share = WITH_BACKWARD * sum(multiply_adds(cell)) / own["fused"] / best
        rows.append(([str(cell), f"{own['fused'] * 1e6:,.0f} µs", f"{share:.0%}"], own))
    rows.append((["**The paper's grid**", f"{grid['fused'] / 60:.1f} min", ""], grid))
    print_table(
        ["An epoch of", "fused", "Of the peak", *(f"{name} ÷ fused" for name in names)],
        [[*first, *(ratio(own[name], own["fused"]) for name in names)] for first, own in rows],
    )
    _kernels(best)
    print(f"The peak is {best / 1e9:.0f} billion multiply-adds a second.\n")
