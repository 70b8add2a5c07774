"""A baseline: Gaussian process regression of the change (Rasmussen and Williams, 2006)."""

import math
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from gil_lightning.models.delayed import BLOCK, Delayed, least_squares
from gil_lightning.utils.registry import GP

# Each is (first, least, most), for standardised data. The floor on the noise keeps K invertible.
NOISE, VARIANCE, LENGTH = (1e-2, 1e-8, 10), (1, 1e-6, 1e3), (1, 1e-2, 1e3)
ITERATIONS, JITTER = 50, 1e-12


def kernel(a: Tensor, b: Tensor, theta: Tensor) -> Tensor:
    """Linear plus RBF. theta is the noise, the variance of each part, and a length for each column."""
    p, q = a / theta[3:], b / theta[3:]
    near = p @ q.T - p.square().sum(1, keepdim=True) / 2 - q.square().sum(1) / 2
    return theta[1] * (1 + a @ b.T) + theta[2] * near.clamp(-100, 0).exp()


def surprise(log_theta: np.ndarray, x: Tensor, y: Tensor) -> tuple[float, np.ndarray]:
    """Minus the log marginal likelihood (eq. 2.30) and its gradient (eq. 5.9), over all outputs."""
    with torch.enable_grad():
        theta = (logs := torch.tensor(log_theta, requires_grad=True)).exp()
        k = kernel(x, x, theta) + theta[0] * torch.eye(len(x), dtype=x.dtype)
    root, failed = torch.linalg.cholesky_ex(k.detach())
    if failed:
        return 1e10, np.zeros_like(log_theta)
    alpha, outputs = torch.cholesky_solve(y, root), y.shape[1]
    value = (y * alpha).sum() / 2 + outputs * root.diag().log().sum() + y.numel() * math.log(2 * math.pi) / 2
    (slope,) = torch.autograd.grad(k, logs, (outputs * torch.cholesky_inverse(root) - alpha @ alpha.T) / 2)
    return value.item(), slope.numpy()


def farthest_points(x: Tensor, count: int) -> list[int]:
    """Up to `count` distinct rows: the first, then always the one farthest from those taken."""
    rows, taken, distance = x.numpy(), [0], np.full(len(x), np.inf)
    while len(taken) < count:
        distance = np.minimum(distance, np.square(rows - rows[taken[-1]]).sum(1))
        if not distance.any():
            break
        taken.append(int(distance.argmax()))
    return taken


def _size(values: Tensor) -> Tensor:
    size = values.square().mean(0).sqrt()
    return size.where(size > 1e-12 * size.max(), 1.0)


class GaussianProcess(nn.Module):
    """The posterior mean, exact up to `points` rows. Past that, `farthest_points` picks inducing points.

    They set the kernel and carry the mean, which is still fitted to every row (eq. 8.14).
    """

    centre: Tensor
    size: Tensor
    theta: Tensor
    support: Tensor
    weights: Tensor

    def __init__(self, points: int) -> None:
        super().__init__()
        self.points = points
        for name in ("centre", "size", "theta", "support", "weights"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.float64))

    def fit(self, x: Tensor, y: Tensor) -> None:
        self.centre, self.size, y_size = x.mean(0), _size(x - x.mean(0)), _size(y)
        x, y = (x - self.centre) / self.size, y / y_size
        taken = farthest_points(x, self.points)
        first, *bounds = np.log([NOISE, VARIANCE, VARIANCE, *[LENGTH] * x.shape[1]]).T
        limits = {"bounds": np.transpose(bounds), "options": {"maxiter": ITERATIONS, "ftol": 1e-7}}
        best = minimize(surprise, first, (x[taken], y[taken]), "L-BFGS-B", jac=True, **limits)
        self.theta, self.support = torch.tensor(best.x).exp(), x[taken]
        k = self._kernel(self.support)
        root = torch.linalg.cholesky(k + JITTER * k.diag().max() * torch.eye(len(k), dtype=k.dtype))
        self.weights = least_squares(self._kernel, x, y, self.theta[0].sqrt() * root.T) * y_size

    def _kernel(self, x: Tensor) -> Tensor:
        return kernel(x, self.support, self.theta)

    @property
    def n_fitted(self) -> int:
        return self.weights.numel() + self.theta.numel()

    def forward(self, x: Tensor) -> Tensor:
        return self._kernel((x - self.centre) / self.size) @ self.weights


class Gp(Delayed):
    """The change is the posterior mean, given the last `delays` points."""

    def __init__(
        self,
        dim: int,
        delays: int = GP["delays"],
        points: int = GP["points"],
    ) -> None:
        super().__init__(GaussianProcess(points) for _ in range(delays))

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        kept = min(points, settings["points"])
        return 32 * (kept * (4 * kept + BLOCK + starts) + points * columns * settings["delays"])
