"""What a model costs, found by running it on a few steps and counting. Counts, unlike times, repeat."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.config import ModelConfig, RunConfig
from gil_lightning.engines.base import Learner
from gil_lightning.engines.operators import OperatorMode, without_onednn
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.objectives.base import Batch
from gil_lightning.objectives.losses import loss_of
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import blamed_on
from gil_lightning.workers import machine
from gil_lightning.workers.cost import WEIGHT_COPIES, Work
from gil_lightning.workers.inputs import Shape

MOST_OPERATORS, MOST_FLOATS, MOST_MULTIPLY_ADDS = 600, 3e6, 3e8  # past any, no longer trajectory is tried
PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}  # the left factor's place


class _Large(BaseException):
    pass


class _SmallOnly(OperatorMode):
    allocated = 0

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and operator._schema.arguments[0].name == "size":
            self.allocated += math.prod(args[0])
        if self.allocated > MOST_FLOATS:
            raise _Large
        return operator(*args, **kwargs or {})


class _Counter(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts = np.zeros(4)  # operators, multiply-adds, floats and scores

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        name, first = operator.overloadpacket.__name__, result[0] if isinstance(result, tuple) else result
        if isinstance(first, Tensor) and not operator.is_view and not name.startswith(("_unsafe", "unsafe")):
            size, depth, scores = first.numel(), 1, 0
            if name in PRODUCTS:
                depth = args[PRODUCTS[name]].shape[-1]
            elif name == "convolution":
                depth = args[1].shape[1:].numel()
            elif name.startswith("_scaled_dot_product"):
                depth, scores = 2 * args[1].shape[-2], first.shape[:-1].numel() * args[1].shape[-2]
            self.counts += 1, size * depth, size * (not name.endswith("_")), scores
        return result


def count_weights(model: ModelConfig, columns: int) -> int:
    """The size of its parameters and buffers. A large model is not allocated, if its constructor allows."""
    try:
        with _SmallOnly():
            network = model.network(columns, 0)
    except _Large:
        try:
            with torch.device("meta"), warnings.catch_warnings(action="ignore"):
                network = model.network(columns, 0)
        except UserError:  # it reads its own numbers, or is at fault, which the real one will show
            network = model.network(columns, 0)
    return sum(tensor.numel() for tensor in (*network.parameters(), *network.buffers()))


def check_size(model: ModelConfig, columns: int) -> None:
    """Refuses a model that cannot fit in memory, before it is first built."""
    weights, free = count_weights(model, columns), machine.usable_bytes()
    if (need := 4 * WEIGHT_COPIES * weights) > free:
        raise UserError(
            f"model={model.name} has {weights:,} weights, and needs about {need / 1e9:,.1f} GB to train. "
            f"{free / 1e9:,.1f} GB is free: lower the model's size."
        )


def _batch(steps: int, columns: int, context: int = 1) -> Batch:
    return Batch.of([np.random.default_rng(0).uniform(-1, 1, (steps + 1, columns))], context)


def stand_in(run: RunConfig, shape: Shape) -> Learner:
    """The run's model and objective, on one random trajectory."""
    predictor = Predictor(run.model.network(shape.columns, 0), shape.dim, run.predict)
    batch = _batch(shape.steps, shape.columns, run.warm_up).like(predictor.like)
    objective = registry.objectives()[run.objective.kind].load()(**run.objective.options)
    if run.has_own_loss:
        objective.loss = loss_of(run.loss, shape.dim)
    return Learner(predictor, batch, run.plan(run.epochs), objective, 0, run.input_noise)


def measure(run: RunConfig, shape: Shape, weights: int) -> Work:
    """The work of one trajectory: counted at doubling lengths, and extrapolated by a parabola."""
    learner, lengths, counts = stand_in(run, shape), list[int](), []
    label = f"model={run.model.name}"
    for steps in (min(2**power, shape.steps) for power in range(1, 32)):
        learner.batch = _batch(steps, shape.columns)
        with seeded(0), torch.no_grad(), without_onednn(), blamed_on(label), _Counter() as counter:
            learner.loss()
        lengths.append(steps)
        counts.append(counter.counts)
        is_dear = (counter.counts[:3] > (MOST_OPERATORS, MOST_MULTIPLY_ADDS, MOST_FLOATS)).any()
        if steps == shape.steps or (is_dear and len(counts) >= 3):
            break
    whole = counts[-1]
    if lengths[-1] < shape.steps:
        parabola = np.polynomial.polynomial.polyfit(lengths[-3:], counts[-3:], 2).round(6).clip(0)
        whole = np.polynomial.polynomial.polyval(shape.steps, parabola)
    return Work(weights, *[*whole.tolist(), float(counts[0][2]) / lengths[0]])
