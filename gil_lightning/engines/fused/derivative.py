"""The backward pass, as more nodes of the same graph."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from gil_lightning.engines.fused.graph import (
    Graph,
    Node,
    View,
    in_order_of_appearance,
    ordered,
    reachable,
    write,
)

FLAT = {"stop", "lt", "le", "eq", "floor", "absorb", "fraction"}  # nothing flows back through these


def _tie(m: Any, d: View, x: View, other: View) -> View:
    """The share of the larger of two, which is half where they are equal."""
    return m("where", m("lt", other, x), d, m("where", m("eq", x, other), m("mul", d, 0.5), 0))


# For each operand, its gradient from: m(op, *operands), d (the result's), y (the result) and the operands.
SLOPES: dict[str, list[Callable[..., View] | None]] = {
    "copy": [lambda m, d, y, x: d],
    "add": [lambda m, d, y, a, b: d, lambda m, d, y, a, b: d],
    "sub": [lambda m, d, y, a, b: d, lambda m, d, y, a, b: m("mul", d, -1)],
    "mul": [lambda m, d, y, a, b: m("mul", d, b), lambda m, d, y, a, b: m("mul", d, a)],
    "div": [
        lambda m, d, y, a, b: m("div", d, b),
        lambda m, d, y, a, b: m("mul", m("div", d, b), m("mul", y, -1)),
    ],
    "exp": [lambda m, d, y, x: m("mul", d, y)],
    "expm1": [lambda m, d, y, x: m("mul", d, m("add", y, 1))],
    "log": [lambda m, d, y, x: m("div", d, x)],
    "log1p": [lambda m, d, y, x: m("div", d, m("add", x, 1))],
    "tanh": [lambda m, d, y, x: m("mul", d, m("sub", 1, m("mul", y, y)))],
    "sigmoid": [lambda m, d, y, x: m("mul", d, m("sub", y, m("mul", y, y)))],
    "softplus": [lambda m, d, y, x: m("mul", d, m("sigmoid", x))],
    "relu": [lambda m, d, y, x: m("where", m("le", y, 0), 0, d)],
    "sqrt": [lambda m, d, y, x: m("div", d, m("add", y, y))],
    "sin": [lambda m, d, y, x: m("mul", d, m("cos", x))],
    "cos": [lambda m, d, y, x: m("mul", d, m("mul", m("sin", x), -1))],
    "atan": [lambda m, d, y, x: m("div", d, m("add", m("mul", x, x), 1))],
    "erf": [
        lambda m, d, y, x: m("mul", m("mul", d, 2 / math.pi**0.5), m("exp", m("mul", m("mul", x, -1), x)))
    ],
    "erfinv": [lambda m, d, y, x: m("mul", m("mul", d, math.pi**0.5 / 2), m("exp", m("mul", y, y)))],
    "abs": [lambda m, d, y, x: m("mul", d, m("sub", m("lt", 0, x), m("lt", x, 0)))],
    "pow": [lambda m, d, y, x, p: m("mul", m("mul", d, p), m("pow", x, m("sub", p, 1))), None],
    "tangent": [lambda m, d, y, x, slope: m("mul", d, slope), None],  # zero, with that slope
    "maximum": [lambda m, d, y, a, b: _tie(m, d, a, b), lambda m, d, y, a, b: _tie(m, d, b, a)],
    "minimum": [lambda m, d, y, a, b: _tie(m, d, b, a), lambda m, d, y, a, b: _tie(m, d, a, b)],
    "where": [
        None,
        lambda m, d, y, c, a, b: m("where", c, d, 0),
        lambda m, d, y, c, a, b: m("where", c, 0, d),
    ],
}


def _carriers(node: Node) -> list[Node]:
    """The sources to which its gradient flows."""
    if node.op in SLOPES:
        return [view.node for view, slope in zip(node.args, SLOPES[node.op], strict=True) if slope]
    return [] if node.op in FLAT else node.sources


class Derivative:
    """Builds the backward pass. The loss and the weights' gradients gather in `totals`."""

    def __init__(self, errors: View, step: View, lanes_are_steps: bool) -> None:
        self.graph, self.step, self.lanes_are_steps = Graph(), step, lanes_are_steps
        self._given: dict[Node, list[tuple[np.ndarray, View]]] = defaultdict(list)
        self._sums: dict[Node, Node] = {}
        nodes = ordered(reachable([errors.node]), through_delays=False) or []
        self._needed = self._between_weights_and_loss(nodes, errors.node)
        loss = Node("gradient", 1, False)
        write("add_to", loss.whole.spread(errors.places.size), [errors], True)
        self._backwards = {}
        for delay in (node for node in nodes if node.op == "delay" and node in self._needed):
            zeros = self.graph.number(0).spread(delay.size)
            self._backwards[delay] = Node("delay", delay.size, True, [zeros, zeros], -delay.detail)
            self._give(delay.args[0], self._backwards[delay].whole)
        self._give(errors, self.graph.node("scale", 1, []).spread(errors.places.size))
        self.totals = [loss]
        for node in reversed(nodes):
            if node in self._needed and (d := self._gradient(node)):
                self._pass_back(node, d)

    @staticmethod
    def _between_weights_and_loss(nodes: list[Node], end: Node) -> set[Node]:
        moved, count = {node for node in nodes if node.op in ("weight", "own")}, 0
        while count < len(moved):
            count = len(moved)
            for node in nodes:
                if not moved.isdisjoint(_carriers(node)):
                    moved.add(node)
        needed, waiting = set(), [end]
        while waiting:
            if (node := waiting.pop()) in moved and node not in needed:
                needed.add(node)
                waiting += _carriers(node)
        return needed

    def _map(self, op: str, *operands: View | float) -> View:
        return self.graph.map(op, *(x if isinstance(x, View) else self.graph.number(x) for x in operands))

    def _sum(self, view: View) -> View:
        """Where the gradient of a node that is the same at every step gathers."""
        node = view.node
        if node not in self._sums:
            self._sums[node] = Node(
                "gradient" if node.op == "weight" else "sum", node.size, False, detail=node.detail
            )
        return View(self._sums[node], view.places)

    def _give(self, view: View, d: View, stepwise: bool = True, factor: float = 1) -> None:
        if view.node not in self._needed:
            return
        view, d = view.shaped(-1), self.graph.direct(d.spread(*view.places.shape).shaped(-1))
        if not view.node.stepwise:
            return write("add_to", self._sum(view), [self._map("mul", d, factor)], stepwise)
        order, counts = np.argsort(view.places, kind="stable"), np.bincount(view.places)
        for count in np.unique(counts[counts > 0]):
            rows = order[counts[view.places[order]] == count].reshape(-1, count)
            total = self._map("mul", self.graph.reduce("total", d[rows]), factor)
            self._given[view.node].append((view.places[rows[:, 0]], total))

    def _gradient(self, node: Node) -> View | None:
        if not node.stepwise:
            return self._sums[node].whole if node in self._sums else None
        if not (given := self._given[node]):
            return None
        within = np.full((node.size, len(given)), -1)
        for column, (places, d) in zip(within.T, given, strict=True):
            column[places] = d.places
        first, which = in_order_of_appearance(within >= 0)
        parts = []
        for kind, row in enumerate(within[first]):
            where = np.flatnonzero(which == kind)
            terms = [View(d.node, within[where, i]) for i, (_, d) in enumerate(given) if row[i] >= 0]
            zeros = self.graph.number(0).spread(len(where))
            parts.append((where, reduce(lambda a, b: self._map("add", a, b), terms, zeros)))
        return self.graph.join(node.size, parts)

    def _pass_back(self, node: Node, d: View) -> None:
        graph, op, args = self.graph, node.op, node.args
        if op == "weight":
            self.totals.append(d.node)
        elif op == "own":
            self.totals.append(Node("own_gradient", node.size, False, [d], node.detail))
        elif op == "sub":  # negated after any sum
            self._give(args[0], d, node.stepwise)
            self._give(args[1], d, node.stepwise, -1)
        elif op in SLOPES:
            for view, slope in zip(args, SLOPES[op], strict=True):
                if slope and view.node in self._needed:
                    self._give(view, slope(self._map, d, node.whole, *args), node.stepwise)
        elif op == "parts":
            for writer in node.writers:
                self._give(writer.args[0], d[writer.target.places], node.stepwise)
        elif op == "total":
            self._give(args[0], d[:, None], node.stepwise)
        elif op == "largest":
            top = self._map("eq", args[0], node.whole[:, None])
            share = self._map("div", d, graph.reduce("total", top))
            self._give(args[0], self._map("mul", top, share[:, None]), node.stepwise)
        elif op == "lookup":
            write("add_at", self._sum(args[0]), [graph.regular(d), args[1]], True)
        elif op == "linear":
            self._linear(node, graph.regular(d.shaped(*args[2].places.shape)))
        elif op == "delay":
            self._delay(node, d)
        elif op == "attend":
            self._attend(node, d, node.args[:3], [node.whole])
        elif op == "call":
            self._give(args[0], graph.node("call_back", args[0].node.size, [d, node.whole]), stepwise=False)
        elif op == "pairs":
            self._attend(node, d, node.args, [])

    def _linear(self, node: Node, d: View) -> None:
        x, weight, start = node.args
        if x.node in self._needed:
            self._give(x, self.graph.linear(d, weight.T), node.stepwise)
        if weight.node in self._needed:
            write("add_outer", self._sum(weight), [d, x], node.stepwise)
        if start.node in self._needed and not start[0].repeats:
            ones = self.graph.number(1).spread(len(d.places), 1)
            write("add_outer", self._sum(start[:1]), [ones, d], node.stepwise)
        else:
            self._give(start, d, node.stepwise)

    def _delay(self, node: Node, d: View) -> None:
        back, start = self._backwards[node], node.args[1]
        is_early = self._map("lt", self.step, node.detail)  # then the lanes before are another trajectory's
        self.graph.connect(back, self._map("where", is_early, 0, d) if self.lanes_are_steps else d)
        if start.node not in self._needed:
            return
        if node.detail == 1 and not self.lanes_are_steps:
            self._give(start, Node("first", node.size, False, [back.args[0]]).whole, stepwise=False)
        else:
            self._give(start, self._map("where", is_early, d, 0))

    def _attend(self, node: Node, d: View, inputs: list[View], kept: list[View]) -> None:
        """Passes a gradient back through attention, to `inputs`, of which the last is the values."""
        graph, values = self.graph, inputs[-1].places
        d = graph.regular(graph.computed(d[: values.size].shaped(*values.shape)))
        sizes = [view.places.size for view in inputs]
        gradients = graph.node(f"{node.op}_back", sum(sizes), [*node.args, *kept, d], node.detail)
        for view, first in zip(inputs, np.cumsum([0, *sizes]), strict=False):
            self._give(view, gradients[first : first + view.places.size].shaped(*view.places.shape))
