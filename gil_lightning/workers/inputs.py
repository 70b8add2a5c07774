"""Opening everything that a sweep's runs will read, so that nothing is found wrong once training began."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gil_lightning.config import ModelConfig, RunConfig
from gil_lightning.config.parts import CUSTOM, REGRESSOR
from gil_lightning.data.settings import DataSource
from gil_lightning.data.summary import DataSummary
from gil_lightning.scores import check_scores
from gil_lightning.scores.geometry import LONGEST_ALIGNED, SEGMENT
from gil_lightning.utils.rules import MAX_STEPS


@dataclass(frozen=True)
class Shape:
    """The sizes of a run's data. Runs that differ only in the last three can share a compiled program."""

    dim: int
    steps: int  # of the longest trajectory that may be trained on
    count: int | None = None  # of recordings; an ODE has any number
    inputs: int = 0
    paths: int = field(default=1, compare=False, repr=False)  # that the run trains on
    points: int = field(default=0, compare=False, repr=False)  # in all of those
    scored_steps: int = field(default=0, compare=False, repr=False)  # of the longest scored path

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
            if summary.sample:
                check_scores(summary.sample)
        return self._data[key]

    def checked(self, run: RunConfig) -> tuple[RunConfig, Shape]:
        """The run with the digests of what it reads, and its data's shape."""
        summary = self.summary(run.data)
        notes, shape = list(summary.notes), Shape(summary.dim, summary.steps, None, len(summary.inputs))
        warnings = [*summary.warnings, *summary.check(run.sampling)] if run.kind == "trajectory" else []
        if run.context is None and summary.resolved(run).context != 1:
            notes.append(f"{summary.hidden}. Models are given context={summary.context} true points first.")
        run, data = summary.resolved(run), summary.config
        if run.kind == "trajectory":
            shape = _shape(run, summary)
        if shape.scored_steps >= LONGEST_ALIGNED:
            notes.append(
                f"Paths of over {LONGEST_ALIGNED:,} points are scored, so DTW and the Fréchet distance align "
                f"them {SEGMENT} points at a time. RMSE is exact."
            )
        self._say_once([*notes, *(f"Warning: {warning}" for warning in warnings)])
        if (key := repr((run.model, summary.dim, len(summary.inputs)))) not in self._models:
            model = self._models[key] = _open_model(run.model, summary)
            self._models[repr((model, summary.dim, len(summary.inputs)))] = model
        return replace(run, data=data, model=self._models[key]), shape

    def _say_once(self, lines: list[str]) -> None:
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                self.say(line)


def _shape(run: RunConfig, summary: DataSummary) -> Shape:
    trained, scored = summary.trained_lengths(run.sampling), summary.scored_lengths(run.sampling)
    separate = summary.splitter and summary.splitter.separate
    is_cut = run.n_points or summary.is_one_record or separate or summary.steps > MAX_STEPS
    steps = max(trained) - 1 if is_cut else summary.steps
    sizes = len(trained), sum(trained), max(scored) - 1
    return Shape(summary.dim, steps, summary.count, len(summary.inputs), *sizes)


def _open_model(model: ModelConfig, summary: DataSummary) -> ModelConfig:
    if model.module is None:
        return model
    columns = summary.dim + len(summary.inputs)

    from gil_lightning.models.predictor import Predictor  # torch takes long to import
    from gil_lightning.models.probe import probe
    from gil_lightning.models.regressor import Regressor
    from gil_lightning.workers.measure import check_size

    check_size(model, columns)
    if isinstance(network := model.network(columns, 0), Regressor):
        return replace(model, kind=REGRESSOR).with_present_source()
    probe(Predictor(network, summary.dim), columns, summary.steps, f"model={model.name}")
    return replace(model, kind=CUSTOM).with_present_source()
