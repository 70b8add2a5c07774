"""What makes any network a predictor of next points.

Axes: N trajectories, T steps, D coordinates, and C columns: the coordinates, then any inputs.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gil_lightning.models.base import Baseline
from gil_lightning.models.draws import Draws
from gil_lightning.models.seeds import seeded

# The rows of `Predictor.units`, each with a number for every column. The network sees (x - CENTRE) * GAIN.
# From its output y, the next point is KEEP * x + OFFSET + SIZE * y. An error counts WEIGHT times.
CENTRE, GAIN, KEEP, OFFSET, SIZE, WEIGHT = range(6)


def _takes_draws(method: Any) -> bool:
    return "draws" in inspect.signature(method).parameters


class Predictor(nn.Module):
    """Around a network with `forward(x)`, `step(x, state)` or both, whose first `dim` outputs count.

    Either method may also take `draws`, which is given in training only. The parameters that the network
    names in `per_trajectory` have a row for each training trajectory. One that sets `predicts_change`
    gives the change, whatever `predict` says. With `trains_as_used`, the network gets no draws.
    One with a method `prepare(paths, dim, context)` is shown the training paths before it trains, and scales
    them itself: no recipe changes its units.

    Where there is a `log_variance`, a prediction in training (with `draws`) is followed by the logarithms of
    its variances: that parameter, plus the second half of the network's output if that is twice as wide.
    """

    units: Tensor | None

    def __init__(
        self, network: nn.Module, dim: int, predict: str = "next", trains_as_used: bool = False
    ) -> None:
        super().__init__()
        self.network: Any = network
        self.dim, self.trains_as_used = dim, trains_as_used
        self.predicts_change = predict == "change" or getattr(network, "predicts_change", False)
        self.has_forward = type(network).forward is not nn.Module.forward
        self.has_step = inspect.ismethod(getattr(network, "step", None))
        self.forward_draws = self.has_forward and not trains_as_used and _takes_draws(network.forward)
        self.step_draws = self.has_step and not trains_as_used and _takes_draws(network.step)
        self.log_variance: nn.Parameter | None = None
        self.register_buffer("units", None)

    @property
    def outputs(self) -> int:
        """The width of a prediction in training."""
        return self.dim if self.log_variance is None else 2 * self.dim

    def widths(self, columns: int) -> tuple[int, ...]:
        """Those that the network's output may have."""
        return (columns, self.dim) + (() if self.log_variance is None else (2 * columns, 2 * self.dim))

    @property
    def scales_itself(self) -> bool:
        return inspect.ismethod(getattr(self.network, "prepare", None))

    def prepare(self, paths: Sequence[np.ndarray], context: int) -> None:
        """Shows the training paths [T + 1, C], in the model's units, to a network that asks for them."""
        if self.scales_itself:
            with torch.no_grad(), seeded(0):
                self.network.prepare([torch.tensor(p, dtype=torch.float64) for p in paths], self.dim, context)

    def add_variance(self) -> None:
        if self.log_variance is None:
            self.log_variance = nn.Parameter(self.like.new_zeros(self.dim))

    @property
    def n_params(self) -> int:
        if hasattr(self.network, "n_fitted"):
            return self.network.n_fitted
        return sum(p.numel() for p in self.parameters() if p.requires_grad)

    @property
    def per_trajectory(self) -> list[str]:
        """As in `named_parameters`."""
        named = () if self.trains_as_used else getattr(self.network, "per_trajectory", ())
        return [f"network.{name}" for name in named if getattr(self.network, name) is not None]

    @property
    def like(self) -> Tensor:
        """Has the type and device that the network computes in."""
        real = (p.real for p in self.parameters() if p.is_floating_point() or p.is_complex())
        return next(real, torch.zeros((), dtype=torch.float64))

    def set_trajectories(self, count: int) -> None:
        """Gives each parameter in `per_trajectory` that many rows, if it has another number."""
        for p in map(self.get_parameter, self.per_trajectory):
            if len(p) != count:
                p.data, p.grad = p.data[:1].repeat_interleave(count, 0), None

    def make_room(self, weights: Mapping[str, Tensor], prefix: str) -> None:
        """Before loading `weights`: takes their sizes wherever these depend on the training data."""
        self.units = torch.empty_like(weights[prefix + "units"]) if prefix + "units" in weights else None
        if prefix + "log_variance" in weights:
            self.add_variance()
        for name in self.per_trajectory:
            self.set_trajectories(len(weights[prefix + name]))
        for name, buffer in self.named_buffers() if isinstance(self.network, Baseline) else ():
            buffer.data = (
                torch.empty_like(weights[prefix + name]) if prefix + name in weights else buffer.data
            )

    @contextmanager
    def keeping_modes(self) -> Iterator[None]:
        """Puts each module back in training or evaluation mode, as it was."""
        modes = [(module, module.training) for module in self.modules()]
        try:
            yield
        finally:
            for module, training in modes:
                module.training = training

    def weighted(self, error: Tensor) -> Tensor:
        """An error [..., D] in the units in which the loss counts it."""
        return error if self.units is None else error * self.units[WEIGHT, : self.dim]

    def seen(self, x: Tensor) -> Tensor:
        """What the network is given of `x`."""
        return x if self.units is None else (x - self.units[CENTRE]) * self.units[GAIN]

    def next_point(self, x: Tensor, y: Tensor, in_training: bool = False) -> Tensor:
        """The prediction, from the present point and the network's output."""
        now, point = (each if each.shape[-1] == self.dim else each[..., : self.dim] for each in (x, y))
        if self.units is not None:
            keep, offset, size = self.units[KEEP : SIZE + 1, : self.dim]
            point = keep * now + (offset + size * point)
        elif self.predicts_change:
            point = point + now
        if self.log_variance is None or not in_training:
            return point
        width = y.shape[-1]
        own = torch.zeros_like(point) if width in (self.dim, x.shape[-1]) else y[..., width // 2 :]
        return torch.cat([point, own[..., : self.dim] + self.log_variance], -1)

    def forward(self, x: Tensor, draws: Draws | None = None) -> Tensor:
        """[N, T, C] to each next point, [N, T, D]."""
        if self.has_forward:
            y = self.network(self.seen(x), **({"draws": draws} if self.forward_draws else {}))
            return self.next_point(x, y, draws is not None)
        points, state = [], None
        for t, now in enumerate(x.unbind(1)):
            point, state = self.step(now, state, draws and draws.at(t))
            points.append(point)
        return torch.stack(points, 1)

    def step(self, x: Tensor, state: Any, draws: Draws | None = None) -> tuple[Tensor, Any]:
        """[N, C] to the next point [N, D] and the state to carry, which is None at the start."""
        if not self.has_step:
            past = x[:, None] if state is None else torch.cat([state, x[:, None]], 1)
            return self(past.clone(), draws and draws.at(0))[:, -1], past  # it may write to its input
        y, state = self.network.step(self.seen(x), state, **({"draws": draws} if self.step_draws else {}))
        return self.next_point(x, y, draws is not None), state

    def generate(self, given: Tensor, context: int = 1) -> Tensor:
        """[N, L, C] to [N, L, D]. Of `given`, it reads the first `context` points and all the inputs."""
        with torch.no_grad(), self.keeping_modes():
            self.eval()
            given, state = given.to(self.like), None
            path = list(given[:, :context, : self.dim].unbind(1))
            for t, inputs in enumerate(given[:, :-1, self.dim :].unbind(1)):
                point, state = self.step(torch.cat([path[t], inputs], 1), state)
                path += [point] * (t + 1 >= context)
            return torch.stack(path, 1)
