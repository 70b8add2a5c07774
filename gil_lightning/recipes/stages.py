"""The stages of a fit, in order, and when each is worth trying.

The first tests for noise. Clean data is then fitted one step ahead, and through rollouts if the free run is
still poor. Noisy data is fitted without a fifth, so that the free run shows overfitting, and last with it.
"""

from enum import Enum, auto
from typing import NamedTuple

from gil_lightning.recipes.progress import Progress
from gil_lightning.recipes.windows import LONG


class Start(Enum):
    FIRST = auto()  # the first weights, in the first of the units
    OTHER = auto()  # the first weights, in the other units
    BEST = auto()


class Stage(NamedTuple):
    start: Start
    forcing: float = 1.0  # as in `Rollout`; 1 is one step ahead
    length: int = 1  # of a rollout
    noisy: bool | None = None  # the data that it is for; None is both


STAGES = (
    Stage(Start.FIRST),
    Stage(Start.BEST, noisy=False),
    Stage(Start.OTHER, noisy=False),
    Stage(Start.BEST, 0.2, 32, noisy=False),
    Stage(Start.FIRST, 0.2, 32),
    Stage(Start.OTHER, 0.2, 32, noisy=True),
    Stage(Start.FIRST, noisy=True),
    *(Stage(Start.BEST, 0.0, length) for length in (64, 256, 1024, 4096)),
    Stage(Start.BEST, noisy=True),  # repeats the best candidate's stage, on all the data
)
NOISE_TEST, REFIT, DONE = 0, len(STAGES) - 1, len(STAGES)
EXACT = 2e-3  # a free-run error that no later stage need improve on
FITTED = 1e-5  # likewise a loss, for other units
POOR = 0.2  # a free-run error from which it is better to start again, with another objective
LONG_RECORD = 2048  # steps. On such a one, a long rollout may help where a short one has not


def next_stage(progress: Progress, longest: int) -> int:
    """The number of the stage after the one that has ended, or DONE. `longest` counts a path's steps."""
    best = progress.best

    def is_worth_trying(index: int) -> bool:
        stage = STAGES[index]
        if stage.noisy not in (None, progress.is_noisy):
            return False
        if best is None or best.stage == NOISE_TEST or index == REFIT:
            return True
        if stage.start is Start.OTHER:
            return len(progress.units) > 1 and not best.loss < FITTED
        if stage.start is Start.FIRST:
            return best.error > POOR
        if stage.forcing and best.error > POOR:
            return False
        if longest < LONG_RECORD and (best.error < EXACT or progress.misses) or progress.misses > 1:
            return False
        if progress.rereads and stage.length > LONG:
            return False
        return stage.length <= max(64, 4 * min(longest, best.growing) - 1)

    return next(filter(is_worth_trying, range(progress.stage + 1, DONE)), DONE)
