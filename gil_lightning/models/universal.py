"""A Universal Transformer (Dehghani et al., 2019), of fixed depth."""

from typing import Any

import torch
from torch import Tensor

from gil_lightning.models.transformer import Block, Transformer
from gil_lightning.utils.registry import UNIVERSAL


class Universal(Transformer):
    """One block applied `layers` times, each time after adding an encoding of that count."""

    step_encoding: Tensor

    def __init__(self, dim: int, layers: int = UNIVERSAL["layers"], **settings: Any) -> None:
        super().__init__(dim, layers=1, **settings)
        self.register_buffer("step_encoding", self.sinusoid(torch.arange(layers)), persistent=False)

    def stages(self) -> list[tuple[Block, Tensor | None]]:
        [(block, _)] = super().stages()
        return [(block, added) for added in self.step_encoding]
