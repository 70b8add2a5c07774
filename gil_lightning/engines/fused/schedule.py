"""In what order the nodes are worked out, and which of them share a loop.

The unit of work is a block: one step of all lanes or, where the lanes are steps, that many steps. The
forward pass takes each block through every kernel in turn, so that what passes between kernels stays in
the first-level cache. Products that make a weight's gradient wait for a CHUNK of blocks.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from gil_lightning.engines.fused.derivative import FLAT, SLOPES, Derivative
from gil_lightning.engines.fused.graph import LEAVES, Graph, Node, View, ordered, reachable, strides, write

CHUNK = 16
PAIRED = 8  # the fewest inputs, and outputs, of a layer whose weights are loaded in pairs
NARROW = {"weight", "constant", "turned"}  # kept once for all lanes of a run
HOLDERS = {"parts", "sum", "gradient", "output"}  # their writers do the work
ATTENTION = {"attend", "attend_back", "pairs", "pairs_back"}


class Lanes(Enum):
    """What the lanes of a vector hold. TRAJECTORIES, RUNS and FEATURES give a run the same bits."""

    STEPS = "steps"
    TRAJECTORIES = "trajectories of one run"
    QUEUES = "trajectories of one run, several after one another"
    RUNS = "trajectories of several runs, each lane with its own weights"
    FEATURES = "features of one trajectory"


@dataclass(eq=False)
class Kernel:
    op: str  # "map" for elementwise nodes of one size
    nodes: list[Node]


@dataclass(eq=False)
class Pass:
    """Kernels that run once, or once for each block."""

    kernels: list[Kernel]
    loops: bool = False
    backward: bool = False
    chunked: list[Kernel] = field(default_factory=list)


def is_elementwise(node: Node) -> bool:
    return node.op in SLOPES or node.op in FLAT or node.op in ("put", "add_to")


class Schedule:
    """The passes and kernels of a graph. Making it changes the nodes that it is given."""

    def __init__(self, result: View, step: View, lanes: Lanes, trains: bool, saves_loads: bool) -> None:
        self.lanes, self.step, self.trains, self.saves_loads = lanes, step, trains, saves_loads
        if lanes is Lanes.QUEUES:
            result = self._starting_anew(result)
        forward = set(reachable([result.node]))
        if trains:
            ends = Derivative(result, step, lanes is Lanes.STEPS).totals
            forward |= set(ends[0].writers)
        else:
            ends = [Node("output", result.places.size, True)]
            write("put", ends[0].whole, [result], True)
            forward |= set(reachable(ends))
        forward |= self._keep_less(reachable(ends), forward)
        self._turn_weights(reachable(ends))
        nodes = reachable([*ends, step.node])
        working = [node for node in nodes if node.op not in (*HOLDERS, "delay")]
        self.nodes = ordered(working + nodes, through_delays=lanes is Lanes.STEPS) or []
        stages: list[list[Node]] = [[], [], [], []]
        late: set[Node] = set()
        for node in self.nodes:
            if not node.stepwise and (node.op in ("sum", "first") or not late.isdisjoint(node.sources)):
                late.add(node)
            stages[(1 if node in forward else 2) if node.stepwise else 3 * (node in late)].append(node)
        timeless = {source.op for node in stages[0] + stages[3] for source in (node, *node.sources)}
        # Whether what is the same at every step is also the same for every trajectory, and so is done once.
        self.is_shared = not timeless & {"own", "trajectory"}
        self.passes = [
            Pass(self._kernels(stages[0])),
            *self._loops(stages[1], backward=False),
            *self._loops(stages[2], backward=True),
            Pass(self._kernels(stages[3]), backward=True),
        ]

    def _starting_anew(self, result: View) -> View:
        """The result, with each delay taking its starting value wherever a lane begins a trajectory."""
        graph, nodes, chosen = Graph(), reachable([result.node]), {}
        for delay in (node for node in nodes if node.op == "delay"):
            is_early = graph.map("lt", self.step, graph.number(delay.detail)).spread(delay.size)
            chosen[delay] = Node("where", delay.size, True, [is_early, delay.args[1], delay.whole])
            delay.args[1] = graph.number(0).spread(delay.size)
        for node in nodes:
            node.args = [View(chosen.get(view.node, view.node), view.places) for view in node.args]
        return View(chosen.get(result.node, result.node), result.places)

    @staticmethod
    def _keep_less(nodes: list[Node], forward: set[Node]) -> set[Node]:
        """Where the backward pass needs a small part of a node, a copy of that part is kept instead."""
        uses, copies = defaultdict(list), set()
        for node in nodes:
            for i, view in enumerate(node.args):
                if node not in forward and view.node in forward and view.node.stepwise and view.node.args:
                    uses[view.node].append((node, i))
        for kept, readers in uses.items():
            needed = np.unique(np.concatenate([node.args[i].places.ravel() for node, i in readers]))
            if 2 * len(needed) <= kept.size and strides(needed) and readers[0][0].op not in ATTENTION:
                copies.add(copy := Node("copy", len(needed), True, [View(kept, needed)], serial=kept.serial))
                for node, i in readers:
                    node.args[i] = View(copy, np.searchsorted(needed, node.args[i].places))
        return copies

    def pairs_weights(self, node: Node) -> bool:
        """Whether a linear node loads two weights at once. It must be large enough to repay the shuffles."""
        weight = node.args[1]
        is_narrow = weight.node.op in NARROW and self.lanes not in (Lanes.RUNS, Lanes.FEATURES)
        return self.saves_loads and is_narrow and node.stepwise and min(weight.places.shape) >= PAIRED

    def _turn_weights(self, nodes: list[Node]) -> None:
        """Transposes weights, so that those which one input feeds lie side by side."""
        graph = Graph()
        for node in (node for node in nodes if node.op == "linear"):
            weight, apart = node.args[1].T, (strides(node.args[1].places) or [])[0]
            if self.pairs_weights(node) and apart != 1:
                turned = graph.node("turned", weight.places.size, [weight])
                node.args[1] = turned.shaped(*weight.places.shape).T
            elif self.lanes is Lanes.FEATURES and apart > 1:
                node.args[1] = graph.copy(weight).T

    def _is_work(self, node: Node) -> bool:
        if node.op == "delay":
            return self.lanes is Lanes.STEPS
        return node.op == "own" or node.op not in (*LEAVES, *HOLDERS, "scale", "first")

    def _kernels(self, nodes: list[Node]) -> list[Kernel]:
        """Groups nodes into kernels. An elementwise one joins its last operand's loop, or the latest."""
        kernels: list[Kernel] = []
        ready: dict[Node, int] = {}
        for node in nodes:
            at = max((ready.get(source, -1) for source in node.sources), default=-1)
            if not self._is_work(node):
                ready[node] = at if node.op in HOLDERS else -1
                continue
            tries = [i for i in (at, len(kernels) - 1) if i >= 0 and is_elementwise(node)]
            ready[node] = next((i for i in tries if self._joins(node, kernels[i], ready, i)), len(kernels))
            if ready[node] == len(kernels):
                kernels.append(Kernel("map" if is_elementwise(node) else node.op, []))
            kernels[ready[node]].nodes.append(node)
        return kernels

    @staticmethod
    def _joins(node: Node, kernel: Kernel, ready: dict[Node, int], index: int) -> bool:
        if kernel.op != "map" or kernel.nodes[0].size != node.size:
            return False
        if node.op == "add_to" and any(n.target and n.target.node is node.target.node for n in kernel.nodes):
            return False  # the order of the sums would depend on the lanes
        return all(v.is_whole and v.node.op not in HOLDERS for v in node.args if ready.get(v.node) == index)

    def _loops(self, nodes: list[Node], backward: bool) -> list[Pass]:
        """Groups nodes into passes. Where the lanes are steps, attention needs all blocks, and ends one."""
        passes = [Pass([], True, backward)]
        for kernel in self._kernels([node for node in nodes if node.op != "add_outer"]):
            if kernel.op in ATTENTION and self.lanes is Lanes.STEPS:
                passes += [Pass([kernel], False, backward), Pass([], True, backward)]
            else:
                passes[-1].kernels.append(kernel)
        made_in = {
            node: i for i, each in enumerate(passes) for kernel in each.kernels for node in kernel.nodes
        }
        for node in nodes:
            if node.op == "add_outer":
                at = max(made_in.get(n, 0) for view in node.args for n in (view.node, *view.node.writers))
                passes[at + (not passes[at].loops)].chunked.append(Kernel(node.op, [node]))
        return [each for each in passes if each.kernels or each.chunked]
