"""From a trace, which lists every step, to a graph, which says what any step does."""

from contextlib import suppress
from typing import Any

import numpy as np

from gil_lightning.engines.fused.front.proxies import Untraceable
from gil_lightning.engines.fused.front.trace import SPAN, Family, Reads, Trace
from gil_lightning.engines.fused.graph import Graph, Node, View

MOST_PATTERNS = 12  # ways in which one operand may be read, each of which costs a choice at every step
OWN_SITES = 1 << 16  # where the sites of torch's own dropout begin


class LoopRoller:
    """Folds the unrolled steps of a trace into the graph of one step, with delays."""

    def __init__(self, trace: Trace, graph: Graph, step: View) -> None:
        self.trace, self.graph, self.step = trace, graph, step
        self.reach = 0  # the furthest step back that is read, or the latest that is treated specially
        self._wires = np.array([family.first_wire for family in trace.families])
        self._stepwise = np.array([*(family.stepwise for family in trace.families), False])
        self._built: dict[Family, View | Untraceable] = {}
        self._delays: dict[tuple[object, ...], Node] = {}
        self._unfinished: dict[Node, tuple[Family, np.ndarray]] = {}
        self._sites = OWN_SITES
        self._mask_keys: dict[int, View] = {}  # of each dropout of attention's weights

    def roll(self, end: Family) -> View:
        # Each after what it reads, so that the recursion stays shallow. A placeholder may read anything.
        families = [family for family in self.trace.families if family.op != "copy"]
        for family in sorted(families, key=lambda family: family.stepwise):
            with suppress(Untraceable):  # unless the end needs it
                self._view(family)
        result, seen = self._view(end), set()
        waiting = [result.node]
        while waiting:
            if (node := waiting.pop()) in self._unfinished:
                family, features = self._unfinished.pop(node)
                self.graph.connect(node, self._view(family)[features])
            waiting += [source for source in node.sources if source not in seen]
            seen.update(node.sources)
        return result

    def _view(self, family: Family) -> View:
        if family not in self._built:
            self._built[family] = Untraceable(f"has a loop whose first steps differ too much{family.line}")
            try:
                self._built[family] = self._build(family).shaped(-1)
            except Untraceable as error:
                self._built[family] = error
        if isinstance(built := self._built[family], Untraceable):
            raise built
        return built

    def _build(self, family: Family) -> View:
        graph, op = self.graph, family.op
        if op in ("uniform", "shared uniform"):
            key = self._step_key(family.detail, op == "uniform", family.stepwise)
            return graph.map("fraction", graph.map("absorb", key, graph.constant(np.arange(family.size))))
        if op in ("rate", "setting"):
            return graph.constant([family.detail], op)
        if op == "buffer":  # `Captured.bound` fills in its values
            view = graph.node("constant", family.size, [], (op, family.detail))
            view.node.values = np.zeros(family.size, np.float32)
            return view
        if op == "step":
            return self.step
        if not family.reads:
            return graph.node(op, family.size, [], family.detail, family.stepwise)
        steps = np.array(family.steps)
        operands = [
            Reads(*map(np.concatenate, zip(*calls, strict=True))) for calls in zip(*family.reads, strict=True)
        ]
        args = [self._operand(steps, reads, family.line).shaped(*reads.code.shape[1:]) for reads in operands]
        if op == "linear":
            weight, *bias = (self._fixed(self.trace.matrices[i]) for i in family.detail)
            return graph.linear(args[0], weight, *bias)
        if op in ("total", "largest"):
            return graph.reduce(op, args[0])
        if op == "call":
            return graph.node(op, family.size, [graph.copy(args[0]).shaped(-1)], family.detail)
        if op == "pairs":
            args = [graph.regular(graph.computed(view)) for view in args]
            return graph.node(op, family.size, args, family.detail)
        if op == "attend":
            window, scale, rate, mask = family.detail
            args = [graph.regular(graph.computed(view)) for view in args]
            if rate:
                if mask not in self._mask_keys:
                    self._mask_keys[mask] = self._step_key(None)
                heads = graph.constant(np.arange(len(args[0].places)))
                args += [
                    graph.regular(graph.map("absorb", self._mask_keys[mask], heads)),
                    graph.constant([rate], "rate"),
                ]
            return graph.node(op, family.size + len(args[0].places), args, (window, scale))[: family.size]
        return graph.map(op, *args)

    def _step_key(self, site: int | None, own: bool = True, stepwise: bool = True) -> View:
        """The hash key of a site at each step, as in `Draws.uniform`. None takes a new site."""
        if site is None:
            site = self._sites = self._sites + 1
        key = self.graph.node("key", 1, [])
        for value in (
            self.graph.node("trajectory", 1, []) if own else -1,
            site,
            self.step if stepwise else -1,
        ):
            key = self.graph.map("absorb", key, value)
        return key

    def _fixed(self, reads: Reads) -> View:
        code = reads.code.ravel()
        return self._gather(code, reads.value.reshape(1, -1), np.zeros(1, int), reads).shaped(
            *reads.code.shape
        )

    def _operand(self, steps: np.ndarray, reads: Reads, line: str) -> View:
        """The view that an operand is at every step. Steps that read it another way add a choice."""
        code, value = (part.reshape(len(steps), -1) for part in reads)
        if (lookup := self._lookup(steps, code)) is not None:
            return lookup
        timeless = ~self._stepwise[self._owners(code)]
        left, ways = np.ones(len(steps), bool), list[Any]()
        while left.any():
            if len(ways) == MOST_PATTERNS:
                raise Untraceable(f"reads something different at every step{line}")
            pattern = code[np.flatnonzero(left)[-1]]
            back = np.where(pattern < 0, 0, pattern % SPAN)
            early = back > steps[:, None]  # where a delay has only its starting value to give
            first = left.argmax()
            as_first = timeless & (code == code[first]) & (value == value[first])
            fits = left & np.where(early, as_first, code == pattern).all(1)
            first = fits.argmax()
            starts = Reads(np.where(early[first], code[first], -1), np.where(early[first], value[first], 0))
            ways.append((steps[fits], self._gather(pattern, value[fits], steps[fits], starts)))
            left &= ~fits
        view = ways[0][1]
        for at, other in ways[1:]:
            view = self.graph.map("where", self._at_steps(at), other, view)
        return view

    def _owners(self, code: np.ndarray) -> np.ndarray:
        return np.where(code < 0, -1, np.searchsorted(self._wires, code // SPAN, "right") - 1)

    def _at_steps(self, steps: np.ndarray) -> View:
        if len(steps) > 1 and steps[-1] >= len(steps):
            return self.graph.table(np.isin(np.arange(self.trace.steps), steps)[:, None])
        self.reach = max(self.reach, int(steps[-1]) + 1)
        return self.graph.map("eq" if len(steps) == 1 else "le", self.step, float(steps[-1]))

    def _by_step(self, steps: np.ndarray, rows: np.ndarray) -> View:
        """A table of `rows`, which are for those steps. A step that has no row borrows one."""
        return self.graph.table(
            rows[np.searchsorted(steps, np.arange(self.trace.steps)).clip(max=len(steps) - 1)]
        )

    def _lookup(self, steps: np.ndarray, code: np.ndarray) -> View | None:
        """The operand as a lookup, if it reads other weights at each step, as learned positions do."""
        if len(steps) < 3 or (
            (code[-1] == code[-2]).all() and np.diff(code, axis=0).any(1).sum() < MOST_PATTERNS
        ):
            return None
        owners = self._owners(code)
        family = self.trace.families[owners[0, 0]]
        if family.stepwise or owners.min() < 0 or (owners != owners[0, 0]).any():
            return None
        source = self._view(family)
        places = self._by_step(steps, source.places[code // SPAN - family.first_wire])
        return self.graph.node("lookup", code.shape[1], [source.node.whole, self.graph.regular(places)])

    def _gather(self, code: np.ndarray, values: np.ndarray, steps: np.ndarray, starts: Reads) -> View:
        """The view that `code` describes, with its constants in `values` and its delays' `starts`."""
        owners, back = self._owners(code), np.where(code < 0, 0, code % SPAN)
        source, parts = owners * SPAN + back, []
        for each in np.unique(source):
            where = np.flatnonzero(source == each)
            if owners[where[0]] < 0:
                rows = values[:, where]
                varies = (rows.view(np.int32) != rows[0].view(np.int32)).any()
                parts.append((where, self._by_step(steps, rows) if varies else self.graph.constant(rows[0])))
                continue
            family, delay = self.trace.families[owners[where[0]]], int(back[where[0]])
            features = code[where] // SPAN - family.first_wire
            if not delay:
                parts.append((where, self._view(family)[features]))
                continue
            start = self._fixed(Reads(starts.code[where], starts.value[where]))
            parts.append((where, self._delay(family, features, delay, start)))
        return self.graph.join(len(code), parts)

    def _delay(self, family: Family, features: np.ndarray, steps: int, start: View) -> View:
        self.reach = max(self.reach, steps)
        pairs, which = np.unique(features * SPAN + start.places, return_inverse=True)
        features, start = pairs // SPAN, View(start.node, pairs % SPAN)
        key = family, features.tobytes(), steps, start.key()
        if key not in self._delays:
            node = self._delays[key] = Node("delay", len(features), True, [start, start], steps)
            self._unfinished[node] = family, features
        return View(self._delays[key], which)
