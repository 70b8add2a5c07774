"""A run's settings: dataclass schemas and the one validator. Imports nothing heavy."""

from gil_lightning.config.schema import (
    DataConfig,
    EightConfig,
    FlowConfig,
    ModelConfig,
    RecordingConfig,
    RegressionDataConfig,
    RunConfig,
)
from gil_lightning.config.validate import parse_data, parse_run

__all__ = [
    "DataConfig",
    "EightConfig",
    "FlowConfig",
    "ModelConfig",
    "RecordingConfig",
    "RegressionDataConfig",
    "RunConfig",
    "parse_data",
    "parse_run",
]
