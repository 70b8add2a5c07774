"""The LightningModule that trains a model of trajectories."""

import copy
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
from gil_lightning.data.rest import require_target
from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Engine, Learner
from gil_lightning.engines.choice import compiled_state, holds_weights, start_engine
from gil_lightning.models.base import Baseline
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.probe import probe
from gil_lightning.models.regressor import Regressor, is_regressor
from gil_lightning.models.seeds import seeded
from gil_lightning.models.stable import Stable
from gil_lightning.objectives.base import Batch, Objective
from gil_lightning.objectives.losses import Compare, loss_of
from gil_lightning.recipes.rest import for_direct_fit
from gil_lightning.training import step_counter
from gil_lightning.training.data import TrajectoryDataModule
from gil_lightning.training.fitting import Fitting
from gil_lightning.training.history import History
from gil_lightning.training.multi_step import MultiStepModule
from gil_lightning.training.optimizer_edits import OptimizerEdits, settings_of
from gil_lightning.training.placement import move_to_cpu
from gil_lightning.training.settings import Training
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import AUTO, SEED, checked, one_of, plain, whole

OWN_LOSS = "your.function"  # what a checkpoint says of a loss that was given as one
Choice = str | Mapping[str, Any]  # one of ours: "gru", or {"kind": "gru", "hidden": 32}


def _options(choice: Any) -> dict[str, Any]:
    return dict(choice) if isinstance(choice, Mapping) else {"kind": choice}


def _builder(
    group: str, choice: Any, kinds: dict[str, registry.Spec], context: int = 1
) -> Callable[..., Any]:
    options = _options(choice)
    spec = kinds[one_of(*kinds).check(group, options.pop("kind", None))]
    options = spec.sized(spec.checked(group, options), context)
    return lambda *arguments: spec.load()(*arguments, **options)


def _with_auto(choice: Choice) -> Choice:
    """The model with `auto` for each size that allows it and is not given, as in its YAML file."""
    options = _options(choice)
    sizes = {key: AUTO for key, one in registry.models()[options["kind"]].settings.items() if one.auto}
    return sizes | options if sizes else choice


