"""What a Forecaster does under `recipe=fit`: it drives a `Fit`, and keeps its history and checkpoint."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from gil_lightning.data.dataset import digest
from gil_lightning.engines.base import Learner, Minimiser
from gil_lightning.engines.choice import compiled_state, start_engine
from gil_lightning.recipes.fit import Fit, Progress
from gil_lightning.training.settings import USUAL_FIT_STEPS
from gil_lightning.utils.errors import UserError

if TYPE_CHECKING:
    from gil_lightning.training.forecaster import Forecaster

LARGEST = float(np.finfo(np.float32).max)


class Fitting:
    def __init__(self) -> None:
        self.data: str | None = None  # a digest of the points that `progress` belongs to
        self.progress: Progress | None = None
        self._fit: Fit | None = None
        self._left: tuple[list[str], torch.Tensor, object] | None = None  # the model, after the last call
        self._warned: set[str] = set()
        self._compiling = 0.0  # seconds of this call, which do not count as training

    def begin(self, module: "Forecaster") -> None:
        """Before a Trainer's fit. On other data than before, the recipe starts anew from these weights."""
        if (data := digest(module.data.train)) != self.data:
            self.data, self.progress, module.history.stopped = data, None, None
        self._fit = self._left = None

    def advance(self, module: "Forecaster", until: int) -> None:
        history, fit = module.history, self._fit or self._start(module)
        if module.counts_batches:
            self._follow_model(module, fit)
        began, self._compiling = time.perf_counter(), 0.0
        losses = fit.advance(min(until, module.total_steps) - history.step)
        history.seconds += time.perf_counter() - began - self._compiling
        finite = np.nan_to_num(losses, nan=LARGEST, posinf=LARGEST)  # one stage's failure is not the fit's
        history.add_losses(finite, 2 * USUAL_FIT_STEPS)  # so that the curve of a long fit stays thin
        history.stopped = None
        if fit.is_done or history.step >= module.total_steps:
            self.settle(module)
            history.stopped = "converged" if fit.is_done else "epochs"
            if fit.is_done or "epochs" in module.hparams:
                self.progress = self._fit = None
        self._left = _state(module) if module.counts_batches else None

    def settle(self, module: "Forecaster") -> None:
        """Leaves the model as the best candidate so far."""
        if self._fit:
            module.history.loss = self._fit.settle()

    def _start(self, module: "Forecaster") -> Fit:
        def warn(text: str) -> None:
            if text not in self._warned:
                self._warned.add(text)
                module.warn(text)

        def engine_for(learner: Learner) -> Minimiser:
            planned = None if module.planned_engine == "packed" else module.planned_engine
            began = time.perf_counter()
            name, engine = start_engine(module.settings.engine, planned, [learner], module.device, warn)
            self._compiling += time.perf_counter() - began
            module.history.engine = module.history.engine or name
            return cast(Minimiser, engine)

        self._fit = Fit(
            module.predictor,
            replace(module.data, scaling=module.trained.layout.scaling),
            module.objective.loss,
            engine_for,
            lambda given, context: module.trained.generated(given, context),
            self.progress,
        )
        self.progress = self._fit.progress
        return self._fit

    def _follow_model(self, module: "Forecaster", fit: Fit) -> None:
        names, weights, compiled = _state(module)
        if not names:
            raise UserError("Every weight is frozen (requires_grad is False), so nothing can be trained.")
        if self._left and not (names == self._left[0] and weights.allclose(self._left[1], 0, 0, True)):
            raise UserError(
                "A callback changed a trained weight or its requires_grad, which recipe=fit cannot follow: "
                "BFGS keeps the weights itself. Change them before the fit, or use recipe=paper."
            )
        if self._left and compiled != self._left[2]:
            fit.drop_engine()

    def as_dict(self) -> dict[str, Any]:
        return {"data": self.data, "progress": self.progress and self.progress.as_dict()}

    def load(self, saved: dict[str, Any]) -> None:
        self.data, self._fit, self._left = saved["data"], None, None
        self.progress = saved["progress"] and Progress.from_dict(saved["progress"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fit": None, "_left": None}  # an engine holds pointers


def _state(module: "Forecaster") -> tuple[list[str], torch.Tensor, object]:
    """What a callback may change: which weights are trained, their values, and all that is compiled in."""
    assert module.learner is not None
    names = list(module.learner.parameters)
    weights = module.learner.weights() if names else torch.zeros(0)
    return names, weights, compiled_state(module.history.engine, module.learner)
