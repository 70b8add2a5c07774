"""Several Forecasters in one fit."""

from collections.abc import Sequence

import torch

from gil_lightning.engines.base import Engine
from gil_lightning.training.forecaster import Forecaster, advance_together, start_for
from gil_lightning.training.multi_step import MultiStepModule, OneBatch
from gil_lightning.utils.errors import GPU_FAILED, UserError, describe


class ForecasterGroup(MultiStepModule):
    """They share one engine: a vector's lanes, or a pack. Each has its data and its optimiser already."""

    def __init__(self, forecasters: Sequence[Forecaster], device: torch.device) -> None:
        super().__init__(forecasters[0].steps_per_epoch)
        self._forecasters, self._place = list(forecasters), device  # no submodules: the engine places them
        self._engine: Engine | None = None

    @property
    def models(self) -> Sequence[Forecaster]:
        return self._forecasters

    def configure_optimizers(self) -> None:
        """Each Forecaster has its own."""

    def train_dataloader(self) -> OneBatch:
        return OneBatch()

    def advance(self, until: int) -> None:
        try:
            self._engine = self._engine or start_for(self.models, self._place)
            advance_together(self.models, self._engine, until)
        except Exception as error:
            if self._place.type == "cpu":
                raise
            raise UserError(GPU_FAILED + describe(error).splitlines()[0]) from error
