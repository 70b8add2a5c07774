"""The block layout for recurrent models with many trajectories, which then fill the lanes."""

import numpy as np
from torch import Tensor

from gil_lightning.engines.fused import lanes, layers
from gil_lightning.engines.fused.block_tape import BlockTape
from gil_lightning.engines.fused.cells import GRU, LSTM, RNN
from gil_lightning.engines.fused.kernel import BY_TRAJECTORY
from gil_lightning.engines.fused.simd import LANES
from gil_lightning.engines.fused.tape import Activation, zeros


class LaneTape(BlockTape):
    layout, group_size = BY_TRAJECTORY, LANES

    def extent(self, count: int, steps: int) -> tuple[int, int]:
        return 0, steps

    def allocate(self, width: int) -> np.ndarray:
        """With room before it for step -1."""
        return zeros((max(self.lengths) + 1) * width * LANES)[width * LANES :]

    def recur(
        self, gates: Activation, kind: int, w: Tensor, bias: Tensor, h0: Tensor | None, layer: int
    ) -> Activation:
        """`h0` is [N, layers, H]. Without it, step -1 stays zero."""
        hidden = w.shape[1]
        in_place = kind == RNN  # it needs its gate no more once it has the state, so less leaves the cache
        h = Activation(gates.value if in_place else self.allocate(hidden), hidden)
        c = self.allocate(hidden) if kind == LSTM else h.value
        from_state = self.allocate(gates.width) if kind == GRU else zeros(gates.width * LANES)
        kept = (gates.value, from_state, h.value, c)
        if h0 is not None:
            offset, stride = self.offset(h0) + layer * hidden, h0[0].numel()
            self.each.add(lanes.lane_initial_state(hidden, stride, False), self.weights[offset:], h.value)
        self.each.add(lanes.lane_recur(kind, hidden), self.weight(w), self.weight(bias), *kept)

        def backward() -> None:
            gates.grad = gates.value = h.grad if in_place else gates.value
            states = (gates.grad, from_state, h.value, c, h.grad, zeros(hidden * LANES))
            self.each.add(lanes.lane_recur_grad(kind, hidden), self.weight(w), *states)
            grads, dy = (self._grad(w), self._grad(bias)), from_state if kind == GRU else gates.grad
            self.each.add(layers.linear_weight_grad(hidden, gates.width, 1), *grads, h.value, dy)
            if h0 is not None:
                self.each.add(lanes.lane_initial_state(hidden, stride, True), self.gradient[offset:], h.grad)

        self.backward.append(backward)
        return h
