"""Where each node's numbers are kept. Sizes count features, each a vector or, in a narrow area, a float."""

from collections import defaultdict
from typing import NamedTuple

from gil_lightning.engines.fused.graph import Node
from gil_lightning.engines.fused.schedule import ATTENTION, CHUNK, Kernel, Lanes, Pass, Schedule

TARGET_COLUMN = 4  # of the data, where generated points go
# A trajectory's step waits for its last, so several take turns, while their weights stay in the cache.
TOGETHER, CACHED_WEIGHTS = 8, 8000


class Place(NamedTuple):
    area: str
    offset: int
    pitch: int = 0  # from one block to the next
    ring: int = 0  # a power of two, if only the latest so many blocks are kept
    back: int = 0  # it is the place of another node, so many blocks earlier


class Memory:
    """The place of each node: in `work`, in `saved` (kept for every block), or in what the engine fills."""

    def __init__(
        self, schedule: Schedule, weights: dict[str, int], columns: int, width: int, takes_turns: bool
    ) -> None:
        """`weights` gives each one's offset. `width` is the number of lanes.

        With `takes_turns`, several groups go through each kernel before the next, if that pays.
        """
        self.schedule, self.weights, self.width = schedule, weights, width
        self.align = width if schedule.lanes is Lanes.FEATURES else 1
        self.places: dict[Node, Place] = {}
        self.sizes: dict[str, int] = defaultdict(int, constants=1)  # the first constant scales the loss
        has_scratch = ATTENTION - {"attend_back"} if schedule.lanes in (Lanes.STEPS, Lanes.FEATURES) else ()
        self.attending = [node for node in schedule.nodes if node.op in has_scratch]
        self.calls = [node for node in schedule.nodes if node.op in ("call", "call_back")]
        self.together = 1  # groups whose kernels take turns
        if takes_turns and not self.attending:
            weights_read = sum(node.size for node in schedule.nodes if node.op == "weight")
            self.together = max(1, min(TOGETHER, CACHED_WEIGHTS // (weights_read + 1)))
        self.margin = max((self.lag(node) for node in schedule.nodes if node.op == "delay"), default=0)
        for node in sorted(schedule.nodes, key=lambda node: (node.op != "sum", node.serial)):
            if node.op == "sum":
                self.places[node] = self._take("work", node.size)
                self.sizes["sums"] = self.sizes["work"]  # they come first, and are cleared together
            elif node.op in ("constant", "table"):
                self.places[node] = self._take(f"{node.op}s", node.size)
            elif node.op == "turned":
                self.places[node] = self._take("constants", node.size)
            elif node.op in ("weight", "gradient"):
                self.places[node] = Place(f"{node.op}s", weights.get(node.detail, 0))  # the loss is first
            elif node.op in ("data", "output"):
                self.places[node] = Place(
                    "data", TARGET_COLUMN if node.op == "output" else node.detail, columns
                )
            elif node.op in ("key", "trajectory", "scale"):
                self.places[node] = Place("constants" if node.op == "scale" else node.op, 0)
        self._place_results()
        self.sizes["saved"] |= self.align  # an odd number of cache lines spreads the blocks over the cache
        for node, place in self.places.items():
            if place.area in ("saved", "tables"):
                self.places[node] = place._replace(pitch=self.sizes[place.area])
        for node in schedule.nodes:
            if self._home(node) is not node:
                place = self.places[self._home(node)]
                self.places[node] = (
                    place._replace(back=node.detail) if node.op == "delay" else place._replace(pitch=0)
                )

    def lag(self, delay: Node) -> int:
        """How many blocks back a delay reads."""
        return (
            -(-abs(delay.detail) // self.width) if self.schedule.lanes is Lanes.STEPS else abs(delay.detail)
        )

    def _padded(self, size: int) -> int:
        return -(-size // self.align) * self.align

    def _take(self, area: str, size: int) -> Place:
        self.sizes[area] += self._padded(size)
        return Place(area, self.sizes[area] - self._padded(size))

    def _home(self, node: Node) -> Node:
        borrows = node.op == "first" or (node.op == "delay" and self.schedule.lanes is not Lanes.STEPS)
        return node.args[0].node if borrows else node

    def _place_results(self) -> None:
        """Places the nodes that kernels compute. One that never leaves its kernel gets no place."""
        touched: dict[Node, list[tuple[int, Pass, Kernel]]] = defaultdict(list)
        depth: dict[Node, float] = defaultdict(int)  # how many blocks of it must be at hand
        kernels = [(each, kernel) for each in self.schedule.passes for kernel in each.kernels + each.chunked]
        for time, (each, kernel) in enumerate(kernels):
            for node in kernel.nodes:
                made = node.target.node if node.target else node
                touched[made].append((time, each, kernel))
                if node.op in ATTENTION and (node.op.endswith("_back") or not each.loops):
                    depth[made] = float("inf")
                for i, view in enumerate(node.args):
                    home, chunk = self._home(view.node), CHUNK if kernel in each.chunked else 0
                    if view.node.op == "first":
                        depth[home] = max(depth[home], 1)
                        continue
                    touched[home].append((time, each, kernel))
                    delay = (
                        view.node if home is not view.node else node if node.op == "delay" and not i else None
                    )
                    depth[home] = max(depth[home], chunk, self.lag(delay) + (chunk or 1) if delay else 0)
                    if node.op in ATTENTION and (
                        i in (1, 2) or node.op.startswith("pairs") or not each.loops
                    ):
                        depth[home] = float("inf")
        starts = {node.args[1].node for node in self.schedule.nodes if node.op == "delay"}
        brief = []
        for node, uses in touched.items():
            if node in self.places or node.op in ("number", "own_gradient"):
                continue
            if node.stepwise and (depth[node] == float("inf") or len({each for _, each, _ in uses}) > 1):
                self.places[node] = self._take("saved", node.size)
            elif node.stepwise and depth[node]:
                ring, pitch = 1 << int(depth[node] - 1).bit_length(), self._padded(node.size) | self.align
                self.places[node] = self._take("work", ring * pitch)._replace(pitch=pitch, ring=ring)
            elif uses[0][2] is not uses[-1][2] or uses[0][2].op != "map" or node in starts:
                if node.stepwise:
                    brief.append((uses[0][0], uses[-1][0], node))
                else:
                    self.places[node] = self._take("work", node.size)
        self._share(brief)

    def _share(self, brief: list[tuple[int, int, Node]]) -> None:
        """Nodes whose lives, from kernel to kernel, do not overlap take the same place."""
        base = self.sizes["work"]
        living: list[tuple[int, int, int]] = []
        for born, dies, node in brief:
            living, offset, size = (
                sorted(each for each in living if each[2] >= born),
                base,
                self._padded(node.size),
            )
            for start, end, _ in living:
                if offset + size <= start:
                    break
                offset = end
            living.append((offset, offset + size, dies))
            self.places[node] = Place("work", offset)
            self.sizes["work"] = max(self.sizes["work"], offset + size)
