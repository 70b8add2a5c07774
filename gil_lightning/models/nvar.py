"""A baseline: the next-generation reservoir computer (Gauthier, Bollt, Griffith and Barbosa, 2021)."""

import math
from itertools import combinations_with_replacement
from typing import Any

import torch
from torch import Tensor, nn

from gil_lightning.models.delayed import BLOCK, Delayed, least_squares, vanishing
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.registry import NVAR

MAX_TERMS = 7000


class Polynomial(nn.Module):
    """Ridge regression on every monomial up to `degree`."""

    factors: Tensor
    readout: Tensor

    def __init__(self, size: int, degree: int, ridge: float) -> None:
        super().__init__()
        self.ridge = ridge
        terms = list(combinations_with_replacement(range(size + 1), degree))  # factor 0 is the constant 1
        self.register_buffer("factors", torch.tensor(terms).T, persistent=False)
        self.register_buffer("readout", torch.zeros(len(terms), 0, dtype=torch.float64))

    def monomials(self, x: Tensor) -> Tensor:
        x = torch.cat([torch.ones_like(x[:, :1]), x], 1)
        return math.prod(x.index_select(1, factor) for factor in self.factors)  # type: ignore[return-value]

    def fit(self, x: Tensor, y: Tensor, still: Tensor | None = None) -> None:
        """At the row `still`, it gives zero."""
        terms = x.new_zeros(len(self.readout)) if still is None else self.monomials(still[None])[0]
        prior = self.ridge**0.5 * torch.eye(len(self.readout), dtype=torch.float64)
        readout = least_squares(lambda rows: vanishing(self.monomials(rows), terms), x, y, prior)
        self.readout = vanishing(readout.T, terms).T.contiguous()

    @property
    def n_fitted(self) -> int:
        return self.readout.numel()

    def forward(self, x: Tensor) -> Tensor:
        return self.monomials(x) @ self.readout


def count_terms(columns: int, delays: int, degree: int, cause: str = "") -> int:
    """The number of monomials. Too many are refused, in a sentence that begins with `cause`."""
    if (terms := math.comb(columns * delays + degree, degree)) > MAX_TERMS:
        cause = cause or f"model.delays={delays} and model.degree={degree} give nvar"
        raise UserError(f"{cause} {terms:,} terms on {columns} columns, and it takes {MAX_TERMS:,} at most.")
    return terms


class Nvar(Delayed):
    """The change is a polynomial of the last `delays` points."""

    can_hold_target = True

    def __init__(
        self,
        dim: int,
        delays: int = NVAR["delays"],
        degree: int = NVAR["degree"],
        ridge: float = NVAR["ridge"],
    ) -> None:
        count_terms(dim, delays, degree)
        super().__init__(Polynomial(dim * k, degree, ridge) for k in range(1, delays + 1))

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        terms = count_terms(columns, settings["delays"], settings["degree"])
        return 32 * (terms * (terms + BLOCK + starts) + points * columns * settings["delays"])
