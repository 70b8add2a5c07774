"""A run that learns trajectories."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback

from gil_lightning.analysis.flow import flow
from gil_lightning.analysis.recovery import recovery
from gil_lightning.config import RunConfig
from gil_lightning.models.state import evaluating
from gil_lightning.scores import evaluate
from gil_lightning.store import Result, RunFolder
from gil_lightning.store.result import installed_versions
from gil_lightning.study.checkpoint import Checkpoint
from gil_lightning.study.open_run import OpenRun
from gil_lightning.training.data import TrajectoryDataModule
from gil_lightning.training.dtw import DTWCallback
from gil_lightning.training.forecaster import Forecaster
from gil_lightning.training.settings import Training
from gil_lightning.utils.errors import describe
from gil_lightning.utils.rules import values_of

SAMPLED = 1000  # numbers of the training data that a checkpoint keeps
UNSHOWN = ("still_", "replay_", "noise_", "train_still_", "balanced_")  # metrics, in TensorBoard


def forecaster_of(run: RunConfig, data: TrajectoryDataModule) -> Forecaster:
    """The run's Forecaster, untrained and ready for `configure_optimizers`."""
    model, columns = run.model, data.dataset.dim + len(data.dataset.inputs)
    module = Forecaster(
        {"kind": model.kind, **model.options} if model.spec else model.network(columns, run.seed),
        objective={"kind": run.objective.kind, **run.objective.options},
        seed=run.seed,
        **values_of(run, Training),
    )
    module.needs_probe = False  # a sweep probes each model once, before anything trains
    module.use(data.dataset)
    return module


class TrajectoryRun(OpenRun):
    module: Forecaster
    data: TrajectoryDataModule

    def __init__(self, run: RunConfig, folder: RunFolder, engine: str, warn: Callable[[str], None]) -> None:
        super().__init__(run, folder, engine, warn)
        self.data = TrajectoryDataModule(run.data.dataset(run.sampling))
        self.module, self.scorer = forecaster_of(run, self.data), DTWCallback(watch=run.times_scored)
        self.module.warn = warn

    def callbacks(self) -> list[Callback]:
        return [self.scorer]

    def next_pause(self) -> int:
        interval = self.scorer.interval(self.module)
        return min((self.module.history.step // interval + 1) * interval, self.module.total_steps)

    def resume(self) -> None:
        """A run keeps the engine that it began on, except that it joins and leaves packs as planned."""
        super().resume()
        if (began := self.module.history.engine) and "packed" not in (began, self.engine):
            self.engine = began
        self.module.planned_engine = self.engine

    def fingerprint(self) -> dict[str, Any]:
        points = np.concatenate(self.data.dataset.scaled()).ravel()
        return {"sample": torch.from_numpy(points[np.linspace(0, len(points) - 1, SAMPLED).astype(int)])}

    def outdated(self, saved: Checkpoint) -> str | None:
        scaling, layout = self.data.dataset.scaling, saved["layout"]
        sample = self.fingerprint()["sample"]
        pairs = [
            (saved.get("sample", sample), sample),
            (layout["size"] / scaling.size, 1),
            ((layout["centre"] - scaling.centre) / scaling.size, 0),
        ]
        if all(np.allclose(np.asarray(then), np.asarray(now), rtol=1e-5, atol=1e-5) for then, now in pairs):
            return None
        return f"{self.folder.checkpoint} was trained on other points than its data gives now."

    def _write_analyses(self, wanted: bool) -> None:
        for name, analyse in (("flow", partial(flow, source=self.run.data)), ("recovery", recovery)):
            (self.folder.path / f"{name}.npz").unlink(missing_ok=True)
            try:
                arrays = analyse(self.module.trained, self.data.dataset) if wanted else None
            except Exception as error:  # a figure is not worth a run
                self.note(f"The {name} is not stored: {describe(error)}")
                continue
            if arrays:
                self.folder.write_arrays(name, arrays, self.writer.write)

    def result(self) -> Result:
        history, data = self.module.history, self.data.dataset
        self._write_analyses(wanted=self.run.scored_on != "validation" and not history.diverged)
        with evaluating(self.module.predictor):
            found = evaluate(self.module.trained.follow, data, history.diverged)
        self.folder.write_arrays("rollouts", found.rollouts, self.writer.write)
        scores = ({"dtw": found.dtw_mean} | found.metrics).items()
        self.dashboard.scalars((f"eval/{k}", history.step, v) for k, v in scores if not k.startswith(UNSHOWN))
        truth = found.rollouts.get("truth", found.rollouts["train"])
        self.dashboard.paths("eval/paths", history.step, found.rollouts["generated"], truth)
        self.note(f"Epoch {history.step}: {found.status}, DTW {found.dtw_mean:.4g}")
        return Result(
            self.run,
            found.status,
            self.module.predictor.n_params,
            history.loss if self.run.model.by_gradient else None,
            history.seconds,
            found.metrics,
            engine=history.engine,
            dtw=found.dtw,
            columns=data.columns,
            held_out=data.held_out,
            train_points=sum(map(len, data.train)),
            dt=data.dt if data.has_time else None,
            time_unit=data.time_unit,
            pool_points=data.pool_points,
            trajectory_points=data.trajectory_points,
            per_start=found.per_start,
            stopped=history.stopped,
            versions=installed_versions(*self.run.data.packages),
        )
