"""Compares compiled code with autograd before it trains, so that a fault of ours cannot become a result.

The check runs on the learner's own data, not on the two trajectories that were traced. The weights are
perturbed, because a path that starts at zero would hide until training opened it. Of runs that differ only in
their weights, buffers and points, one is checked.
"""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.base import Learner, Unsupported, flat, real_size
from gil_lightning.engines.fused.front.capture import TRACED, Captured
from gil_lightning.engines.fused.lane_group import LaneGroup
from gil_lightning.engines.fused.program import Workspace
from gil_lightning.engines.sampling import HashedDraws
from gil_lightning.objectives.base import Batch

PERTURBATIONS = (0.1, 0.1, 0.01)  # of a weight's size. One try may fall on the kink of a ReLU, or overflow
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-3
FLOOR = 1e-5  # of the whole gradient: a weight's share may be all rounding
ROUNDING = 1e-6


def _autograd(learner: Learner, weights: Tensor, draws: bool) -> tuple[float, Tensor]:
    before = learner.weights()
    try:
        learner.set_weights(weights)
        with (
            torch.random.fork_rng(devices=[]),
            torch.enable_grad(),
            HashedDraws(None) if draws else nullcontext(),
        ):
            loss, gradients = learner.gradients()
    finally:
        learner.set_weights(before)
    return loss, flat(gradients)


def _perturbed(learner: Learner, share: float, generator: torch.Generator) -> Tensor:
    parts = []
    for p in learner.parameters.values():
        values = flat([p])
        size = float(values.square().mean().sqrt()) or (p.shape[-1] if p.ndim else 1) ** -0.5
        parts.append(values + share * size * torch.randn(len(values), generator=generator))
    return torch.cat(parts)


def _difference(learner: Learner, got: Any, want: Any, unsure: Any) -> str | None:
    """How `got` differs from `want`, if it does. `unsure`, the answer for rounded weights, adds slack."""
    if not abs(got[0] - want[0]) <= LOSS_TOLERANCE * abs(want[0]) + 10 * abs(unsure[0] - want[0]) + 1e-12:
        return f"its compiled loss is {got[0]:.6g}, and PyTorch's {want[0]:.6g}"
    sizes, floor = [real_size(p) for p in learner.parameters.values()], FLOOR * want[1].double().norm() + 1e-9
    parts = (each[1].double().split(sizes) for each in (got, want, unsure))
    for name, ours, theirs, other in zip(learner.parameters, *parts, strict=True):
        allowed = GRADIENT_TOLERANCE * theirs.norm() + 10 * (other - theirs).norm() + floor
        if not (ours - theirs).norm() <= allowed:
            return f"its compiled gradient of {name.removeprefix('network.')} differs from PyTorch's"
    return None


def _is_finite(answer: tuple[float, Tensor]) -> bool:
    return bool((answer[0] + answer[1]).isfinite().all())


def _sample(learner: Learner, captured: Captured) -> Learner:
    """The learner with as little of its data as shows whether the graph is right for all of it."""
    sample = learner.sample()
    points, lengths, context, chosen = sample.batch
    steps = captured.steps_to_check(points.shape[1] - 1, context)
    if steps == points.shape[1] - 1:
        return sample
    chosen = None if chosen is None else chosen[:, :steps]
    short = replace(sample, batch=Batch(points[:, : steps + 1], lengths.clamp(max=steps), context, chosen))
    return short if short.terms else sample


def check(lane_group: LaneGroup) -> None:
    """Raises Unsupported unless the group's programs have been seen to compute what autograd does."""
    for workspace in filter(None, (lane_group.workspace.remainder, lane_group.workspace)):
        _check(lane_group, workspace)


def _check(lane_group: LaneGroup, workspace: Workspace) -> None:
    checked, captured = workspace.program.checked, lane_group.captured
    samples, uses = list(map(_sample, lane_group.learners, captured)), dict[Any, tuple[int, int]]()
    for run, (sample, own) in enumerate(zip(samples, captured, strict=True)):
        count, points, _ = sample.batch.points.shape
        if (
            type(sample).sample is not Learner.sample
        ):  # its batch has no one size, so any but the traced will do
            count = count == TRACED
        use = own.shared, count * own.has_foreign_code  # a user's code may read the size of the batch
        if points > max(checked.get(use, 0), uses.get(use, (0, 0))[0]):
            uses[use] = points, run
    if uses:
        _compare(LaneGroup(samples, captured, workspace.lanes), [run for _, run in uses.values()])
        checked |= {use: points for use, (points, _) in uses.items()}


def _compare(lane_group: LaneGroup, runs: list[int]) -> None:
    """Raises Unsupported if one of those runs differs from autograd, unless autograd always overflows."""
    waiting, generator = dict.fromkeys(runs, ""), torch.Generator().manual_seed(0)
    for share in (*PERTURBATIONS, 0):
        weights = [_perturbed(learner, share, generator) for learner in lane_group.learners]
        answers = lane_group.gradients(weights, is_random=False)
        for run in [run for run, fault in waiting.items() if share or not fault]:
            learner, draws = lane_group.learners[run], lane_group.captured[run].draws
            if not _is_finite(want := _autograd(learner, weights[run], draws)):
                continue
            if fault := _difference(learner, answers[run], want, want):
                nudged = weights[run] * (1 + ROUNDING * torch.randn(len(weights[run]), generator=generator))
                fault = _difference(learner, answers[run], want, _autograd(learner, nudged, draws))
            if fault:
                waiting[run] = fault
            else:
                del waiting[run]
        if not waiting:
            return
    if fault := next(filter(None, waiting.values()), None):
        raise Unsupported(f"{fault}: it may depend on the size of the batch")
