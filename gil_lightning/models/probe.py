"""Refusing a user's model that would train well and mean nothing."""

import torch
from torch import Tensor

from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import blamed_on

TRAJECTORIES, MOST_STEPS, STEPPED = 3, 64, 8


def probe(predictor: Predictor, columns: int, steps: int, label: str) -> None:
    """Leaves the model as it was."""
    if not (predictor.has_forward or predictor.has_step):
        raise UserError(f"{label} needs a method forward(x) or step(x, state).")
    if not any(p.requires_grad for p in predictor.parameters()):
        raise UserError(f"{label} has no parameters to train.")
    kept = [(tensor, tensor.data) for tensor in (*predictor.parameters(), *predictor.buffers())]
    try:
        with seeded(0), torch.no_grad(), blamed_on(label), predictor.keeping_modes():
            for tensor, values in kept:
                tensor.data = values.clone()
            for p in predictor.parameters():  # a path that starts at zero would hide until training opens it
                p.add_(torch.randn_like(p), alpha=0.1) if p.requires_grad else None
            predictor.set_trajectories(TRAJECTORIES)
            x, other = torch.randn(2, TRAJECTORIES, min(steps, MOST_STEPS), columns).to(predictor.like)
            _check_shape(predictor, x, label)
            for training in (True, False):
                predictor.train(training)
                _check_independence(predictor, x, other, label)
            _check_stepping(predictor, x, label)
    finally:
        for tensor, values in kept:
            tensor.data = values


def _predicted(predictor: Predictor, x: Tensor) -> Tensor:
    with seeded(0):  # the same dropout each time
        return predictor(x.clone())


def _same(y: Tensor, other: Tensor) -> bool:
    return torch.allclose(y, other, 1e-5, 1e-6, equal_nan=True)


def _check_shape(predictor: Predictor, x: Tensor, label: str) -> None:
    def check(method: str, given: Tensor, y: object) -> None:
        shapes = [(*given.shape[:-1], width) for width in predictor.widths(given.shape[-1])]
        if not isinstance(y, Tensor) or y.shape not in shapes:
            got = list(y.shape) if isinstance(y, Tensor) else f"a {type(y).__name__}"
            raise UserError(f"{label}: {method} must return x's shape, {list(given.shape)}, not {got}.")
        if not y.is_floating_point():
            raise UserError(f"{label}: {method} must return real numbers, not {y.dtype}.")

    if predictor.has_forward:
        check("forward(x)", x, predictor.network(x.clone()))
    if predictor.has_step:
        pair = predictor.network.step(x[:, 0].clone(), None)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise UserError(f"{label}: step(x, state) must return two things, the prediction and the state.")
        check("step(x, state)", x[:, 0], pair[0])


def _check_independence(predictor: Predictor, x: Tensor, other: Tensor, label: str) -> None:
    y, steps = _predicted(predictor, x), x.shape[1]
    if not _same(y, _predicted(predictor, x)):
        raise UserError(
            f"{label} gives two answers to one input. Keep no state in the module between calls: "
            "return it from step(x, state). Draw random numbers from torch only."
        )
    for seen in sorted({1, steps // 2, steps - 1}):
        changed = _predicted(predictor, torch.cat([x[:, :seen], other[:, seen:]], 1))
        if not _same(y[:, :seen], changed[:, :seen]):
            raise UserError(
                f"{label} sees the future: its first {seen} predictions change with later "
                "inputs. Make it causal: mask attention, pad on the left, normalise within a step. "
                "x is (trajectory, step, coordinate), so torch's layers need batch_first=True."
            )
    for i in range(len(x)):
        if not _same(y[i], _predicted(predictor, torch.cat([other[:i], x[i : i + 1], other[i + 1 :]]))[i]):
            raise UserError(
                f"{label} mixes trajectories: its output for one changes with the others in the batch. "
                "x is (trajectory, step, coordinate), so torch's layers need batch_first=True. "
                "Normalise within a step, not over the batch."
            )


def _check_stepping(predictor: Predictor, x: Tensor, label: str) -> None:
    y, state = _predicted(predictor, x), None
    for t in range(min(x.shape[1], STEPPED) if predictor.has_forward else 0):
        with seeded(0):
            point, state = predictor.step(x[:, t].clone(), state)
        if not torch.allclose(point, y[:, t], 1e-3, 1e-3, equal_nan=True):
            raise UserError(f"{label}: generating step by step differs from forward(x) at step {t}.")
