"""One seed's search for its crossing: the amount of data to try next, given those tried so far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gil_lightning.question.estimate import crossing

KEYS = {"trajectories": "n_seq", "points": "n_points"}  # the setting that holds an amount of each unit
FIRST = {"trajectories": 1, "points": 64}
CLIMB = 4  # the amount grows by this factor until the goal is met
CONFIRM = 2  # a crossing counts once the goal also holds at this many times the amount
RESOLUTION = 8  # amounts of points in each doubling, so neighbours are 9% apart
CURVE = 5  # amounts that a seed which never crosses runs at least, for extrapolating its learning curve


@dataclass(frozen=True)
class Grid:
    """The amounts that a search may try. Apart from its two ends, it is the same for all seeds and models."""

    unit: str  # trajectories or points
    least: int
    most: int
    is_capped: bool = False  # `most` comes from a setting, and the data has more
    resolution: int = RESOLUTION

    @cached_property
    def amounts(self) -> list[int]:
        if self.unit == "trajectories":
            return list(range(self.least, self.most + 1))
        steps = range(self.resolution * self.most.bit_length())
        rounded = {round(2 ** (step / self.resolution)) for step in steps}
        return sorted({self.least, self.most, *(one for one in rounded if self.least < one < self.most)})

    def powers(self, factor: int) -> list[int]:
        """The powers of `factor` between the ends."""
        powers = (factor**i for i in range(self.most.bit_length()))
        return [power for power in powers if self.least <= power < self.most]


def next_amount(curve: Mapping[int, bool], grid: Grid) -> int | None:
    """The amount that a seed should train on next, or None when its search has ended.

    `curve` says for each amount tried whether the goal was met. The search climbs until it is, confirms that
    at a larger amount, and bisects the gap above the last miss. A later miss makes it go on from there.
    """
    found = crossing(curve)
    if math.isinf(found.met):
        if found.missed < grid.most:
            rungs = (rung for rung in grid.powers(CLIMB) if rung >= FIRST[grid.unit])
            return next((rung for rung in rungs if rung > found.missed), grid.most)
        skipped = [amount for amount in grid.powers(2) if amount not in curve]
        return skipped[-1] if skipped and len(curve) < CURVE else None
    gap = [amount for amount in grid.amounts if found.missed < amount < found.met]
    confirming = next((amount for amount in grid.amounts if amount >= CONFIRM * found.met), grid.most)
    may_confirm_itself = gap and found.met > CONFIRM * found.missed  # if the crossing lies low in the gap
    if max(curve) < confirming and not may_confirm_itself:
        return confirming
    middle = math.sqrt(max(found.missed, grid.least) * found.met)
    return min(gap, key=lambda amount: abs(math.log(amount / middle)), default=None)
