"""The settings of recordings. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, ClassVar

from gil_lightning.data.recorded_settings import RecordedSource
from gil_lightning.utils import rules
from gil_lightning.utils.rules import FLAG, STEPS, TEXT, optional, setting

AXIS_NAMES = ("trajectory", "point", "coordinate")


def _one_or_more(rule: rules.Rule, allowed: str) -> rules.Rule:
    def each(value: Any) -> tuple[Any, ...]:
        return tuple(value) if isinstance(value, list | tuple) else (value,)

    return rules.Rule(
        allowed,
        lambda v: bool(each(v)) and all(map(rule.accepts, each(v))),
        lambda v: tuple(map(rule.normalise, each(v))),
    )


VARIABLES = _one_or_more(TEXT, "the name of a variable or sheet, or a list of them, as in [t,pos]")
MARKS = _one_or_more(
    rules.Rule("", TEXT.accepts, lambda v: v if isinstance(v, str) else float(v)),
    "the number or text that marks a lost value, or a list of them",
)
AXES = rules.Rule(
    "trajectory, point or coordinate for each axis, with point once, as in [point,trajectory,coordinate]",
    lambda v: isinstance(v, list | tuple) and all(a in AXIS_NAMES for a in v) and v.count("point") == 1,
    tuple,
)


@dataclass(frozen=True)
class RecordingConfig(RecordedSource):
    """Trajectories from a file, a folder or a glob."""

    kind: ClassVar[str] = "recording"
    name: str = setting("csv", TEXT)
    path: str = setting("", rules.Rule("a file, a folder or a glob", TEXT.accepts, str), identity=False)
    columns: tuple[str | int, ...] | None = setting(None, optional(rules.COLUMNS))
    inputs: tuple[str | int, ...] | None = setting(None, optional(rules.COLUMNS))
    time: str | int | None = setting(None, optional(rules.COLUMN))  # null infers; "none" says there is none
    id: str | int | None = setting(None, optional(rules.COLUMN))  # likewise
    rows: tuple[int, int] | None = setting(None, optional(rules.ROWS))
    variable: tuple[str, ...] | None = setting(None, optional(VARIABLES))
    axes: tuple[str, ...] | None = setting(None, optional(AXES))
    curves: int | None = setting(None, optional(rules.whole(1, 10_000)))  # recordings side by side
    missing: tuple[str | float, ...] | None = setting(None, optional(MARKS))
    confidence: float | None = setting(None, optional(rules.NUMBER))
    gaps: str = setting("refuse", rules.one_of("refuse", "split", "bridge"))
    steps: int | None = setting(None, optional(STEPS))
    resample: float | None = setting(None, optional(rules.POSITIVE))  # the time step to resample to
    shift_inputs: bool | None = setting(None, optional(FLAG))  # a row's input led to that row's point
    export: str | None = setting(None, optional(TEXT), identity=False)

    @property
    def label(self) -> str:
        return PurePath(self.path).name if self.name == "csv" else self.name
