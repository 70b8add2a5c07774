"""The interface of an engine, and the state of the models that it trains."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.models.draws import Draws
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch, Objective

if TYPE_CHECKING:
    from gil_lightning.engines.quasi_newton import QuasiNewton


class Unsupported(Exception):
    """Why an engine cannot train a model, in words that follow "because"."""


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def real_size(tensor: Tensor) -> int:
    """How many real numbers the tensor holds."""
    return tensor.numel() * (1 + tensor.is_complex())


def flat(tensors: Iterable[Tensor]) -> Tensor:
    """One real vector on the CPU, in which a complex number takes two places."""
    return torch.cat([_real(tensor.detach().resolve_conj()).reshape(-1) for tensor in tensors]).cpu()


@dataclass(eq=False)
class Learner:
    """One model in training. All of its state is here, so any engine can take over at any step."""

    predictor: Predictor
    batch: Batch
    plan: AdamPlan = AdamPlan()
    objective: Objective = field(default_factory=Objective)
    seed: int = 0
    input_noise: float = 0.0
    step: int = 0  # how many have been taken

    def __post_init__(self) -> None:
        self.predictor.set_trajectories(len(self.batch.points))

    @property
    def parameters(self) -> dict[str, nn.Parameter]:
        """The trainable parameters by name. A tied one comes once."""
        return {name: p for name, p in self.predictor.named_parameters() if p.requires_grad}

    @cached_property
    def optimizer(self) -> torch.optim.AdamW:
        """The torch optimiser that holds Adam's moments, whichever engine computes them."""
        group = {"params": list(self.parameters.values())}
        adam = torch.optim.AdamW([group], self.plan.lr, **self.plan.group_settings())
        self._add_moments(adam)
        return adam

    def _add_moments(self, adam: torch.optim.AdamW) -> None:
        for p in (p for group in adam.param_groups for p in group["params"]):
            mean = adam.state[p].get("exp_avg")
            if mean is None or mean.shape != p.shape:
                zeros = {"exp_avg": torch.zeros_like(p), "exp_avg_sq": torch.zeros_like(p)}
                adam.state[p] = {"step": torch.tensor(float(self.step)), **zeros}

    def update_optimizer(self) -> None:
        """Adds parameters that were unfrozen or are new, and drops those that left the model.

        A frozen one keeps its moments for when it is trained again.
        """
        adam, present = self.optimizer, set(self.predictor.parameters())
        held = {p for group in adam.param_groups for p in group["params"]}
        for group in adam.param_groups:
            group["params"] = [p for p in group["params"] if p in present]
        adam.param_groups[0]["params"] += [p for p in self.parameters.values() if p not in held]
        for p in set(adam.state) - present:
            del adam.state[p]
        self._add_moments(adam)

    def group_names(self) -> list[list[str]]:
        """The names of the parameters in each of the optimiser's groups."""
        names = {p: name for name, p in self.predictor.named_parameters()}
        return [[names.get(p, "") for p in group["params"]] for group in self.optimizer.param_groups]

    def regroup(self, names: list[list[str]]) -> None:
        """Gives the optimiser the groups that `group_names` listed, so that its saved state can be loaded."""
        adam, named = self.optimizer, dict(self.predictor.named_parameters())
        if names != self.group_names() and all(name in named for group in names for name in group):
            first = adam.param_groups[0]
            adam.param_groups = [first | {"params": [named[name] for name in group]} for group in names]
            adam.state.clear()
            self._add_moments(adam)

    @property
    def terms(self) -> int:
        """How many errors the loss is the mean of."""
        return int(self.batch.counted.sum()) * self.predictor.dim

    def losses(self) -> Iterator[Tensor]:
        """The parts whose sum is `loss`. Taking their gradients in turn needs the memory of only one."""
        batch = self.batch.like(self.predictor.like)
        draws = Draws.of(self.seed, self.step, torch.arange(len(batch.points), device=batch.points.device))
        yield self.objective(self.predictor, batch, draws, self.input_noise).sum() / self.terms

    def loss(self) -> Tensor:
        """The loss of the next step, with autograd's graph."""
        return reduce(torch.add, self.losses())

    def gradients(self) -> tuple[float, list[Tensor]]:
        """The loss of the next step, and its gradient for each of `parameters`, by autograd."""
        total, sums, parameters = 0.0, list[Tensor](), list(self.parameters.values())
        for loss in self.losses():
            parts = torch.autograd.grad(loss, parameters, materialize_grads=True)
            total, sums = total + loss.item(), list(map(torch.add, sums, parts) if sums else parts)
        return total, sums

    def sample(self) -> "Learner":
        """The learner on which compiled code is checked for this one. It is as long, and may be narrower."""
        return self

    def weights(self) -> Tensor:
        """A copy of `parameters`, flat and on the CPU."""
        return flat(self.parameters.values())

    @torch.no_grad()
    def set_weights(self, weights: Tensor) -> None:
        parts = list(map(_real, self.parameters.values()))
        for part, values in zip(parts, weights.split([part.numel() for part in parts]), strict=True):
            part.copy_(values.view(part.shape))

    def _parts(self) -> list[list[Tensor]]:
        weights, state = list(self.parameters.values()), self.optimizer.state
        moments = ([state[p][key] for p in weights] for key in ("exp_avg", "exp_avg_sq"))
        return [list(map(_real, part)) for part in (weights, *moments)]

    @torch.no_grad()
    def read(self) -> Tensor:
        """A copy of the weights and of Adam's two moments, [3, weights], in the order of `parameters`."""
        return torch.stack([torch.cat([t.reshape(-1) for t in part]) for part in self._parts()])

    @torch.no_grad()
    def write(self, state: Tensor, step: int) -> None:
        """Sets the weights and moments from an array such as `read` gives, and the count of steps."""
        for part, row in zip(self._parts(), state, strict=True):
            for tensor, values in zip(part, row.split([t.numel() for t in part]), strict=True):
                tensor.copy_(values.view(tensor.shape))
        self.step = step
        for own in self.optimizer.state.values():
            own["step"].fill_(step)


class Engine(Protocol):
    """Trains learners. It may compile their models, so a model that changes needs a new engine."""

    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        """Raises Unsupported. The learners differ in seed, trajectories and plan at most."""

    def advance(self, until: int) -> list[np.ndarray]:
        """Takes each learner to step `until`, or to its plan's last, and returns each one's new losses.

        It begins from what the learners hold, and leaves its outcome in them.
        """


class Minimiser(Engine, Protocol):
    """An engine that can also run `recipe=fit`: `torch` and `fused`."""

    def minimise(self, method: "QuasiNewton", count: int) -> np.ndarray:
        """Gives `method` up to `count` gradients of the one learner, and returns its loss after each.

        The method holds the weights. It leaves those of the learner undefined.
        """


_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda text: None)


def announce(text: str) -> None:
    """Says what an engine is busy with, such as "compiling"."""
    _listener.get()(text)


@contextmanager
def announcing_to(listener: Callable[[str], None]) -> Iterator[None]:
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)
