"""Opening everything that a sweep's runs will read, so that nothing is found wrong once training began."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gil_lightning.config import ModelConfig, RunConfig
from gil_lightning.config.parts import CUSTOM, REGRESSOR
from gil_lightning.data.rest import require_target
from gil_lightning.data.settings import DataSource
from gil_lightning.data.summary import DataSummary
from gil_lightning.scores import check_scores
from gil_lightning.scores.geometry import LONGEST_ALIGNED, SEGMENT
from gil_lightning.utils.rules import MAX_STEPS
from gil_lightning.utils.user_code import digest_of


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

    def __init__(self, say: Callable[[str], None], finished: Sequence[RunConfig] = ()) -> None:
        """`finished` are the study's runs that have a result."""
        self.say = say
        self._trained = {repr(run.model): run.model for run in finished if run.model.module}.values()
        self._passed = {repr(run.data) for run in finished}  # its checks, which may wait until it trains
        self._tried: dict[str, str] = {}  # the kind of each user's model that has been tried on a shape
        self._losses: dict[tuple[str, int], str | None] = {}
        self._data: dict[str, DataSummary] = {}
        self._said: set[str] = set()
        self._models: dict[str, ModelConfig] = {}

    def summary(self, data: DataSource) -> DataSummary:
        if (key := repr(data)) not in self._data:
            summary = self._data[key] = data.outline() if key in self._passed else data.summary()
            self._data[repr(summary.config)] = summary
            if summary.sample:
                check_scores(summary.sample)
        return self._data[key]

    def _whole_summary(self, data: DataSource) -> DataSummary:
        if (key := repr(data)) in self._passed and self.summary(data).sample is None:
            self._passed.remove(key)
            del self._data[key]
        return self.summary(data)

    def checked(self, run: RunConfig) -> tuple[RunConfig, Shape]:
        """The run with the digests of what it reads, and its data's shape."""
        summary = self.summary(run.data)
        notes, shape = list(summary.notes), Shape(summary.dim, summary.steps, None, len(summary.inputs))
        warnings = [*summary.warnings, *summary.check(run.sampling)] if run.kind == "trajectory" else []
        if run.context is None and summary.resolved(run).context != 1:
            notes.append(f"{summary.hidden}. Models are given context={summary.context} true points first.")
        run, data = summary.resolved(run).sized, summary.config
        if run.kind == "trajectory":
            shape = _shape(run, summary)
        if run.model.kind == "stable" and (sample := self._whole_summary(data).sample):
            require_target(sample, f"model={run.model.name}")
        if shape.scored_steps >= LONGEST_ALIGNED:
            notes.append(
                f"Paths of over {LONGEST_ALIGNED:,} points are scored, so DTW and the Fréchet distance align "
                f"them {SEGMENT} points at a time. RMSE is exact."
            )
        self._say_once([*notes, *(f"Warning: {warning}" for warning in warnings)])
        if (key := repr(run.model)) not in self._models:
            model = self._models[key] = self._unchanged(run.model) or self._opened(run.model, summary)
            self._models[repr(model)] = model
        run = replace(run, data=data, model=self._models[key])
        return replace(run, loss_digest=self._loss_digest(run, summary.dim)), shape

    def try_out(self, run: RunConfig) -> None:
        """Refuses a user's model that is faulty on this run's data. Call it for each run that will train."""
        summary = self._whole_summary(run.data)
        self._say_once([f"Warning: {warning}" for warning in summary.warnings])
        if run.model.module:
            self._kind(run.model, summary)

    def _unchanged(self, model: ModelConfig) -> ModelConfig | None:
        """The model as a finished run has it, if its files are the same. It imports none of them."""
        for old in self._trained:
            is_same = replace(old, kind=model.kind, digest=model.digest) == model
            if is_same and old.digest == digest_of(old.sources(run=False)):
                return replace(model, kind=old.kind, digest=old.digest)
        return None

    def _opened(self, model: ModelConfig, summary: DataSummary) -> ModelConfig:
        return (
            replace(model, kind=self._kind(model, summary)).with_present_source() if model.module else model
        )

    def _kind(self, model: ModelConfig, summary: DataSummary) -> str:
        if (key := repr((model.module, model.options, summary.dim, len(summary.inputs)))) not in self._tried:
            self._tried[key] = _probed_kind(model, summary)
        return self._tried[key]

    def _loss_digest(self, run: RunConfig, dim: int) -> str | None:
        """That of the source of a user's loss, which is refused if it is faulty."""
        if not run.has_own_loss:
            return None
        if (run.loss, dim) not in self._losses:
            from gil_lightning.objectives.losses import loss_of

            loss_of(run.loss, dim)
            self._losses[run.loss, dim] = run.present_loss_digest()
        return self._losses[run.loss, dim]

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


def _probed_kind(model: ModelConfig, summary: DataSummary) -> str:
    """Whether a user's model is a network or a regressor. Refuses one that is faulty or too large."""
    columns = summary.dim + len(summary.inputs)

    from gil_lightning.models.predictor import Predictor  # torch takes long to import
    from gil_lightning.models.probe import probe
    from gil_lightning.models.regressor import Regressor
    from gil_lightning.workers.measure import check_size

    check_size(model, columns)
    if isinstance(network := model.network(columns, 0), Regressor):
        return REGRESSOR
    probe(Predictor(network, summary.dim), columns, summary.steps, f"model={model.name}")
    return CUSTOM
