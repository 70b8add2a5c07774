"""Finding recordings that repeat one another: whole or in part, exactly or but for rounding and jitter."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gil_lightning.data.scaling import half_ranges
from gil_lightning.data.windows import Overlap, exact_overlaps, placed

# The largest difference between copies, as a share of their spread. Two runs of one system may lie close,
# but they differ smoothly, while rounding and jitter are rough. Pieces have many more chances to match.
EXACT, RESAMPLED, ROUGH_PIECE, ROUGH_WHOLE = 1e-5, 1e-3, 0.01, 0.03
DIFFERENT, ALIKE, COPY = range(3)  # ALIKE: copies with jitter, or trials of one motion with their own noise
OVERLAP = 8  # points at least, and a quarter of the shorter recording
WINDOW = np.array([0, 3, 7])
NEIGHBOURS = 6


def _spread(points: np.ndarray) -> np.ndarray:
    return np.sqrt(points.var(-2).sum(-1))


def _power(points: np.ndarray, order: int = 0) -> float:
    return float(np.square(np.diff(points, order, axis=0)).sum(1).mean()) if len(points) > order else 0.0


def _likeness(a: np.ndarray, b: np.ndarray, smooth: float, rough: float) -> int:
    power = _power(a - b)
    if power**0.5 <= smooth * _spread(a):
        return COPY
    if power**0.5 > rough * _spread(a) or _power(a - b, 1) < power / 2:
        return DIFFERENT
    # Between two noisy trials, the difference has twice the noise of either.
    return ALIKE if 0.5 * (noise := min(_power(a, 3), _power(b, 3))) < _power(a - b, 3) < 8 * noise else COPY


def _resampled(path: np.ndarray, points: int) -> np.ndarray:
    at = np.linspace(0, len(path) - 1, points)
    return np.stack([np.interp(at, np.arange(len(path)), column) for column in path.T], 1)


def _wholes(paths: list[np.ndarray]) -> list[tuple[int, int, int]]:
    """Close pairs, and their likeness from end to end, at any rate of sampling."""
    outlines = np.array([_resampled(path, 5) for path in paths])
    flat = outlines.reshape(len(paths), -1)
    distances, nearest = KDTree(flat).query(flat, min(NEIGHBOURS, len(paths)))
    close = distances <= 10 * ROUGH_WHOLE * np.array([_spread(path) for path in paths])[:, None]
    pairs = []
    for a, b in {(min(a, b), max(a, b)) for a, b in zip(close.nonzero()[0], nearest[close], strict=True)}:
        short, long = sorted((paths[a], paths[b]), key=len)
        smooth = EXACT if len(short) == len(long) else RESAMPLED
        if a != b:
            pairs.append((a, b, _likeness(short, _resampled(long, len(short)), smooth, ROUGH_WHOLE)))
    return pairs


def _pieces(paths: list[np.ndarray]) -> list[Overlap]:
    """Pairs that match step for step at some lag, over all that they then share."""
    lengths, points = np.array([len(path) for path in paths]), np.concatenate(paths)
    first, owner = lengths.cumsum() - lengths, np.repeat(np.arange(len(paths)), lengths)
    step = np.arange(len(points)) - first[owner]
    rows = np.flatnonzero(step + OVERLAP <= lengths[owner])
    if len(rows) < NEIGHBOURS:
        return []
    windows = points[rows[:, None] + WINDOW]
    # Look up the fastest window of each quarter of a recording: where it rests, everything matches.
    speed = np.square(windows[:, -1] - windows[:, 0]).sum(1)
    quarter = 4 * owner[rows] + 4 * step[rows] // lengths[owner[rows]]
    order = np.lexsort((-speed, quarter))
    anchors = order[np.unique(quarter[order], return_index=True)[1]]
    flat = windows.reshape(len(rows), -1)
    moving = np.flatnonzero(speed > 0)
    if len(moving) < NEIGHBOURS:
        return []
    nearest = KDTree(flat[moving], balanced_tree=False).query(flat[anchors], NEIGHBOURS)[1]
    here, there = np.repeat(rows[anchors], NEIGHBOURS), rows[moving[nearest.ravel()]]
    a, b, lag = owner[here], owner[there], step[there] - step[here]
    begin = np.maximum(0, -lag)
    shared = np.minimum(lengths[a], lengths[b] - lag) - begin
    found = np.c_[a, b, first[a] + begin, first[b] + begin + lag, shared]
    found = np.unique(found[(a != b) & (4 * shared >= np.minimum(lengths[a], lengths[b]))], axis=0)
    at = (found[:, 4:] - 1) * np.arange(4) // 3
    these, those = points[found[:, 2:3] + at], points[found[:, 3:4] + at]
    spreads = np.array([_spread(path) for path in paths])[found[:, 0]]
    likely = np.linalg.norm(these - those, axis=2).mean(1) <= 4 * ROUGH_PIECE * spreads
    return [
        Overlap(int(a), int(b), int(j - first[b] - i + first[a]))
        for a, b, i, j, n in found[likely]
        if _likeness(points[i : i + n], points[j : j + n], EXACT, ROUGH_PIECE) == COPY
    ]


def _joined(count: int, pairs: list[tuple[int, int]]) -> np.ndarray:
    """A label for each of `count` things, the same for those that the pairs link."""
    links = coo_array((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), (count, count))
    return connected_components(links, directed=False)[1]


def _labels(paths: list[np.ndarray]) -> tuple[np.ndarray, dict[int, tuple[int, int]]]:
    """A label for each path, the same for copies, and the places of those that overlap another."""
    half, centre = half_ranges(paths), paths[0][0]
    even = [(path - centre) / np.where(half > 0, half, np.inf) for path in paths]
    overlaps = [*exact_overlaps(paths), *_pieces(even)]
    places = placed(overlaps)
    # A part joins one recording that holds it. Joining two would make copies of windows that only overlap.
    holder = {}
    for a, b, lag in [*overlaps, *((b, a, -lag) for a, b, lag in overlaps)]:
        if lag >= 0 and lag + len(paths[a]) <= len(paths[b]) and (len(paths[a]), b) < (len(paths[b]), a):
            holder[a] = b
    wholes = [pair for pair in _wholes(even) if not _shifted(places, *pair[:2])]
    copies = [(a, b) for a, b, likeness in wholes if likeness == COPY] + list(holder.items())
    labels = _joined(len(paths), copies + [(a, b) for a, b, likeness in wholes if likeness == ALIKE])
    # Where most recordings are alike, they are trials of one motion.
    return _joined(len(paths), copies) if 2 * np.bincount(labels).max() > len(paths) else labels, places


def _shifted(places: dict[int, tuple[int, int]], a: int, b: int) -> bool:
    """Whether two paths begin at different points of one record."""
    return a in places and b in places and places[a][0] == places[b][0] and places[a] != places[b]


def repeats(paths: list[np.ndarray]) -> tuple[list[list[int]], dict[int, tuple[int, int]]]:
    """The paths' numbers with copies together, the longest first, and the `windows.placed` of overlaps."""
    firsts: dict[bytes, int] = {}
    same = [firsts.setdefault(path.tobytes(), i) for i, path in enumerate(paths)]
    distinct = list(firsts.values())
    if len(distinct) == 1:
        return [list(range(len(paths)))], {}
    labels, places = _labels([paths[i] for i in distinct])
    number = {first: k for k, first in enumerate(distinct)}
    found: dict[int, list[int]] = {}
    at = {}
    for i, first in enumerate(same):
        found.setdefault(labels[number[first]], []).append(i)
        if place := places.get(number[first]):
            at[i] = distinct[place[0]], place[1]
    return [sorted(family, key=lambda i: -len(paths[i])) for family in found.values()], at
