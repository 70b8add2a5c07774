"""The settings of the second study's samples. Imports nothing heavy."""

from dataclasses import dataclass
from typing import ClassVar

from gil_lightning.data.settings import DataSource
from gil_lightning.data.summary import DataSummary
from gil_lightning.utils.rules import POSITIVE, WIDTH, at_least, setting, whole


@dataclass(frozen=True)
class RegressionDataConfig(DataSource):
    """y = |Ax + w|."""

    kind: ClassVar[str] = "regression"
    n_train: int = setting(1000, whole(1, 100_000))
    n_test: int = setting(100, whole(1, 100_000))
    inputs: int = setting(30, WIDTH)
    outputs: int = setting(30, WIDTH)
    signal: float = setting(0.5, POSITIVE)
    noise: float = setting(0.5, at_least(0))

    def size_label(self, n_seq: int) -> str:
        return f"q{self.n_train}"

    def summary(self) -> DataSummary:
        return DataSummary(self, [f"x{i + 1}" for i in range(self.inputs)], [], 1)
