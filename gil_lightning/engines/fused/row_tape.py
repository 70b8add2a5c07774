"""The layers of the row layout, for recurrent models with few trajectories."""

import numpy as np
from torch import Tensor

from gil_lightning.engines.fused import objective, rows
from gil_lightning.engines.fused.cells import GRU, LSTM
from gil_lightning.engines.fused.kernel import BY_FEATURE
from gil_lightning.engines.fused.rows import GROUP, padded
from gil_lightning.engines.fused.tape import Activation, Tape, numbers, zeros


class RowTape(Tape):
    layout, group_size = BY_FEATURE, GROUP

    def extent(self, count: int, steps: int) -> tuple[int, int]:
        return 0, count * steps

    def allocate(self, width: int) -> np.ndarray:
        """With room before it for step -1."""
        step = min(GROUP, len(self.lengths)) * padded(width)
        return zeros((max(self.lengths) + 1) * step)[step:]

    def _padded_copy(self, parameter: Tensor, transposed: bool, is_gradient: bool = False) -> np.ndarray:
        """The parameter in padded rows, filled before each epoch; or its gradient, collected after it."""
        height, columns = parameter.shape if parameter.ndim == 2 else (1, len(parameter))
        strides = (1, padded(height)) if transposed else (padded(columns), 1)
        copy = zeros(max(height * strides[0], columns * strides[1]))
        if is_gradient:
            flat = self.gradient[self.offset(parameter) :]
            self.after.add(
                objective.copy_matrix(True), numbers(height, columns, *strides, columns, 1), copy, flat
            )
        else:
            shape = numbers(height, columns, columns, 1, *strides)
            self.before.add(objective.copy_matrix(False), shape, self.weight(parameter), copy)
        return copy

    def _weight_grad(self, w: Tensor, bias: Tensor, x: np.ndarray, dy: np.ndarray, lag: int) -> None:
        n_out, n_in = w.shape
        transposed = n_in * padded(n_out) < n_out * padded(n_in)  # whichever wastes fewer lanes
        grads = self._padded_copy(w, transposed, True), self._padded_copy(bias, False, True)
        self.each.add(rows.row_weight_grad(n_in, n_out, transposed, lag), *grads, x, dy)

    def linear(self, x: Activation, w: Tensor, bias: Tensor) -> Activation:
        y = Activation(self.buffer(len(w)), len(w))
        weights = self._padded_copy(w, True), self._padded_copy(bias, False)
        self.each.add(rows.row_linear(x.width, y.width), *weights, x.value, y.value)

        def backward() -> None:
            self._weight_grad(w, bias, x.value, y.grad, lag=0)
            if x.needs_grad:
                x.grad = self.allocate(x.width)
                input_grad = rows.row_input_grad(x.width, y.width)
                self.each.add(input_grad, self._padded_copy(w, False), y.grad, x.grad)

        self.backward.append(backward)
        return y

    def recur(
        self, gates: Activation, kind: int, w: Tensor, bias: Tensor, h0: Tensor | None, layer: int
    ) -> Activation:
        """`h0` is [N, layers, H]. Without it, step -1 stays zero."""
        hidden = w.shape[1]
        h = Activation(self.allocate(hidden), hidden)
        c = self.allocate(hidden) if kind == LSTM else h.value
        from_state = self.allocate(gates.width) if kind == GRU else zeros(GROUP * padded(gates.width))
        kept = (gates.value, from_state, h.value, c)
        if h0 is not None:
            offset, stride = self.offset(h0) + layer * hidden, h0[0].numel()
            self.each.add(rows.initial_state(hidden, stride, False), self.weights[offset:], h.value)
        weights = self._padded_copy(w, True), self._padded_copy(bias, False)
        self.each.add(rows.recur(kind, hidden), *weights, *kept)

        def backward() -> None:
            dc, plain = zeros(GROUP * padded(hidden)), self._padded_copy(w, False)
            self.each.add(rows.recur_grad(kind, hidden), plain, *kept, h.grad, dc, weights[0])
            gates.grad = gates.value
            self._weight_grad(w, bias, h.value, from_state if kind == GRU else gates.grad, lag=1)
            if h0 is not None:
                self.each.add(rows.initial_state(hidden, stride, True), self.gradient[offset:], h.grad)

        self.backward.append(backward)
        return h
