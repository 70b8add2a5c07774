"""Keeps a Trainer on the CPU for a model that cannot use the accelerator which the Trainer picked."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.utilities import rank_zero_info


def _place(strategy: Any, accelerator: Any, device: torch.device) -> None:
    strategy.accelerator, strategy._root_device = accelerator, device


def move_to_cpu(trainer: Any) -> Callable[[], None]:
    """Returns the function that moves it back. Call it in `setup`, before Lightning moves the weights."""
    strategy = trainer.strategy
    undo = partial(_place, strategy, strategy.accelerator, strategy.root_device)
    rank_zero_info(f"This Forecaster keeps its weights on the CPU, and not on {strategy.root_device}.")
    _place(strategy, CPUAccelerator(), torch.device("cpu"))
    return undo
