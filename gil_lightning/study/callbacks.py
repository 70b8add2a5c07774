"""The callbacks of a sweep: one sizes the epochs, and one writes curves and checkpoints."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from pytorch_lightning import Callback, Trainer

from gil_lightning.study.open_run import OpenRun
from gil_lightning.training.settings import USUAL_FIT_STEPS
from gil_lightning.utils import signals

SECONDS_AN_EPOCH = 0.25  # how long a signal may have to wait


class Pace(Callback):
    """Sizes each Lightning epoch by the clock, reports the share done, and ends the fit on a signal."""

    def __init__(self, runs: Sequence[OpenRun], report: Callable[[float], None]) -> None:
        self.runs, self.report, self.stride, self.reported = runs, report, 1, 0.0

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        pl_module.is_paced = True

    def on_train_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        pause = min(run.next_pause() for run in self.runs if not run.module.is_trained)
        self.first, self.began = pl_module.steps_taken, self._seconds()
        pl_module.steps_per_epoch = min(self.stride, pause - self.first)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *args: Any) -> None:
        steps, seconds = pl_module.steps_taken - self.first, self._seconds() - self.began
        self.stride = max(1, int(steps * SECONDS_AN_EPOCH / max(seconds, 1e-6)))
        trainer.should_stop |= bool(signals.received())
        if time.monotonic() - self.reported > 0.2:
            self.reported = time.monotonic()
            self.report(self._share(pl_module.steps_taken))

    def _share(self, steps: int) -> float:
        """The share done. A fit ends by itself, usually long before `epochs`, so its share is a guess."""
        share = steps / max(run.module.total_steps for run in self.runs)
        return max(share, math.tanh(steps / USUAL_FIT_STEPS)) if self.runs[0].run.recipe == "fit" else share

    def _seconds(self) -> float:
        return sum(run.module.history.seconds for run in self.runs)


class KeepFolders(Callback):
    """Writes each run's curves after every epoch, and its checkpoint every `checkpoint_seconds`."""

    def __init__(self, runs: Sequence[OpenRun]) -> None:
        self.runs, self.saved = runs, time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        is_due = time.monotonic() - self.saved >= self.runs[0].run.checkpoint_seconds
        self.saved = time.monotonic() if is_due else self.saved
        for run in self.runs:
            run.show_curves()
            if is_due:
                run.save()
