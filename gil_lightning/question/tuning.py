"""Tuning: choosing among candidate settings by runs that are scored on validation data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from gil_lightning.config import RunConfig
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.summary import Amount, DataSummary
from gil_lightning.question import halving
from gil_lightning.question.curves import amount_of, runs_for_its_epochs
from gil_lightning.question.goal import Goal
from gil_lightning.question.results import Results
from gil_lightning.store import Result

# A candidate gets a run at each of these, so that the winner suits a range of amounts.
AMOUNTS = {"trajectories": (2, 4, 8), "points": (64, 256, 1024)}
FIRST_SEED = 1_000_000  # of those runs
WORST = 10.0  # times standing still: a run that does worse, or diverges, counts as this


@dataclass(frozen=True)
class Candidate:
    """One set of settings that tuning tries."""

    changes: Mapping[str, Any]  # to the model as it stands, under the keys that a user types
    run: RunConfig


@dataclass(frozen=True)
class Tuner:
    """Chooses among candidates, by their runs on validation data."""

    candidates: tuple[Candidate, ...]
    samplings: tuple[Sampling, ...]  # the seed and the amount of each of a candidate's runs
    searched: tuple[str, ...] = ()  # the settings in which candidates may differ
    may_stop_early: bool = False  # it chooses `epochs` too

    def looks_at(self, summary: DataSummary) -> Amount:
        """All the data that the trials see. Of an equation each has its own, and of recordings they share."""
        samplings = self.samplings if summary.count is None else self.samplings[:1]
        return Amount(*map(sum, zip(*map(summary.tuning_amount, samplings), strict=True)))

    def choose(self, results: Results, goal: Goal) -> tuple[Candidate | None, list[RunConfig]]:
        """The winner and no runs, or else None and the runs that are needed next.

        Only the paper's recipe is halved over epochs. Any other training stops by itself.
        """
        lacking: list[RunConfig] = []

        def loss(number: int, epochs: int) -> float | None:
            base = replace(self.candidates[number].run, epochs=epochs, scored_on="validation", validations=1)
            runs = [replace(base, seed=s.seed, n_seq=s.n_seq, n_points=s.n_points) for s in self.samplings]
            finished = results.like(runs[0])
            if absent := [run for run in runs if (run.seed, amount_of(run)) not in finished]:
                lacking.extend(absent)
                return None
            return fmean(_loss(finished[run.seed, amount_of(run)], goal) for run in runs)

        first = self.candidates[0].run
        rounds = halving.rounds(first.epochs) if runs_for_its_epochs(first) else [first.epochs]
        if (found := halving.best(loss, len(self.candidates), rounds, self.may_stop_early)) is None:
            return None, lacking
        winner, epochs = self.candidates[found[0]], found[1]
        if self.may_stop_early:
            winner = Candidate({**winner.changes, "epochs": epochs}, replace(winner.run, epochs=epochs))
        return winner, []


def _loss(result: Result, goal: Goal) -> float:
    """The logarithm of the error. The goal is added first, since an error far below it saves no more data."""
    if not goal.exists:
        return goal.score.of(result)
    still = goal.still_error(result)
    error, worst = goal.error(result), WORST * still if still > 0 else math.inf
    return math.log((goal.limit or 1.0) + (error if error < worst else worst))
