"""Finding recordings that are overlapping windows of one record, and where in it each lies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

CONVINCING = 8  # different points in a row that two recordings do not share by chance
TRIED = 32  # of the places at which a recording may begin


class Overlap(NamedTuple):
    """Point t of recording `a` is point t + `lag` of recording `b`."""

    a: int
    b: int
    lag: int


def _is_no_chance(shared: np.ndarray, whole: np.ndarray, occurrences: int) -> bool:
    """Whether shared points prove an overlap. A few do so only where values hardly ever recur."""
    if (different := len(np.unique(shared))) >= CONVINCING:
        return True
    is_fine = len(np.unique(whole)) > 0.9 * len(whole) and different == len(shared)
    return is_fine and (different > 2 or occurrences == 2)


def exact_overlaps(paths: list[np.ndarray]) -> Iterator[Overlap]:
    """Enough of the pairs that share points bit for bit to connect them all."""
    lengths, points = np.array([len(path) for path in paths]), np.ascontiguousarray(np.concatenate(paths))
    ids = np.unique(points.view(f"V{points[0].nbytes}").ravel(), return_inverse=True)[1]
    first, owner = lengths.cumsum() - lengths, np.repeat(np.arange(len(paths)), lengths)
    order = np.argsort(ids, kind="stable")
    begins = np.searchsorted(ids[order], np.arange(ids.max() + 2))
    for a, own in enumerate(np.split(ids, first[1:])):
        moves = int((own != own[0]).argmax())  # look up its first move: where it rests, everything matches
        starts, moved = (order[begins[point] : begins[point + 1]] for point in own[[0, moves]])
        rows = np.union1d(
            moved[moved - moves >= first[owner[moved]]] - moves, starts[: 2 * (len(starts) == 2)]
        )
        rows = rows[owner[rows] != a]
        b, step = owner[rows], rows - first[owner[rows]]
        shared = np.minimum(len(own), lengths[b] - step)
        likely = (ids[rows + shared - 1] == own[shared - 1]) & (ids[rows + shared // 2] == own[shared // 2])
        for i in sorted(np.flatnonzero(likely), key=lambda i: (step[i] > 0, -shared[i]))[:TRIED]:
            part = ids[rows[i] : rows[i] + shared[i]]
            if np.array_equal(part, own[: shared[i]]) and _is_no_chance(part, own, len(starts)):
                yield Overlap(a, int(b[i]), int(step[i]))
                if step[i]:
                    break


def placed(overlaps: list[Overlap]) -> dict[int, tuple[int, int]]:
    """For each recording that overlaps another: the first of those linked to it, and its offset from that."""
    links: dict[int, list[tuple[int, int]]] = {}
    for a, b, lag in overlaps:
        links.setdefault(a, []).append((b, -lag))
        links.setdefault(b, []).append((a, lag))
    places: dict[int, tuple[int, int]] = {}
    for root in sorted(links):
        waiting = [] if root in places else [root]
        places.setdefault(root, (root, 0))
        for here in waiting:
            for other, shift in links[here]:
                if other not in places:
                    places[other] = root, places[here][1] + shift
                    waiting.append(other)
    return places
