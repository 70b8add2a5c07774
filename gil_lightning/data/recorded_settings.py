"""The settings that say how recordings are split and scored. Imports nothing heavy."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, cast

from gil_lightning.data.settings import AUTO_SCALE, NAMES, TrajectorySource
from gil_lightning.utils import rules
from gil_lightning.utils.rules import FLAG, TEXT, optional, setting

if TYPE_CHECKING:
    from gil_lightning.data.dataset import Dataset
    from gil_lightning.data.recordings.settings import RecordingConfig
    from gil_lightning.data.sampling import Sampling
    from gil_lightning.data.summary import DataSummary


@dataclass(frozen=True)
class RecordedSource(TrajectorySource):
    """The base of `RecordingConfig`, which adds the settings that say how the files are read."""

    scale: str = setting("auto", AUTO_SCALE)
    observe: tuple[str | int, ...] | None = setting(None, optional(rules.COLUMNS))
    split: str = setting("rotate", rules.one_of("random", "rotate"))
    test: tuple[str | int, ...] | None = setting(None, optional(NAMES))  # the recordings that are scored
    test_rows: tuple[int, int] | None = setting(None, optional(rules.ROWS))  # a test record: these rows,
    test_path: str | None = setting(None, optional(TEXT), identity=False)  # of this file,
    test_columns: tuple[str | int, ...] | None = setting(None, optional(rules.COLUMNS))  # in these columns
    test_inputs: tuple[str | int, ...] | None = setting(None, optional(rules.COLUMNS))
    reserve: bool = setting(False, FLAG)  # sets the tuning set aside, which no seed then scores
    copies: str = setting("together", rules.one_of("together", "ignore"))
    digest: str | None = setting(None, optional(TEXT))  # of the points as read

    def for_tuning(self) -> Self:
        return replace(self, reserve=True)

    def dataset(self, sampling: "Sampling") -> "Dataset":
        from gil_lightning.data import recorded  # pandas takes long to import

        return recorded.dataset(cast("RecordingConfig", self), sampling)

    def summary(self) -> "DataSummary":
        from gil_lightning.data import recorded

        return recorded.summary(cast("RecordingConfig", self))
