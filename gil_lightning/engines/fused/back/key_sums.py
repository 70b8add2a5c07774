"""The gradients of attention's keys and values where the lanes are steps: sums over the lanes' queries."""

from typing import Any

from gil_lightning.engines.fused.back.code import Vec
from gil_lightning.engines.fused.back.machine import LANES, REGISTERS
from gil_lightning.engines.fused.back.routine import Array, Routine
from gil_lightning.engines.fused.back.shuffles import ACROSS_FOURS, WITHIN_FOURS, sum_each, transpose

FOURS = LANES // 4
FEATURES = 5  # of a key, that are added to at once


class KeySums:
    """For each key, `width` sums over all queries of a weight times a factor of that query.

    The weights are turned, four keys by four queries, which is cheap. Each four keys then gather a vector of
    partial sums, which is folded when all blocks have added to it.
    """

    @staticmethod
    def vectors(blocks: Any, width: int) -> Any:
        return (blocks * FOURS + 4) * width

    def __init__(self, code: Routine, scratch: str, blocks: Any, width: int) -> None:
        self.code, self._factors = code, Array(code, scratch, LANES, 0, (4, 1))
        self._sums = Array(code, scratch, LANES, 4 * width, (width, 1))
        with code.loop(0, blocks * FOURS) as four:
            for d in range(width):
                self._sums.set(four, d, value=code.vec(0))

    def set_factor(self, d: Any, factor: Vec) -> None:
        """That of the block at hand."""
        for u, each in enumerate(transpose([factor] * 4, WITHIN_FOURS)):
            self._factors.set(d, u, value=each)

    def add(self, place: Any, weights: list[Vec], first: int, count: int) -> None:
        """Adds the weights of the keys from `place` on, to `count` sums from the one numbered `first`."""
        turned = [transpose(weights[u : u + 4], WITHIN_FOURS) for u in range(0, len(weights), 4)]
        for tile in self.code.tiles(count, min(FEATURES, (REGISTERS - len(weights) - 2) // len(turned))):
            places = [(i, first + d) for d, _ in tile for i in range(len(turned))]
            sums = {(i, d): self._sums.get(place // 4 + i, d) for i, d in places}
            for u in range(4):
                factors = {first + d: self._factors.get(first + d, u) for d, _ in tile}
                sums = {(i, d): turned[i][u].fma(factors[d], total) for (i, d), total in sums.items()}
            for (i, d), total in sums.items():
                self._sums.set(place // 4 + i, d, value=total)

    def total(self, block: Any, d: Any) -> Vec:
        """One sum of each of a block's keys."""
        return sum_each([self._sums.get(block * FOURS + i, d) for i in range(FOURS)], ACROSS_FOURS)
