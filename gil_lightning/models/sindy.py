"""A baseline: sparse identification of nonlinear dynamics (Brunton, Proctor and Kutz, 2016).

It uses the weak form (Messenger and Bortz, 2021).
"""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

from gil_lightning.models.base import Baseline
from gil_lightning.models.delayed import vanishing
from gil_lightning.models.runge_kutta import runge_kutta
from gil_lightning.utils.registry import SINDY

SIGNIFICANT = 3.0  # standard errors


class Sindy(Baseline):
    """Fits the velocity with few monomials, by sequentially thresholded least squares.

    A term is dropped when it contributes under `threshold` of the velocity's size, so that the setting
    depends on no units. Time is counted in steps, and generation integrates with Runge-Kutta 4.
    The weak form averages noise out over `window` points, and also drops terms within three standard errors
    of zero. With `window=1` the velocity is fitted point by point, by the threshold alone.
    `harmonics` adds sin(k x) and cos(k x) for k up to it, with x in the data's own units.
    """

    can_hold_target = True
    powers: Tensor
    coefficients: Tensor
    rates: Tensor

    def __init__(
        self,
        dim: int,
        degree: int = SINDY["degree"],
        threshold: float = SINDY["threshold"],
        harmonics: int = SINDY["harmonics"],
        window: int = SINDY["window"],
    ) -> None:
        super().__init__()
        self.threshold, self.harmonics, self.window = threshold, harmonics, window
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

    def _equations(self, path: Tensor, dim: int) -> Tensor:
        """Rows of the terms and then the velocity, each integrated against a test function along the path.

        That equals the weak form, in which the derivative falls on the test function, by summation by parts.
        """
        points, velocities = self._velocities(path, dim)
        width = max(1, min(self.window, len(points) // 4))
        bump = (1 - torch.linspace(-1, 1, width + 2, dtype=torch.float64)[1:-1] ** 2) ** 2
        rows = torch.cat([self._terms(points), velocities], 1)
        count, stride = len(rows) - width + 1, max(1, width // 8)
        return sum(weight * rows[k : k + count : stride] for k, weight in enumerate(bump))  # type: ignore[return-value]

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        rows = torch.cat([self._equations(path, dim) for path in paths])
        size = rows[:, :-dim].norm(dim=0).clamp_min(1e-300)
        rows[:, :-dim] /= size
        reduced = torch.linalg.qr(rows, mode="r").R  # the same least squares, in no more rows than columns
        still = torch.zeros_like(size) if self.target is None else self._terms(self.target[None])[0] / size
        found = [self._sparse(reduced[:, :-dim], each, len(rows), still) for each in reduced[:, -dim:].T]
        self.coefficients = torch.stack(found, 1) / size[:, None]

    def _sparse(self, library: Tensor, target: Tensor, count: int, still: Tensor) -> Tensor:
        """The weight of each term, from `count` equations. Where the terms are `still`, their sum is zero."""
        kept, found = torch.arange(library.shape[1]), library.new_zeros(library.shape[1])
        while len(kept):
            # rtol: along one path some monomials are indistinguishable; take the smallest solution.
            inverse = torch.linalg.pinv(vanishing(library[:, kept], still[kept]), rtol=1e-6, atol=1e-12)
            weights = inverse @ target
            dropped = weights.abs() < self.threshold * target.norm()
            if not dropped.any() and self.window > 1 and count > len(kept):
                noise = (library[:, kept] @ weights - target).norm() / (count - len(kept)) ** 0.5
                certainty = weights.abs() / (noise * inverse.norm(dim=1))
                # The least certain go first, since the others may be unsure only beside them.
                doubtful = int((certainty < SIGNIFICANT).sum())
                dropped[certainty.argsort()[: math.ceil(doubtful / 10)]] = True
            if not dropped.any():
                return found.index_put((kept,), weights)
            kept = kept[~dropped]
        return found

    @property
    def n_fitted(self) -> int:
        return self.coefficients.numel()

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        x, inputs = x[:, : self.coefficients.shape[1]], x[:, self.coefficients.shape[1] :]
        return x + runge_kutta(lambda z: self._terms(torch.cat([z, inputs], 1)) @ self.coefficients, x), None
