"""A study's folder: every run in it, finished or not."""

import csv
import io
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gil_lightning.config import RunConfig
from gil_lightning.store.files import spreadsheet_text, write_atomically
from gil_lightning.store.result import Result
from gil_lightning.store.run import DamagedFile, RunFolder
from gil_lightning.store.tuning import Tuning, shared_settings
from gil_lightning.utils.errors import UserError

Row = dict[str, object]  # of a CSV file


@dataclass(frozen=True)
class StoredRun:
    """A run as it is found in a study, finished or not."""

    folder: RunFolder
    config: RunConfig
    result: Result | None  # None while the run is missing
    tuning: Tuning | None = None  # what chose its recipe

    @property
    def status(self) -> str:
        """done, diverged or missing."""
        return self.result.status if self.result else "missing"

    @cached_property
    def settings(self) -> dict[str, object]:
        return self.config.settings()

    @cached_property
    def data_key(self) -> str:
        return _data_key(self.settings)

    def metric(self, name: str) -> float:
        """The value of one of the run's metrics, or NaN if it has none."""
        value = self.result.metrics.get(name) if self.result else None
        return math.nan if value is None else value


def _key(settings: dict[str, object]) -> str:
    return json.dumps(settings, sort_keys=True)


def _data_key(settings: dict[str, object]) -> str:
    return _key({key: value for key, value in settings.items() if key.partition(".")[0] == "data"})


def read_study(study: Path, trials: bool = False) -> tuple[list[StoredRun], list[str]]:
    """The runs, and a message for each damaged file. A run with a damaged result counts as missing.

    The trials of tuning are no results, and are left out unless asked for.
    """
    if not (study / "runs").is_dir():
        raise UserError(f"{study} is no study: it has no runs folder. Studies lie in multirun/<study>.")
    runs, damage = [], []
    for path in sorted((study / "runs").iterdir()):
        folder, finished = RunFolder(path), None
        if not path.is_dir():
            continue
        try:
            finished = folder.read_result()
        except DamagedFile as error:
            damage.append(f"{error} Type its sweep again to mend it.")
        try:
            if finished:
                runs.append(StoredRun(folder, finished.config, finished))
            elif (path / "config.yaml").exists():
                runs.append(StoredRun(folder, folder.read_config(), None))
        except DamagedFile as error:
            damage.append(f"{error} Type its sweep again to mend it.")
    tunings = []
    for path in sorted(study.glob("tuning/*.json")):
        try:
            tunings.append(Tuning.read(path))
        except DamagedFile as error:
            damage.append(f"{error} Type its sweep again to mend it.")
    if chosen := {_key(shared_settings(t.config)): t for t in sorted(tunings, key=lambda t: t.trials)}:
        runs = [replace(run, tuning=chosen.get(_key(shared_settings(run.config)))) for run in runs]
    return [run for run in runs if trials or run.settings.get("scored_on") != "validation"], damage


def leading_scores(study: Path, runs: list[StoredRun], typed: Iterable[RunConfig] = ()) -> dict[str, str]:
    """Each data's `rank_by` as last typed, by `StoredRun.data_key`. Records that of `typed` in the study.

    It is no part of a run's identity, so a finished run keeps the one that it was trained with.
    """
    path = study / "rank_by.json"
    own = {run.data_key: run.config.rank_by for run in runs}
    try:
        saved = {key: name for key, name in json.loads(path.read_bytes()).items() if isinstance(name, str)}
        # A key that an earlier release wrote lacks the settings that have been added since.
        earlier = [(json.loads(key).items(), name) for key, name in saved.items() if key not in own]
    except (FileNotFoundError, ValueError, AttributeError):  # the runs' own then lead
        saved, earlier = {}, []
    asked = {key: name for key in own for known, name in earlier if known <= json.loads(key).items()}
    asked |= saved | {_data_key(run.settings()): run.rank_by for run in typed}
    changed = {r.data_key for r in runs if r.config.rank_by != asked.get(r.data_key)}
    if (kept := {key: name for key, name in asked.items() if key in changed}) != saved:
        write_atomically(path, json.dumps(kept, indent=1), durable=False)
    return own | kept


def _order(run: RunConfig) -> tuple[str, str, int, int, int]:
    return run.data.name, run.model.name, run.n_points or 0, run.n_seq, run.seed


def results_table(runs: list[StoredRun]) -> list[Row]:
    """A row for each finished run: its scalars, its file, and each setting that differs within the study."""
    finished = [(run, run.result) for run in runs if run.result]
    finished.sort(key=lambda pair: _order(pair[0].config))
    settings = {
        run.folder: run.settings | {f"{role}.revision": n for role, n in run.config.revisions.items()}
        for run, _ in finished
    }
    values: dict[str, set[str]] = {}
    for own in settings.values():
        for key, value in own.items():
            values.setdefault(key, set()).add(repr(value))
    old = {f"{role}.revision" for run, _ in finished for role in run.config.old_revisions}
    varying = [
        key
        for key, seen in values.items()
        if key in old or (len(seen) > 1 and not key.endswith((".kind", ".revision")))
    ]
    rows = []
    for run, result in finished:
        row: Row = {"run": run.folder.path.name, **result.scalars()}
        if path := getattr(run.config.data, "path", None):
            row |= {"data.path": path, "held_out": "; ".join(result.held_out)}
        if run.tuning:
            row["tune"] = run.tuning.trials
        row |= {key: settings[run.folder].get(key) for key in varying if key not in row}
        rows.append(row | {f"metrics.{name}": value for name, value in result.metrics.items()})
    return rows


def write_results(study: Path, runs: list[StoredRun]) -> None:
    rows = results_table(runs)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)) or ["run"])
    writer.writeheader()
    writer.writerows({key: spreadsheet_text(value) for key, value in row.items()} for row in rows)
    write_atomically(study / "results.csv", text.getvalue(), durable=False)


def finished_runs(study: Path) -> list[StoredRun]:
    """Trials too, and none where there is no study yet. Refuses one that a newer release has written to."""
    return [run for run in read_study(study, True)[0] if run.result] if (study / "runs").is_dir() else []
