"""The layers of the block layout, where a group is one trajectory and the lanes are its steps."""

import numpy as np
from torch import Tensor, nn

from gil_lightning.engines.fused import attention, layers, objective
from gil_lightning.engines.fused.kernel import BY_STEP
from gil_lightning.engines.fused.simd import LANES
from gil_lightning.engines.fused.tape import Activation, Tape, numbers, zeros


class BlockTape(Tape):
    layout, group_size = BY_STEP, 1

    def __init__(self, model: nn.Module, lengths: list[int]) -> None:
        super().__init__(model, lengths)
        self.blocks = -(-max(lengths) // LANES)
        self._wide: dict[int, np.ndarray] = {}

    def extent(self, count: int, steps: int) -> tuple[int, int]:
        return -steps % LANES, -(-steps // LANES)

    def allocate(self, width: int) -> np.ndarray:
        return zeros(self.blocks * width * LANES)

    def _grad(self, parameter: Tensor) -> np.ndarray:
        """Its gradient as a vector a weight, whose lanes are summed after each epoch."""
        offset, count = self.offset(parameter), parameter.numel()
        if offset not in self._wide:
            self._wide[offset] = zeros((count + LANES) * LANES)
            self.after.add(objective.sum_lanes(), numbers(count), self._wide[offset], self.gradient[offset:])
        return self._wide[offset]

    def linear(self, x: Activation, weight: Tensor, bias: Tensor) -> Activation:
        sizes, w = (x.width, len(weight)), self.weight(weight)
        y = Activation(self.buffer(sizes[1]), sizes[1])
        self.each.add(layers.linear(*sizes), w, self.weight(bias), x.value, y.value)

        def backward() -> None:
            dw, d_bias = self._grad(weight), self._grad(bias)
            self.each.add(layers.linear_weight_grad(*sizes, 0), dw, d_bias, x.value, y.grad)
            if x.needs_grad:
                add = x.grad is not None  # a residual path got there first
                x.grad = x.grad if add else self.buffer(x.width)
                self.each.add(layers.linear_input_grad(*sizes, add), w, y.grad, x.grad)
            self.release(y)

        self.backward.append(backward)
        return y

    def activate(self, x: Activation, relu: bool) -> Activation:
        self.each.add(layers.activation(x.width, relu), x.value)
        self.backward.append(lambda: self.each.add(layers.activation_grad(x.width, relu), x.value, x.grad))
        return x

    def add_by_step(self, x: Activation, table: Tensor) -> Activation:
        """`table` is [blocks * LANES, width]."""
        blocks = np.pad(table.numpy(), ((LANES, 0), (0, 0))).reshape(-1, LANES, x.width).swapaxes(1, 2)
        pairs = np.ascontiguousarray(np.concatenate([blocks[:-1], blocks[1:]], 2))
        self.each.add(layers.add_by_step(x.width), pairs, x.value)
        return x

    def add_constant(self, x: Activation, table: Tensor) -> Activation:
        """`table` is [width], or [N, width] with a row for each trajectory."""
        self.each.add(layers.add_constant(x.width, table.ndim == 2), table.contiguous().numpy(), x.value)
        return x

    def dropout(self, x: Activation, rate: float, site: int) -> Activation:
        def backward() -> None:
            self.each.add(layers.dropout_grad(x.width), x.grad, keep)
            x.grad = keep

        if rate:
            keep = self.buffer(x.width)
            self.each.add(layers.dropout(x.width), numbers(rate, site), x.value, keep)
            self.backward.append(backward)
        return x

    def mask(self, x: Activation, rate: float, embedding: Tensor) -> Activation:
        self.each.add(layers.mask(x.width), numbers(rate), self.weight(embedding), x.value)
        d_embedding = self._grad(embedding)
        self.backward.append(
            lambda: self.each.add(layers.mask_grad(x.width), numbers(rate), d_embedding, x.grad)
        )
        return x

    def add_norm(self, skip: Activation, x: Activation, norm: nn.LayerNorm) -> Activation:
        y, inverse = Activation(self.buffer(x.width), x.width), self.allocate(1)
        gain, bias = self.weight(norm.weight), self.weight(norm.bias)
        self.each.add(layers.add_norm(x.width), gain, bias, skip.value, x.value, y.value, inverse)

        def backward() -> None:
            d_gain, d_bias = self._grad(norm.weight), self._grad(norm.bias)
            self.each.add(layers.add_norm_grad(x.width), gain, d_gain, d_bias, x.value, y.grad, inverse)
            skip.grad = x.grad = y.grad  # shared: x's is used up before anything is added to skip's
            self.release(y)

        self.backward.append(backward)
        return y

    def attend(self, qkv: Activation, heads: int, window: int | None) -> Activation:
        hidden = qkv.width // 3
        sizes, size = (hidden, heads, window or 0), hidden // heads
        y = Activation(self.buffer(hidden), hidden)
        kept = (qkv.value, y.value, self.allocate(heads * self.blocks * LANES), self.allocate(heads))
        self.each.add(attention.attend(*sizes), *kept)

        def backward() -> None:
            qkv.grad = self.buffer(qkv.width)
            scratch = (self.allocate(3 * size + 1), zeros((2 * size + LANES) * LANES))
            self.each.add(attention.attend_grad(*sizes), *kept, y.grad, qkv.grad, *scratch)
            self.release(y)

        self.backward.append(backward)
        return y
