"""The LightningModule that trains a model of trajectories."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from gil_lightning.data.dataset import Dataset
from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Engine, Learner
from gil_lightning.engines.choice import start_engine
from gil_lightning.models.base import Baseline
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.probe import probe
from gil_lightning.models.seeds import seeded
from gil_lightning.objectives.base import Batch, Objective
from gil_lightning.training.data import TrajectoryDataModule
from gil_lightning.training.multi_step import MultiStepModule
from gil_lightning.training.settings import Training
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import SEED, checked, one_of, whole

Choice = str | Mapping[str, Any]  # one of ours: "gru", or {"kind": "gru", "hidden": 32}


def _builder(group: str, choice: Any, kinds: dict[str, registry.Spec]) -> Callable[..., Any]:
    options = dict(choice) if isinstance(choice, Mapping) else {"kind": choice}
    spec = kinds[one_of(*kinds).check(group, options.pop("kind", None))]
    options = spec.checked(group, options)
    return lambda *arguments: spec.load()(*arguments, **options)


class Forecaster(MultiStepModule):
    """Trains `model`: your nn.Module, in place, or one of ours by name.

    One Lightning epoch is `steps_per_epoch` optimiser steps, each on all the training trajectories.
    `settings` are `lr`, `beta1`, `beta2`, `eps`, `weight_decay`, `clip`, `schedule`, `input_noise`,
    `predict` and `epochs`, as in docs/settings.md. Without `epochs`, the Trainer says when to end.
    """

    predictor: Predictor

    def __init__(
        self,
        model: nn.Module | Choice,
        engine: str = "auto",
        steps_per_epoch: int = 100,
        objective: Objective | Choice = "next_step",
        seed: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__(whole(1, 10**7).check("steps_per_epoch", steps_per_epoch))
        settings = {key: np.asarray(value).tolist() for key, value in settings.items()}  # no NumPy scalars
        self.seed = SEED.check("seed", np.asarray(seed).tolist())
        self.hparams.update(checked(Training, settings | {"engine": engine}))
        self.hparams.update(steps_per_epoch=self.steps_per_epoch, seed=self.seed)
        if not isinstance(objective, Objective):
            self.hparams["objective"] = dict(objective) if isinstance(objective, Mapping) else objective
            objective = _builder("objective", objective, registry.objectives())()
        self.objective: Any = objective
        if isinstance(model, nn.Module):
            self.predictor = Predictor(model, 0, self.settings.predict)
        elif isinstance(model, type):
            raise UserError(f"Forecaster takes a model, not its class: write {model.__name__}(dim=...).")
        else:
            _builder("model", model, registry.models())
            self.hparams["model"] = dict(model) if isinstance(model, Mapping) else model
        self.save_hyperparameters(dict(self.hparams))
        self.layout: Layout | None = None
        self.learner: Learner | None = None
        self.planned_engine: str | None = None  # what `auto` tries first, where a sweep has chosen
        self.needs_probe = isinstance(model, nn.Module)
        self.warn: Callable[[str], None] = warnings.warn
        self.total_steps = self.hparams.get("epochs", AdamPlan.steps)
        self._engine: Engine | None = None

    @property
    def settings(self) -> Training:
        own = {
            k: v
            for k, v in self.hparams.items()
            if k not in ("model", "objective", "seed", "steps_per_epoch")
        }
        return Training(**checked(Training, own))

    @property
    def trained(self) -> TrainedModel:
        if self.layout is None:
            raise UserError("This Forecaster has seen no data yet: call trainer.fit(module, data) first.")
        return TrainedModel(self.predictor, self.layout, self.seed, self.history.engine)

    def generate(
        self, starts: ArrayLike, steps: int | None = None, inputs: ArrayLike | None = None
    ) -> np.ndarray:
        """Paths in the data's own units, as (start, steps + 1, coordinate). Each begins with its start."""
        return self.trained.generate(starts, steps, inputs)

    def forward(self, x: Tensor) -> Tensor:
        """From points (trajectory, step, column) to each one's successor, in the data's own units."""
        if self.layout is None and "model" not in self.hparams:
            return Predictor(self.predictor.network, x.shape[-1], self.settings.predict)(x)
        layout, dim = self.trained.layout, self.predictor.dim
        centre, size = (
            torch.tensor(v, dtype=torch.float64, device=x.device) for v in (layout.centre, layout.size)
        )
        y = self.predictor(((x - centre) / size).to(self.predictor.like))
        return (y * size[:dim] + centre[:dim]).to(x.dtype)

    def _adopt(self, layout: Layout) -> None:
        if "model" in self.hparams and self.layout is None:
            with seeded(self.seed):
                network = _builder("model", self.hparams["model"], registry.models())(len(layout.centre))
            predict = "next" if isinstance(network, Baseline) else self.settings.predict
            self.predictor = Predictor(network, 0, predict)
        self.layout, self.predictor.dim = layout, len(layout.columns)
        if isinstance(self.predictor.network, Baseline):
            self.predictor.network.set_units(layout.size)
            self.total_steps, self.needs_probe = 1, False

    def use(self, data: Dataset) -> None:
        """A model that has been trained keeps its scaling, whatever data it is shown later."""
        layout = Layout.of(data)
        if self.layout is None or not self.history.step:
            self._adopt(layout)
        elif (len(layout.columns), len(layout.inputs)) != (self.predictor.dim, len(self.layout.inputs)):
            had, has = (", ".join(each.columns + each.inputs) for each in (self.layout, layout))
            raise UserError(f"This Forecaster was trained on the columns {had}, and the data has {has}.")
        if self.needs_probe:
            probe(self.predictor, len(layout.centre), data.steps, type(self.predictor.network).__name__)
            self.needs_probe = False
        self.data = data

    def setup(self, stage: str) -> None:
        trainer: Any = self.trainer
        if not isinstance(data := getattr(trainer, "datamodule", None), TrajectoryDataModule):
            raise UserError(
                f"A Forecaster needs a TrajectoryDataModule: trainer.{stage.lower()}(module, data)."
            )
        if trainer.world_size > 1 or trainer.precision not in ("32-true", "64-true"):
            raise UserError("A Forecaster trains on one device, in 32 or 64 bits: use Trainer(devices=1).")
        trainer.log_every_n_steps = min(1, trainer.log_every_n_steps)  # in batches, of which an epoch has one
        self.use(data.dataset)

    def _scaled(self, batch: Batch) -> Batch:
        points = torch.from_numpy(self.trained.layout.scaling.to_model(batch.points.cpu().double().numpy()))
        real = torch.arange(points.shape[1]) <= batch.lengths.cpu()[:, None]
        return batch._replace(points=(points * real[..., None]).to(self.predictor.like.dtype))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings, batch = self.settings, self._scaled(Batch.of(self.data.train, self.data.context))
        if self.learner and len(self.learner.batch.points) == len(batch.points):
            self.learner.batch = batch  # and Adam's moments carry over
        else:
            self.learner = Learner(self.predictor, batch, objective=self.objective, seed=self.seed)
        self.learner.plan, self.learner.input_noise = (
            settings.plan(self.total_steps),
            settings.input_noise,
        )
        self.learner.step, self._engine = self.history.step, None
        return self.learner.optimizer

    def on_train_start(self) -> None:
        assert self.learner is not None
        if "epochs" not in self.hparams and not isinstance(self.predictor.network, Baseline):
            self.total_steps = self._trainers_last_step()
        self.learner.plan = self.settings.plan(self.total_steps)
        self._show_rate()

    def _trainers_last_step(self) -> int:
        trainer = self.trainer
        limits = [(trainer.max_epochs or -1) * self.steps_per_epoch, trainer.max_steps]
        if last := min((limit for limit in limits if limit >= 0), default=0):
            return self.history.step - trainer.global_step + last
        if self.settings.schedule != "constant":
            raise UserError("schedule=cosine needs an end: give the Trainer max_epochs or max_steps.")
        return AdamPlan.steps

    def _show_rate(self) -> None:
        """That of the next step, for a LearningRateMonitor, whichever engine applies it."""
        assert self.learner is not None
        [self._rate] = self.learner.plan.rates(self.history.step, 1).tolist()
        self.learner.optimizer.param_groups[0]["lr"] = self._rate

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        if self.learner and self.learner.optimizer.param_groups[0]["lr"] != self._rate:
            raise UserError(
                "A callback changed the learning rate, which no engine follows: use lr and schedule."
            )

    def advance(self, until: int) -> None:
        self._engine = self._engine or start_for([self], self.device)
        advance_together([self], self._engine, until)
        self._show_rate()
        if self.history.diverged and not self.trainer.barebones:
            self.warn(
                f"The loss is not finite at step {self.history.step}, so training ends. Try a lower lr."
            )

    def validation_step(self, batch: Batch) -> None:
        self.report("val/loss", self._loss(batch), shown=False)

    def test_step(self, batch: Batch) -> None:
        """`DTWCallback` scores the model."""

    def _loss(self, batch: Batch) -> float:
        """The mean squared error of the next point, in the model's units."""
        batch = self._scaled(batch).like(self.predictor.like)
        with seeded(self.seed):
            errors = self.predictor(batch.points[:, :-1].clone()) - batch.points[:, 1:, : self.predictor.dim]
        return errors[batch.counted].square().mean().item()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["layout"] = asdict(self.trained.layout)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._adopt(Layout(**checkpoint["layout"]))
        self.predictor.make_room(checkpoint["state_dict"], "predictor.")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_engine": None}  # it holds pointers


def start_for(models: Sequence[Forecaster], device: torch.device) -> Engine:
    first, learners = models[0], [model.learner for model in models if model.learner]
    name, engine = start_engine(first.settings.engine, first.planned_engine, learners, device, first.warn)
    for model in models:
        model.history.engine = name
    return engine


def advance_together(models: Sequence[Forecaster], engine: Engine, until: int) -> None:
    """Each model is charged for the time by its share of the trajectories."""
    start = time.perf_counter()
    losses = engine.advance(until)
    each = (time.perf_counter() - start) / sum(len(model.data.train) for model in models)
    for model, own in zip(models, losses, strict=True):
        if not model.is_trained:
            model.history.seconds += each * len(model.data.train)
            if model.history.engine == "direct":
                model.history.step = 1
            else:
                model.history.add_losses(own, model.total_steps)
