"""After the backward pass: each run's gradient is gathered from its lanes, and AdamW takes a step.

A run's state is four rows: weights, the two moments, and the gradient. A row is one vector, whose first lane
carries the loss, then the shared weights, then those of each trajectory.
"""

from typing import Any

from gil_lightning.engines.adam import CLIP_GUARD
from gil_lightning.engines.fused.back.code import Code, Variable
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.back.shuffles import sum_each, transpose

ROWS = 4
RUN = ("first lane", "end lane", "length")  # a run's record; the length is that of its rows
COEFFICIENTS = 7  # as `AdamPlan.coefficients` gives them


def _row(code: Code, frame: dict[str, Any], run: Any, row: int) -> str:
    return code.at(frame["state"], frame["stride"] * (run * ROWS + row))


def spread_weights(code: Code, frame: dict[str, Any], shared: int) -> None:
    """Gives each lane the weights of its run."""
    rows = [_row(code, frame, code.integer(frame["owners"], lane), 0) for lane in range(LANES)]
    with code.loop(LANES, shared, LANES) as first:
        for i, vector in enumerate(transpose([code.load(row, first) for row in rows])):
            code.store(frame["weights"], vector, (first + i) * LANES)


def _taken(code: Code, pointer: str, index: Any) -> Any:
    value = code.load(pointer, index)
    code.store(pointer, code.vec(0), index)
    return value


def add_trajectory(code: Code, frame: dict[str, Any], shared: int) -> None:
    """Adds one trajectory's gradient to its run's, where the lanes are features."""
    total = _row(code, frame, 0, 3)
    with code.loop(0, shared, LANES) as first:
        code.store(total, code.load(total, first) + _taken(code, frame["gradients"], first), first)


def add_lanes(code: Code, frame: dict[str, Any], shared: int, in_order: bool) -> None:
    """Adds up each run's lanes. With `in_order`, the bits do not depend on which lanes it has."""
    turned = code.stack(LANES)
    with code.loop(0, shared, LANES) as first:
        square = [_taken(code, frame["gradients"], (first + i) * LANES) for i in range(LANES)]
        if not in_order:
            return code.store(_row(code, frame, 0, 3), sum_each(square), first)
        for lane, vector in enumerate(transpose(square)):
            code.store(turned, vector, lane * LANES)
        with code.loop(0, frame["run count"]) as run:
            total = Variable(code, code.load(_row(code, frame, run, 3), first))
            first_lane, end_lane = (code.integer(frame["runs"], run * len(RUN) + i) for i in range(2))
            with code.loop(first_lane, end_lane) as lane:
                total.value += code.load(turned, lane * LANES)
            code.store(_row(code, frame, run, 3), total.value, first)


def adam(code: Code, frame: dict[str, Any], epoch: Any) -> None:
    """Emits the update of `AdamPlan.coefficients`, which leaves the gradient at zero."""
    with code.loop(0, frame["run count"]) as run:
        record, end = epoch * frame["run count"] + run, code.integer(frame["runs"], run * len(RUN) + 2)
        keep, rate, unbias, take1, take2, eps, clip = (
            code.load(frame["coefficients"], record * COEFFICIENTS + i, 1) for i in range(COEFFICIENTS)
        )
        weights, means, squares, gradients = (_row(code, frame, run, row) for row in range(ROWS))
        code.store(frame["losses"], _taken(code, gradients, 0), record, 1)
        norm = Variable(code, 0)
        with code.loop(LANES, end, LANES) as i:
            g = code.load(gradients, i)
            norm.value = g.fma(g, norm.value)
        factor = clip / (sum_each([norm.value] * LANES).call("sqrt") + CLIP_GUARD)
        factor = (clip < float("inf")).choose((factor > 1).choose(1, factor), 1)
        with code.loop(LANES, end, LANES) as i:
            g, mean, square = _taken(code, gradients, i) * factor, code.load(means, i), code.load(squares, i)
            mean, square = (g - mean).fma(take1, mean), g.fma(g, -square).fma(take2, square)
            change = mean / square.call("sqrt").fma(unbias, eps)
            for row, value in (
                (means, mean),
                (squares, square),
                (weights, change.fma(-rate, code.load(weights, i) * keep)),
            ):
                code.store(row, value, i)
