"""Parts of recordings, and how a run takes its amount from them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from gil_lightning.data.sampling import Sampling
from gil_lightning.utils.rules import MAX_STEPS


class Piece(NamedTuple):
    """The points [start, stop) of a recording."""

    path: int
    start: int
    stop: int
    anchor: int = 0  # where a part of it begins

    @property
    def points(self) -> int:
        return self.stop - self.start

    def part(self, points: int) -> "Piece":
        """A part of so many points, from the anchor to the end and then back. It holds smaller parts."""
        start = max(self.start, min(self.anchor, self.stop - points))
        return self._replace(start=start, stop=min(self.stop, start + points))

    def without(self, start: int, stop: int) -> list["Piece"]:
        sides = self._replace(stop=min(self.stop, start)), self._replace(start=max(self.start, stop))
        return [side for side in sides if side.points > 0]


@dataclass(frozen=True)
class Split:
    """One seed's division of the data. It does not depend on the amount that is trained on."""

    scored: list[Piece]  # empty where nothing is held out
    pool: list[Piece]  # what may be trained on, in the order in which it is taken
    in_time: bool = False  # the pool is what is left of one record, and counts as one trajectory

    @property
    def most(self) -> int:
        return 1 if self.in_time else len(self.pool)

    @property
    def most_points(self) -> int:
        return sum(piece.points for piece in self.pool)

    def training(self, sampling: Sampling) -> list[Piece]:
        """What a run trains on. A last part that holds no more than the context is left out."""
        if sampling.n_points is None:
            taken = (
                self.pool if self.in_time or sampling.scored_on == "train" else self.pool[: sampling.n_seq]
            )
        else:
            taken, left = [], sampling.n_points
            for piece in self.pool:
                taken += [piece.part(left)] * (left > 0)
                left -= piece.points
        pieces = [part for piece in (_joined(taken) if self.in_time else taken) for part in _limited(piece)]
        return [piece for piece in pieces if piece.points > sampling.warm_up] or pieces


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Pieces of one record, with those that touch made one."""
    found: list[Piece] = []
    for piece in sorted(pieces):
        if found and found[-1].stop == piece.start:
            found[-1] = found[-1]._replace(stop=piece.stop)
        else:
            found.append(piece)
    return found


def _limited(piece: Piece) -> list[Piece]:
    """The piece in equal parts of at most MAX_STEPS steps, which is what an engine takes."""
    count = -(-piece.points // (MAX_STEPS + 1))
    ends = [piece.start + piece.points * k // count for k in range(count + 1)]
    return [piece._replace(start=start, stop=stop) for start, stop in pairwise(ends)]
