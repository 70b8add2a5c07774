"""Which axis of an array is which. Along the points, and only there, values drift apart step by step."""

import numpy as np

from gil_lightning.data.recordings.settings import AXIS_NAMES
from gil_lightning.data.recordings.table import Remarks, hint
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_COORDINATES

MAX_WIDTH = 1000
_USUAL = {1: ("point",), 2: ("point", "coordinate"), 3: AXIS_NAMES}


def _apart(array: np.ndarray, axis: int, lag: int = 1) -> float:
    """How far a value usually is from the one `lag` places on."""
    part = np.moveaxis(array[tuple(slice(60) for _ in array.shape)], axis, 0).astype(np.float64)
    part[~(np.abs(part) < 1e30)] = np.nan
    moves = np.abs(part[lag:] - part[:-lag])
    moves = moves[moves > 0]
    return float(moves.mean()) if len(moves) else np.inf


def _drifts(array: np.ndarray, axis: int) -> bool:
    return array.shape[axis] > 4 and _apart(array, axis, 2) > 1.25 * _apart(array, axis)


def likeliest(array: np.ndarray) -> list[str]:
    """The names of the axes, by the values alone."""
    shape = array.shape
    point = max(range(array.ndim), key=lambda a: (shape[a] > 2, _drifts(array, a), shape[a]))
    rest = [a for a in reversed(range(array.ndim)) if a != point and shape[a] <= MAX_COORDINATES]
    rest = [a for a in rest if shape[a] > 1] or rest
    names = ["point" if a == point else "trajectory" for a in range(array.ndim)]
    if rest:
        coordinate = min(rest, key=lambda a: max(shape[a], 3))
        unlike = [
            a for a in rest if _apart(array, a) > 3 * _apart(array, coordinate) and shape[coordinate] > 1
        ]
        names[unlike[0] if unlike and shape[unlike[0]] <= 3 else coordinate] = "coordinate"
    return names


def _in_doubt(array: np.ndarray) -> bool:
    """Whether the usual order, though possible, looks wrong."""
    shape, guess = array.shape, likeliest(array)
    point, usual = guess.index("point"), array.ndim - 2
    if point != usual:
        longer = shape[point] > shape[usual]
        smoother = _apart(array, point) < 0.5 * _apart(array, usual)
        return _drifts(array, point) and longer and (smoother or not _drifts(array, usual))
    return array.ndim == 3 and 2 <= shape[0] <= 3 < shape[2] and _apart(array, 2) < 1.5 * _apart(array, 0)


def _reordered(source: str, array: np.ndarray, axes: tuple[str, ...]) -> np.ndarray:
    if len(axes) != array.ndim:
        raise UserError(
            f"{source} has shape {array.shape}, so data.axes needs {array.ndim} names, "
            f"as in {hint('axes', likeliest(array))}."
        )
    order = [a for name in AXIS_NAMES for a in range(array.ndim) if axes[a] == name]
    sizes = [
        int(np.prod([n for n, axis in zip(array.shape, axes, strict=True) if axis == name]))
        for name in AXIS_NAMES
    ]
    return array.transpose(order).reshape(sizes if "trajectory" in axes else sizes[1:])


def _is_possible(shape: tuple[int, ...], chosen: bool) -> bool:
    if len(shape) not in (2, 3):
        return len(shape) == 1
    *count, points, width = shape
    few = points < 3 <= max(shape) or points <= MAX_COORDINATES < width
    crowded = width > MAX_COORDINATES and not chosen and any(1 < n <= MAX_COORDINATES for n in count)
    return not (few or crowded or width > MAX_WIDTH)


def arranged(
    source: str, array: np.ndarray, axes: tuple[str, ...] | None, remarks: Remarks, chosen: bool
) -> np.ndarray:
    """As (point), (point, coordinate) or (trajectory, point, coordinate). `chosen` says that the user has
    named columns, which may be few of many."""
    shape = array.shape
    if axes:
        array = _reordered(source, array, axes)
        if array.shape[-1] > MAX_WIDTH:
            raise UserError(
                f"{source} has shape {shape}, so data.axes makes {array.shape[-1]:,} coordinates."
            )
    elif not _is_possible(shape, chosen):
        guess = likeliest(array)
        advice = f"Set {hint('axes', guess)}"
        if guess == ["coordinate", "point"] and shape[0] > 1:
            advice += ", with trajectory for coordinate if each row is a recording"
        raise UserError(
            f"{source} has shape {shape}, which does not fit (point, coordinate) or (trajectory, point, "
            f"coordinate). {advice}; or transpose it before saving."
            + " If the order is right, choose coordinates with data.columns."
            * (len(shape) == 3 and shape[1] > MAX_COORDINATES)
        )
    elif array.ndim > 1 and _in_doubt(array):
        guess = likeliest(array)
        if guess == list(AXIS_NAMES):
            guess.reverse()
        remarks.warn(
            f"An array of shape {shape} was read as ({', '.join(_USUAL[array.ndim])}), and may be in "
            f"another order. If so, set {hint('axes', guess)}."
        )
    remarks.note(f"An array read as ({', '.join(axes or _USUAL[array.ndim])}).")
    return array
