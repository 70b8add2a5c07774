"""Whether the goal is met at each N, for search/question.py."""

from collections.abc import Iterable
from types import SimpleNamespace

from gil_lightning.question.curves import Curves
from gil_lightning.question.goal import Goal
from gil_lightning.scores import Score
from gil_lightning.store import Result


def examples_needed(results: Iterable[Result], score: Score) -> SimpleNamespace | None:
    curves = Curves(Goal(score), list(results))
    met = {size: curves.goal.allows(error) for size, error in curves.median_curve.items()}
    return SimpleNamespace(met=met) if met else None
