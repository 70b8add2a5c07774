"""Scores, one a file. docs/scores.md defines them. Importing them loads no torch, Numba or tslearn."""

from gil_lightning.scores.attempt import Generate
from gil_lightning.scores.base import THRESHOLD, Score
from gil_lightning.scores.catalogue import SCORE, SCORES, score_named
from gil_lightning.scores.evaluation import Evaluation, check_scores, evaluate, mean_dtw

__all__ = [
    "SCORE",
    "SCORES",
    "THRESHOLD",
    "Evaluation",
    "Generate",
    "Score",
    "check_scores",
    "evaluate",
    "mean_dtw",
    "score_named",
]
