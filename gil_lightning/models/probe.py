"""Refuses a user's model that would train well and mean nothing, such as one that sees the future."""

import copy
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import blamed_on

TRAJECTORIES, MOST_STEPS, STEPPED = 3, 64, 8
ROUNDING = 1e-5  # of the largest output: a convolution by FFT spreads so much over all steps
GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def probe(predictor: Predictor, columns: int, steps: int, label: str) -> None:
    """Raises a UserError unless the model is causal and treats each trajectory alone. It changes nothing."""
    if not (predictor.has_forward or predictor.has_step):
        raise UserError(f"{label} needs a method forward(x) or step(x, state).")
    if not any(p.requires_grad for p in predictor.parameters()):
        raise UserError(f"{label} has no parameters to train.")
    with torch.inference_mode(False), torch.no_grad(), blamed_on(label), _restoring(predictor), seeded(0):
        for p in predictor.parameters():  # a path that starts at zero would hide until training opens it
            p.add_(torch.randn_like(p), alpha=0.1) if p.requires_grad else None
        predictor.set_trajectories(TRAJECTORIES)
        x, other = torch.randn(2, TRAJECTORIES, min(steps, MOST_STEPS), columns).to(predictor.like)
        with _same_draws(predictor):
            _check_shape(predictor, x, label)
        if not predictor.network.training:  # else a layer that the user put in evaluation mode stays so
            predictor.train()
        predictor.training = True
        _check_independence(predictor, x, other, label)
        _check_independence(predictor.eval(), x, other, label)
        _check_stepping(predictor, x, label)


@contextmanager
def _restoring(predictor: Predictor) -> Iterator[None]:
    """Afterwards, the model's tensors, attributes and modes are as they were."""
    with ExitStack() as undo:
        for module in predictor.modules():
            for names in (vars(module), module._buffers):
                undo.callback(names.update, dict(names))
        for tensor in (*predictor.parameters(), *predictor.buffers()):
            undo.callback(setattr, tensor, "data", tensor.data)
            tensor.data = tensor.data.clone()
        yield


@contextmanager
def _same_draws(predictor: Predictor) -> Iterator[None]:
    """The global generators start from a fixed seed, and the model's own ones from where they stand."""
    with ExitStack() as undo, seeded(0):
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        random.seed(0)
        np.random.seed(0)
        for names in map(vars, predictor.modules()):
            own = {name: value for name, value in names.items() if isinstance(value, GENERATORS)}
            undo.callback(names.update, own)
            names.update(copy.deepcopy(own))
        yield


def _predicted(predictor: Predictor, x: Tensor) -> Tensor:
    """The model's output. In training it may update itself, as spectral norm does, and that is undone."""
    with _same_draws(predictor), _restoring(predictor) if predictor.training else nullcontext():
        return predictor(x.clone())


def _same(y: Tensor, other: Tensor) -> bool:
    size = float(y.nan_to_num(0, 0, 0).abs().max()) if y.numel() else 0
    return torch.allclose(y, other, 0, 1e-6 + ROUNDING * size, equal_nan=True)


def _draws_follow_data(predictor: Predictor, x: Tensor, other: Tensor) -> bool:
    """Whether the count of random numbers that it takes depends on the input, as in RReLU or a Gamma."""
    states = set()
    for given in (x, other, -x, 3 * other):
        with _same_draws(predictor), _restoring(predictor):
            predictor(given.clone())
            states.add(torch.get_rng_state().numpy().tobytes())
    return len(states) > 1


def _leaks(predictor: Predictor, x: Tensor, other: Tensor, part: tuple[slice, ...]) -> bool:
    """Whether that part of the output depends on the input outside that part."""
    mixed = other.clone()
    mixed[part] = x[part]
    if _same(_predicted(predictor, x)[part], _predicted(predictor, mixed)[part]):
        return False
    if not _draws_follow_data(predictor, x, other):
        return True
    with torch.enable_grad(), _same_draws(predictor), _restoring(predictor):
        y = predictor(mixed.requires_grad_().clone())[part]
        [gradient] = torch.autograd.grad(y, mixed, torch.randn_like(y), materialize_grads=True)
    inside = torch.zeros_like(gradient)
    inside[part] = gradient[part]
    return not _same(inside, gradient)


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
            "return it from step(x, state). Draw random numbers from a generator that can be seeded."
        )
    for seen in sorted({1, steps // 2, steps - 1}):
        if _leaks(predictor, x, other, np.s_[:, :seen]):
            raise UserError(
                f"{label} sees the future: its first {seen} predictions change with later "
                "inputs. Make it causal: mask attention, pad on the left, normalise within a step. "
                "x is (trajectory, step, coordinate), so torch's layers need batch_first=True."
            )
    for i in range(len(x)):
        if _leaks(predictor, x, other, np.s_[i : i + 1, :]):
            raise UserError(
                f"{label} mixes trajectories: its output for one changes with the others in the batch. "
                "x is (trajectory, step, coordinate), so torch's layers need batch_first=True. "
                "Normalise within a step, not over the batch."
            )


def _check_stepping(predictor: Predictor, x: Tensor, label: str) -> None:
    """Steps draw other random numbers than `forward` does, so they may differ by as much as two draws do."""
    with _same_draws(predictor):
        y, state = predictor(x.clone()), None
        noise = float((predictor(x.clone()) - y).nan_to_num(0, 0, 0).abs().max())
        for t in range(min(x.shape[1], STEPPED) if predictor.has_forward else 0):
            point, state = predictor.step(x[:, t].clone(), state)
            if not torch.allclose(point, y[:, t], 1e-3, 1e-3 + 4 * noise, equal_nan=True):
                raise UserError(f"{label}: generating step by step differs from forward(x) at step {t}.")
