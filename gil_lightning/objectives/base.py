"""What an objective is."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gil_lightning.data.dataset import pad
from gil_lightning.models.draws import Draws
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.losses import Loss


class Batch(NamedTuple):
    points: Tensor  # [N, T + 1, C], padded with zeros
    lengths: Tensor  # [N], each trajectory's steps
    context: int = 1  # a trajectory's first points are given, and their predictions do not count
    chosen: Tensor | None = None  # [N, T]: if given, only these of the other predictions count

    @staticmethod
    def of(paths: Sequence[np.ndarray], context: int = 1) -> "Batch":
        return Batch(
            torch.from_numpy(pad(list(paths), 0)), torch.tensor([len(p) - 1 for p in paths]), context
        )

    def like(self, other: Tensor) -> "Batch":
        chosen = None if self.chosen is None else self.chosen.to(other.device)
        return Batch(self.points.to(other), self.lengths.to(other.device), self.context, chosen)

    def part(self, rows: slice | list[int]) -> "Batch":
        """Those trajectories, with no more padding than they need."""
        steps = int(self.lengths[rows].max())
        chosen = None if self.chosen is None else self.chosen[rows, :steps]
        return Batch(self.points[rows, : steps + 1], self.lengths[rows], self.context, chosen)

    @property
    def counted(self) -> Tensor:
        """[N, T]: the steps whose predictions count."""
        t = torch.arange(self.points.shape[1] - 1, device=self.lengths.device)
        counted = (t < self.lengths[:, None]) & (t + 1 >= self.context)
        return counted if self.chosen is None else counted & self.chosen


class Objective:
    """Each step's prediction is held against the next true point by `loss`.

    Where `feeds_back`, the model's input at each step is `feed` of the true point and its last prediction.
    """

    feeds_back: ClassVar[bool] = False
    loss = Loss()

    def errors(self, predictor: Predictor, predicted: Tensor, target: Tensor, counted: Tensor) -> Tensor:
        """[N, T, D], and zero where `counted` [N, T, 1] is false. A user's loss sees the model's units."""
        dim, has_variance = predictor.dim, predictor.outputs > predictor.dim
        point = torch.where(counted, predicted[..., :dim] if has_variance else predicted, target)
        if predictor.units is not None and self.loss.is_built_in:
            point, target = predictor.weighted(point - target), torch.zeros_like(target)
        if self.loss.needs_variance:
            point = torch.cat([point, torch.where(counted, predicted[..., dim:], 0)], -1)
        return torch.where(counted, self.loss(point, target), 0)

    def forcings(self, steps: int, context: int) -> Tensor:
        """[T]: the number that `feed` is given at each step. The first step has no prediction to feed."""
        raise NotImplementedError

    def feed(self, true: Tensor, predicted: Tensor, forcing: Tensor) -> Tensor:
        """[N, D], [N, D] and [N, 1] to the next input [N, D]."""
        raise NotImplementedError

    def __call__(
        self, predictor: Predictor, batch: Batch, draws: Draws, input_noise: Tensor | float = 0.0
    ) -> Tensor:
        """Each trajectory's summed error, [N]."""
        dim = predictor.dim
        x, target = batch.points[:, :-1].clone(), batch.points[:, 1:, :dim]  # a model may write to x
        if isinstance(input_noise, Tensor) or input_noise:
            x = torch.cat([x[..., :dim] + input_noise * draws.noise(x.shape[1], dim), x[..., dim:]], -1)
        predicted = self._fed_back(predictor, x, batch, draws) if self.feeds_back else predictor(x, draws)
        return self.errors(predictor, predicted, target, batch.counted[..., None]).sum((1, 2))

    def _fed_back(self, predictor: Predictor, x: Tensor, batch: Batch, draws: Draws) -> Tensor:
        dim, forcings = predictor.dim, self.forcings(x.shape[1], batch.context).to(x)
        points: list[Tensor] = []
        state = None
        for t, true in enumerate(x.unbind(1)):
            now = true[:, :dim]
            if t:  # past its end, a trajectory is fed its padding, so that it cannot blow up there
                fed = self.feed(now, points[-1][:, :dim], forcings[t].expand(len(x), 1))
                now = torch.where(t < batch.lengths[:, None], fed, now)
            point, state = predictor.step(torch.cat([now, true[:, dim:]], 1), state, draws.at(t))
            points.append(point)
        return torch.stack(points, 1)
