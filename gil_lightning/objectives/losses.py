"""Losses: each compares one prediction with one target."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import blamed_on, find

Compare = Callable[[Tensor, Tensor], Tensor]
LEAST_VARIANCE = 1e-8


def mse(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).square()


def mae(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).abs()


def huber(prediction: Tensor, target: Tensor) -> Tensor:
    """As torch's, with delta = 1."""
    error = (prediction - target).abs()
    return torch.where(error < 1, error.square() / 2, error - 0.5)


def gaussian_nll(prediction: Tensor, target: Tensor) -> Tensor:
    """`prediction` holds each coordinate's mean, and then the logarithm of each one's variance."""
    mean, log_variance = prediction.chunk(2, -1)
    variance = log_variance.exp() + LEAST_VARIANCE
    return (variance.log() + (mean - target).square() / variance) / 2


BUILT_IN = {function.__name__: function for function in (mse, mae, huber, gaussian_nll)}


@dataclass(frozen=True)
class Loss:
    """From predictions [N, T, D] and their targets to errors [N, T, D], whose mean is minimised."""

    function: Compare = mse
    is_reduced: bool = False  # the function gives one number for all that it is shown
    is_distance: bool = True  # zero for a perfect prediction, and never less

    @property
    def is_built_in(self) -> bool:
        return self.function in BUILT_IN.values()

    @property
    def needs_variance(self) -> bool:
        return self.function is gaussian_nll

    def __call__(self, prediction: Tensor, target: Tensor) -> Tensor:
        if self.is_reduced:  # it is shown one point at a time, so that padding can be left out
            points = (each.flatten(0, 1)[:, None, None] for each in (prediction, target))
            errors = torch.vmap(self.function)(*points).view(*target.shape[:2], 1)
        else:
            errors = self.function(prediction, target)
        return errors if errors.shape == target.shape else errors.view(*target.shape[:2], 1).expand_as(target)


def loss_of(loss: str | Compare, dim: int) -> Loss:
    """One of ours by name, or a user's function or its FILE.FUNCTION, which is tried on made-up points."""
    if isinstance(loss, str) and loss in BUILT_IN:
        return Loss(BUILT_IN[loss], is_distance=loss != "gaussian_nll")
    function: Compare = find("loss", loss) if isinstance(loss, str) else loss
    label = f"loss={loss if isinstance(loss, str) else getattr(loss, '__name__', type(loss).__name__)}"
    prediction, target = torch.rand(2, 3, 5, dim, generator=torch.Generator().manual_seed(0))
    with blamed_on(label), torch.inference_mode(False), torch.enable_grad():
        whole = function(prediction.clone().requires_grad_(), target.clone())
        shapes = (), target.shape, target.shape[:2], (*target.shape[:2], 1)
        if not (isinstance(whole, Tensor) and whole.requires_grad and whole.shape in shapes):
            raise UserError(
                f"{label} must return a tensor that torch computes from the prediction: one number, "
                "or one for each point or coordinate of (trajectory, step, coordinate)."
            )
        found = Loss(function, whole.ndim == 0)
        errors, first = found(prediction, target), found(prediction[:1, :2], target[:1, :2])
        if not (errors.isfinite().all() and torch.allclose(errors[:1, :2], first, 1e-4, 1e-6)):
            raise UserError(f"{label} must compare each predicted point with its own target, and be finite.")
        if found.is_reduced and not any(
            torch.allclose(whole, each, 1e-3) for each in (errors.mean(), errors[..., 0].sum())
        ):
            raise UserError(
                f"{label} is no mean or sum over the points. Return the error of each point, or their mean."
            )
        is_distance = bool((errors >= 0).all() and found(target, target).abs().max() < 1e-3 * errors.mean())
    return Loss(function, found.is_reduced, is_distance)
