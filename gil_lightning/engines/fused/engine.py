"""The `fused` engine: it traces each learner, compiles what it finds, checks that, and trains."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from gil_lightning.engines.base import Learner, Unsupported
from gil_lightning.engines.fused import choices
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.check import check
from gil_lightning.engines.fused.front.capture import Captured, Task, capture
from gil_lightning.engines.fused.lane_group import LaneGroup, layout_of
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.engines.quasi_newton import QuasiNewton


def _captured(learner: Learner) -> Captured:
    _, points, columns = learner.batch.points.shape
    return capture(Task(learner.predictor, columns, learner.objective, learner.input_noise), points - 1)


def _count(learner: Learner) -> int:
    return len(learner.batch.points)


def _alone(learner: Learner, captured: Captured) -> LaneGroup:
    return LaneGroup([learner], [captured], choices.lanes_alone(captured, learner.batch.lengths.tolist()))


def _lane_groups(captured: dict[Learner, Captured]) -> list[LaneGroup]:
    """Groups the learners, so that runs with the same graph share vectors where that pays."""
    vectors: dict[Any, list[list[Learner]]] = defaultdict(list)
    for learner in sorted(captured, key=_count, reverse=True):
        like = vectors[captured[learner].fingerprint, layout_of(learner)]
        room = (each for each in like if sum(map(_count, [*each, learner])) <= LANES)
        if (vector := next(room, None)) is None:
            like.append(vector := [])
        vector.append(learner)
    lane_groups = []
    for vector in (each for like in vectors.values() for each in like):
        if choices.sharing_pays(captured[vector[0]], list(map(_count, vector))):
            lane_groups.append(LaneGroup(vector, [captured[learner] for learner in vector], Lanes.RUNS))
        else:
            lane_groups += [_alone(learner, captured[learner]) for learner in vector]
    return lane_groups


class FusedEngine:
    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        if device.type != "cpu":
            raise Unsupported("it compiles for the CPU only")
        self.learners, self.lane_groups = (
            learners,
            _lane_groups({learner: _captured(learner) for learner in learners}),
        )
        for lane_group in self.lane_groups:
            check(lane_group)

    @staticmethod
    def refusal(learner: Learner) -> str | None:
        """Why it cannot be compiled, as far as tracing shows."""
        try:
            _captured(learner)
        except Unsupported as reason:
            return str(reason)
        return None

    @staticmethod
    def is_faster(learner: Learner, if_refused: bool = False) -> bool:
        """Whether it trains the learner faster than the `torch` engine does."""
        try:
            return choices.beats_torch(_captured(learner))
        except Unsupported:
            return if_refused

    @staticmethod
    def lanes(learner: Learner) -> int:
        """How many trajectories of such runs should be handed over together."""
        shares = not FusedEngine.refusal(learner) and choices.sharing_pays(_captured(learner), [1] * LANES)
        return LANES if shares else 1

    def minimise(self, method: QuasiNewton, count: int) -> np.ndarray:
        [lane_group] = self.lane_groups
        return lane_group.minimise(method, count)

    def advance(self, until: int) -> list[np.ndarray]:
        new = {}
        for lane_group in self.lane_groups:
            longest = max(int(learner.batch.lengths.max()) for learner in lane_group.learners)
            for learner, captured, (losses, state) in zip(
                lane_group.learners, lane_group.captured, lane_group.advance(until), strict=True
            ):
                has_idled = learner.batch.lengths.max() < longest  # where it may have overflowed
                if has_idled and not state.isfinite().all() and learner.read().isfinite().all():
                    [(losses, state)] = _alone(learner, captured).advance(until)
                learner.write(state, learner.step + len(losses))
                new[learner] = losses
        return [new[learner] for learner in self.learners]
