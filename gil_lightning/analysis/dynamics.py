"""A trained model as a dynamical system, whose vector is the point and then the model's state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike

from gil_lightning.analysis import maps
from gil_lightning.models.nearest import Nearest
from gil_lightning.models.state import FixedState, fixed_state, in_float64
from gil_lightning.training.trained import TrainedModel, finite_numbers
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import whole
from gil_lightning.utils.user_code import blamed_on

MARGIN = 1.5  # fixed points count within the data's bounding box, made this many times as wide
STARTS, SETTLING = 128, 10  # of the search, and the steps for which each is held so that the state follows
STEPS, MOST_STATE = 5000, 4200


class BoundingBox:
    """The bounding box of points [·, D]."""

    def __init__(self, points: np.ndarray) -> None:
        low, high = np.nanmin(points, 0), np.nanmax(points, 0)
        self.centre, half = (low + high) / 2, (high - low) / 2
        self.half = np.where(half > 0, half, half.max() or 1.0)

    def is_near(self, points: np.ndarray) -> np.ndarray:
        return (np.abs(points - self.centre) <= MARGIN * self.half).all(1)


class Dynamics:
    """A trained model as a map of its state. Points are in the data's units, and vectors in the model's."""

    def __init__(self, model: TrainedModel, state: FixedState) -> None:
        self.state, self.packing, self.dim = state, state.packings[-1], model.predictor.dim
        self.scaling, self.inputs = model.layout.scaling, model.layout.inputs

    def advance(self, inputs: np.ndarray, z: np.ndarray) -> np.ndarray:
        rows = torch.from_numpy(z)
        x = torch.cat([rows[:, : self.dim], torch.from_numpy(inputs).expand(len(z), -1)], 1)
        point, state = self.state.step(x, self.packing.unpacked(rows[:, self.dim :]))
        return torch.cat([point, *self.packing.packed(state)], 1).numpy()

    def _after(self, prefix: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The vectors of paths that begin with `prefix` [N, P, D], after a step for each row of `inputs`."""
        path, state = list(torch.from_numpy(self.scaling.to_model(prefix)).unbind(1)), None
        for t, now in enumerate(torch.from_numpy(inputs)):
            point, state = self.state.step(torch.cat([path[t], now.expand(len(prefix), -1)], 1), state)
            path += [point] * (t + 1 == len(path))
        return torch.cat([path[-1], *self.packing.packed(state)], 1).numpy()

    def _drive(self, inputs: ArrayLike | None, may_vary: bool) -> np.ndarray:
        """The inputs as [step or 1, U], in the model's units."""
        if not self.inputs:
            if inputs is not None:
                raise UserError("This model was trained without inputs, and takes none.")
            return np.zeros((1, 0))
        found, count = finite_numbers([] if inputs is None else inputs), len(self.inputs)
        found = found.reshape(-1, 1) if count == 1 and found.ndim < 2 else np.atleast_2d(found)
        if found.shape[1:] != (count,) or not len(found) or (len(found) > 1 and not may_vary):
            raise UserError(
                f"This model is driven by {', '.join(self.inputs)}: give the values to hold, as in "
                f"inputs={[0] * count}{', or a row of them for each step' * may_vary}."
            )
        return (found - self.scaling.centre[self.dim :]) / self.scaling.size[self.dim :]

    def _size(self, z: np.ndarray, box: BoundingBox) -> np.ndarray:
        """The typical size of each component of the state."""
        state = np.abs(z[np.isfinite(z).all(1), self.dim :]).max(0, initial=0)
        own = box.half / self.scaling.size[: self.dim]
        return np.r_[own, np.maximum(state, min(1, own.max()))]

    def fixed_points(
        self,
        box: BoundingBox,
        starts: np.ndarray,
        inputs: ArrayLike | None = None,
        iterations: int = maps.ITERATIONS,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The fixed points near `box` that are reached from `starts`, and whether each is stable."""
        drive, held = (
            self._drive(inputs, may_vary=False),
            self.state.warm_up + SETTLING * bool(self.packing.size),
        )
        z = self._after(np.repeat(starts[:, None], held + 1, 1), np.repeat(drive, held, 0))
        f, size = partial(self.advance, drive[0]), self._size(z, box)
        z = maps.roots(lambda rows: f(rows) - rows, z[np.isfinite(z).all(1)], size, iterations)
        z = z[box.is_near(self.scaling.to_data(z[:, : self.dim]))]
        return self.scaling.to_data(z[:, : self.dim]), maps.attracts(maps.eigenvalues(f, z, size))

    def exponents(
        self,
        box: BoundingBox,
        prefix: np.ndarray,
        count: int | None,
        steps: int | None,
        inputs: ArrayLike | None,
    ) -> np.ndarray:
        """The Lyapunov exponents per step, largest first, over paths that begin with `prefix` [N, P, D]."""
        drive, given = self._drive(inputs, may_vary=True), max(prefix.shape[1] - 1, self.state.warm_up)
        count = whole(1, self.dim + self.packing.size).check("count", self.dim if count is None else count)
        most = 10**7 if len(drive) == 1 else len(drive) - given
        if most < 10:
            raise UserError(f"inputs has {len(drive)} rows: give one to hold, or {given + 10} or more.")
        steps = whole(10, most).check(
            "steps", (STEPS if len(drive) == 1 else most) if steps is None else steps
        )
        drive = np.repeat(drive, given + steps, 0) if len(drive) == 1 else drive[: given + steps]
        z = self._after(prefix, drive[:given])
        each = [partial(self.advance, now) for now in drive[given:]]
        found = maps.exponents(each, z, self._size(z, box), count, skipped=steps // 5)
        if (lost := np.isnan(found).any(1)).all():
            raise UserError(
                f"The model runs away within {steps:,} steps from every start: it has no exponents."
            )
        if lost.any():
            warnings.warn(
                f"The model runs away from {lost.sum()} of {len(z)} starts, left out.", stacklevel=3
            )
        return np.sort(found[~lost], 1).mean(0)[::-1]


def spread_over(box: BoundingBox, points: np.ndarray) -> np.ndarray:
    """Starts for the search: half lie among the data's `points`, and half anywhere near their box."""
    rng, points = np.random.default_rng(0), points[np.isfinite(points).all(1)]
    anywhere = box.centre + MARGIN * box.half * rng.uniform(-1, 1, (STARTS // 2, len(box.half)))
    return np.r_[points[np.linspace(0, len(points) - 1, STARTS // 2).astype(int)], anywhere]


@contextmanager
def dynamics_of(model: TrainedModel, label: str) -> Iterator[Dynamics]:
    predictor, layout = model.predictor, model.layout
    if isinstance(predictor.network, Nearest):
        raise UserError(f"{label} jumps from one move to another, so it has no derivative to analyse.")
    with blamed_on(f"{label}, computing in float64,"), in_float64(predictor):
        if (state := fixed_state(predictor, len(layout.centre), layout.steps)) is None:
            raise UserError(
                f"{label} has no state of fixed size: it keeps its whole past, or counts its steps. Fixed "
                "points and exponents need a step(x, state) whose tensors keep their shapes, or a "
                "forward(x) that sees only the last few points."
            )
        dynamics = Dynamics(model, state)
        if dynamics.packing.size > MOST_STATE:
            raise UserError(f"{label} has a state of {dynamics.packing.size:,} numbers, over {MOST_STATE:,}.")
        same = np.full((2, dynamics.dim + dynamics.packing.size), 0.1)
        one, other = dynamics.advance(np.zeros(len(layout.inputs)), same)
        if not np.allclose(one, other, 1e-6, 1e-9, equal_nan=True):
            raise UserError(f"{label} takes different steps from the same state, so it is no one map.")
        yield dynamics
