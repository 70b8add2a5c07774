"""What the columns of recordings say of their units, so that these do not decide a verdict."""

import re
from collections.abc import Sequence

import numpy as np

from gil_lightning.data.scaling import JITTER, half_ranges, is_white

MIXED = 10  # an axis this many times smaller than another is lost within the default goal
UNIT = re.compile(r"\s*[(\[](.*)[)\]]$")
AXIS = re.compile(r"(?i:(?<![a-z])[xyz](?![a-z]))|(?<=[a-z])[XYZ](?![a-z])")


def _unit(column: str) -> str | None:
    """The unit in a column's name, as bar in `pressure (bar)`, or None."""
    return found[1] if (found := UNIT.search(column)) else None


def spans(paths: list[np.ndarray], columns: Sequence[str]) -> np.ndarray:
    """[C]: half of each column's range, or zero where it is constant but for jitter.

    Jitter is white, and tiny beside the column's own value or beside a moving coordinate of the same unit.
    """
    half, white, dim = half_ranges(paths), is_white(paths), len(columns)
    if white[:dim].all():  # a map, or motion sampled too slowly: it is all that there is to learn
        white[:dim] = False
    beside = np.abs(np.concatenate(paths).mean(0))
    beside[dim:] /= 100  # a random input may well be small beside its set point
    for i, name in enumerate(columns):
        alike = [j for j, other in enumerate(columns) if _unit(other) == _unit(name) and not white[j]]
        beside[i] = half[alike].max(initial=beside[i])
    return np.where(white & (half < JITTER * beside), 0.0, half)


def chosen_scale(paths: list[np.ndarray], columns: Sequence[str]) -> str:
    """What `data.scale=auto` means: `shared` for the axes of one position, and otherwise `per_axis`."""
    if len(columns) == 1:
        return "shared"
    stems = {
        AXIS.sub("", name, count=1).lower() if AXIS.search(name) else i for i, name in enumerate(columns)
    }
    if len(stems) > 1:
        return "per_axis"
    half = half_ranges(paths)[: len(columns)]
    lost = (half > 0) & (MIXED * half < half.max()) & ~is_white(paths)[: len(columns)]
    return "per_axis" if lost.any() and _unit(columns[0]) is None else "shared"
