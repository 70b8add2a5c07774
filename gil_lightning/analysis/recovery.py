"""Whether a model of movements that end still reaches the target from new starts, and after a push."""

import numpy as np

from gil_lightning.data.dataset import Dataset, pad
from gil_lightning.data.rest import STILL, rest_of
from gil_lightning.training.trained import TrainedModel

TRIES = 12  # paths of each trial
AWAY, PUSH = 0.2, 0.1  # of the movement's size: the distance of a new start from a shown one, and of a push
PUSHED_AT = (1 / 3, 2 / 3)  # of the median movement's length
LENGTHS, WATCHED = (
    3,
    0.5,
)  # of the longest movement: how long a path is followed, and its last part that counts
LONGEST, DRAWN = 2000, 300  # points of a movement that is tried, and of a path that is stored


def _directions(dim: int) -> np.ndarray:
    """[TRIES, D], of length one, in opposite pairs."""
    half = np.random.default_rng(0).normal(size=(TRIES // 2, dim))
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    return np.stack([half, -half], 1).reshape(TRIES, dim)


def recovery(model: TrainedModel, data: Dataset) -> dict[str, np.ndarray] | None:
    """The arrays of recovery.npz, in the data's units. None unless the training paths come to rest.

    `arrived` and `miss` have a value for each trial: from shown starts, from new ones, and after pushes. A
    path's miss is its largest late distance from its target, as a share of the movement's size. It has
    arrived if that is 1% or less.
    """
    if (rest := rest_of(data)) is None or (
        longest := max(len(data.train[i]) for i in rest.targets)
    ) > LONGEST:
        return None
    dim, context, scaling, numbers = data.dim, data.context, data.scaling, list(rest.targets)
    chosen = [numbers[i * len(numbers) // TRIES] for i in range(TRIES)]
    targets = scaling.to_data(np.array([rest.targets[i][:dim] for i in chosen]))
    unit, given = (
        rest.size * scaling.size[:dim],
        pad([data.train[i] for i in chosen], None, LENGTHS * longest),
    )
    offsets = _directions(dim) * unit

    moved = given.copy()
    moved[:, :context, :dim] += AWAY * offsets[:, None]
    shown, new = np.split(model.follow(np.concatenate([given, moved]), context), 2)

    length, pushed = np.median([len(data.train[i]) for i in chosen]), np.empty_like(shown)
    times = np.resize(np.repeat([max(context, int(share * length)) for share in PUSHED_AT], 2), TRIES)
    given[..., :dim], each = np.nan_to_num(shown), np.arange(TRIES)
    given[each, times, :dim] += PUSH * offsets
    for time in np.unique(times).tolist():
        pushed[times == time] = model.follow(given[times == time], time + 1)

    with np.errstate(all="ignore"):
        late = np.stack([shown, new, pushed])[:, :, -int(WATCHED * longest) :]
        misses = np.linalg.norm((late - targets[:, None]) / unit, axis=-1).max(-1)
    misses = np.where(np.isfinite(misses), misses, np.inf)
    steps = np.unique(np.r_[np.linspace(0, shown.shape[1] - 1, DRAWN).astype(int), times, times - 1])
    return {
        "tries": np.array(TRIES),
        "arrived": (misses <= STILL).sum(1),
        "miss": np.median(misses, 1),
        "targets": targets,
        "steps": steps,
        "new": new[:, steps],
        "pushed": np.where((steps >= times[:, None])[..., None], pushed[:, steps], np.nan),
        "push_steps": times,
        "pushes": np.stack([shown[each, times], pushed[each, times]], 1),
        "has_arrived": misses[1:] <= STILL,
    }
