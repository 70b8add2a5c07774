"""Opening everything that a sweep's runs will read, so that nothing is found wrong once training began."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gil_lightning.config import ModelConfig, RunConfig
from gil_lightning.data.settings import DataSource
from gil_lightning.data.summary import DataSummary


@dataclass(frozen=True)
class Shape:
    dim: int
    steps: int  # of the longest trajectory
    count: int | None = None  # of recordings; an ODE has any number
    inputs: int = 0

    @property
    def columns(self) -> int:
        return self.dim + self.inputs


class Inputs:
    """Reads each distinct file, function and class once."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._data: dict[str, DataSummary] = {}
        self._said: set[str] = set()
        self._models: dict[str, ModelConfig] = {}

    def summary(self, data: DataSource) -> DataSummary:
        if (key := repr(data)) not in self._data:
            summary = self._data[key] = data.summary()
            self._data[repr(summary.config)] = summary
        return self._data[key]

    def checked(self, run: RunConfig) -> tuple[RunConfig, Shape]:
        """The run with the digests of what it reads, and its data's shape."""
        summary = self.summary(run.data)
        warnings = [*summary.warnings, *summary.check(run.sampling)]
        self._say_once([*summary.notes, *(f"Warning: {warning}" for warning in warnings)])
        data, shape = summary.config, Shape(summary.dim, summary.steps, summary.count, len(summary.inputs))
        if (key := repr((run.model, summary.dim, len(summary.inputs)))) not in self._models:
            model = self._models[key] = _open_model(run.model, summary)
            self._models[repr((model, summary.dim, len(summary.inputs)))] = model
        return replace(run, data=data, model=self._models[key]), shape

    def _say_once(self, lines: list[str]) -> None:
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                self.say(line)


def _open_model(model: ModelConfig, summary: DataSummary) -> ModelConfig:
    if model.module is None:
        return model
    model, columns = model.with_present_source(), summary.dim + len(summary.inputs)

    from gil_lightning.models.predictor import Predictor  # torch takes long to import
    from gil_lightning.models.probe import probe
    from gil_lightning.sweep.measure import check_size

    check_size(model, columns)
    probe(Predictor(model.network(columns, 0), summary.dim), columns, summary.steps, f"model={model.name}")
    return model
