"""Attention's products where the lanes are steps, taken four keys at a time.

A row has a vector of a block's queries for each key. Turned, each four of its vectors hold four keys side by
side: the u-th has them for the queries u, u + 4 and so on. One load of a key's feature then serves four
multiply-adds, and the sums over the keys and over the queries need shuffles only at their ends.
"""

from collections.abc import Callable
from typing import Any

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.machine import AVX512, LANES
from gil_lightning.engines.fused.back.routine import Array, Routine
from gil_lightning.engines.fused.back.shuffles import ACROSS_FOURS, WITHIN_FOURS, sum_each, transpose

FOURS = LANES // 4
FEATURES = 5 if AVX512 else 3  # at once, each in four registers
Feature = Callable[[Any], Vec]  # gives one of the block's queries, by its number
Put = Callable[[Any, Vec], None]  # is given each feature's number and its sum


def key_address(keys: Callable[[Any], Array], head: Any, place: Any, d: Any) -> tuple[str, Any]:
    """The pointer and the index of one feature of the key at that place. The next keys' follow it."""
    array, lane = keys(place // LANES), place & (LANES - 1)
    return array.pointer, array.index((head, d)) * LANES + lane


def turned(four: list[Vec]) -> list[Vec]:
    """Turning them again gives them back."""
    return transpose(four, WITHIN_FOURS)


def spread(feature: Vec) -> list[Vec]:
    """A feature of the queries, as it meets four turned vectors."""
    return turned([feature] * 4)


class KeySums:
    """For each key, `width` sums over all queries. Each four keys gather a vector of partial sums."""

    @staticmethod
    def vectors(blocks: Any, width: int) -> Any:
        return blocks * FOURS * width

    def __init__(self, code: Routine, scratch: str, blocks: Any, width: int) -> None:
        self.width, self._sums = width, Array(code, scratch, LANES, 0, (width, 1))
        with code.loop(0, self.vectors(blocks, width)) as i:
            self._sums.write(i, code.vec(0))

    def add(self, place: Any, d: Any, weights: list[Vec], factors: list[Vec]) -> None:
        """Adds turned weights times a spread feature, for the four keys from `place` on."""
        total = self._sums.get(place // 4, d)
        for weight, factor in zip(weights, factors, strict=True):
            total = weight.fma(factor, total)
        self._sums.set(place // 4, d, value=total)

    def total(self, block: Any, d: Any) -> Vec:
        """One sum of each of a block's keys."""
        return sum_each([self._sums.get(block * FOURS + i, d) for i in range(FOURS)], ACROSS_FOURS)


class Fours:
    """The keys of one head that a block's queries see, from the place `first` on."""

    def __init__(self, code: Routine, head: Any, first: Any, block: Any) -> None:
        self.code, self.head, self.first, self.end = code, head, first, (block + 1) * LANES

    def each(self, count: int = 1) -> Any:
        """A loop over the places, `count` fours at a time."""
        return self.code.loop(self.first & -4 * count, self.end, 4 * count)

    def key(self, keys: Callable[[Any], Array], place: Any, d: Any, later: int = 0) -> Vec:
        """A feature of the four keys from `place` on, or of a `later` four in their block."""
        pointer, index = key_address(keys, self.head, place, d)
        return self.code.repeated(pointer, index + 4 * later, 4)

    @staticmethod
    def get(row: Array, place: Any) -> list[Vec]:
        return [row.get(place + u) for u in range(4)]

    @staticmethod
    def set(row: Array, place: Any, four: list[Vec]) -> None:
        for u, each in enumerate(four):
            row.set(place + u, value=each)

    def turn(self, row: Array) -> None:
        with self.each() as place:
            self.set(row, place, turned(self.get(row, place)))

    def products(self, row: Array, feature: Feature, keys: Callable[[Any], Array], width: int) -> None:
        """Fills a row, not turned, with the dot products of the queries and the keys."""
        with self.each(FOURS) as place:
            sums = [[Variable(self.code, 0) for _ in range(4)] for _ in range(FOURS)]
            with self.code.loop(0, width) as d:
                factors = spread(feature(d))
                for later, four in enumerate(sums):
                    _add(four, factors, self.key(keys, place, d, later))
            for later, four in enumerate(sums):
                self.set(row, place + 4 * later, turned([each.value for each in four]))

    def sum_over_keys(self, row: Array, keys: Callable[[Any], Array], width: int, put: Put) -> None:
        """Sums the keys' features by the weights of a turned row."""
        for tile in self.code.tiles(width, FEATURES):
            sums = [[Variable(self.code, 0) for _ in range(4)] for _ in tile]
            with self.each() as place:
                features = [self.key(keys, place, d) for d, _ in tile]
                for u, column in enumerate(zip(*sums, strict=True)):
                    _add(column, features, row.get(place + u))
            for (d, _), four in zip(tile, sums, strict=True):
                put(d, sum_each([each.value for each in four], WITHIN_FOURS))

    def sum_over_queries(self, row: Array, feature: Feature, sums: KeySums) -> None:
        """Adds the queries' features, by the weights of a turned row, to the keys' sums."""
        for tile in self.code.tiles(sums.width, FEATURES):
            factors = [spread(feature(d)) for d, _ in tile]
            with self.each() as place:
                weights = self.get(row, place)
                for (d, _), four in zip(tile, factors, strict=True):
                    sums.add(place, d, weights, four)


def _add(sums: Any, terms: list[Vec], factor: Vec) -> None:
    for total, term in zip(sums, terms, strict=True):
        total.value = term.fma(factor, total.value)
