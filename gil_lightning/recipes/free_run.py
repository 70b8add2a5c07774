"""How candidates are compared: by what they generate on their own, along the training data."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gil_lightning.data.dataset import pad
from gil_lightning.recipes.units import spreads
from gil_lightning.recipes.windows import Paths, cut, steps_of

HORIZON, QUADRATIC_HORIZON = 2**16, 512
STARTS, FEWEST_STARTS, STEPS = 32, 4, 2**17  # long runs have fewer starts, to keep to so many steps in all
LEAST, MOST = 1e-10, 100.0  # of a squared error, in units of the data's variance
OUT_OF_PHASE = 3.0  # the data's mean errs by 1, and a path that has only lost its phase by about 2


def squared_errors(
    generate: Callable[[Tensor, int], Tensor], paths: Paths, context: int, dim: int, rereads: bool
) -> np.ndarray:
    """For each step ahead, the mean squared error of free runs, in units of the data's variance.

    A path that goes on out of phase counts as no worse than one that settles on the mean.
    """
    horizon = QUADRATIC_HORIZON if rereads else HORIZON
    starts = np.clip(STEPS // min(horizon, max(map(len, paths)) - context), FEWEST_STARTS, STARTS)
    runs = cut(paths, context, horizon, math.ceil(steps_of(paths, context) / starts))
    runs = [runs[i] for i in np.unique(np.linspace(0, len(runs) - 1, starts).astype(int))]
    truth = pad(runs)[:, context:, :dim]
    made = generate(torch.from_numpy(pad(runs, None)), context)[:, context:].cpu().double().numpy()
    with np.errstate(all="ignore"):
        squares = np.square((made - truth) / spreads(paths)[1][:dim]).mean(2)
    squares, is_real = np.nan_to_num(squares, nan=MOST).clip(LEAST, MOST), ~np.isnan(truth[..., 0])
    by_step = (squares * is_real).sum(0) / is_real.sum(0)
    return np.minimum(by_step, np.maximum(1, by_step / OUT_OF_PHASE))


def overall(squares: np.ndarray) -> float:
    """The geometric mean of the errors. Early steps weigh more, as only they tell models of chaos apart."""
    return math.exp(np.average(np.log(squares), weights=np.arange(1, len(squares) + 1) ** -0.5) / 2)


def growing_steps(squares: np.ndarray) -> int:
    """For how many steps the error grows: until its mean so far is halfway from its least to the whole run's.

    The least is the floor that noise sets.
    """
    so_far = squares.cumsum() / np.arange(1, len(squares) + 1)
    return int(np.argmax(so_far >= (so_far.min() + so_far[-1]) / 2)) + 1
