"""A model's flow over the plane beside the true one, for the report to draw."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import torch
from scipy.ndimage import minimum_filter

from gil_lightning.analysis import maps
from gil_lightning.analysis.dynamics import BoundingBox, dynamics_of
from gil_lightning.data.dataset import Dataset, observed
from gil_lightning.data.scaling import bounds
from gil_lightning.data.settings import DataSource, EquationSource
from gil_lightning.models.runge_kutta import runge_kutta
from gil_lightning.models.state import evaluating
from gil_lightning.training.trained import TrainedModel
from gil_lightning.utils.errors import UserError

SIDE = 17  # points of the grid
PAST = 3  # true steps that lead up to each, which a model with a memory needs
PROBED = 11  # one in so many points of the grid is tried for a memory
SLOWEST, ITERATIONS = 8, 20  # starts of the search for fixed points, and its length
MOST_STATE = 256  # past it, that search would take longer than a short run


def _grid(box: BoundingBox) -> np.ndarray:
    """A grid over the bounding box, [SIDE², 2], with x running fastest."""
    return box.centre + box.half * np.stack(np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2), -1).reshape(-1, 2)


def _slowest(box: BoundingBox, change: np.ndarray) -> np.ndarray:
    """The points of the grid that move less than their neighbours."""
    speed = np.nan_to_num(np.hypot(*(change / box.half).T), nan=np.inf).reshape(SIDE, SIDE)
    lowest = np.flatnonzero(speed == minimum_filter(speed, 3))
    return _grid(box)[lowest[np.argsort(speed.ravel()[lowest], kind="stable")[:SLOWEST]]]


class _Equation:
    """A cache key for an equation, so that the runs of a seed share its true flow."""

    def __init__(self, source: EquationSource) -> None:
        self.source, self.key = source, repr(source) if source.is_fixed else object()

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Equation) and self.key == other.key


@lru_cache(maxsize=64)
def _truth(
    equation: _Equation, corners: tuple[float, ...]
) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
    """The true paths into the grid, and the true flow. None where the plane does not determine it."""
    system, box = equation.source.equation(), BoundingBox(np.reshape(corners, (2, 2)))
    if system.dim != 2 or system.fold:
        return None
    order = observed(["x", "y"], equation.source.observe)

    def slope(points: np.ndarray, t: float = 0.0) -> np.ndarray:
        slopes = np.full_like(points, np.nan)
        for i, point in enumerate(points[:, order]):
            try:  # noqa: SIM105  (suppress would cost as much as the call)
                slopes[i] = system.slope(point, t)
            except (ArithmeticError, ValueError):  # the grid may leave the equation's domain
                pass
        return slopes[:, order]

    path = [grid := _grid(box)]
    if not np.array_equal(slope(grid[::20]), slope(grid[::20], 0.37 * system.steps * system.dt), True):
        return None
    change = runge_kutta(slope, grid, system.dt)
    for _ in range(PAST):
        path.insert(0, path[0] + runge_kutta(slope, path[0], -system.dt))
    points = maps.roots(lambda z: system.dt * slope(z), _slowest(box, change), box.half)
    points = points[box.is_near(points)]
    stable = maps.attracts(np.exp(system.dt * maps.eigenvalues(slope, points, box.half)))
    true = {"true": change.reshape(SIDE, SIDE, 2), "true_fixed_points": points, "true_stable": stable}
    return np.stack(path, 1), true


def _has_memory(model: TrainedModel, grid: np.ndarray) -> bool:
    """Whether the model's prediction at a point depends on the points before it."""
    now = model.layout.scaling.to_model(grid[::PROBED])[:, None]
    pasts = np.concatenate([now, np.roll(now, len(now) // 3, 0)]).repeat(PAST, 1)
    paths = torch.from_numpy(np.concatenate([pasts, np.concatenate([now, now])], 1))
    with evaluating(model.predictor):
        one, other = model.predictor(paths.to(model.predictor.like))[:, -1].chunk(2)
    return not torch.allclose(one, other, 1e-5, 1e-6, equal_nan=True)


def flow(model: TrainedModel, data: Dataset, source: DataSource) -> dict[str, np.ndarray] | None:
    """The arrays of flow.npz, in the data's units. None unless two coordinates are all that there is."""
    if data.dim != 2 or data.inputs:
        return None
    corners = np.array(bounds([*data.scored, *(data.train if data.examples is None else data.examples)]))
    box, scaling = BoundingBox(corners), model.layout.scaling
    paths, true = _grid(box)[:, None], dict[str, np.ndarray]()
    with np.errstate(all="ignore"):
        if isinstance(source, EquationSource):
            if (found := _truth(_Equation(source), tuple(corners.flat))) is None:
                return None
            paths, true = found
        with evaluating(model.predictor):
            points = model.predictor(torch.from_numpy(scaling.to_model(paths)).to(model.predictor.like))
        change = scaling.to_data(points[:, -1].double().cpu().numpy()) - paths[:, -1]
        change[~np.isfinite(change)] = np.nan
        arrays = {"grid": paths[:, -1].reshape(SIDE, SIDE, 2), "learned": change.reshape(SIDE, SIDE, 2)}
        arrays["memory"] = np.array(_has_memory(model, paths[:, -1]))
        if arrays["memory"]:  # its flow is no function of the plane
            return arrays | true
        with suppress(UserError), dynamics_of(model, "The model") as dynamics:
            if dynamics.packing.size <= MOST_STATE:
                fixed = dynamics.fixed_points(box, _slowest(box, change), iterations=ITERATIONS)
                arrays |= dict(zip(("fixed_points", "stable"), fixed, strict=True))
    return arrays | true
