"""A user's regressor with `fit` and `predict`, such as scikit-learn's, as a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gil_lightning.models.base import Baseline
from gil_lightning.models.delayed import embedded
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import blamed_on

MOST_LAGS = 16
FAR = 1e30  # standard deviations. scikit-learn's trees refuse what float32 cannot hold
CONSTANT = 1e-9  # in the model's units: a column that varies by less is not scaled


def is_regressor(model: Any) -> bool:
    """Whether it is an instance with `fit` and `predict`, and no network."""
    return not isinstance(model, type | nn.Module) and hasattr(model, "fit") and hasattr(model, "predict")


def _moments(values: Tensor) -> Tensor:
    """Each column's mean and deviation, as two rows."""
    deviation = values.std(0, correction=0)
    return torch.stack([values.mean(0), torch.where(deviation > CONSTANT, deviation, 1)])


@contextmanager
def _numpy_seeded(seed: int) -> Iterator[None]:
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)


class Regressor(Baseline):
    """Predicts the standardised change from the standardised points of the context, newest first.

    Its buffers are the training pairs. Copies of `regressor` are fitted to them, again after loading, so a
    checkpoint holds no pickled object.
    """

    x: Tensor
    y: Tensor
    x_moments: Tensor
    y_moments: Tensor

    def __init__(self, regressor: Any, seed: int = 0) -> None:
        super().__init__()
        self.regressor, self.seed, self.label = regressor, seed % 2**32, type(regressor).__name__
        self._fitted: list[Any] = []  # one for all coordinates, or one for each
        for name in ("x", "y", "x_moments", "y_moments"):
            self.register_buffer(name, torch.zeros(0, 0, dtype=torch.float64))
        self.register_load_state_dict_post_hook(Regressor._forget)

    def _forget(self, *_: Any) -> None:
        self._fitted = []

    def fit(self, paths: list[Tensor], dim: int, context: int = 1) -> None:
        x, y = embedded(paths, min(context, MOST_LAGS), dim)
        self.x_moments, self.y_moments = _moments(x), _moments(y)
        self.x = (x - self.x_moments[0]) / self.x_moments[1]
        self.y = (y - self.y_moments[0]) / self.y_moments[1]
        self._fit_copies()

    def _fit_copies(self) -> None:
        y = self.y.numpy()
        with blamed_on(self.label), _numpy_seeded(self.seed):
            targets = [y] if self._takes_all_outputs() else list(y.T)
            copies = [self._seeded_copy() for _ in targets]
            for copy, target in zip(copies, targets, strict=True):
                copy.fit(self.x.numpy().copy(), target.copy())  # it may write to them
        self._fitted = copies

    def _takes_all_outputs(self) -> bool:
        from sklearn.base import BaseEstimator
        from sklearn.utils import get_tags

        if not isinstance(self.regressor, BaseEstimator):
            return False
        tags = get_tags(self.regressor).target_tags
        return tags.multi_output and (self.y.shape[1] > 1 or not tags.single_output)

    def _seeded_copy(self) -> Any:
        """An unfitted copy, with the seed as each `random_state` that was left at None."""
        from sklearn.base import clone

        copy = clone(self.regressor, safe=False)
        if hasattr(copy, "set_params"):
            unset = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
            copy.set_params(**dict.fromkeys(unset, self.seed))
        elif getattr(copy, "random_state", 0) is None:
            copy.random_state = self.seed
        return copy

    @property
    def n_fitted(self) -> int:
        return self.x.numel() + self.y.numel()

    def _predicted(self, x: np.ndarray) -> Tensor:
        if not self._fitted:
            self._fit_copies()
        with blamed_on(self.label):
            y = np.column_stack([copy.predict(x.copy()) for copy in self._fitted]).astype(float)
        if y.shape != (len(x), self.y.shape[1]):
            raise UserError(f"{self.label}: predict(x) must return one target for each row of x.")
        return torch.from_numpy(y)

    def step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Before the start of a path, its first point stands in. A path that has run away becomes NaN."""
        columns, size, dim = x.shape[1], self.x.shape[1], self.y.shape[1]
        seen = x.repeat(1, size // columns) if state is None else torch.cat([x, state], 1)
        z = (seen.detach() - self.x_moments[0]) / self.x_moments[1]
        change, usable = x.new_full((len(x), dim), torch.nan), (z.abs() < FAR).all(1)
        if usable.any():
            change[usable] = self.y_moments[0] + self.y_moments[1] * self._predicted(z[usable].numpy())
        return x[:, :dim] + change, seen[:, : size - columns]
