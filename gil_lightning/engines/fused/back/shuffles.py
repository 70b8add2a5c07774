"""Turning a square of LANES vectors about its diagonal."""

from gil_lightning.engines.fused.back.code import Vec
from gil_lightning.engines.fused.back.machine import LANES

STAGES = range(LANES.bit_length() - 1)
WITHIN_FOURS, ACROSS_FOURS = STAGES[:2], STAGES[2:]


def _evens_and_odds(vectors: list[Vec], stage: int) -> list[list[Vec]]:
    """Two stages pick lanes within fours, and the later ones pick whole fours: one cheap shuffle each."""
    if stage < 2:
        even = [four + lane for four in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
    else:
        even = [four + lane for four in range(0, 2 * LANES, 8) for lane in range(4)]
    odd, code = [lane + (1 if stage < 2 else 4) for lane in even], vectors[0].code
    pairs = zip(vectors[::2], vectors[1::2], strict=True)
    return [[Vec(code, code.shuffle(x, y, picks)) for picks in (even, odd)] for x, y in pairs]


def sum_each(vectors: list[Vec], stages: range = STAGES) -> Vec:
    """Lane i of the result is the sum of the i-th vector.

    `ACROSS_FOURS` takes LANES / 4 vectors, and the result's i-th four lanes are the sum of the i-th's fours.
    """
    for stage in stages:
        vectors = [even + odd for even, odd in _evens_and_odds(vectors, stage)]
    return vectors[0]


def transpose(vectors: list[Vec], stages: range = STAGES) -> list[Vec]:
    """`WITHIN_FOURS` takes four vectors, and turns each square of four lanes on its own."""
    for stage in stages:
        evens, odds = zip(*_evens_and_odds(vectors, stage), strict=True)
        vectors = [*evens, *odds]
    return vectors
