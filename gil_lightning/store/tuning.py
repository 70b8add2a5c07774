"""What tuning chose for one model on one data: a file in <study>/tuning/."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.store.files import write_atomically
from gil_lightning.store.migrations import migrated
from gil_lightning.store.result import FORMAT, strict
from gil_lightning.store.run import DamagedFile, check_format
from gil_lightning.utils.errors import UserError


def shared_settings(run: RunConfig, changed_only: bool = False) -> dict[str, object]:
    """The settings that all runs of one model on one data have in common: all but the seed and the amount."""
    return {k: v for k, v in run.settings(changed_only).items() if k not in ("seed", "n_seq", "n_points")}


@dataclass(frozen=True)
class Tuning:
    config: RunConfig  # a scored run with the chosen settings, at any amount and seed
    recipe: Mapping[str, object]  # every key that was searched, as a user types it, with its chosen value
    trials: int
    examples: int  # trajectories that the trials trained on or were judged by
    command: str  # repeats the scored runs without tuning; quoted for a shell, and empty from Python
    points: int | None = None  # in those trajectories; None in a record of format 2

    def searched(self, key: str) -> bool:
        """Whether tuning varied this setting. `objective.horizon` goes with `objective`."""
        return key in self.recipe or key.partition(".")[0] in self.recipe

    @property
    def fixed(self) -> dict[str, object]:
        """The settings that were not tuned."""
        return {key: value for key, value in shared_settings(self.config).items() if not self.searched(key)}

    def write(self, study: Path) -> None:
        """Writes the record, in place of an earlier one with the same fixed settings and trials."""
        revised = {role: number for role, number in self.config.revisions.items() if number != 1}
        question = json.dumps([self.fixed, self.trials, *[revised] * bool(revised)], sort_keys=True)
        path = study / "tuning" / f"{hashlib.sha256(question.encode()).hexdigest()[:12]}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {"format": FORMAT} | vars(self) | {"config": self.config.as_dict()}
        write_atomically(path, json.dumps(strict(content), indent=1) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Tuning":
        try:
            stored = json.loads(path.read_bytes())
            found = stored["format"]
        except (ValueError, KeyError, TypeError):
            raise DamagedFile(path) from None
        check_format(found, path)
        try:
            counts = int(stored["trials"]), int(stored["examples"])
            run, points = parse_run(migrated(stored["config"], found)), stored.get("points")
            return cls(run, dict(stored["recipe"]), *counts, str(stored["command"]), points and int(points))
        except (UserError, AttributeError, KeyError, TypeError, ValueError):
            raise DamagedFile(path) from None
