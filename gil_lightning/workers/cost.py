"""Rough costs of a run: good enough to order a sweep, to warn of hours, and to refuse what cannot fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gil_lightning.config import RunConfig
from gil_lightning.scores.geometry import LONGEST_ALIGNED
from gil_lightning.training.settings import USUAL_FIT_STEPS
from gil_lightning.utils.errors import UserError
from gil_lightning.workers.inputs import Shape

WORKER_BYTES = 0.6e9
CORE_RATE = 3e10  # multiply-adds a second on the fused engine
TORCH_SLOWDOWN, TORCH_OPERATOR_SECONDS = 12, 1e-5
GENERATED_STEP_SECONDS = 2e-4
GPU_BYTES_A_SECOND, GPU_KERNEL_SECONDS = 5e11, 3e-6  # cautious guesses for a recent card
GPU_START_SECONDS = 10
WITH_BACKWARD = 3  # a whole step, in forward passes
WEIGHT_COPIES = 6  # the weights, their gradient, Adam's moments, and a checkpoint's copy
# Of recipe=fit: the longest window, how often windows cover a point, the windows that the torch engine
# holds at a time, and the optimiser's own memory for each pair of weights and at most.
FIT_WINDOW, FIT_OVERLAP, FIT_CHUNK, FIT_PAIR_BYTES, FIT_BYTES = 256, 3, 64, 8, 160e6


def is_fitted(run: RunConfig) -> bool:
    """Whether it trains by recipe=fit, which takes one run a job, on the CPU."""
    return run.trains_network and run.recipe == "fit"


def as_trained(run: RunConfig, shape: Shape) -> Shape:
    """The shape of the sequences that a gradient runs over. Under recipe=fit those are windows."""
    if not is_fitted(run):
        return shape
    steps = min(shape.steps, run.warm_up + FIT_WINDOW)
    return replace(shape, steps=steps, paths=math.ceil(FIT_OVERLAP * shape.points / steps))


@dataclass(frozen=True)
class Work:
    """Counts of the forward pass over one whole trajectory, as workers/measure.py finds them."""

    weights: int = 0
    operators: float = 0
    multiply_adds: float = 0
    floats: float = 0  # that the operators return
    scores: float = 0  # of attention, which only `packed` keeps
    step_floats: float = 0  # those of `floats` that one step adds, however many came before


@dataclass(frozen=True)
class Cost:
    """The estimated time and memory of one run on one engine."""

    run: RunConfig
    shape: Shape
    engine: str
    work: Work = Work()
    lanes: int = 1  # trajectories that a vector of the fused engine holds
    stated_bytes: float = 0  # by a baseline

    @property
    def scoring_seconds(self) -> float:
        run, steps = self.run, self.shape.scored_steps
        once = steps * GENERATED_STEP_SECONDS + run.n_eval * steps * min(steps, LONGEST_ALIGNED) * 1e-8
        return 0.1 + once * (run.times_scored if run.trains_network else 4)

    def epoch_seconds(self, trajectories: float) -> float:
        """The time of one gradient over so many trajectories, on one core."""
        seconds = WITH_BACKWARD * trajectories * self.work.multiply_adds / CORE_RATE
        if self.engine == "fused":
            return seconds
        return TORCH_SLOWDOWN * seconds + WITH_BACKWARD * self.work.operators * TORCH_OPERATOR_SECONDS

    @property
    def seconds(self) -> float:
        """The time of the whole run, alone on one core."""
        run = self.run
        if run.kind == "regression":
            steps, batch, hidden = (run.model.options[key] for key in ("steps", "batch", "hidden"))
            return 0.5 + steps * (2e-4 + batch * hidden * self.shape.dim * 6 / CORE_RATE)
        paths, gradients = (
            self.shape.paths,
            min(run.epochs, USUAL_FIT_STEPS) if is_fitted(run) else run.epochs,
        )
        with_idle_lanes = min(2 * paths + 2, self.lanes * math.ceil(paths / self.lanes))
        return gradients * self.epoch_seconds(with_idle_lanes) + self.scoring_seconds

    @property
    def training_bytes(self) -> float:
        work, count, optimiser = self.work, self.shape.paths, 0.0
        if is_fitted(self.run):
            count, optimiser = min(count, FIT_CHUNK), min(FIT_PAIR_BYTES * work.weights**2, FIT_BYTES)
        if self.engine == "fused":  # one vector of trajectories at a time, each with a copy of the weights
            kept = self.lanes * 2 * (self.shape.steps * work.step_floats + work.weights)
        elif self.engine == "packed":
            kept = count * (2 * work.floats + 4 * work.scores + WITH_BACKWARD * work.weights)
        else:
            kept = count * 2 * work.floats
        return 4 * (kept + WEIGHT_COPIES * work.weights) + optimiser + self.stated_bytes


def data_bytes(run: RunConfig, shape: Shape) -> float:
    """The data in its several copies, and the tables of one DTW."""
    if run.kind == "regression":
        data: Any = run.data
        width = data.inputs + data.outputs + run.model.options["hidden"]
        return 32 * (data.n_train + data.n_test + run.model.options["batch"]) * width
    scored = min(run.n_eval, shape.count or run.n_eval) * getattr(run.data, "horizon", 1) * shape.scored_steps
    return 48 * (shape.points + scored) * shape.columns + 32 * min(shape.scored_steps, LONGEST_ALIGNED) ** 2


def check_memory(run: RunConfig, shape: Shape, training_bytes: float, available: float) -> None:
    if (need := data_bytes(run, shape) + training_bytes) > available:
        key, amount = ("n_points", run.n_points) if run.n_points else ("n_seq", run.n_seq)
        raise UserError(
            f"model={run.model.name} with {key}={amount} and {shape.steps:,} steps needs about "
            f"{need / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free. Attention grows with the "
            f"square of the length: lower data.steps, or else {key} or the model's size."
        )


def shared_seconds(costs: Sequence[Cost], on_gpu: bool) -> float:
    """The time of these runs as one job. A GPU is bound by launching kernels and by moving memory."""
    first = costs[0]
    if on_gpu:
        moved = 4 * sum(cost.training_bytes for cost in costs)
        epoch = WITH_BACKWARD * first.work.operators * GPU_KERNEL_SECONDS + moved / GPU_BYTES_A_SECOND
    elif len(costs) > 1:
        epoch = first.epoch_seconds(max(first.lanes, sum(cost.shape.paths for cost in costs)))
    else:
        return first.seconds
    training = max(cost.run.epochs for cost in costs) * epoch
    return on_gpu * GPU_START_SECONDS + training + sum(cost.scoring_seconds for cost in costs)
