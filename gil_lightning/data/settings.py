"""What every source of data can do, and the settings of synthetic ones. Imports nothing heavy."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from gil_lightning.data.sampling import Sampling
from gil_lightning.utils import rules
from gil_lightning.utils.rules import POSITIVE, SCALE, STEPS, TEXT, Rule, at_least, optional, setting, whole
from gil_lightning.utils.user_code import source_digest

if TYPE_CHECKING:
    from gil_lightning.data.dataset import Dataset
    from gil_lightning.data.pool import Pool
    from gil_lightning.data.summary import DataSummary
    from gil_lightning.data.system import System


def is_dotted(value: Any) -> bool:
    """Whether it has the form FILE.FUNCTION."""
    return isinstance(value, str) and "." in value and all(map(str.isidentifier, value.split(".")))


# Which names are scores is checked by `scores.check_scores`, when the data is opened.
SCORE = Rule(
    "a score's name or FILE.FUNCTION", lambda v: is_dotted(v) or (isinstance(v, str) and v.isidentifier())
)
SCORE_LIST = Rule(
    "a list of scores, as in [frechet,FILE.FUNCTION]",
    lambda v: isinstance(v, list | tuple) and all(map(SCORE.accepts, v)),
    tuple,
)
AUTO_SCALE = rules.one_of("auto", "shared", "per_axis", "none")
NAMES = Rule(
    "a list of recordings' names, as in [trial2,trial5]",
    lambda v: isinstance(v, list | tuple) and len(v) > 0 and all(map(rules.COLUMN.accepts, v)),
    tuple,
)
ARGUMENTS = Rule(
    "a list of the function's arguments, as in [u]",
    lambda v: rules.COLUMNS.accepts(v) and all(isinstance(name, str) and name.isidentifier() for name in v),
    tuple,
)
DRIVE = Rule("random, sine or FILE.FUNCTION", lambda v: v in ("random", "sine") or is_dotted(v))


@dataclass(frozen=True)
class DataSource:
    kind: ClassVar[str]
    packages: ClassVar[tuple[str, ...]] = ()  # whose versions settle its trajectories
    name: str = setting("", TEXT)

    @property
    def label(self) -> str:
        """What to call it in a table."""
        return self.name

    def size_label(self, n_seq: int) -> str:
        """How much of it a run trains on, in a folder's name."""
        return f"n{n_seq}"

    def summary(self) -> "DataSummary":
        """Opens and checks the data, once before a sweep."""
        raise NotImplementedError

    def outline(self) -> "DataSummary":
        """For data that has passed its checks before: the summary, without a sample if that takes long."""
        return self.summary()

    def dataset(self, sampling: Sampling) -> "Dataset":
        raise NotImplementedError

    def for_tuning(self) -> "DataSource":
        """The source for a tuned study's trials and final runs: no seed scores what any is tuned on."""
        return self


@dataclass(frozen=True)
class TrajectorySource(DataSource):
    rank_by: str = setting("dtw", SCORE, identity=False)
    scores: tuple[str, ...] | None = setting(None, optional(SCORE_LIST), identity=False)  # more of them
    scale: str = setting("shared", SCALE)

    @property
    def can_change(self) -> bool:
        """Whether the same settings may give other trajectories on another day."""
        return False

    @property
    def wanted_scores(self) -> tuple[str, ...]:
        return (self.rank_by, *(self.scores or ()))


@dataclass(frozen=True)
class EquationSource(TrajectorySource):
    steps: int = setting(100, STEPS)
    observe: tuple[str | int, ...] | None = setting(None, optional(rules.COLUMNS))
    noise: float = setting(0.0, at_least(0))
    scale: str = setting("none", SCALE)
    horizon: int = setting(3, whole(1, 100))

    @property
    def is_fixed(self) -> bool:
        """Whether a process may remember the trajectories of these settings until the next summary."""
        return True

    def equation(self) -> "System":
        raise NotImplementedError

    def dataset(self, sampling: Sampling) -> "Dataset":
        from gil_lightning.data import equation

        return equation.dataset(self, sampling)

    def summary(self) -> "DataSummary":
        from gil_lightning.data import equation

        return equation.summary(self)


@dataclass(frozen=True)
class FlowConfig(EquationSource):
    """Trajectories of an ODE, `function(state, **options)`."""

    kind: ClassVar[str] = "flow"
    function: str = setting("", TEXT)
    dt: float = setting(0.1, POSITIVE)
    box: tuple[tuple[float, float], ...] = setting(((-3.0, 3.0), (-3.0, 3.0)), rules.BOX)
    eval_box: float = setting(1.0, at_least(1, below=1000))
    transient: float = setting(0.0, at_least(0))  # the time from a point of the box to a trajectory's start
    inputs: tuple[str, ...] | None = setting(None, optional(ARGUMENTS))
    drive: str = setting("random", DRIVE)
    drive_size: float = setting(1.0, at_least(0))
    drive_period: float = setting(6.0, POSITIVE)
    digest: str | None = setting(None, optional(TEXT))  # of a user's source file
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_built_in(self) -> bool:
        return self.function.startswith("gil_lightning.")

    @property
    def can_change(self) -> bool:
        return not self.is_built_in or "." in self.drive

    @property
    def is_fixed(self) -> bool:
        return not self.can_change or self.digest is not None

    def equation(self) -> "System":
        from gil_lightning.data.system import of_flow

        return of_flow(self)

    def summary(self) -> "DataSummary":
        return EquationSource.summary(replace(self, digest=source_digest("data._target_", self.function)))

    def outline(self) -> "DataSummary":
        from gil_lightning.data import equation

        return (
            self.summary()
            if self.can_change or any(map(is_dotted, self.wanted_scores))
            else equation.outline(self)
        )


@dataclass(frozen=True)
class DystsConfig(EquationSource):
    """A flow of the dysts catalogue, followed from starts on its attractor."""

    kind: ClassVar[str] = "dysts"
    packages: ClassVar[tuple[str, ...]] = ("dysts",)
    system: str = setting("Lorenz", TEXT)
    timescale: str = setting("period", rules.one_of("period", "lyapunov"))
    points: int = setting(25, whole(1, 100_000))  # in one `timescale`
    dt: float | None = setting(None, optional(POSITIVE))
    options: dict[str, Any] = field(default_factory=dict)  # the system's own parameters

    @property
    def label(self) -> str:
        return self.system if self.name == "dysts" else self.name

    @property
    def can_change(self) -> bool:
        return True  # with the package's version

    def equation(self) -> "System":
        from gil_lightning.data.dysts_system import of_dysts

        return of_dysts(self)


@dataclass(frozen=True)
class EightConfig(TrajectorySource):
    """A synthetic figure-eight with a hand's wobble."""

    kind: ClassVar[str] = "eight"
    steps: int = setting(560, STEPS)
    laps: float = setting(3.0, at_least(0.1, below=1000))
    wobble: float = setting(0.04, at_least(0, below=1))

    def _pool(self) -> "Pool":
        from gil_lightning.data.arrays import pool_of
        from gil_lightning.data.eight import figure_eight

        return pool_of([figure_eight(self)], self.scale)

    def dataset(self, sampling: Sampling) -> "Dataset":
        return replace(self._pool().dataset(sampling), scores=self.wanted_scores)

    def summary(self) -> "DataSummary":
        from gil_lightning.data.summary import DataSummary

        splitter, sample = self._pool().splitter, self.dataset(Sampling())
        return DataSummary(self, ["x", "y"], [], self.steps, splitter=splitter, sample=sample)
