"""Makes a Trainer count optimiser steps, although one `training_step` takes many.

Lightning is given a loader with one batch for each step. A `training_step` runs on to the next step at
which the Trainer or a callback has something to do, and Lightning's counters are moved past those between.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning import callbacks

from gil_lightning.utils.errors import UserError

BATCH_HOOKS = ("on_train_batch_start", "on_train_batch_end")
GRADIENT_HOOKS = (
    "on_before_backward",
    "on_after_backward",
    "on_before_optimizer_step",
    "on_before_zero_grad",
)
MONITORS = (callbacks.LearningRateMonitor, callbacks.DeviceStatsMonitor)
# Those whose batch hooks act only at steps that can be foreseen, or by the clock.
FORESEEN = (
    *MONITORS,
    pl.Callback,
    pl.LightningModule,
    callbacks.ModelCheckpoint,
    callbacks.RichProgressBar,
    callbacks.TQDMProgressBar,
    callbacks.Timer,
)


class RepeatedBatch:
    """A training loader that gives the same batch `count` times. It has no state to resume."""

    def __init__(self, batch: Any, count: int) -> None:
        self.batch, self.count = batch, count

    def __iter__(self) -> Iterator[Any]:
        return repeat(self.batch, self.count)

    def __len__(self) -> int:
        return self.count

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


def _has_own(owner: Any, hook: str) -> bool:
    method = getattr(owner, hook)
    return not any(getattr(method, "__func__", method) is getattr(kind, hook) for kind in FORESEEN)


def refuse_unsupported(trainer: Any, module: pl.LightningModule) -> None:
    """Raises UserError for a callback that would otherwise do nothing, or the wrong thing, unnoticed."""
    for owner in (*trainer.callbacks, module):
        name = type(owner).__name__
        if isinstance(owner, callbacks.StochasticWeightAveraging | callbacks.LearningRateFinder):
            raise UserError(
                f"The callback {name} needs a scheduler that Lightning steps, and a Forecaster has none. "
                "Use lr and schedule, or set the learning rate from a callback."
            )
        if isinstance(owner, callbacks.ModelCheckpoint) and owner._train_time_interval is not None:
            raise UserError(
                "Lightning ignores ModelCheckpoint(train_time_interval=...) under manual optimisation, which "
                "a Forecaster uses. Use every_n_train_steps, or every_n_epochs with steps_per_epoch."
            )
        if isinstance(owner, callbacks.WeightAveraging) and "model" in module.hparams:
            raise UserError(f"The callback {name} copies the model before one given by name is built.")
        for hook in GRADIENT_HOOKS:
            if _has_own(owner, hook):
                raise UserError(
                    f"{name}.{hook} would never be called, since the engine computes and applies the "
                    "gradients itself. Use clip, or the callback hook on_train_batch_end."
                )


def stride(trainer: Any) -> int:
    """How many steps this `training_step` may take before the Trainer or a callback is next due."""
    loop, step = trainer.fit_loop.epoch_loop, trainer.global_step
    if any(_has_own(o, hook) for o in (*trainer.callbacks, trainer.lightning_module) for hook in BATCH_HOOKS):
        return 1
    left = trainer.num_training_batches - loop.batch_idx
    due = [left, trainer.max_steps - step, (trainer.min_steps or 0) - step]
    if trainer.enable_validation and (every := trainer.val_check_batch):
        due.append(every - (loop.batch_idx if trainer.check_val_every_n_epoch else step) % every)
    for callback in trainer.callbacks:
        if isinstance(callback, callbacks.ModelCheckpoint) and (every := callback._every_n_train_steps):
            due.append(every - step % every)
        elif isinstance(callback, MONITORS) and (every := trainer.log_every_n_steps):
            every = 1 if trainer.should_stop else every  # Lightning then logs every step
            due += [every - step % every - 1, every - step % every]  # they log before that step, or after
        elif isinstance(callback, callbacks.ProgressBar):
            due.append(left - 1)  # it shows the index of the batch that began the call
    return min((steps for steps in due if steps > 0), default=1)


def count(trainer: Any, taken: int, is_trained: bool) -> None:
    """Moves the counters of batches past `taken` steps, which `global_step` has counted already."""
    loop, step = trainer.fit_loop.epoch_loop, trainer.global_step
    batches = loop.batch_progress
    batches.current.increment_by(max(0, taken - 1))
    batches.total.increment_by(step - batches.total.ready)
    batches.is_last_batch = is_trained or batches.current.ready >= trainer.num_training_batches
    loop._batches_that_stepped = step - 1  # Lightning adds the last one
    trainer.callback_metrics.pop("step", None)  # or a checkpoint would be named after an earlier step


def last_step(trainer: Any) -> int | None:
    """The `global_step` at which the Trainer ends by itself, or None if it has no limit."""
    limits = [(trainer.max_epochs or -1) * trainer.num_training_batches, trainer.max_steps]
    return min((limit for limit in limits if limit >= 0), default=None)


def stop(trainer: Any) -> None:
    """Ends the fit of a module that can take no further step."""
    validates_by_epoch = isinstance(trainer.val_check_interval, float) and trainer.val_check_interval == 1
    is_cut_short = trainer.fit_loop.epoch_loop.batch_idx + 1 < trainer.num_training_batches
    if trainer.global_step == last_step(trainer) and not (validates_by_epoch and is_cut_short):
        return  # `should_stop` would add a validation and a row of the log
    trainer.should_stop = True
    if not trainer.fit_loop._can_stop_early:  # it would wait for ever for steps that do not come
        trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = 0, None
