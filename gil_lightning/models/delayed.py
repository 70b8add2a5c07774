"""What `arx`, `nvar` and `gp` share: regression of the change on the last few points."""

from abc import ABC
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from gil_lightning.models.base import Baseline
from gil_lightning.utils.errors import UserError

BLOCK = 2048  # rows whose features are held at once


def least_squares(features: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, prior: Tensor) -> Tensor:
    """The w that minimises |features(x) w - y|² + |prior w|². By QR, which squares no condition number."""
    size = len(prior)
    r = torch.cat([prior, y.new_zeros(size, y.shape[1])], 1)
    for rows, targets in zip(x.split(BLOCK), y.split(BLOCK), strict=True):
        r = torch.linalg.qr(torch.cat([torch.cat([features(rows), targets], 1), r]), mode="r").R[:size]
    return torch.linalg.solve_triangular(r[:, :size], r[:, size:], upper=True)


def vanishing(rows: Tensor, terms: Tensor) -> Tensor:
    """Each row without its part along `terms`. The least weights that fit such rows give zero on `terms`."""
    if not terms.any():
        return rows
    return rows - torch.outer(rows @ terms, terms) / terms.square().sum()


def embedded(paths: list[Tensor], lags: int, dim: int) -> tuple[Tensor, Tensor]:
    """Every `lags` points in a row, newest first, and the change that followed: [M, lags * C] and [M, D]."""
    long = [path for path in paths if len(path) > lags]
    x = torch.cat([path[:-1].unfold(0, lags, 1).mT.flip(1).flatten(1) for path in long])
    return x, torch.cat([path[lags - 1 :, :dim].diff(dim=0) for path in long])


class Delayed(Baseline, ABC):
    """Predicts the change from a delay embedding, with one regression for each length of history.

    Regression k sees the last k points, and has `fit(x, y)`, `forward(x)` and `n_fitted`. All but the last
    serve only the first steps of a path, which have fewer points behind them.
    """

    setting = "delays"  # that gives their number

    def __init__(self, regressions: Iterable[nn.Module]) -> None:
        super().__init__()
        self.regressions: list = nn.ModuleList(regressions)  # type: ignore[assignment]

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        if (delays := len(self.regressions)) >= (longest := max(map(len, paths))):
            raise UserError(
                f"model.{self.setting}={delays} is not allowed: no trajectory has over {longest} points."
            )
        for k, regression in enumerate(self.regressions, 1):
            still = () if self.target is None else (self.target.repeat(k),)
            regression.fit(*embedded(paths, k, dim), *still)

    @property
    def n_fitted(self) -> int:
        return sum(regression.n_fitted for regression in self.regressions)

    def step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        seen, columns = x if state is None else torch.cat([x, state], 1), x.shape[1]
        change = self.regressions[seen.shape[1] // columns - 1](seen)
        return x[:, : change.shape[1]] + change, seen[:, : (len(self.regressions) - 1) * columns]
