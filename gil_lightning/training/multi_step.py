"""What our LightningModules share: an epoch is one call that takes many optimiser steps."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import pytorch_lightning as pl

from gil_lightning.training.history import History


class OneBatch:
    """A loader. torch's DataLoader would draw from the global generator every epoch."""

    def __init__(self, batch: Any = 0) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[Any]:
        return iter([self.batch])

    def __len__(self) -> int:
        return 1


class MultiStepModule(pl.LightningModule):
    """Lightning's own step costs about a hundred of the fused engine's, so optimisation is manual."""

    total_steps: int

    def __init__(self, steps_per_epoch: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.steps_per_epoch, self.history = steps_per_epoch, History()

    @property
    def models(self) -> Sequence["MultiStepModule"]:
        """Those that a fit of this module trains."""
        return [self]

    @property
    def is_trained(self) -> bool:
        return all(m.history.diverged or m.history.step >= m.total_steps for m in self.models)

    @property
    def steps_taken(self) -> int:
        """By the model that lags most."""
        behind = [model.history.step for model in self.models if not model.is_trained]
        return min(behind or [max(model.history.step for model in self.models)])

    def advance(self, until: int) -> None:
        """Takes the steps, and adds them to each model's history."""
        raise NotImplementedError

    def training_step(self, batch: Any) -> None:
        trainer, before = self.trainer, self.steps_taken
        allowed = trainer.max_steps - trainer.global_step if trainer.max_steps >= 0 else self.steps_per_epoch
        if not self.is_trained:
            self.advance(before + min(self.steps_per_epoch, allowed))
        # Lightning counts calls of optimizer.step, and writes no checkpoint while its count stands still.
        counted = trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
        counted.total.completed += max(0, self.steps_taken - before)
        self.report("train/loss", self.history.loss)
        trainer.should_stop |= self.is_trained

    def report(self, tag: str, value: float, shown: bool = True) -> None:
        """Logs to Lightning, over optimiser steps."""
        if self._trainer is None or self.trainer.barebones:
            return
        self.log(tag, value, prog_bar=shown, on_step=False, on_epoch=True, batch_size=1)
        if self.trainer.loggers and self.trainer.state.fn == "fit":
            self.log("step", float(self.history.step), on_step=False, on_epoch=True, batch_size=1)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = asdict(self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = History(**checkpoint["history"])
