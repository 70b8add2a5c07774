"""python -m benchmarks.gpu: `packed` against `torch`, and the paper's grid beside `fused` on these cores.

It needs PyTorch, NumPy, SciPy, Numba and PyYAML, and neither an installation nor a network.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import torch

from benchmarks import peers
from benchmarks.models import CallsGru, Encoder, Gated
from benchmarks.work import GRID_EPOCHS, GRID_SIZES, Cell, epoch_seconds, learner_of, print_table
from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner
from gil_lightning.engines.choice import engine_class
from gil_lightning.objectives.next_step import NextStep
from gil_lightning.objectives.rollout import Rollout
from gil_lightning.utils.errors import describe

MODELS = {"rnn": None, "transformer": None, "Gated": Gated, "CallsGru": CallsGru, "Encoder": Encoder}
TOLERANCE, COMPARED_STEPS, COMPARED_EPOCHS = 1e-3, 10, 10
RECIPES = {1: AdamPlan(), 3: AdamPlan(lr=0.01, weight_decay=0.1, clip=1, schedule="cosine", steps=20)}
DROPOUT = {"rnn": [[0.0]], "transformer": [[0.0], [0.01, 0.1, 0.3]]}  # of each pack


def difference(model: str, objective: type, device: torch.device) -> float:
    """The largest relative one between the losses of a pack, and of its runs alone on the CPU."""

    def learners() -> Iterator[Learner]:
        for n_seq, plan in RECIPES.items():
            run = Cell("point", "rnn" if MODELS[model] else model, n_seq, 0.1).run
            found = learner_of(replace(run, data=replace(run.data, steps=COMPARED_STEPS)), MODELS[model])  # type: ignore[call-arg]
            yield replace(found, plan=plan, objective=objective())

    got = engine_class("packed")([*learners()], device).advance(COMPARED_EPOCHS)
    want = engine_class("torch")([*learners()], peers.CPU).advance(COMPARED_EPOCHS)
    return float(np.abs(np.array(got) / want - 1).max())


def _packs() -> list[list[Learner]]:
    return [
        [learner_of(Cell(data, model, n_seq, rate).run) for n_seq, rate in product(GRID_SIZES, rates)]
        for data, model in product(("point", "cyclic"), DROPOUT)
        for rates in DROPOUT[model]
    ]


def packed_seconds(device: torch.device, epochs: int) -> float:
    """Reading the losses waits for the GPU."""
    trainers = (peers.on_engine("packed", pack, device) for pack in _packs())
    return GRID_EPOCHS * sum(epoch_seconds(train, epochs) for train in trainers)


def fused_seconds(cores: int, epochs: int) -> float:
    """Compiled code lets go of the GIL, so threads fill the cores."""
    learners = sorted((each for pack in _packs() for each in pack), key=lambda each: -each.terms)
    trainers = [peers.on_engine("fused", [learner]) for learner in learners]
    with ThreadPoolExecutor(cores) as pool:
        start = time.perf_counter()
        list(pool.map(lambda train: train(epochs), trainers))
        return GRID_EPOCHS * (time.perf_counter() - start) / epochs


def _row(what: str, measure: Callable[[], float], form: str, most: float = np.inf) -> list[str]:
    """One failure must not hide the other rows from someone whose time on the machine is short."""
    try:
        return [what, form.format(value := measure()), "ok" if value <= most else "FAILED"]
    except Exception as error:
        return [what, describe(error).splitlines()[0], "FAILED"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--epochs", type=int, default=300, help="timed, and extrapolated; 0 times nothing")
    args = parser.parse_args()
    if args.device.type == "cuda" and not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA GPU here.")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.set_num_threads(1)
    name = torch.cuda.get_device_name(args.device) if args.device.type == "cuda" else "the CPU"
    rows = []
    for model, objective in product(MODELS, (NextStep, Rollout)):
        what = f"{model}, {objective.__name__}: loss against `torch`"
        rows.append(_row(what, partial(difference, model, objective, args.device), "{:.1e}", TOLERANCE))
    cores = len(os.sched_getaffinity(0))
    grids = {
        f"`packed` on {name}": partial(packed_seconds, args.device, args.epochs),
        f"`fused` on {cores} cores": partial(fused_seconds, cores, args.epochs),
    }
    rows += [_row(f"The paper's grid, {how}", grids[how], "{:,.0f} s") for how in grids if args.epochs]
    print_table([f"On {name}, PyTorch {torch.__version__}", "Measured", ""], rows)
    raise SystemExit(any(row[-1] != "ok" for row in rows))


if __name__ == "__main__":
    main()
