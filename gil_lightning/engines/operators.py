"""What the engines that trace a model share: a dispatch mode, and ways to copy and inspect the model."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

Model = TypeVar("Model", bound=nn.Module)
GRADIENT_HOOKS = ("_backward_hooks", "_backward_pre_hooks", "_post_accumulate_grad_hooks")


def tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """The parameters and buffers, by name."""
    return dict(model.named_parameters()) | dict(model.named_buffers())


def copy_of(model: Model) -> Model:
    """A deep copy, also of a model that holds tensors computed from its weights."""
    held = [value for module in model.modules() for value in vars(module).values()]
    derived = {id(x): x.detach().clone() for x in held if isinstance(x, Tensor) and not x.is_leaf}
    return copy.deepcopy(model, derived)


def has_gradient_hooks(model: nn.Module) -> bool:
    parts, everywhere = (*model.modules(), *model.parameters()), nn.modules.module
    own = (getattr(part, hooks, None) for part in parts for hooks in GRADIENT_HOOKS)
    return bool(any(own) or everywhere._global_backward_hooks or everywhere._global_backward_pre_hooks)


class OperatorMode(TorchDispatchMode):
    """A TorchDispatchMode that does not import Dynamo."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes a second


@contextmanager
def without_onednn() -> Iterator[None]:
    """Turns off oneDNN, which would hide an LSTM's arithmetic in one operator that only the CPU has."""
    before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before
