"""A run's settings: dataclass schemas and the one validator. Imports nothing heavy."""

from gil_lightning.config.parts import ModelConfig, ObjectiveConfig
from gil_lightning.config.schema import RunConfig
from gil_lightning.config.validate import parse_data, parse_run
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.settings import DataSource
from gil_lightning.regression.settings import RegressionDataConfig

__all__ = [
    "DataSource",
    "ModelConfig",
    "ObjectiveConfig",
    "RecordingConfig",
    "RegressionDataConfig",
    "RunConfig",
    "parse_data",
    "parse_run",
]
