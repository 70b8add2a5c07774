"""Where one stroke ends and the next begins, in a table that parts them by empty rows or rows of NaN."""

import numpy as np

from gil_lightning.data.recordings.table import Table

LEAP = 3  # times a path's longer steps
MAX_EMPTY = 10  # more empty rows than this may stand for lost samples


def _longer(values: np.ndarray) -> float:
    return float(np.quantile(values, 0.9, method="lower"))


def stroke_starts(
    table: Table, rows: np.ndarray, points: np.ndarray, times: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The places in `rows` where a new stroke starts, and those where one may.

    An empty row that the path runs through is a stray one.
    """
    known = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(known) < 4:
        return known[:0], known[:0]
    skipped = np.diff(table.cells.index.to_numpy()[rows[known]]) - np.diff(rows[known])
    spacing = np.quantile(skipped, 0.5, method="lower")  # some programs leave a line after every row
    blank = (skipped > spacing) & (np.diff(rows[known]) == np.diff(known)) & (table.unit == "line")
    empty = np.cumsum(np.isnan(points).all(axis=1))[known]
    parted = blank | ((np.diff(empty) > 0) & (times is None))
    if not parted.any() or parted.all():
        return known[:0], known[:0]

    elapsed = np.diff(known if times is None else times[known])
    elapsed = np.fmax(elapsed / (np.median(np.nan_to_num(elapsed)) or np.inf), 1)
    steps = np.diff(points[known], axis=0) / elapsed[:, None]
    beside = np.pad(np.where(parted[:, None], 0, steps), ((1, 1), (0, 0)))
    moves, before, after = (np.linalg.norm(v, axis=1) for v in (steps, beside[:-2], beside[2:]))
    far = parted & (moves > LEAP * np.maximum(_longer(moves[~parted]), np.minimum(before, after)))

    # A stroke may start near the last one's end, but off its course. Lost samples would lie on it.
    course = (beside[:-2] + beside[2:]) / 2
    off = np.min([np.linalg.norm(steps - k * course, axis=1) for k in (1, 1 + skipped[:, None])], axis=0)
    aside = blank & (off > np.maximum(4 * _longer(off[~parted]), np.maximum(before, after)))

    jumps = (far | aside) & ((skipped <= MAX_EMPTY) | (moves > skipped * _longer(moves[~parted])))
    sure = jumps & ((moves > moves[~parted].max()) | (off > 2 * off[~parted].max()))
    if jumps[blank].sum() >= max(2, blank.sum() * 2 / 3):  # then all that look alike part strokes
        sure |= blank & (skipped >= skipped[jumps & blank].min())
    elif jumps.sum() >= max(2, parted.sum() * 2 / 3):
        sure = jumps
    return known[1:][sure], known[1:][far & blank & ~sure]
