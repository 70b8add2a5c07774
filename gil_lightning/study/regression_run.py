"""A run that fits the two-layer network to a regression problem."""

import math
from collections.abc import Callable

import numpy as np

from gil_lightning.config import RunConfig
from gil_lightning.regression.problem import sample
from gil_lightning.regression.two_layer import RegressionDataModule, TwoLayer
from gil_lightning.store import Result, RunFolder
from gil_lightning.study.open_run import OpenRun


class RegressionRun(OpenRun):
    data: RegressionDataModule

    def __init__(self, run: RunConfig, folder: RunFolder, engine: str, warn: Callable[[str], None]) -> None:
        super().__init__(run, folder, engine, warn)
        self.data = RegressionDataModule(sample(run.data, run.seed))  # type: ignore[arg-type]
        self.module = TwoLayer(self.data, run.seed, **run.model.options)

    def result(self) -> Result:
        history = self.module.history
        (step, train), (_, test) = (np.array(history.curves[tag]).T for tag in ("train/loss", "test/loss"))
        self.folder.write_arrays(
            "curves", {"step": step.astype(int), "train": train, "test": test}, self.writer.write
        )
        done = not history.diverged and math.isfinite(test[-1])
        return Result(
            self.run,
            "done" if done else "diverged",
            sum(p.numel() for p in self.module.parameters()),
            history.loss,
            history.seconds,
            {"test_loss": float(test[-1]) if done else None, **self.data.problem.references()},
        )
