"""A copy of a learner with few trajectories, on the CPU: to record, and to hold a pack against."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from gil_lightning.engines.base import Learner, Unsupported
from gil_lightning.engines.operator_trace import OperatorTrace
from gil_lightning.engines.operators import copy_of, has_gradient_hooks, tensors_of, without_onednn
from gil_lightning.engines.sampling import HashedDraws
from gil_lightning.models.draws import Draws
from gil_lightning.objectives.base import Batch

SHORT = 4  # steps, in a replica that only shows what kind of thing a model does


def agree(got: Tensor, want: Tensor) -> bool:
    """Whether they are equal but for rounding, which a long rollout magnifies, or `want` overflowed."""
    return bool((got - want).norm() <= 0.01 * want.norm() + 1e-4 or not want.norm().isfinite())


class Replica:
    def __init__(self, learner: Learner, rows: Sequence[int], points: Tensor) -> None:
        """Copies the learner, with `points` for its trajectories numbered `rows`."""
        self.learner, self.model = learner, copy_of(learner.predictor).cpu()
        index = torch.tensor(rows)
        for p in map(self.model.get_parameter, self.model.per_trajectory):
            p.data, p.grad = p.data[index], None
        lengths = learner.batch.lengths.cpu()[index].clamp(max=points.shape[1] - 1)
        self.batch = Batch(points.to(self.model.like), lengths, learner.batch.context)
        self.draws = Draws.of(learner.seed, learner.step, index)
        self.share = torch.tensor(1 / learner.terms, dtype=self.model.like.dtype)
        self.drawn: list[int] = []

    @staticmethod
    def on_random_points(learner: Learner, steps: int, count: int = 1) -> "Replica":
        """A replica with other points and weights, so that a value frozen into its trace fails the check."""
        shape, generator = (steps + 1, learner.batch.points.shape[2]), torch.Generator().manual_seed(0)
        replica = Replica(learner, [0] * count, torch.rand(shape, generator=generator).repeat(count, 1, 1))
        for p in replica.trained:
            p.data = 0.9 * p.data
        return replica

    @property
    def trained(self) -> list[nn.Parameter]:
        return [p for p in self.model.parameters() if p.requires_grad]

    def derivative(self, steady: bool = False) -> list[Tensor]:
        """Its share of the learner's loss, then that share's gradient for each trained parameter."""
        objective, hashed = self.learner.objective, HashedDraws(None if steady else self.draws)
        with torch.enable_grad(), without_onednn(), sdpa_kernel(SDPBackend.MATH), hashed:
            loss = objective(self.model, self.batch, self.draws, self.learner.input_noise).sum() * self.share
            gradients = torch.autograd.grad(loss, self.trained, materialize_grads=True)
        self.drawn = hashed.sizes
        return [loss.detach(), *gradients]

    def recorded(self, varying: Collection[str] | None = None) -> OperatorTrace:
        """The trace of `derivative`. The fixed tensors in `varying`, by default all, are inputs."""
        fixed = {name: x for name, x in tensors_of(self.model).items() if not x.requires_grad}
        others = [fixed[name] for name in (fixed if varying is None else varying)]
        inputs = [*self.batch[:2], self.draws.keys, self.draws.trajectory, self.share, *self.trained, *others]
        return OperatorTrace.of(self.derivative, inputs)

    def state(self) -> dict[str, Any]:
        """What the model could remember from one call to the next."""
        found: dict[str, Any] = {
            name: x.tolist() for name, x in self.model.named_buffers() if x.numel() < 4096
        }
        for path, module in self.model.named_modules():
            found |= {f"{path}.{k}": v for k, v in vars(module).items() if isinstance(v, int | float | str)}
        return {name: repr(value) for name, value in found.items()}


def kind_of(learner: Learner) -> str:
    """A key that is equal for learners whose steps differ only in their tensors."""
    return (
        Replica.on_random_points(learner, min(SHORT, learner.batch.points.shape[1] - 1))
        .recorded()
        .fingerprint()
    )


def check_packable(learner: Learner) -> None:
    """Refuses a model whose step is not one and the same function of each trajectory, at every step."""
    if len({p.dtype for p in learner.parameters.values()}) > 1 or any(
        p.is_complex() for p in learner.parameters.values()
    ):
        raise Unsupported("its weights are not all of one real type")
    if has_gradient_hooks(learner.predictor):
        raise Unsupported("it has a hook on its gradients")
    steps = min(SHORT + learner.batch.context, learner.batch.points.shape[1] - 1)
    one, two = (Replica.on_random_points(learner, steps, count) for count in (1, 2))
    alone, together = one.derivative(steady=True), two.derivative(steady=True)  # which fills any cache
    before, trace = one.state(), one.recorded()
    first, originals = trace.fingerprint(), learner.parameters.values()
    if {p.untyped_storage()._cdata for p in originals} & set(trace.memory):
        raise Unsupported("it reaches its weights through a closure or a global")
    for name in (name for name, value in one.state().items() if before.get(name) != value):
        raise Unsupported(f"it keeps {name.removeprefix('network.')} from one call to the next")
    if one.recorded().fingerprint() != first:
        raise Unsupported("it does other arithmetic at each call")
    if [2 * size for size in one.drawn] != two.drawn:
        raise Unsupported("it draws random numbers that its trajectories share")
    if not all(
        agree(pair.sum_to_size(each.shape), 2 * each) for each, pair in zip(alone, together, strict=True)
    ):
        raise Unsupported("what it learns from a trajectory depends on the rest of the batch")
