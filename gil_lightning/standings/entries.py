"""What a study was asked to run on the league's data: <study>/league.json."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.question.results import curve_key
from gil_lightning.question.search import Grid
from gil_lightning.store import DamagedFile, write_atomically
from gil_lightning.store.lock import locked
from gil_lightning.store.result import strict

FILE = "league.json"


@dataclass(frozen=True)
class Entry:
    """One model on one of the league's data, as it was last asked for."""

    data: str  # its name in `SYSTEMS`
    run: RunConfig  # at any seed and amount, and with `auto` where its model has that
    search: Mapping[str, Any]  # the goal, and the other settings of the search
    seeds: tuple[int, ...]
    grid: Grid | None = None  # None if no search was made
    refused: str = ""  # why the model cannot take this data
    failed: str = ""  # why a run of its search ended without a result

    @cached_property
    def key(self) -> str:
        return curve_key(self.run)

    def as_dict(self) -> dict[str, Any]:
        texts = {"data": self.data, "refused": self.refused, "failed": self.failed}
        asked = {"search": self.search, "seeds": self.seeds, "grid": self.grid and asdict(self.grid)}
        return strict(texts | asked | {"run": self.run.as_dict()})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Entry":
        run, grid = parse_run(stored["run"]), stored["grid"] and Grid(**stored["grid"])
        texts = str(stored["refused"]), str(stored["failed"])
        return cls(stored["data"], run, dict(stored["search"]), tuple(stored["seeds"]), grid, *texts)


@dataclass(frozen=True)
class Entries:
    """A study's entries, oldest first, and the CPU time of the commands that trained them."""

    entries: list[Entry] = field(default_factory=list)
    cpu_seconds: float = 0.0

    @classmethod
    def read(cls, study: Path) -> "Entries":
        try:
            stored = json.loads((study / FILE).read_bytes())
            return cls([Entry.from_dict(one) for one in stored["entries"]], float(stored["cpu_seconds"]))
        except FileNotFoundError:
            return cls()
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DamagedFile(study / FILE) from None


def record_entries(study: Path, entries: Iterable[Entry], cpu_seconds: float = 0.0) -> None:
    """Stores the entries in place of earlier ones of the same model and data, and adds to the CPU time."""
    study.mkdir(parents=True, exist_ok=True)
    with locked(study):
        old = Entries()
        with suppress(DamagedFile):  # typing the command again mends it
            old = Entries.read(study)
        new = {entry.key: entry for entry in entries}
        merged = [*(entry for entry in old.entries if entry.key not in new), *new.values()]
        if cpu_seconds or merged != old.entries:  # an untouched study keeps its report
            content = {"cpu_seconds": old.cpu_seconds + cpu_seconds, "entries": [e.as_dict() for e in merged]}
            write_atomically(study / FILE, json.dumps(content) + "\n")
