"""Successive halving: every trial trains briefly, and the best third goes on to train three times as long."""

import math
from collections.abc import Callable

FACTOR, ROUNDS = 3, 3
MARGIN = 0.05  # of the loss: a longer training must gain so much, since every scored run pays for it
Loss = Callable[[int, int], float | None]  # of a trial after so many epochs; None if it has not been run


def rounds(epochs: int) -> list[int]:
    """The epochs of each round. A schedule depends on them, so each round trains from the start."""
    return sorted({epochs, *(max(1, int(float(f"{epochs / FACTOR**i:.2g}"))) for i in range(1, ROUNDS))})


def best(loss: Loss, trials: int, rounds: list[int], may_stop_early: bool) -> tuple[int, int] | None:
    """The best trial and its epochs, or None while a round lacks a loss."""
    alive, candidates = list(range(trials)), []
    for length in rounds:
        losses = [loss(trial, length) for trial in alive]
        ranked = sorted((one, length, t) for one, t in zip(losses, alive, strict=True) if one is not None)
        if len(ranked) < len(alive):
            return None
        if may_stop_early or length == rounds[-1]:
            candidates += ranked
        alive = [trial for *_, trial in ranked[: math.ceil(len(ranked) / FACTOR)]]
    limit = min(candidates)[0] + MARGIN
    length, _, trial = min((length, one, t) for one, length, t in candidates if one <= limit)
    return trial, length
