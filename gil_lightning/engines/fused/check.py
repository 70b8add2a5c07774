"""Compares compiled code with autograd before it trains, so that a fault of ours cannot become a result.

The check runs on the learner's own batch, not on the two trajectories that were traced. The weights are
perturbed, because a path that starts at zero would hide until training opened it. Of runs that differ only in
their weights, buffers and points, one is checked.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from gil_lightning.engines.base import Learner, Unsupported
from gil_lightning.engines.fused.lane_group import LaneGroup

PERTURBATIONS = (0.1, 0.1, 0.01)  # of a weight's size. One try may fall on the kink of a ReLU, or overflow
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-3
FLOOR = 1e-5  # of the whole gradient: a weight's share may be all rounding
ROUNDING = 1e-6


class _NoneDropped(TorchDispatchMode):
    """Makes torch's dropout keep every unit, and still scale it."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket is torch.ops.aten.bernoulli_:
            return args[0].fill_(1)
        return func(*args, **(kwargs or {}))


def _autograd(learner: Learner, weights: Tensor, drops: bool) -> tuple[float, Tensor]:
    state, parameters = learner.read(), list(learner.parameters.values())
    try:
        learner.write(torch.cat([weights[None], state[1:]]), learner.step)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            with _NoneDropped() if drops else nullcontext():
                loss = learner.loss()
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    finally:
        learner.write(state, learner.step)
    return loss.item(), torch.cat([gradient.flatten() for gradient in gradients])


def _perturbed(learner: Learner, share: float, generator: torch.Generator) -> Tensor:
    parts = []
    for p in map(Tensor.detach, learner.parameters.values()):
        size = float(p.square().mean().sqrt()) or (p.shape[-1] if p.ndim else 1) ** -0.5
        parts.append(p.flatten() + share * size * torch.randn(p.numel(), generator=generator))
    return torch.cat(parts)


def _difference(learner: Learner, got: Any, want: Any, unsure: Any) -> str | None:
    """How `got` differs from `want`, if it does. `unsure`, the answer for rounded weights, adds slack."""
    if not abs(got[0] - want[0]) <= LOSS_TOLERANCE * abs(want[0]) + 10 * abs(unsure[0] - want[0]) + 1e-12:
        return f"its compiled loss is {got[0]:.6g}, and PyTorch's {want[0]:.6g}"
    sizes, floor = [p.numel() for p in learner.parameters.values()], FLOOR * want[1].double().norm() + 1e-9
    parts = (each[1].double().split(sizes) for each in (got, want, unsure))
    for name, ours, theirs, other in zip(learner.parameters, *parts, strict=True):
        allowed = GRADIENT_TOLERANCE * theirs.norm() + 10 * (other - theirs).norm() + floor
        if not (ours - theirs).norm() <= allowed:
            return f"its compiled gradient of {name.removeprefix('network.')} differs from PyTorch's"
    return None


def _is_finite(answer: tuple[float, Tensor]) -> bool:
    return bool((answer[0] + answer[1]).isfinite().all())


def check(lane_group: LaneGroup) -> None:
    """Raises Unsupported. Where PyTorch's own answer overflows at every try, there is nothing to compare."""
    checked, generator = lane_group.workspace.program.checked, torch.Generator().manual_seed(0)
    uses = {
        (captured.shared, *learner.batch.lengths.tolist(), learner.batch.context): run
        for run, (learner, captured) in enumerate(zip(lane_group.learners, lane_group.captured, strict=True))
    }
    if not (waiting := {run: "" for use, run in uses.items() if use not in checked}):
        return
    for share in (*PERTURBATIONS, 0):
        weights = [_perturbed(learner, share, generator) for learner in lane_group.learners]
        answers = lane_group.gradients(weights, dropout=False)
        for run in [run for run, fault in waiting.items() if share or not fault]:
            learner, drops = (
                lane_group.learners[run],
                any(node.detail == "rate" for node in lane_group.captured[run].leaves("constant")),
            )
            if not _is_finite(want := _autograd(learner, weights[run], drops)):
                continue
            if fault := _difference(learner, answers[run], want, want):
                nudge = 1 + ROUNDING * torch.randn(len(weights[run]), generator=generator)
                fault = _difference(
                    learner, answers[run], want, _autograd(learner, weights[run] * nudge, drops)
                )
            if fault:
                waiting[run] = fault
            else:
                del waiting[run]
        if not waiting:
            return checked.update(uses)
    if fault := next(filter(None, waiting.values()), None):
        raise Unsupported(f"{fault}: it may depend on the size of the batch")
