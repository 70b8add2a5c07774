"""What happens between steps: scoring, saving, reporting progress and stopping."""

import time
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, Trainer

from gil_lightning import signals
from gil_lightning.training.modules import MembersModule


def save(module: MembersModule) -> None:
    module.sync()
    for member in module.members:
        member.save()


class Validation(Callback):
    """Has each member generate from its evaluation starts, and log the DTW, at even intervals.

    The last epoch is left to `Member.finish`.
    """

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if pl_module.epoch:  # a signal may have cut the scoring short
            self.on_train_batch_end(trainer, pl_module)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *args: Any, **kwargs: Any) -> None:
        if pl_module.epoch % pl_module.validate_every == 0:
            pl_module.sync()
            for member in pl_module.members:
                if member.epoch == pl_module.epoch and not member.trained and not signals.received():
                    member.validate()


class Checkpoints(Callback):
    def __init__(self, seconds: float) -> None:
        self.seconds, self.last = seconds, time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *args: Any, **kwargs: Any) -> None:
        if time.monotonic() - self.last >= self.seconds:
            self.last = time.monotonic()
            save(pl_module)


class Progress(Callback):
    """Reports the share done, and ends the fit when all is trained or a signal came."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self.report, self.last = report, 0.0

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *args: Any, **kwargs: Any) -> None:
        trainer.should_stop = bool(signals.received()) or all(member.trained for member in pl_module.members)
        if time.monotonic() - self.last > 0.2:
            self.last = time.monotonic()
            self.report(pl_module.epoch / pl_module.members[0].epochs)