class Forecaster(MultiStepModule):
    """Trains `model`: your nn.Module, in place, a copy of a regressor, or one of ours by name.

    One Lightning epoch is `steps_per_epoch` optimiser steps, each on all the training trajectories.
    `loss` is mse, mae, huber, gaussian_nll or a function of (prediction, target). `settings` are `recipe`,
    `predict`, `epochs`, `lr`, `beta1`, `beta2`, `eps`, `weight_decay`, `clip`, `schedule` and `input_noise`,
    as in docs/settings.md. Without `epochs`, the Trainer says when to end. `recipe="fit"` ends by itself.
    """

    predictor: Predictor

    def __init__(
        self,
        model: nn.Module | Choice,
        engine: str = "auto",
        steps_per_epoch: int = 100,
        objective: Objective | Choice = "next_step",
        seed: int = 0,
        loss: str | Compare = "mse",
        **settings: Any,
    ) -> None:
        super().__init__(whole(1, 10**7).check("steps_per_epoch", steps_per_epoch))
        self.seed = SEED.check("seed", seed)
        self._loss = [loss]  # in a list, so that a module does not become part of this one
        settings["loss"] = OWN_LOSS if callable(loss) else loss
        self.hparams.update(checked(Training, settings | {"engine": engine}))
        if self.settings.recipe == "fit" and engine == "packed":
            raise UserError("engine=packed runs recipe=paper only. recipe=fit runs on fused or torch.")
        self.hparams.update(steps_per_epoch=self.steps_per_epoch, seed=self.seed)
        if not isinstance(objective, Objective):
            self.hparams["objective"] = plain(
                dict(objective) if isinstance(objective, Mapping) else objective
            )
            objective = _builder("objective", objective, registry.objectives())()
        self.objective: Any = copy.copy(objective)
        self.fitting = Fitting()
        model = Regressor(model, self.seed) if is_regressor(model) else model
        if isinstance(model, nn.Module):
            self.predictor = self._predictor_of(model)
        elif isinstance(model, type):
            raise UserError(f"Forecaster takes a model, not its class: write {model.__name__}(dim=...).")
        else:
            _builder("model", model, registry.models())
            self.hparams["model"] = plain(dict(model) if isinstance(model, Mapping) else model)
        self.save_hyperparameters(dict(self.hparams))
        self.layout: Layout | None = None
        self.learner: Learner | None = None
        self.planned_engine: str | None = None  # what `auto` tries first, where a sweep has chosen
        self.needs_probe = True
        self.warn: Callable[[str], None] = warnings.warn
        self.total_steps = self.hparams.get("epochs", AdamPlan.steps)
        self._engine: Engine | None = None
        self._compiled: object = None  # the `compiled_state` that the engine was built for
        self._edits = OptimizerEdits()
        self._saved_groups: list[list[str]] = []  # the optimiser's, in the checkpoint being resumed
        self._gpu: torch.device | None = None  # the Trainer's, for the packed engine
        self._move_back: Callable[[], None] | None = None

    @property
    def is_unfitted_baseline(self) -> bool:
        """Such a model cannot predict at all, where an untrained network predicts badly."""
        return isinstance(self.predictor.network, Baseline) and not self.history.step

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
        device = "cpu" if x.device.type == "mps" else x.device  # MPS has no float64
        centre, size = (
            torch.tensor(v, dtype=torch.float64, device=device) for v in (layout.centre, layout.size)
        )
        y = self.predictor(((x.to(device) - centre) / size).to(self.predictor.like)).to(device)
        return (y * size[:dim] + centre[:dim]).to(x.dtype).to(x.device)

    def _predictor_of(self, network: nn.Module) -> Predictor:
        if isinstance(network, Baseline):
            return Predictor(network, 0)
        return Predictor(network, 0, self.settings.predict, trains_as_used=self.settings.recipe == "fit")

    def _adopt(self, layout: Layout) -> None:
        if "model" in self.hparams and self.layout is None:
            build = _builder("model", self.hparams["model"], registry.models(), layout.context)
            with seeded(self.seed):
                network = build(len(layout.centre))
            self.predictor = self._predictor_of(network)
        self.layout, self.predictor.dim = layout, len(layout.columns)
        if isinstance(self.predictor.network, Baseline):
            self.predictor.network.set_units(layout.size)
            self.total_steps, self.needs_probe = 1, False
        elif self.settings.loss == "gaussian_nll":
            self.predictor.add_variance()

    def use(self, data: Dataset) -> None:
        """Sets the data, and builds and probes the model. One that has been trained keeps its scaling."""
        layout = Layout.of(data)
        if self.layout is None and "model" in self.hparams:
            self.hparams["model"] = _with_auto(self.hparams["model"])
        if self.layout is None or not self.history.step:
            self._adopt(layout)
            self.predictor.prepare([data.scaling.to_model(path) for path in data.train], data.context)
        elif (len(layout.columns), len(layout.inputs)) != (self.predictor.dim, len(self.layout.inputs)):
            had, has = (", ".join(each.columns + each.inputs) for each in (self.layout, layout))
            raise UserError(f"This Forecaster was trained on the columns {had}, and the data has {has}.")
        if self.needs_probe and isinstance(self.predictor.network, Stable):
            require_target(data, "The model stable")
        elif self.needs_probe and "model" not in self.hparams:
            probe(self.predictor, len(layout.centre), data.steps, type(self.predictor.network).__name__)
        self.needs_probe = False
        self.data = data
        if self._loss != [OWN_LOSS]:
            self.objective.loss = loss_of(self._loss[0], self.predictor.dim)

    def setup(self, stage: str) -> None:
        trainer: Any = self.trainer
        if not isinstance(data := getattr(trainer, "datamodule", None), TrajectoryDataModule):
            raise UserError(
                f"A Forecaster needs a TrajectoryDataModule: trainer.{stage.lower()}(module, data)."
            )
        if trainer.world_size > 1 or trainer.precision not in ("32-true", "64-true"):
            raise UserError("A Forecaster trains on one device, in 32 or 64 bits: use Trainer(devices=1).")
        self.counts_batches = stage == "fit" and not self.is_paced
        if self.counts_batches:
            self._prepare_fit(data)
        self.use(data.dataset)
        device = trainer.strategy.root_device
        self._gpu = device if device.type == "cuda" and self.settings.engine == "packed" else None
        if not holds_weights(device, self.settings.engine, self.predictor.network):
            self._move_back = move_to_cpu(trainer)

    def _prepare_fit(self, data: TrajectoryDataModule) -> None:
        trainer = self.trainer
        step_counter.refuse_unsupported(trainer, self)
        if (trainer.min_steps or 0) > self.hparams.get("epochs", AdamPlan.steps):
            raise UserError(
                f"The Trainer's min_steps={trainer.min_steps} is past the Forecaster's "
                f"epochs={self.hparams['epochs']}, which counts steps too, whatever steps_per_epoch is."
            )
        [batch] = data.train_dataloader()
        trainer.fit_loop._data_source.instance = step_counter.RepeatedBatch(batch, self.steps_per_epoch)
        self._edits, self._saved_groups = OptimizerEdits(), []
        if hasattr(self, "predictor") and isinstance(self.predictor.network, Baseline):
            self.history = History()  # it is fitted anew

    def teardown(self, stage: str) -> None:
        if self._move_back:
            self._move_back()
        self._move_back = None

    def _scaled(self, batch: Batch) -> Batch:
        points = torch.from_numpy(self.trained.layout.scaling.to_model(batch.points.cpu().double().numpy()))
        real = torch.arange(points.shape[1]) <= batch.lengths.cpu()[:, None]
        return batch._replace(points=(points * real[..., None]).to(self.predictor.like.dtype))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self._loss == [OWN_LOSS]:
            raise UserError("A checkpoint holds no function. To train on, give the loss again, as loss=...")
        if self.predictor.trains_as_used:
            self.fitting.begin(self)
        settings, batch = self.settings, self._scaled(Batch.of(self.data.train, self.data.context))
        if isinstance(self.predictor.network, Baseline):
            batch = Batch.of(for_direct_fit(self.predictor, self.data), self.data.context)
        if self.learner and len(self.learner.batch.points) == len(batch.points):
            self.learner.batch = batch  # and Adam's moments carry over
        else:
            self.learner = Learner(self.predictor, batch, objective=self.objective, seed=self.seed)
        self.learner.plan, self.learner.input_noise = (
            settings.plan(self.total_steps),
            settings.input_noise,
        )
        self.learner.step, self._engine = self.history.step, None
        if self.counts_batches:
            self.learner.update_optimizer()
            self.learner.regroup(self._saved_groups or self.learner.group_names())
            if not self._edits.shown:  # else Lightning is about to load the checkpoint's
                self._edits.show(self.learner.optimizer, self.learner.plan, 0)
        return self.learner.optimizer

    def on_train_start(self) -> None:
        if "epochs" not in self.hparams and not isinstance(self.predictor.network, Baseline):
            self.total_steps = self._trainers_last_step()
        if self.counts_batches:
            self._follow_settings()

    def on_train_end(self) -> None:
        if not self.is_paced:
            self.fitting.settle(self)

    def _trainers_last_step(self) -> int:
        if last := step_counter.last_step(self.trainer):
            return self.history.step - self.global_step + last
        if self.settings.schedule != "constant":
            raise UserError("schedule=cosine needs an end: give the Trainer max_epochs or max_steps.")
        return AdamPlan.steps

    def _follow_settings(self) -> None:
        """Takes up what callbacks have changed in the optimiser's settings, or in `hparams`."""
        learner = self.learner
        assert learner is not None
        if self.trainer.optimizers != [learner.optimizer]:
            raise UserError("A callback replaced the optimiser, and every engine trains with its own AdamW.")
        settings = self.settings
        learner.plan = self._edits.follow(learner.optimizer, settings.plan(self.total_steps), learner.step)
        learner.input_noise = settings.input_noise

    def _follow_model(self) -> None:
        """Takes up what callbacks have changed in the model, and drops an engine that this outdates."""
        learner = self.learner
        assert learner is not None
        if not learner.parameters and not isinstance(self.predictor.network, Baseline):
            raise UserError("Every weight is frozen (requires_grad is False), so nothing can be trained.")
        learner.update_optimizer()
        if self._engine and compiled_state(self.history.engine, learner) != self._compiled:
            self._engine = None

    def advance(self, until: int) -> None:
        learner = self.learner
        assert learner is not None
        if self.counts_batches:
            self._follow_settings()
        if self.predictor.trains_as_used:
            for key in self._edits.edited:
                raise UserError(f"A callback changed {key}, which recipe=fit does not use. Use recipe=paper.")
            return self.fitting.advance(self, until)
        if self.counts_batches:
            self._follow_model()
        if self._engine is None:
            self._engine = start_for([self], self._gpu or self.device)
            self._compiled = compiled_state(self.history.engine, learner) if self.counts_batches else None
        advance_together([self], self._engine, until)
        self._edits.show(learner.optimizer, learner.plan, learner.step)
        if self.history.diverged and self.counts_batches:
            self.warn(
                f"The loss is not finite at step {self.history.step}, so training ends. Try a lower lr."
            )

    def validation_step(self, batch: Batch) -> None:
        if not (self.trainer.sanity_checking and self.is_unfitted_baseline):
            self._refuse_unfitted()
            self.report("val/loss", self._next_step_error(batch), shown=False)

    def test_step(self, batch: Batch) -> None:
        """`DTWCallback` scores the model."""
        self._refuse_unfitted()

    def _refuse_unfitted(self) -> None:
        if self.is_unfitted_baseline:
            raise UserError("A baseline predicts nothing until it is fitted: call trainer.fit first.")

    def _next_step_error(self, batch: Batch) -> float:
        """The mean squared error of the next point, in the model's units."""
        batch = self._scaled(batch).like(self.predictor.like)
        with seeded(self.seed):
            errors = self.predictor(batch.points[:, :-1].clone()) - batch.points[:, 1:, : self.predictor.dim]
        return errors[batch.counted].square().mean().item()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["layout"] = asdict(self.trained.layout)
        if self.fitting.data:
            checkpoint["fit"] = self.fitting.as_dict()
        if self.counts_batches and self.learner:
            checkpoint["optimizer_edits"] = asdict(self._edits)
            checkpoint["optimizer_groups"] = self.learner.group_names()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._adopt(Layout(**checkpoint["layout"]))
        self.predictor.make_room(checkpoint["state_dict"], "predictor.")
        if "fit" in checkpoint:
            self.fitting.load(checkpoint["fit"])
        self._saved_groups = checkpoint.get("optimizer_groups", [])
        if "optimizer_edits" in checkpoint:
            self._edits = OptimizerEdits(**checkpoint["optimizer_edits"])
        elif checkpoint.get("optimizer_states"):
            self._edits = OptimizerEdits(settings_of(checkpoint["optimizer_states"][0]["param_groups"][0]))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_engine": None, "_compiled": None, "_move_back": None}


def start_for(models: Sequence[Forecaster], device: torch.device) -> Engine:
    """One engine for all the models. Its name goes into their histories."""
    first, learners = models[0], [model.learner for model in models if model.learner]
    name, engine = start_engine(first.settings.engine, first.planned_engine, learners, device, first.warn)
    for model in models:
        model.history.engine = name
    return engine


def advance_together(models: Sequence[Forecaster], engine: Engine, until: int) -> None:
    """Trains the models up to step `until`. They share the time taken, by their numbers of trajectories."""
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
