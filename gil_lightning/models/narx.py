"""Nonlinear autoregression with exogenous inputs (Narendra and Parthasarathy, 1990).

Axes: N trajectories, T steps, C columns, L lags.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gil_lightning.models.delayed import embedded
from gil_lightning.utils.registry import NARX

FINEST = 1e-5  # of a column's spread: float32 resolves little less
POINTS_A_WEIGHT = 4  # with fewer, the error of least squares understates that on new points
INPUT_FLOOR = 0.3  # of an input's spread: another signal may be rougher than that of training
RIDGE = 0.03  # of the spread of a change. Without it, least squares puts poles where the data has no power


class Narx(nn.Module):
    """The change is a linear function of the last `lags` points and inputs, plus one tanh layer on them.

    Lags of a finely sampled signal are nearly equal, so the layers see them whitened: the present point, then
    what its last change adds, and so on, in units of a change. A lag from before the start of a path counts
    as zero there, which is its expected value given the later ones. The layers correct a least-squares fit,
    in units of that fit's error. Without `levels` they see the coordinates' changes only, and the inputs.
    """

    predicts_change = True
    mean: Tensor
    whitening: Tensor
    least_squares: Tensor
    offset: Tensor
    scale: Tensor

    def __init__(
        self, dim: int, lags: int = NARX["lags"], hidden: int = NARX["hidden"], levels: bool = NARX["levels"]
    ) -> None:
        super().__init__()
        self.lags, self.levels, size = lags, levels, lags * dim
        self.hidden, self.out = nn.Linear(size, hidden), nn.Linear(hidden, dim)
        self.linear = nn.Linear(size, dim, bias=False)
        nn.init.zeros_(self.linear.weight)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))  # triangular: no feature depends on an older lag
        self.register_buffer("least_squares", torch.zeros(size, dim))
        self.register_buffer("offset", torch.zeros(dim))
        self.register_buffer("scale", torch.ones(dim))

    def prepare(self, paths: list[Tensor], dim: int, context: int) -> None:
        """Sets the buffers. Lags past half of the longest path get no weight: few points have them.

        The least-squares fit has only the lags that every start will have, and that the data can determine.
        """
        columns = paths[0].shape[1]
        lags = min(self.lags, max(map(len, paths)) // 2)
        x, change = embedded(paths, lags, dim)
        x = torch.cat([x[:, :columns], x[:, :-columns] - x[:, columns:]], 1)
        x[:, :dim] *= self.levels
        mean, offset = x.mean(0), change.mean(0)
        x, change = x - mean, change - offset
        known = columns * max(1, min(lags, context, len(x) // (POINTS_A_WEIGHT * columns)))
        spread = torch.cat(paths).std(0)
        spread = torch.where(spread > FINEST * spread.max(), spread, spread.max() or 1.0)

        def whitening(floor: Tensor) -> Tensor:
            """It magnifies no direction in which a column varies by less than its `floor`."""
            covariance = x.T @ x / len(x) + floor.repeat(lags).square().diag()
            return torch.linalg.cholesky(covariance).inverse().tril().T

        step = change.std(0).nan_to_num().maximum(FINEST * spread[:dim])
        first = whitening(torch.cat([RIDGE * step, INPUT_FLOOR * spread[dim:]]))[:, :known]
        fit = first @ (x @ first).T @ change / len(x)
        scale = (change - x @ fit).square().mean(0).sqrt().maximum(FINEST * spread[:dim])
        # A higher gain on what is fed back would make free runs unstable.
        final = whitening(torch.cat([step, INPUT_FLOOR * spread[dim:]]))
        size = len(final)
        self.whitening.zero_()[:size, :size], self.mean[:size] = final, mean
        self.least_squares.zero_()[:size, :dim] = torch.linalg.solve_triangular(final, fit, upper=True)
        self.whitening[:dim] *= self.levels
        self.offset[:dim], self.scale[:dim] = offset, scale

    def _change(self, lagged: Tensor, is_known: Tensor) -> Tensor:
        """From the point and its last changes, newest first, and ones for those that exist: [..., L * C]."""
        z = ((lagged - self.mean) @ self.whitening) * is_known
        correction = self.linear(z) + self.out(self.hidden(z).tanh())
        return z @ self.least_squares + self.offset + self.scale * correction

    def forward(self, x: Tensor) -> Tensor:
        def delayed(values: Tensor, steps: int) -> Tensor:
            return pad(values, (0, 0, steps, 0))[:, : x.shape[1]]

        change, ones = x - delayed(x, 1), torch.ones_like(x)
        lagged = torch.cat([x, *(delayed(change, k) for k in range(self.lags - 1))], -1)
        return self._change(lagged, torch.cat([delayed(ones, k) for k in range(self.lags)], -1))

    def step(self, x: Tensor, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        columns, size = x.shape[1], len(self.mean)
        before, was_known = state or (x.new_zeros(len(x), size), x.new_zeros(len(x), size))
        lagged = torch.cat([x, x - before[:, :columns], before[:, columns:]], 1)[:, :size]
        is_known = torch.cat([torch.ones_like(x), was_known], 1)[:, :size]
        return self._change(lagged, is_known), (lagged, is_known)
