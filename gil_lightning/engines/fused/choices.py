"""What the lanes should hold, and whether compiling pays. The limits come from `make bench`."""

import math
from collections.abc import Sequence

from gil_lightning.engines.fused.back.machine import AVX512, LANES
from gil_lightning.engines.fused.front.capture import Captured
from gil_lightning.engines.fused.groups import queues
from gil_lightning.engines.fused.schedule import Lanes

MOST_SHARED = 8000  # multiply-adds a step. Beyond, a copy of the weights for each lane leaves the cache
LONG_ATTENTION = 512  # steps. Beyond, the keys of a vector of trajectories leave the cache
WIDEST = 200_000
# Where a vector of one run's trajectories costs 1: a trajectory by its features, what the longest of
# those waits besides, a vector that starts trajectories at any step, and a vector of many runs.
BY_FEATURES, WAITING, QUEUED, SHARED = (0.16, 0.06, 1.1, 1.8) if AVX512 else (0.22, 0.05, 1.1, 1.4)


def _products(captured: Captured) -> int:
    """The multiply-adds of one step's linear layers."""
    return sum(
        node.size * node.args[0].places.shape[1] for node in captured.leaves("linear") if node.stepwise
    )


def _by_features(captured: Captured, lengths: Sequence[int]) -> float:
    needs_vectors = any(map(captured.leaves, ("attend", "pairs", "lookup", "call")))
    return math.inf if needs_vectors else BY_FEATURES * sum(lengths) + WAITING * max(lengths)


def in_vectors(captured: Captured, lengths: Sequence[int]) -> int:
    """How many trajectories get a lane. The remainder, too few to pay for another vector, go by features."""
    left = lengths[(filled := len(lengths) // LANES * LANES) :]
    return filled if filled and left and _by_features(captured, left) < max(left) else len(lengths)


def _costs_alone(captured: Captured, lengths: Sequence[int]) -> dict[Lanes, float]:
    """The cost of each use of the lanes, in steps of a vector. A vector runs to its longest."""
    remainder = lengths[(laid := in_vectors(captured, lengths)) :]
    by_vectors = sum(max(lengths[first : first + LANES]) for first in range(0, laid, LANES))
    costs = {
        Lanes.TRAJECTORIES: by_vectors + (_by_features(captured, remainder) if remainder else 0),
        Lanes.FEATURES: _by_features(captured, lengths),
    }
    if len(lengths) > LANES and not (captured.tells_trajectories_apart or captured.leaves("attend")):
        costs[Lanes.QUEUES] = QUEUED * sum(lengths[lanes[0][0]] for lanes in queues(lengths))
    return costs


def _cheapest(captured: Captured, lengths: Sequence[int]) -> Lanes:
    costs = _costs_alone(captured, lengths)
    return min(costs, key=costs.__getitem__)


def lanes_alone(captured: Captured, lengths: Sequence[int]) -> Lanes:
    """What the lanes hold for one run on trajectories of those lengths."""
    return _cheapest(captured, lengths) if captured.is_recurrent else Lanes.STEPS


def lanes_to_generate(captured: Captured, count: int, steps: int) -> Lanes:
    """What the lanes hold while so many trajectories are generated."""
    attends = captured.leaves("attend") and not any(map(captured.leaves, ("pairs", "lookup", "call")))
    if attends and steps > LONG_ATTENTION and not captured.draws:
        return Lanes.FEATURES
    return _cheapest(captured, [1] * count)


def sharing_pays(captured: Captured, counts: list[int]) -> bool:
    """Whether runs of so many trajectories are faster in one vector than each alone."""
    if len(counts) == 1 or not captured.is_recurrent or _products(captured) > MOST_SHARED:
        return False
    if captured.leaves("call"):  # it reads one lane's weights
        return False
    return sum(min(_costs_alone(captured, [1] * count).values()) for count in counts) > SHARED


def beats_torch(captured: Captured) -> bool:
    return _products(captured) <= WIDEST
