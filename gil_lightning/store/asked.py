"""What was asked of a study beside its runs, so that a later report judges alike: <study>/asked.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gil_lightning.config import RunConfig
from gil_lightning.store.files import write_atomically
from gil_lightning.store.lock import locked
from gil_lightning.store.run import DamagedFile
from gil_lightning.store.tuning import shared_settings

DEFAULT_GOAL = "10%"
FILE = "asked.json"


def _data_key(run: RunConfig, score: str) -> str:
    """Leaves out defaults, as a run's identity does, so that a new setting changes no key."""
    data = {k: v for k, v in run.settings(changed_only=True).items() if k.partition(".")[0] == "data"}
    return json.dumps([score, data], sort_keys=True)


def _curve_key(run: RunConfig) -> str:
    return json.dumps([run.n_points is None, shared_settings(run, changed_only=True)], sort_keys=True)


@dataclass(frozen=True)
class Asked:
    goals: dict[str, str] = field(default_factory=dict)  # for each score on each data
    auto_seeds: dict[str, bool] = field(default_factory=dict)  # for each model on each data
    searched: dict[str, bool] = field(default_factory=dict)  # likewise
    words: dict[str, list[str]] = field(default_factory=dict)  # likewise

    def goal(self, run: RunConfig, score: str) -> str:
        """The goal that was last typed for the score of this name on this run's data."""
        return self.goals.get(_data_key(run, score), DEFAULT_GOAL)

    def is_sequential(self, run: RunConfig) -> bool:
        """Whether seed=auto chose the number of seeds of this run's model on its data."""
        return self.auto_seeds.get(_curve_key(run), False)

    def is_searched(self, run: RunConfig) -> bool:
        """Whether a search chose the amounts of this run's model on its data."""
        return self.searched.get(_curve_key(run), False)

    def arguments(self, run: RunConfig) -> list[str]:
        """What to type for this run's model, data and training, less the seed and the amount, if known."""
        return self.words.get(_curve_key(run), [])

    @classmethod
    def read(cls, study: Path) -> "Asked":
        try:
            return cls(**{name: dict(one) for name, one in json.loads((study / FILE).read_bytes()).items()})
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError, AttributeError):
            raise DamagedFile(study / FILE) from None


def record_goals(study: Path, goals: list[tuple[RunConfig, str]]) -> None:
    """Stores the goal that each run's `data.rank_by` is held to."""
    _update(study, goals={_data_key(run, run.rank_by): goal for run, goal in goals})


class Curve(NamedTuple):
    """One model on one data, as it was asked for."""

    run: RunConfig
    words: list[str]  # what to type for it
    auto_seeds: bool = False
    searched: bool = False


def record_curves(study: Path, curves: list[Curve]) -> None:
    """Stores how these were asked for. Seeds or amounts that were once auto stay so."""
    keyed = [(_curve_key(curve.run), curve) for curve in curves]
    _update(
        study,
        words={key: curve.words for key, curve in keyed},
        auto_seeds={key: True for key, curve in keyed if curve.auto_seeds},
        searched={key: True for key, curve in keyed if curve.searched},
    )


def _update(study: Path, **parts: Mapping[str, object]) -> None:
    study.mkdir(parents=True, exist_ok=True)
    with locked(study):
        try:
            stored = vars(Asked.read(study))
        except DamagedFile:  # typing the command again mends it
            stored = vars(Asked())
        content = {part: values | parts.get(part, {}) for part, values in stored.items()}
        write_atomically(study / FILE, json.dumps(content, indent=1) + "\n")
