"""Plain nn.Modules, one architecture a file."""

from gil_lightning.models.forecaster import Forecaster

__all__ = ["Forecaster"]
