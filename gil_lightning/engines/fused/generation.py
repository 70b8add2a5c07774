"""A compiled `Predictor.generate`."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.base import Unsupported
from gil_lightning.engines.fused.front.capture import Captured, Columns, capture
from gil_lightning.engines.fused.front.task import Task
from gil_lightning.engines.fused.memory import TARGET_COLUMN
from gil_lightning.engines.fused.program import Layout, Run, Workspace, compiled
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded

TOLERANCE = 1e-3
PREFIXES = 8  # tried of a model without `step`, whose answer might depend on the length of its input
CHECKED_POINTS = 64
_agrees = WeakKeyDictionary[Captured, dict[int, bool]]()  # with PyTorch, by trace and length


def _generate(predictor: Predictor, captured: Captured, given: np.ndarray, context: int) -> np.ndarray:
    weights = {
        name: p.detach().numpy().ravel() for name, p in predictor.named_parameters() if p.requires_grad
    }
    (count, points, columns), dim = given.shape, predictor.dim
    layout, steps = (
        Layout.of({name: len(w) for name, w in weights.items()}, {}, dim, columns),
        np.arange(points - 1),
    )
    data = Columns(steps, 0, steps >= context, 0, given[:, 1:, :dim], given[:, :-1]).joined()
    program = compiled(captured, layout, Lanes.TRAJECTORIES, trains=False)
    workspace = Workspace(program, [Run(captured, data, [points - 1] * count)])
    for name, offset in layout.offsets:
        workspace.state[0, 0, offset : offset + len(weights[name])] = weights[name]
    workspace.call(np.zeros((1, 1), np.int32), np.zeros((1, 1, 7), np.float32))
    lanes = [
        group["data"][:, TARGET_COLUMN : TARGET_COLUMN + dim].transpose(2, 0, 1) for group in workspace.groups
    ]
    return np.concatenate([given[:, :context, :dim], np.concatenate(lanes)[:count, context - 1 :]], 1)


def _predicted(model: Predictor, x: Tensor) -> Tensor:
    """Each point's successor, as `step` gives it."""
    if not model.has_step:  # then a step reads the whole past, which would be slow for every one
        points = model(x.clone()).clone()
        for t in np.unique(np.geomspace(1, x.shape[1], PREFIXES).astype(int)):
            points[:, t - 1] = model(x[:, :t].clone())[:, -1]
        return points
    state, each = None, []
    for now in x.clone().unbind(1):
        point, state = model.step(now, state)
        each.append(point)
    return torch.stack(each, 1)


def _check(task: Task, captured: Captured, points: int) -> bool:
    """Whether each generated point is what PyTorch predicts from those before it.

    It uses small seeded weights, because trained ones may magnify rounding.
    """
    model, generator = task.copy_of_model(), torch.Generator().manual_seed(0)
    buffers = Task(model, task.columns).buffers()
    weights = [p for p in model.parameters() if p.requires_grad]
    for x in (*weights, *(buffers[name] for name in captured.inputs)):
        u = torch.rand(x.shape, generator=generator)  # a vector may be a variance, so it is positive
        x.data = (2 * u - 1) / x[0].numel() ** 0.5 / 2 if x.ndim > 1 and x.numel() else 0.1 + u / 2
    path, context = torch.rand(3, points, task.columns, generator=generator).numpy() - 0.5, points // 2
    path[..., : model.dim] = _generate(model, captured.bound(buffers), path, context)
    with torch.no_grad(), seeded(0):
        theirs = _predicted(model, torch.from_numpy(path[:, :-1])).numpy()[:, context - 1 :]
    with np.errstate(all="ignore"):
        sound = np.logical_and.accumulate(np.abs(theirs).max(2) < 1e6, 1)
        error = np.abs(path[:, context:, : model.dim] - theirs).max(2) / (1 + np.abs(theirs).max(2))
    return bool((error[sound] <= TOLERANCE).all())


def generate(predictor: Predictor, given: Tensor, context: int = 1) -> Tensor:
    """What `predictor.generate` returns, computed by compiled code. Raises Unsupported where it cannot be."""
    points = given.detach().float().cpu().numpy()
    if points.shape[1] <= context or not len(points):
        raise Unsupported("there is nothing to generate")
    task, length = Task(predictor, points.shape[2]), points.shape[1]
    captured = capture(task, length - 1)
    if captured.holds_at_any_length:
        length = min(length, CHECKED_POINTS + 2 * captured.reach)
    verdicts = _agrees.setdefault(captured.shared, {})
    if length not in verdicts:
        verdicts[length] = _check(task, captured, length)
    if not verdicts[length]:
        raise Unsupported("its compiled steps differ from PyTorch's")
    return torch.from_numpy(_generate(predictor, captured, points, context))
