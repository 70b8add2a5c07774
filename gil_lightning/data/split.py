"""Which points of recordings are trained on, tuned on and scored. docs/splits.md gives the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import zip_longest
from statistics import median_low

import numpy as np

from gil_lightning.data.pieces import Piece, Split
from gil_lightning.data.sampling import SPLIT, TUNING, Sampling
from gil_lightning.utils.errors import UserError

Family = list[int]  # the numbers of a recording and its copies, the longest first

STRETCHES, STRETCH_POINTS = (4, 9), 100  # one record has 4 to 9 stretches, of 100 points if it can
TUNING_POINTS = (1024, 8192)  # of one record: the least where its test is named, and the most
SHORTEST_RECORD = 32  # points: a path of no more is trained on whole
LONGEST_DRAWING = 10_000  # points


@dataclass(frozen=True)
class Splitter:
    """Splits several recordings by recording, and a single one in time."""

    families: list[Family]  # of the recordings that are not in `separate`
    names: list[str]
    lengths: list[int]  # in points
    places: dict[int, tuple[int, int]] = field(default_factory=dict)  # of windows: a record, and an offset
    gap: int = 0  # points left out beside a stretch that is held out of one record
    drawable: bool = True  # the paths have several coordinates, none hidden, and no inputs
    rotate: bool = True
    test: Sequence[str | int] = ()
    separate: Sequence[int] = ()  # the recordings that were read as a test record
    reserve: bool = False  # sets the tuning set aside

    def __call__(self, sampling: Sampling) -> Split:
        if sampling.scored_on == "train" and not self.separate:
            return Split([], self._in_turn(self.families))
        if len(self.families) > 1 or self.test:
            return self._by_recording(sampling)
        if self.is_drawing(sampling):
            return Split([], self._in_turn(self.families))
        return self._in_time(sampling)

    @property
    def typical_length(self) -> int:
        """The median number of points of a recording."""
        return median_low(self.lengths[family[0]] for family in self.families)

    def checked(self, sampling: Sampling) -> Split:
        """The split, or a UserError for an amount that its pool cannot supply."""
        split, count = self(sampling), len(self.names)
        tuning = " for tuning" * (sampling.scored_on == "validation")
        if sampling.n_seq > split.most:
            have = f"{count} recording{'s' * (count > 1)}"
            have += f", {count - split.most} of them held out{tuning}" * (split.most < count)
            part = " To train on a part of one record, use n_points." * (len(self.families) == 1)
            raise UserError(
                f"n_seq={sampling.n_seq} is not allowed: the data has {have}. Use at most {split.most}.{part}"
            )
        if (sampling.n_points or 0) > split.most_points:
            raise UserError(
                f"n_points={sampling.n_points} is not allowed: {split.most_points:,} points are left to "
                f"train on{tuning} once some are held out. Use at most {split.most_points}."
            )
        return split

    def unused(self, split: Split, sampling: Sampling) -> list[Piece]:
        """Pieces of the pool that share nothing with what the run trains on: those it would take last."""
        trained = split.training(sampling)
        if split.in_time:
            free = sorted(self._outside(split.pool, trained), key=lambda piece: piece.points)
            length = max(piece.points for piece in split.scored)
            return [piece._replace(anchor=piece.stop).part(length) for piece in free[-1:]]
        paths = {piece.path for piece in trained}
        others = {family[0] for family in self.families if paths.isdisjoint(family)}
        free = self._outside([piece for piece in split.pool[::-1] if piece.path in others], trained)
        return ([piece for piece in free if piece.points == self.lengths[piece.path]] or free)[
            : sampling.n_eval
        ]

    def tuning_set(self, sampling: Sampling) -> list[Piece]:
        """All that runs with scored_on=validation may train on or be judged by, at any seed."""
        if len(self.families) > 1 or self.test:
            return [self._whole(family[0]) for family in self._tuning_families(sampling)]
        longest = max(self._record(), key=lambda piece: piece.points)
        points = max(longest.points // 4, TUNING_POINTS[0] if self.separate else 0)
        return [longest.part(min(points, TUNING_POINTS[1]))]

    def untested(self, paths: list[np.ndarray]) -> list[np.ndarray]:
        """The parts of the recordings that are no copies, and lie outside any test that the user named."""
        pieces = [self._whole(family[0]) for family in self._candidates()]
        free = self._outside(pieces, [*map(self._whole, self.named())])
        return [paths[piece.path][piece.start : piece.stop] for piece in free]

    def named(self) -> list[int]:
        """The recordings that the user chose as the test."""
        return sorted({*map(self._number, self.test), *self.separate})

    def longer_than(self, points: int) -> "Splitter":
        """The splitter without the recordings of so many points or fewer."""
        families = ([i for i in family if self.lengths[i] > points] for family in self.families)
        return replace(self, families=[family for family in families if family])

    def name_of(self, piece: Piece) -> str:
        name = self.names[piece.path]
        return name if piece.points == self.lengths[piece.path] else f"{name}[{piece.start}:{piece.stop}]"

    # Several recordings

    def _by_recording(self, sampling: Sampling) -> Split:
        named, rest = self.named(), self._candidates()
        tuning = self._tuning_families(sampling) if self.reserve or sampling.scored_on == "validation" else []
        if sampling.scored_on == "validation":
            judged = _turn(tuning, max(1, len(tuning) // 3), sampling.seed)
            pool = _shuffled(_without(tuning, judged), sampling, SPLIT)
            return self._apart([family[0] for family in judged], self._in_turn(pool), named)
        rest, test = _without(rest, tuning), []
        pool = _shuffled(rest, sampling, SPLIT)
        if not named:
            count = min(max(1, len(rest) // 4), sampling.n_eval)
            ring = self._clear_of(self._ring(rest, SPLIT), [family[0] for family in tuning])
            if not ring:
                raise UserError("Every recording overlaps those for tuning. Give the record as one path.")
            rotates = self.rotate or self.places
            test = _turn(ring, min(count, len(ring)), sampling.seed) if rotates else pool[:count]
        ordered = self._in_turn(_shuffled(tuning, sampling, SPLIT) + _without(pool, test))
        return self._apart(named or [family[0] for family in test], ordered)

    def _candidates(self) -> list[Family]:
        named = {*self.named()}
        return [family for family in self.families if named.isdisjoint(family)]

    def _tuning_families(self, sampling: Sampling) -> list[Family]:
        named = self.named()
        ring = self._clear_of(self._ring(self._candidates(), TUNING), named)
        if len(ring) < (2 if named else 3):
            raise UserError(
                "Tuning needs three different recordings or more: to train on, to validate on and to score. "
                f"The data has {len(self.families)}" + (", and data.test takes some." if self.test else ".")
            )
        count = max(2, min(len(ring) // 4, 2 * sampling.n_eval))
        while count < len(ring) // 2 and not self._clear_of(ring[count - 1 : count], ring[0]):
            count += 1  # windows: far enough for the first and the last to share nothing
        return ring[:count]

    def _ring(self, families: list[Family], stream: int) -> list[Family]:
        """The families in an order that is the same for every seed. A record's windows stay in order."""
        rank: dict[int, int] = {}
        shuffled = _shuffled(families, Sampling(), stream)
        for family in shuffled:
            rank.setdefault(self._place(family[0])[0], len(rank))
        return sorted(shuffled, key=lambda f: (rank[self._place(f[0])[0]], self._place(f[0])[1]))

    def _in_turn(self, families: list[Family]) -> list[Piece]:
        """The families' recordings, with the copies last."""
        return [self._whole(i) for layer in zip_longest(*families) for i in layer if i is not None]

    def _clear_of(self, families: list[Family], held: Sequence[int]) -> list[Family]:
        """The families that share no point with the recordings `held`."""
        if not self.places:
            return [family for family in families if family[0] not in held]
        free = {*self._outside([self._whole(family[0]) for family in families], [*map(self._whole, held)])}
        return [family for family in families if self._whole(family[0]) in free]

    def _apart(self, scored: list[int], pool: list[Piece], also: Sequence[int] = ()) -> Split:
        """The split, without windows that overlap a scored one. If all do, they are trimmed instead."""
        clear = {family[0] for family in self._clear_of(self.families, [*scored, *also])}
        kept = {i for family in self.families if family[0] in clear for i in family}
        firsts = {family[0] for family in self.families}
        free = [piece for piece in pool if piece.path in kept] or self._outside(
            [piece for piece in pool if piece.path in firsts], [*map(self._whole, [*scored, *also])]
        )
        if not free:
            cause = "data.test leaves" if self.test else "What is scored leaves"
            raise UserError(f"{cause} no recording to train on, other than copies. Name fewer in data.test.")
        return Split([*map(self._whole, scored)], free)

    def _number(self, name: str | int) -> int:
        if str(name) in self.names:
            return self.names.index(str(name))
        if isinstance(name, int) and name < len(self.names) and not any(map(str.isdigit, self.names)):
            return name
        shown = get_close_matches(str(name), self.names, 12, 0)
        raise UserError(
            f"data.test names {name}, and no recording is called so. "
            f"Use {', '.join(sorted(shown))}{', ...' * (len(shown) < len(self.names))}"
        )

    # One record

    def is_drawing(self, sampling: Sampling) -> bool:
        """Whether there is a single path that is trained on whole, as the paper's drawing is."""
        points = self.lengths[self.families[0][0]]
        splits = sampling.n_points or self.separate or self.reserve or sampling.scored_on != "test"
        is_one = len(self.families) == 1 and not self.test
        return is_one and not splits and points <= (LONGEST_DRAWING if self.drawable else SHORTEST_RECORD)

    def _record(self) -> list[Piece]:
        """What is left of the record beside a named test."""
        left = self._outside([self._whole(self.families[0][0])], [*map(self._whole, self.separate)], self.gap)
        if not left:
            raise UserError(
                "The test record leaves no point to train on. Check data.test_rows and data.test_path."
            )
        return left

    def _in_time(self, sampling: Sampling) -> Split:
        record, scored = self._record(), [*map(self._whole, self.separate)]
        tuning = self.tuning_set(sampling) if self.reserve or sampling.scored_on == "validation" else []
        if sampling.scored_on == "validation":
            scored = [_stretch(tuning[0], 3, sampling.seed, "The part of the record that tuning may use")]
            gap = min(self.gap, scored[0].points // 4)
            return Split(scored, _from_anywhere(self._outside(tuning, scored, gap), sampling), True)
        if not scored:
            [free] = self._outside(record, tuning, self.gap)
            count = min(max(STRETCHES[0], free.points // STRETCH_POINTS), STRETCHES[1])
            scored = [_stretch(free, count, sampling.seed, "The record")]
            record = self._outside(record, scored, self.gap)
        if tuning:
            return Split(scored, _from_anywhere(tuning, sampling) + self._outside(record, tuning, 0), True)
        return Split(scored, _from_anywhere(record, sampling), True)

    # Both

    def _whole(self, path: int) -> Piece:
        return Piece(path, 0, self.lengths[path])

    def _place(self, path: int) -> tuple[int, int]:
        return self.places.get(path, (path, 0))

    def _outside(self, pieces: list[Piece], held: list[Piece], gap: int | None = None) -> list[Piece]:
        """The parts of `pieces` that lie at least `gap` points from all of `held`."""
        gap, spans = self.gap if gap is None else gap, dict[int, list[tuple[int, int]]]()
        for piece in held:
            record, offset = self._place(piece.path)
            spans.setdefault(record, []).append((offset + piece.start - gap, offset + piece.stop + gap))
        found = []
        for piece in pieces:
            (record, offset), parts = self._place(piece.path), [piece]
            for start, stop in spans.get(record, ()):
                parts = [side for part in parts for side in part.without(start - offset, stop - offset)]
            found += [part for part in parts if part.points > 1]
        return found


def _stretch(piece: Piece, count: int, seed: int, what: str) -> Piece:
    """One of `count` equal stretches: the last for seed 0, and the one before it for each next seed."""
    if piece.points < 4 * count:
        raise UserError(f"{what} has {piece.points} points, too few to split in time. Record more.")
    turn = count - 1 - seed % count
    start, stop = (piece.start + piece.points * k // count for k in (turn, turn + 1))
    return piece._replace(start=start, stop=stop)


def _from_anywhere(pieces: list[Piece], sampling: Sampling) -> list[Piece]:
    """The pieces, beginning at a point that the seed draws."""
    at = int(sampling.stream(SPLIT).integers(sum(piece.points for piece in pieces)))
    for i, piece in enumerate(pieces):
        if at < piece.points:
            return [piece._replace(anchor=piece.start + at), *pieces[i + 1 :], *pieces[:i]]
        at -= piece.points
    raise AssertionError("the point lies in one of the pieces")


def _turn(ring: list[Family], count: int, seed: int) -> list[Family]:
    """This seed's fold, of disjoint folds that hold at most `count` families and differ by one at most."""
    folds = -(-len(ring) // count)
    start, stop = (-(-len(ring) * k // folds) for k in (seed % folds, seed % folds + 1))
    return ring[start:stop]


def _shuffled(families: list[Family], sampling: Sampling, stream: int) -> list[Family]:
    return [families[i] for i in sampling.stream(stream).permutation(len(families))]


def _without(families: list[Family], others: list[Family]) -> list[Family]:
    gone = {family[0] for family in others}
    return [family for family in families if family[0] not in gone]
