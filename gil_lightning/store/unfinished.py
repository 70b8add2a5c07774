"""Whether a run's folder holds all that a finished run has, and still says what its settings would give."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gil_lightning.config import RunConfig
from gil_lightning.scores import SCORES
from gil_lightning.store.run import DamagedFile, RunFolder, check_archive
from gil_lightning.store.stale import why_stale
from gil_lightning.store.study import StoredRun, read_study
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import identity_of


@dataclass(frozen=True)
class Lack:
    """Why a run needs work. With no field set, it has simply not finished."""

    damage: str | None = None  # a sentence on a file of a run that seemed finished
    outdated: str | None = None  # follows "because"
    retrain: bool = False  # its checkpoint is whole, and of no use


def lack_of(folder: RunFolder, run: RunConfig | None = None) -> Lack | None:
    """What the run still needs, or None. `run` defaults to the settings that it was last planned with."""
    try:
        if (result := folder.read_result()) is None:
            return Lack()
        for path in (folder.checkpoint, folder.path / ("rollouts.npz" if result.dtw else "curves.npz")):
            if not path.exists():
                return Lack(f"{path} is missing.")
            check_archive(path, path.read_bytes())
        stale = why_stale(folder, run or folder.read_config())
    except DamagedFile as error:
        return Lack(str(error))
    return Lack(outdated=stale.reason, retrain=stale.retrain) if stale else None


def _runs(count: int) -> str:
    return f"{count} finished run{'s' * (count != 1)}"


def remakes(lacks: Iterable[Lack]) -> list[str]:
    """What to tell a user whose sweep makes these runs again."""
    counts = Counter(lacks)
    return [f"{lack.damage} It will be made again." for lack in counts if lack.damage] + [
        f"{_runs(n)} will be {'trained' if lack.retrain else 'scored'} again, because {lack.outdated}."
        for lack, n in counts.items()
        if lack.outdated
    ]


def of_other_trajectories(study: Path, sources: Iterable[Any]) -> Iterator[RunFolder]:
    """The finished runs of these sources that were trained on what they no longer give."""
    changing = [
        identity_of(s, True) | getattr(s, "options", {}) for s in sources if getattr(s, "can_change", False)
    ]
    for run in read_study(study)[0] if changing and (study / "runs").is_dir() else ():
        data: Any = run.config.data
        is_current = run.result and not run.config.old_revisions  # an old revision's run keeps its result
        if is_current and identity_of(data, True) | getattr(data, "options", {}) in changing:
            lack = lack_of(run.folder, replace(run.config, data=replace(data, scores=None, rank_by="dtw")))
            yield from [run.folder] if lack and lack.retrain else ()


def _is_all_ours(data: Any) -> bool:
    return not data.can_change and all(name in SCORES for name in data.wanted_scores)


def outdated_results(runs: Iterable[StoredRun]) -> list[str]:
    """Warnings for a report. It runs none of a user's code, and passes over data that is no longer there."""
    reasons: Counter[str] = Counter()
    revised: Counter[str] = Counter()
    for run in (run for run in runs if run.result):
        revised.update(run.config.parts[role].replace(".", "=") for role in run.config.old_revisions)
        if run.config.old_revisions or run.config.kind != "trajectory" or not _is_all_ours(run.config.data):
            continue
        try:
            stale = why_stale(run.folder, run.config)
        except (UserError, OSError):
            continue
        reasons.update([stale.reason] if stale else [])
    return [
        f"{_runs(count)} used an earlier revision of {part}. Such runs are shown apart, and never reused."
        for part, count in revised.items()
    ] + [
        f"{_runs(count)} would give another result today, because {reason}. Type the sweep again."
        for reason, count in reasons.items()
    ]
