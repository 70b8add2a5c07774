"""The two-layer network's LightningModule, and its DataModule."""

import time

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor, nn

from gil_lightning.models.seeds import seeded
from gil_lightning.regression.problem import Problem
from gil_lightning.training.multi_step import MultiStepModule, OneBatch
from gil_lightning.utils.registry import TWO_LAYER

STRIDE = 100  # SGD steps between two points of the curves


class RegressionDataModule(LightningDataModule):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.train, self.test = (
            [torch.tensor(a, dtype=torch.float32) for a in pair] for pair in (problem.train, problem.test)
        )

    def train_dataloader(self) -> OneBatch:
        return OneBatch(self.train)


class TwoLayer(MultiStepModule):
    def __init__(
        self,
        data: RegressionDataModule,
        seed: int,
        hidden: int = TWO_LAYER["hidden"],
        batch: int = TWO_LAYER["batch"],
        rate: float = TWO_LAYER["rate"],
        steps: int = TWO_LAYER["steps"],
    ) -> None:
        super().__init__(STRIDE)
        self.save_hyperparameters(ignore="data")
        self.data, self.seed, self.batch, self.total_steps = data, seed, batch, steps
        inputs, outputs = (part.shape[1] for part in data.train)
        with seeded(seed):
            self.network = nn.Sequential(
                nn.Linear(inputs, hidden, False), nn.ReLU(), nn.Linear(hidden, outputs, False)
            )
        self.sgd = torch.optim.SGD(self.network.parameters(), rate)

    def configure_optimizers(self) -> torch.optim.SGD:
        return self.sgd

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return (y - self.network(x)).square().sum(1).mean() / 2

    @torch.no_grad()
    def _measure(self) -> None:
        """Adds the losses on all training samples and on the test samples to the curves."""
        self.history.loss = self.loss(*self.data.train).item()
        self.history.add("train/loss", self.history.loss)
        self.history.add("test/loss", self.loss(*self.data.test).item())

    def advance(self, until: int) -> None:
        """Trains in whole strides, so it may pass step `until`."""
        history, (x, y) = self.history, self.data.train
        if history.step == 0:
            self._measure()
        while history.step < until and not self.is_trained:
            start, steps = time.perf_counter(), min(STRIDE, self.total_steps - history.step)
            rng = np.random.default_rng([self.seed, 3, history.step])  # no state to carry over a resume
            for rows in torch.from_numpy(rng.integers(len(x), size=(steps, self.batch))):
                self.sgd.zero_grad()
                self.loss(x[rows], y[rows]).backward()
                self.sgd.step()
            history.seconds += time.perf_counter() - start
            history.step += steps
            self._measure()
