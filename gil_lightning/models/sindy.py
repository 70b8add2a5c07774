"""A baseline: sparse identification of nonlinear dynamics (Brunton, Proctor and Kutz, 2016)."""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

from gil_lightning.models.base import Baseline
from gil_lightning.models.runge_kutta import runge_kutta
from gil_lightning.utils.registry import SINDY


class Sindy(Baseline):
    """Fits the velocity with few monomials, by sequentially thresholded least squares.

    A term is dropped when it contributes under `threshold` of the velocity's size, so that the setting
    depends on no units. Time is counted in steps, and generation integrates with Runge-Kutta 4.
    `harmonics` adds sin(k x) and cos(k x) for k up to it, with x in the data's own units.
    """

    powers: Tensor
    coefficients: Tensor
    rates: Tensor

    def __init__(
        self,
        dim: int,
        degree: int = SINDY["degree"],
        threshold: float = SINDY["threshold"],
        harmonics: int = SINDY["harmonics"],
    ) -> None:
        super().__init__()
        self.threshold, self.harmonics = threshold, harmonics
        terms = [term for n in range(degree + 1) for term in combinations_with_replacement(range(dim), n)]
        self.register_buffer("powers", torch.tensor([[term.count(d) for d in range(dim)] for term in terms]))
        count = len(terms) + 2 * harmonics * dim
        self.register_buffer("coefficients", torch.zeros(count, dim, dtype=torch.float64))
        self.register_buffer("rates", torch.zeros(0), persistent=harmonics > 0)
        self.set_units([1.0] * dim)

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        terms = math.comb(columns + settings["degree"], columns) + 2 * settings["harmonics"] * columns
        return 8 * terms * (4 * points + steps * columns)

    def set_units(self, size: list[float]) -> None:
        self.rates = torch.arange(1, self.harmonics + 1)[:, None] * torch.tensor(size, dtype=torch.float64)

    def _terms(self, x: Tensor) -> Tensor:
        monomials = (x[:, None] ** self.powers).prod(-1)
        if not self.harmonics:
            return monomials
        angles = (x[:, None] * self.rates).flatten(1)
        return torch.cat([monomials, angles.sin(), angles.cos()], 1)

    @staticmethod
    def _velocities(path: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        """Points, and the velocity at each. Inputs jump at the points, so with them these lie halfway."""
        x, t = path[:, :dim], np.arange(len(path))
        if path.shape[1] == dim:
            return x, torch.tensor(CubicSpline(t, x.numpy())(t, 1))
        return torch.cat([(x[1:] + x[:-1]) / 2, path[:-1, dim:]], 1), x.diff(dim=0)

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        points, velocities = zip(*(self._velocities(path, dim) for path in paths), strict=True)
        library, velocity = torch.cat([self._terms(x) for x in points]), torch.cat(velocities)
        self.coefficients = library.new_zeros(library.shape[1], dim)
        size = library.norm(dim=0).clamp_min(1e-300)
        library /= size
        for d, target in enumerate(velocity.T):
            kept = torch.arange(len(size))
            while len(kept):
                # rcond: along one path some monomials are indistinguishable; take the smallest solution.
                weights = torch.linalg.lstsq(library[:, kept], target, rcond=1e-6, driver="gelsd").solution
                large = weights.abs() >= self.threshold * target.norm()
                if large.all():
                    self.coefficients[kept, d] = weights / size[kept]
                    break
                kept = kept[large]

    @property
    def n_fitted(self) -> int:
        return self.coefficients.numel()

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        x, inputs = x[:, : self.coefficients.shape[1]], x[:, self.coefficients.shape[1] :]
        return x + runge_kutta(lambda z: self._terms(torch.cat([z, inputs], 1)) @ self.coefficients, x), None
