"""The callback that scores a Forecaster."""

import math
from typing import Any

from pytorch_lightning import Callback, Trainer

from gil_lightning.scores import Evaluation, evaluate, mean_dtw
from gil_lightning.training.multi_step import MultiStepModule
from gil_lightning.utils.rules import optional, whole


class DTWCallback(Callback):
    """Has the model generate on its own, and measures by DTW how far it strays, in the data's units.

    Validation logs `val/dtw`, on trajectories that are neither trained on nor scored. `trainer.test` logs
    `test/dtw` and the other scores, on the held-out ones, and leaves them all in `evaluation`.
    With `watch`, the held-out score is also drawn as the curve `eval/dtw`, that many times in a training.
    It is not logged to Lightning, so that nothing can stop on it.
    """

    def __init__(self, watch: int | None = None) -> None:
        self.watch = optional(whole(1, 10**7)).check("watch", watch)
        self.evaluation: Evaluation | None = None

    def interval(self, model: MultiStepModule) -> int:
        """The steps between two points of `eval/dtw`."""
        return math.ceil(model.total_steps / (self.watch or 1))

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.on_train_epoch_end(trainer, pl_module)  # a stop may have cut the scoring short

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        for model in pl_module.models if self.watch else ():
            history = model.history
            is_due = history.step and history.step % self.interval(model) == 0 and not history.has("eval/dtw")
            if is_due and not model.is_trained and not trainer.should_stop:
                history.add("eval/dtw", mean_dtw(model.trained.follow, model.data, model.data.scored))

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if pl_module.is_unfitted_baseline:  # in the sanity check
            return
        score = mean_dtw(pl_module.trained.follow, pl_module.data, pl_module.data.validation)
        pl_module.report("val/dtw", math.inf if math.isnan(score) else score)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.evaluation = found = evaluate(
            pl_module.trained.follow, pl_module.data, pl_module.history.diverged
        )
        for name, value in ({"dtw": math.inf if found.diverged else found.dtw_mean} | found.metrics).items():
            pl_module.report(f"test/{name}", value, shown=False)
