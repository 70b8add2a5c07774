"""What tuning chose for one model on one data: a file in <study>/tuning/."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.store.files import write_atomically
from gil_lightning.store.result import FORMAT, strict
from gil_lightning.store.run import DamagedFile, check_format
from gil_lightning.utils.errors import UserError


def shared_settings(run: RunConfig) -> dict[str, object]:
    """What the runs of one model on one data have in common."""
    return {key: value for key, value in run.settings().items() if key not in ("seed", "n_seq")}


@dataclass(frozen=True)
class Tuning:
    config: RunConfig  # a scored run with the chosen recipe, at any n_seq and seed
    recipe: Mapping[str, object]  # every key that was searched, as a user types it, with its chosen value
    trials: int
    examples: int  # trajectories that the trials trained on or were judged by
    command: str  # repeats the scored runs without tuning; quoted for a shell

    def searched(self, key: str) -> bool:
        """`objective.horizon` goes with `objective`."""
        return key in self.recipe or key.partition(".")[0] in self.recipe

    @property
    def fixed(self) -> dict[str, object]:
        """The settings that were not tuned."""
        return {key: value for key, value in shared_settings(self.config).items() if not self.searched(key)}

    def write(self, study: Path) -> None:
        """Replaces the record of the same question."""
        question = json.dumps([self.fixed, self.trials], sort_keys=True)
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
            return cls(parse_run(stored["config"]), dict(stored["recipe"]), *counts, str(stored["command"]))
        except (UserError, AttributeError, KeyError, TypeError, ValueError):
            raise DamagedFile(path) from None
