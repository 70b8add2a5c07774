"""The state of a fit, which a checkpoint keeps."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.quasi_newton import QuasiNewton
from gil_lightning.engines.quasi_newton_state import restored


@dataclass
class Candidate:
    weights: Tensor
    units: Tensor
    stage: int  # that made it
    loss: float = math.inf
    error: float = math.inf  # of its free run
    growing: int = 0  # steps for which that error grows
    step_error: float = math.inf  # one step ahead: the least that was measured on the way to it


@dataclass
class Attempt:
    """The stage under way."""

    current: Candidate
    taken: int = 0  # gradients
    moments: Tensor | None = None  # Adam's, during the warm-up
    method: QuasiNewton | None = None
    value: float = math.inf  # the method's, at the last look
    least: float = math.inf  # the least error at any look
    idle: int = 0  # looks since that one
    warm: float = math.inf  # in the test for noise, the error after the warm-up
    has_helped: bool = False


@dataclass
class Progress:
    first: Tensor  # the weights that the fit began with
    units: Tensor  # those that it may start in, [candidate, row, column]
    has_memory: bool
    rereads: bool  # each step reads the whole past again, so a rollout's time is quadratic
    stage: int = 0
    is_noisy: bool = False
    misses: int = 0  # stages running that went on from the best candidate, and did not improve on it
    best: Candidate | None = None
    attempt: Attempt | None = None

    def as_dict(self) -> dict[str, Any]:
        """In tensors and plain values."""
        saved = vars(self) | {"best": self.best and dict(vars(self.best))}
        if attempt := self.attempt:
            method = attempt.method and list(map(torch.tensor, attempt.method))
            saved["attempt"] = vars(attempt) | {"current": dict(vars(attempt.current)), "method": method}
        return saved

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> "Progress":
        progress = Progress(**saved)
        progress.best = saved["best"] and Candidate(**saved["best"])
        if attempt := saved["attempt"]:
            method = attempt["method"] and restored([a.cpu().numpy() for a in attempt["method"]])
            progress.attempt = Attempt(
                **attempt | {"current": Candidate(**attempt["current"]), "method": method}
            )
        return progress
