"""The base of our LightningModules: one `training_step` takes many optimiser steps."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import pytorch_lightning as pl
import torch

from gil_lightning.training import step_counter
from gil_lightning.training.history import History


class OneBatch:
    """A loader of one batch. torch's DataLoader would draw from the global generator every epoch."""

    def __init__(self, batch: Any = 0) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[Any]:
        return iter([self.batch])

    def __len__(self) -> int:
        return 1


class MultiStepModule(pl.LightningModule):
    """Lightning's own step costs about a hundred of the fused engine's, so optimisation is manual."""

    total_steps: int
    is_paced = False  # by a sweep, which sizes each epoch and has no callback that counts steps or edits
    counts_batches = False  # whether Lightning sees a batch for each step, and not one for each epoch

    def __init__(self, steps_per_epoch: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.steps_per_epoch, self.history = steps_per_epoch, History()

    @property
    def models(self) -> Sequence["MultiStepModule"]:
        """The modules that a fit of this one trains."""
        return [self]

    @property
    def is_trained(self) -> bool:
        return all(
            m.history.diverged or m.history.stopped == "converged" or m.history.step >= m.total_steps
            for m in self.models
        )

    @property
    def steps_taken(self) -> int:
        """The steps taken by the model that is furthest behind."""
        behind = [model.history.step for model in self.models if not model.is_trained]
        return min(behind or [max(model.history.step for model in self.models)])

    def advance(self, until: int) -> None:
        """Trains up to step `until`, and adds the steps to each model's history."""
        raise NotImplementedError

    def training_step(self, batch: Any) -> torch.Tensor:
        trainer, before = self.trainer, self.steps_taken
        if not self.is_trained:
            self.advance(before + self._stride())
        taken = max(0, self.steps_taken - before)
        # Lightning counts calls of optimizer.step, and writes no checkpoint while its count stands still.
        trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.total.completed += taken
        if self.counts_batches:
            step_counter.count(trainer, taken, self.is_trained)
            if self.is_trained:
                step_counter.stop(trainer)
        else:
            trainer.should_stop |= self.is_trained
        if not trainer.barebones:  # for callbacks and the progress bar; loggers get it at the epoch's end
            self.log("train/loss", self.history.loss, prog_bar=True, logger=False, batch_size=1)
        return torch.tensor(self.history.loss)

    def _stride(self) -> int:
        trainer = self.trainer
        if self.counts_batches:
            return step_counter.stride(trainer)
        allowed = trainer.max_steps - trainer.global_step if trainer.max_steps >= 0 else self.steps_per_epoch
        return min(self.steps_per_epoch, allowed)

    def on_train_epoch_end(self) -> None:
        self.report("train/loss", self.history.loss)

    def report(self, tag: str, value: float, shown: bool = True) -> None:
        """Logs a value of the epoch, at the present `global_step`. `shown` adds it to the progress bar."""
        if self._trainer is None or self.trainer.barebones:
            return
        self.log(tag, value, prog_bar=shown, on_step=False, on_epoch=True, batch_size=1)
        if self.trainer.loggers and self.trainer.state.fn == "fit":
            self.log("step", float(self.global_step), on_step=False, on_epoch=True, batch_size=1)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = asdict(self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = History(**checkpoint["history"])
