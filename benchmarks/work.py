"""The work that every trainer is timed on, and how it is timed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import yaml
from torch import nn

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.engines.base import Learner
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.objectives.base import Batch

Train = Callable[[int], float]  # trains so many more epochs, and returns the last one's loss
DATA = Path(__file__).parents[1] / "conf" / "data"
SIZES = (1, 10, 50)
GRID_SIZES = (*range(1, 11), 25, 50)
GRID_EPOCHS = 25_000
GRID_LINES = {("rnn", 0.0): 1, ("transformer", 0.0): 1, ("transformer", 0.1): 3}  # one rate stands for three


def learner_of(run: RunConfig, build: Callable[[int], nn.Module] | None = None) -> Learner:
    """Of the run's model, or of `build`'s on the run's data. Its first weights are the same every time."""
    with seeded(run.seed):
        predictor = Predictor(build(2) if build else run.model.network(2, run.seed), 2)
    batch = Batch.of(run.data.dataset(run.sampling).scaled()).like(predictor.like)
    return Learner(predictor, batch, seed=run.seed)


@dataclass(frozen=True)
class Cell:
    data: str
    model: str
    n_seq: int
    p_drop: float = 0.0

    def __str__(self) -> str:
        return f"{self.data}, {self.model}{' with dropout' * bool(self.p_drop)}, N = {self.n_seq}"

    @property
    def run(self) -> RunConfig:
        """Without Hydra, which a bare GPU machine lacks."""
        model = {"kind": self.model, "name": self.model}
        dropout = {"p_drop": self.p_drop} if self.model == "transformer" else {}
        data = yaml.safe_load((DATA / f"{self.data}.yaml").read_bytes())
        return parse_run({"data": data, "model": model | dropout, "n_seq": self.n_seq})


PAPER = [Cell(d, m, n, p) for d, (m, p), n in product(("point", "cyclic"), GRID_LINES, SIZES)]


def grid_seconds(epoch: dict[Cell, float]) -> float:
    """The paper's 120 runs on one core, with the time of an epoch interpolated between the timed N."""
    total = 0.0
    for data, ((model, p_drop), count) in product(("point", "cyclic"), GRID_LINES.items()):
        timed = [epoch[Cell(data, model, n, p_drop)] for n in SIZES]
        total += count * GRID_EPOCHS * float(np.interp(GRID_SIZES, SIZES, timed).sum())
    return total


def epoch_seconds(train: Train, epochs: int) -> float:
    start = time.perf_counter()
    train(epochs)
    return (time.perf_counter() - start) / epochs


def race(trainers: dict[str, Train], rounds: int = 5, seconds: float = 0.1) -> dict[str, float]:
    """Each one's best seconds an epoch. They take turns, so that a slow spell of the machine hits all."""
    epochs = dict.fromkeys(trainers, 10)
    best = dict.fromkeys(trainers, np.inf)
    for _ in range(rounds + 1):
        for name, train in trainers.items():
            best[name] = min(best[name], epoch_seconds(train, epochs[name]))
            epochs[name] = 10 * max(1, round(seconds / best[name] / 10))
    return best


@contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """Lets this process and its children use these cores. With none, nothing changes."""
    with ExitStack() as undo:
        if cores:
            undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores)
        yield


def ratio(theirs: float, ours: float) -> str:
    return f"{float(f'{theirs / ours:.3g}'):,g}"


def print_table(head: list[str], rows: list[list[str]]) -> None:
    """In Markdown."""
    for row in (head, ["---"] * len(head), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)
