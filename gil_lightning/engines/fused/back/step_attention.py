"""Causal attention one step at a time, for a model that is fed its own predictions.

The lanes are trajectories. Only the log of the softmax's sum is kept, and the scores are worked out again.
"""

from typing import Any

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.formulas import LOG2_E, absorb, dot, exp2, fraction, log
from gil_lightning.engines.fused.back.routine import Routine
from gil_lightning.engines.fused.graph import Node


class _Head:
    def __init__(self, code: Routine, node: Node, head: Any) -> None:
        self.code, self.node, self.head, (window, self.scale) = code, node, head, node.detail
        (self.heads, self.size), self.out = node.args[0].places.shape, node.args[2].places.shape[1]
        self.now, q = code.given("block"), code.here(node.args[0])
        self.steps = code.whole("smax", self.now + 1 - window, 0) if window else 0, self.now + 1
        self.q = [q.get(head, d) * (self.scale * LOG2_E) for d in range(self.size)]

    def row(self, which: int, step: Any) -> list[Vec]:
        view = self.node.args[which]
        array = self.code.anywhere(view)(step)
        return [array.get(self.head, d) for d in range(view.places.shape[1])]

    def kept(self, weight: Vec, step: Any) -> Vec:
        if len(self.node.args) == 3:
            return weight
        code, (keys, rate) = self.code, map(self.code.here, self.node.args[3:])
        draw = absorb(keys.get(self.head), code.integers(step))
        return (fraction(draw) < rate.get(0)).choose(0, weight)


def attend(code: Routine, nodes: list[Node]) -> None:
    [node] = nodes
    with code.loop(0, len(node.args[0].places)) as h:
        head, y, top, total = _Head(code, node, h), code.node(node), Variable(code, -1e38), Variable(code, 0)
        with code.loop(*head.steps) as step:
            score = dot(head.q, head.row(1, step))
            top.value = (top.value < score).choose(score, top.value)
        sums = [Variable(code, 0) for _ in range(head.out)]
        with code.loop(*head.steps) as step:
            weight = exp2(dot(head.q, head.row(1, step)) - top.value)
            total.value += weight
            weight = head.kept(weight, step)
            for each, value in zip(sums, head.row(2, step), strict=True):
                each.value = weight.fma(value, each.value)
        inverse = 1 / total.value
        y.write(head.heads * head.out + h, log(total.value).fma(LOG2_E, top.value))
        for d, each in enumerate(sums):
            y.write(h * head.out + d, each.value * inverse)


def attend_back(code: Routine, nodes: list[Node]) -> None:
    """Adds to the gradients of earlier steps' keys and values, which start at zero."""
    [node] = nodes
    forward, result = node.args[-2].node, code.anywhere(node.whole)
    with code.loop(0, len(forward.args[0].places)) as h:
        head, y = _Head(code, forward, h), code.node(forward)
        heads, size, out = head.heads, head.size, head.out
        dy = [code.here(node.args[-1]).get(h, d) for d in range(out)]
        along, top = -dot(dy, [y.read(h * out + d) for d in range(out)]), y.read(heads * out + h)
        dq = [Variable(code, 0) for _ in range(size)]
        with code.loop(*head.steps) as step:
            k, then = head.row(1, step), result(step)
            weight = exp2(dot(head.q, k) - top)
            kept = head.kept(weight, step)
            d_score = dot(dy, head.row(2, step)).fma(kept, weight * along)
            for each, key in zip(dq, k, strict=True):
                each.value = d_score.fma(key, each.value)
            for first, factor, values in (
                ((heads + h) * size, d_score * (1 / LOG2_E), head.q),
                (2 * heads * size + h * out, kept, dy),
            ):
                for d, value in enumerate(values):
                    then.set(first + d, value=factor.fma(value, then.get(first + d)))
        for d, each in enumerate(dq):
            result(head.now).set(h * size + d, value=each.value * head.scale)
