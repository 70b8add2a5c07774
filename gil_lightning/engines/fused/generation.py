"""A compiled `Predictor.generate`."""

from contextlib import nullcontext
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.base import Unsupported, flat
from gil_lightning.engines.fused.choices import lanes_to_generate
from gil_lightning.engines.fused.front.capture import Captured, Columns, capture
from gil_lightning.engines.fused.front.task import Task
from gil_lightning.engines.fused.memory import TARGET_COLUMN
from gil_lightning.engines.fused.program import Layout, Run, Workspace, compiled
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.engines.sampling import HashedDraws
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded

TOLERANCE = 1e-3
PREFIXES = 8  # tried of a model without `step`, whose answer might depend on the length of its input
STEPPED = 256  # the most steps for which PyTorch's answer is taken step by step
_agrees = WeakKeyDictionary[Captured, dict[Lanes, dict[int, bool]]]()  # with PyTorch, by steps


def _generate(
    predictor: Predictor, captured: Captured, lanes: Lanes, given: np.ndarray, context: int, seed: int | None
) -> np.ndarray:
    """The paths that the compiled code generates. Without a seed, the model's draws are fixed."""
    read = {node.detail for node in captured.leaves("weight")}  # the size of another must not compile it anew
    weights = {name: flat([p]).numpy() for name, p in predictor.named_parameters() if name in read}
    (count, points, columns), dim = given.shape, predictor.dim
    layout, steps = (
        Layout.of({name: len(w) for name, w in weights.items()}, {}, dim, columns),
        np.arange(points - 1),
    )
    data = Columns(steps, 0, steps >= context, 0, given[:, 1:, :dim], given[:, :-1]).joined()
    program = compiled(captured, layout, lanes, trains=False)
    workspace = Workspace(program, [Run(captured, data, [points - 1] * count)])
    for name, offset in layout.offsets:
        workspace.state[0, 0, offset : offset + len(weights[name])] = weights[name]
    workspace.set_constants(is_random=seed is not None)
    workspace.call(np.full((1, 1), seed or 0).astype(np.int32), np.zeros((1, 1, 7), np.float32))
    paths = [
        group["data"][:, TARGET_COLUMN : TARGET_COLUMN + dim].transpose(2, 0, 1) for group in workspace.groups
    ]
    return np.concatenate([given[:, :context, :dim], np.concatenate(paths)[:count, context - 1 :]], 1)


def _predicted(model: Predictor, x: Tensor) -> Tensor:
    """Each point's successor, as `step` gives it."""
    if not model.has_step or (model.has_forward and x.shape[1] > STEPPED):
        points = model(x.clone()).clone()
        for t in np.unique(np.geomspace(1, min(x.shape[1], STEPPED), PREFIXES).astype(int)):
            points[:, t - 1] = model(x[:, :t].clone())[:, -1]
        return points
    state, each = None, []
    for now in x.clone().unbind(1):
        point, state = model.step(now, state)
        each.append(point)
    return torch.stack(each, 1)


def _check(task: Task, captured: Captured, lanes: Lanes, points: int) -> bool:
    """Whether each generated point is what PyTorch predicts from those before it.

    It uses small seeded weights, because trained ones may magnify rounding.
    """
    model, generator = task.copy_of_model(), torch.Generator().manual_seed(0)
    buffers = Task(model, task.columns).buffers()
    weights = [p for p in model.parameters() if p.requires_grad]
    for x in (*weights, *(buffers[name] for name in captured.inputs)):
        u = torch.rand(
            x.shape, dtype=x.dtype, generator=generator
        )  # a vector may be a variance, so it is positive
        x.data = (2 * u - 1) / x[0].numel() ** 0.5 / 2 if x.ndim > 1 and x.numel() else 0.1 + u / 2
    path, context = torch.rand(3, points, task.columns, generator=generator).numpy() - 0.5, points // 2
    path[..., : model.dim] = _generate(model, captured.bound(buffers), lanes, path, context, None)
    with torch.no_grad(), seeded(0), HashedDraws(None) if captured.draws else nullcontext():
        theirs = _predicted(model, torch.from_numpy(path[:, :-1])).numpy()[:, context - 1 :]
    with np.errstate(all="ignore"):
        sound = np.logical_and.accumulate(np.abs(theirs).max(2) < 1e6, 1)
        error = np.abs(path[:, context:, : model.dim] - theirs).max(2) / (1 + np.abs(theirs).max(2))
    return bool((error[sound] <= TOLERANCE).all())


def generate(predictor: Predictor, given: Tensor, context: int = 1, seed: int = 0) -> Tensor:
    """What `predictor.generate` returns, computed by compiled code. Raises Unsupported where it cannot be."""
    points = given.detach().float().cpu().numpy()
    if points.shape[1] <= context or not len(points):
        raise Unsupported("there is nothing to generate")
    task = Task(predictor, points.shape[2])
    captured = capture(task, points.shape[1] - 1)
    lanes = lanes_to_generate(captured, len(points), points.shape[1])
    steps = captured.steps_to_check(points.shape[1] - 1)
    verdicts = _agrees.setdefault(captured.shared, {}).setdefault(lanes, {})
    if steps not in verdicts:
        longer = [agrees for checked, agrees in verdicts.items() if checked > steps]
        verdicts[steps] = any(longer) or _check(task, captured, lanes, steps + 1)
    if not verdicts[steps]:
        raise Unsupported("its compiled steps differ from PyTorch's")
    return torch.from_numpy(_generate(predictor, captured, lanes, points, context, seed))
