"""The compiler's picture of a model: what happens to one trajectory at one step.

A node is a flat list of numbers, its features. It is either the same at every step or `stepwise`. Only
`delay`, `attend` and `pairs` look at other steps, and a cycle through a delay is a recurrence.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

LEAVES = {"number", "constant", "weight", "own", "key", "trajectory", "data", "table"}
IMMEDIATE = (0.0, 1.0, -1.0)  # other numbers are read from memory, so that they can change without compiling
UNITS = {"add": 0.0, "sub": 0.0, "mul": 1.0, "div": 1.0}
_serial = count()


@dataclass(eq=False, repr=False)
class Node:
    """An operation. `op` is a leaf, an elementwise formula, or one of these, with the shapes of its `args`:

    total, largest  [size, K]: over K
    linear          x [R, K], weight [J, K], start [R, J]
    turned          weights [K, J], copied as single floats
    lookup          a node that is not stepwise, and [size] places in it
    delay           [size], and [size] for the first steps; `detail` counts steps, back if positive
    attend          q, k, v [heads, ·], then dropout's keys [heads] and rate [1]; `detail` is (window, scale).
                    After the result, a feature for each head holds what normalised it
    pairs           operands [heads, ·]; `detail` is a Formula of front/pairs.py
    call            a whole node that is not stepwise; `detail` is the Call of callbacks.py that maps it
    parts           none: its `writers` each `put` some features
    sum             none: it starts at zero, and its `writers` each `add_to`, `add_outer` or `add_at` to it
    """

    op: str
    size: int
    stepwise: bool
    args: list["View"] = field(default_factory=list)
    detail: Any = None
    values: Any = None  # of a constant [size], or of a table [steps, size]
    target: Any = None  # the View that a writer writes to
    writers: list["Node"] = field(default_factory=list)
    serial: int = field(default_factory=_serial.__next__)

    @property
    def whole(self) -> "View":
        return View(self, np.arange(self.size))

    @property
    def sources(self) -> list["Node"]:
        return [view.node for view in self.args] + self.writers


@dataclass(frozen=True, eq=False)
class View:
    """Some features of a node, in any order and shape."""

    node: Node
    places: np.ndarray

    def __getitem__(self, which: Any) -> "View":
        return View(self.node, self.places[which])

    def shaped(self, *shape: int) -> "View":
        return View(self.node, self.places.reshape(shape))

    def spread(self, *shape: int) -> "View":
        return View(self.node, np.broadcast_to(self.places, shape))

    @property
    def T(self) -> "View":
        return View(self.node, self.places.T)

    @property
    def is_whole(self) -> bool:
        return np.array_equal(self.places.ravel(), np.arange(self.node.size))

    @property
    def repeats(self) -> bool:
        return bool(np.bincount(self.places.ravel()).max() > 1)

    def equals(self, number: float) -> bool:
        return self.node.op == "number" and self.node.detail == number

    def key(self) -> tuple[Any, ...]:
        return self.node, self.places.shape, self.places.tobytes()


def strides(places: np.ndarray) -> list[int] | None:
    """The step along each axis, if there is one."""
    steps = [np.diff(places, axis=axis).ravel() for axis in range(places.ndim)]
    if any(len(step) and (step != step[0]).any() for step in steps):
        return None
    return [int(step[0]) if len(step) else 0 for step in steps]


def in_order_of_appearance(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first appears, and which of those each row is."""
    rows = np.ascontiguousarray(rows)
    packed = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, which = np.unique(packed, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[which]


class Graph:
    """Makes nodes, each only once, and leaves out those that would change nothing."""

    def __init__(self) -> None:
        self._made: dict[Any, Node] = {}
        self._starts: dict[Node, list[Any]] = {}

    def number(self, value: float) -> View:
        return self.node("number", 1, [], float(value))

    def node(self, op: str, size: int, args: list[View], detail: Any = None, stepwise: bool = False) -> View:
        key = (op, size, detail, stepwise, *(view.key() for view in args))
        if key not in self._made:
            stepwise = stepwise or any(view.node.stepwise for view in args)
            self._made[key] = Node(op, size, stepwise, args, detail)
        return self._made[key].whole

    def constant(self, values: Any, role: str | None = None) -> View:
        values = np.asarray(values, np.float32)
        flat = values.ravel()
        if same := (flat == flat[0]).all():
            flat = flat[:1]
        if same and flat[0] in IMMEDIATE and not role:
            return self.number(flat[0]).spread(values.size).shaped(*values.shape)
        node = Node("constant", flat.size, False, detail=role, values=flat)
        node = self._made.setdefault((role, flat.tobytes()), node)
        return node.whole.spread(values.size).shaped(*values.shape)

    def table(self, values: np.ndarray) -> View:
        """Constants that differ by step, from [steps, features]."""
        first, which = in_order_of_appearance(values.astype(np.float32).T)
        values = values[:, first].astype(np.float32)
        node = Node("table", len(first), True, values=values)
        return View(self._made.setdefault((values.shape, values.tobytes()), node), which)

    def direct(self, view: View) -> View:
        """The same numbers from their source, if the view lies within one part of a `parts` node."""
        if view.node.op == "parts":
            for writer in view.node.writers:
                within = np.full(view.node.size, -1)
                within[writer.target.places] = np.arange(writer.size)
                if (within[view.places] >= 0).all():
                    return writer.args[0][within[view.places]]
        return view

    def map(self, op: str, *operands: View | float) -> View:
        """An elementwise formula. Operands are broadcast."""
        views = [self.direct(x) if isinstance(x, View) else self.constant(x) for x in operands]
        shape = np.broadcast_shapes(*(view.places.shape for view in views))
        views = [view.spread(*shape) for view in views]
        if op == "copy" or (op in UNITS and views[1].equals(UNITS[op])):
            return views[0]
        if op in ("add", "mul") and views[0].equals(UNITS[op]):
            return views[1]
        views = [view.shaped(-1) for view in views]
        which = np.arange(views[0].places.size)
        if all(view.repeats for view in views):
            first, which = in_order_of_appearance(np.stack([view.places for view in views], 1))
            views = [view[first] for view in views]
        return self.node(op, views[0].places.size, views)[which.reshape(shape)]

    def copy(self, view: View, which: int = 0, stepwise: bool = False) -> View:
        return self.node("copy", view.places.size, [view.shaped(-1)], which, stepwise).shaped(
            *view.places.shape
        )

    def computed(self, view: View) -> View:
        """The same numbers, in a node that is worked out at every step."""
        view = self.direct(view)
        return (
            view
            if view.node.stepwise and view.node.op not in (*LEAVES, "delay")
            else self.copy(view, 0, True)
        )

    def connect(self, delay: Node, source: View) -> None:
        """Gives a delay its source: a whole node, before whose first step its starting value can be kept."""
        source, start = self.computed(source), (delay.detail > 0, delay.args[1].key())
        source = source if source.is_whole else self.copy(source)
        starts = self._starts.setdefault(source.node, [])
        starts += [start] * (start not in starts)
        delay.args[0] = self.copy(source, starts.index(start)) if starts.index(start) else source

    def regular(self, view: View, distinct: bool = False) -> View:
        """The same numbers, at even steps along each axis."""
        view = self.direct(view)
        return self.copy(view) if strides(view.places) is None or (distinct and view.repeats) else view

    def reduce(self, op: str, view: View) -> View:
        rows, width = view.places.shape
        return view[:, 0] if width == 1 else self.node(op, rows, [self.regular(view)])

    def linear(self, x: View, weight: View, start: View | None = None) -> View:
        shape = len(x.places), len(weight.places)
        start = (start or self.constant(0)).spread(*shape)
        args = [self.regular(x), self.regular(weight, distinct=True), self.regular(start)]
        return self.node("linear", shape[0] * shape[1], args).shaped(*shape)

    def join(self, size: int, parts: list[tuple[np.ndarray, View]]) -> View:
        """A view made of parts, each some places and what belongs there. Each place is named once."""
        if len({view.node for _, view in parts}) == 1:
            places = np.empty(size, np.int64)
            for where, view in parts:
                places[where] = view.places
            return View(parts[0][1].node, places)
        key = tuple((where.tobytes(), view.key()) for where, view in parts)
        if key not in self._made:
            node = self._made[key] = Node("parts", size, any(view.node.stepwise for _, view in parts))
            for where, view in parts:
                write("put", View(node, where), [self.direct(view)], node.stepwise)
        return self._made[key].whole


def write(op: str, target: View, args: list[View], stepwise: bool) -> None:
    target.node.writers.append(Node(op, target.places.size, stepwise, args, target=target))


def walked(ends: Iterable[Node]) -> list[Node]:
    """`ends` and the nodes that they depend on, in an order that follows from the graph alone."""
    seen = dict.fromkeys(ends)
    waiting = list(seen)
    while waiting:
        fresh = dict.fromkeys(node for node in waiting.pop().sources if node not in seen)
        seen |= fresh
        waiting += fresh
    return list(seen)


def reachable(ends: Iterable[Node]) -> list[Node]:
    """The same nodes, in the order in which they were made."""
    return sorted(walked(ends), key=lambda node: node.serial)


def ordered(nodes: list[Node], through_delays: bool) -> list[Node] | None:
    """The nodes, each after its sources and otherwise as given. None if they form a cycle."""
    done: dict[Node, None] = {}
    for first in nodes:
        path = [] if first in done else [first]
        while path:
            node = path[-1]
            sources = node.sources[1:] if node.op == "delay" and not through_delays else node.sources
            source = next((source for source in sources if source not in done), None)
            if source is None:
                done[path.pop()] = None
            elif source in path:
                return None
            else:
                path.append(source)
    return list(done)


def cloned(nodes: list[Node]) -> dict[Node, Node]:
    twins = {node: replace(node) for node in nodes}
    for twin in twins.values():
        twin.args = [View(twins[view.node], view.places) for view in twin.args]
        twin.writers = [twins[writer] for writer in twin.writers]
        twin.target = twin.target and View(twins[twin.target.node], twin.target.places)
    return twins


def fingerprint(nodes: list[Node]) -> str:
    """A digest that is equal for graphs that differ only in the values of constants and tables."""
    number, digest = {node: i for i, node in enumerate(nodes)}, hashlib.sha256()
    for node in nodes:
        views = node.args + [node.target] * (node.target is not None)
        digest.update(
            repr((node.op, node.size, node.stepwise, node.detail, [number[v.node] for v in views])).encode()
        )
        for view in views:
            digest.update(repr(view.places.shape).encode() + view.places.astype(np.int64).tobytes())
    return digest.hexdigest()
