"""The units in which a network sees its inputs and gives its output, and what it is found to be like."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from gil_lightning.models.predictor import CENTRE, GAIN, KEEP, OFFSET, SIZE, WEIGHT, Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.recipes.windows import Paths

CONSTANT = 1e-4  # of the largest spread: a column that varies by less only jitters
FEW = 100  # weights. A model with no more may be unable to make up for other units
PROBED = (4, 24)  # trajectories and steps of the made-up input


def _spread(values: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    return np.where(values > CONSTANT * np.asarray(otherwise), values, otherwise)


def spreads(paths: Paths) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, its deviation, and the root mean square of its change in a step."""
    points, changes = np.concatenate(paths), np.concatenate([np.diff(path, axis=0) for path in paths])
    largest = points.std(0).max()
    spread = _spread(points.std(0), largest if largest > 1e-9 * np.abs(points).max() else 1.0)
    change = np.sqrt(np.square(changes).mean(0)) / spread
    return points.mean(0), spread, spread * _spread(change, change.max() or 1.0)


def _noise(predictor: Predictor, columns: int) -> torch.Tensor:
    return torch.randn(*PROBED, columns, generator=torch.Generator().manual_seed(0)).to(predictor.like)


def _predicted(predictor: Predictor, x: torch.Tensor) -> torch.Tensor:
    with seeded(0), torch.no_grad():
        return predictor(x.clone())


@contextmanager
def _perturbed(predictor: Predictor) -> Iterator[None]:
    """A path whose weights start at zero would hide until training opened it."""
    kept = [(p, p.data) for p in predictor.parameters() if p.requires_grad]
    try:
        with seeded(0):
            for p, values in kept:
                p.data = values + 0.1 * torch.randn_like(values)
        yield
    finally:
        for p, values in kept:
            p.data = values


def has_memory(predictor: Predictor, columns: int) -> bool:
    """Whether a prediction depends on more than the present point, such as on earlier ones or the step."""
    x = _noise(predictor, columns)
    with _perturbed(predictor):
        late, alone = _predicted(predictor, x)[:, 1:], _predicted(predictor, x[:, 1:].flatten(0, 1)[:, None])
    return not torch.allclose(late.flatten(0, 1), alone[:, 0], 1e-4, 1e-5)


def rereads(predictor: Predictor, columns: int) -> bool:
    """Whether the state keeps growing, as the keys of attention do, or the past of a model without `step`."""
    if not predictor.has_step:
        return True
    state, sizes = None, []
    with seeded(0), torch.no_grad():
        for x in _noise(predictor, columns).unbind(1):
            _, state = predictor.step(x.clone(), state)
            sizes.append(sum(leaf.numel() for leaf in tree_leaves(state) if torch.is_tensor(leaf)))
    return sizes[-1] > sizes[-2]


def adds_its_input(predictor: Predictor, columns: int) -> bool:
    """Whether the untrained network already gives about its input, as `x + f(x)` or an equation does."""
    x = _noise(predictor, columns)
    y, x = _predicted(predictor, x), x[..., : predictor.dim]
    return not predictor.predicts_change and bool((x * y).mean() > 0.7 * x.square().mean())


def candidates(predictor: Predictor, paths: Paths) -> torch.Tensor:
    """The values of `Predictor.units` to try, in order: standardised, and as the model was written.

    A model that is written as a step, such as an equation with unknown constants, may rely on the units that
    it was written for, so those come first. Errors count alike under both.
    """
    centre, spread, change = spreads(paths)
    written, dim = np.zeros((WEIGHT + 1, len(centre))), predictor.dim
    written[[GAIN, SIZE]], written[KEEP] = 1, predictor.predicts_change
    written[WEIGHT] = 1 / spread / np.sqrt(np.square(change / spread)[:dim].mean())
    if predictor.scales_itself:
        return torch.tensor(written[None])
    standard = written.copy()
    standard[[CENTRE, GAIN, SIZE]], standard[KEEP] = (centre, 1 / spread, change), 1
    if getattr(predictor.network, "predicts_change", False):  # in the units of its input, like a flow
        standard[SIZE] = spread
    if not adds_its_input(predictor, len(centre)):
        return torch.tensor(np.array([standard, written] if predictor.n_params <= FEW else [standard]))
    standard[KEEP], standard[OFFSET] = 1 - change / spread, centre * change / spread
    return torch.tensor(np.array([written, standard]))
