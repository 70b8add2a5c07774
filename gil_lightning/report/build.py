"""From a study's folder to its report's files."""

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import catch_warnings, simplefilter, warn

from gil_lightning.config import RunConfig
from gil_lightning.report import regression, trajectories
from gil_lightning.report.chapter import Chapter
from gil_lightning.report.figure import Picture, on_two_cores
from gil_lightning.report.files import replace_files
from gil_lightning.report.final import final_verdicts, is_final
from gil_lightning.report.grouping import common_settings, unlabelled_settings
from gil_lightning.report.needed_tables import needed_table
from gil_lightning.report.page import render_page
from gil_lightning.report.panel import Panel
from gil_lightning.report.recovery import recovery_artifacts
from gil_lightning.report.standings import LeagueChapter
from gil_lightning.report.style import figure_style
from gil_lightning.report.summary import write_summary
from gil_lightning.report.table import Block, Table
from gil_lightning.report.terminal import Report
from gil_lightning.report.verdict import DEFINITION, Verdict, verdict
from gil_lightning.report.view import Stored, View
from gil_lightning.report.words import counted, listed, printable
from gil_lightning.store import StoredRun, read_study, write_results
from gil_lightning.store.study import Row
from gil_lightning.store.unfinished import outdated_results
from gil_lightning.utils.errors import UserError

CHAPTERS: dict[str, Chapter] = {"trajectory": trajectories, "regression": regression}
Contents = dict[Chapter, list[Panel]]


def write_report(
    study: Path,
    view: View | None = None,
    only: Collection[str] | None = None,
    typed: Iterable[RunConfig] = (),
    entered: Collection[str] = (),
) -> Report:
    """Writes report/, and for the whole study results.csv and summary/.

    `only` names the run folders whose lines `Report.show` prints. `typed` holds the runs of a sweep as it
    was just typed, whose `data.rank_by` then leads, and `entered` the keys of its entries for the league.
    """
    view = view or View()
    runs, damage = read_study(study)
    if not runs:
        raise UserError(" ".join([f"{study} holds no runs to report.", *damage[:3]]))
    stored, selected = Stored.read(study, runs, typed), view.select(runs)
    contents = contents_of(selected, view, stored)
    panels = _panels(contents)
    league = LeagueChapter.read(study, selected, view)
    league.mark(panels)
    view.relabel(panels)
    warnings = [*map(printable, damage), *outdated_results(runs), *_score_warnings(study, contents, view)]
    artifacts = _artifacts(league, contents, list(filter(is_final, selected)), warnings)
    verdicts = [one for chapter, own in contents.items() for one in chapter.verdicts(own, stored)]
    files = {name: content for artifact in artifacts for name, content in artifact.files().items()}
    files["index.html"] = render_page(
        study=printable(study.resolve().name),
        verdicts=league.verdicts() + verdicts + final_verdicts(selected, stored),
        notes=_notes(panels, view),
        warnings=warnings,
        artifacts=artifacts,
    )
    whole = contents_of(runs, View(), stored) if view.filters or view.labels else contents
    encoded = {f"report/{name}": c.encode() if isinstance(c, str) else c for name, c in files.items()}
    if kept := replace_files(study, encoded | _beside_the_report(runs, whole)):
        warnings.append(
            f"Not brought up to date, since you wrote or edited it: {', '.join(kept)} in {study}. "
            "Rename or delete it, and report again."
        )
    shown, finals = contents, selected
    if only is not None:
        finals = [run for run in selected if run.folder.path.name in only]
        shown = _narrowed(contents, set(only)) or ({} if finals else contents)
        league = league.only(entered)
    said = league.verdicts() + [
        one for chapter, own in shown.items() for one in chapter.verdicts(own, stored)
    ]
    notes = _notes(_panels(shown), view)
    return Report(
        study / "report", sorted(files), shown, said + final_verdicts(finals, stored), notes, warnings
    )


def read_answers(
    study: Path, only: Collection[str] | None = None, entered: Collection[str] = ()
) -> tuple[list[Row], list[Verdict], Table]:
    """The rows of examples_needed.csv, the verdicts and the standings, without drawing or writing anything.

    With `only`, those of the lines that hold one of these run folders, and of the entries in `entered`.
    A model then goes by its plain name, unless two lines on one data have it.
    """
    runs, damage = read_study(study)
    for message in damage:
        warn(message, stacklevel=2)
    contents, league = contents_of(runs, View(), Stored.read(study, runs)), LeagueChapter.read(study, runs)
    if only is not None:
        contents, league = _narrowed(contents, set(only)), league.only(entered)
    league.mark(panels := contents.get(trajectories, []))
    for panel in panels if only is not None else ():
        names = Counter(line.config.model.name for line in panel.lines)
        for line in panel.lines:
            line.label = line.config.model.name if names[line.config.model.name] == 1 else line.label
    rows = [dict(record) for record in needed_table(trajectories.with_goal(panels)).records]
    excused = {(row["data"], row["model"]): row for row in league.excused_rows()}
    rows = [row for row in rows if (row["data"], row["model"]) not in excused] + [*excused.values()]
    verdicts = league.verdicts() + [verdict(panel) for panel in trajectories.in_full(panels)]
    return rows, verdicts, league.standings_table()


def contents_of(runs: list[StoredRun], view: View, stored: Stored) -> Contents:
    """The panels of each chapter. Runs with n_seq=all have no score, and are left out."""
    scored = [run for run in runs if not is_final(run)]
    kinds = {
        chapter: [run for run in scored if run.config.kind == kind] for kind, chapter in CHAPTERS.items()
    }
    return {chapter: chapter.panels(own, view, stored) for chapter, own in kinds.items() if own}


def run_counts(panels: list[Panel], view: View) -> str:
    """How many runs there are, and the changed settings that no label shows."""
    runs = [run for panel in panels for run in panel.runs]
    counts = Counter(run.status for run in runs)
    which = f" with {view.filter_text}" if view.filters else ""
    text = f"{counted(len(runs), 'run')}{which}: {listed(f'{n} {s}' for s, n in counts.most_common())}."
    text += " Networks were trained with recipe=fit." * (common_settings(runs).get("recipe") == "fit")
    changed = unlabelled_settings(panels)
    return text + (f" Changed from the defaults: {'; '.join(changed)}." if changed else "")


def _notes(panels: list[Panel], view: View) -> list[str]:
    return [DEFINITION] * any(p.counts_examples for p in panels) + (
        [run_counts(panels, view)] if panels else []
    )


def _artifacts(
    league: LeagueChapter, contents: Contents, finals: list[StoredRun], warnings: list[str]
) -> list[Picture | Table]:
    """Every figure and table, in the order of the page. Adds to `warnings`."""

    def draw() -> list[Picture | Table]:
        made = [*league.artifacts()]
        made += [item for chapter, own in contents.items() for item in chapter.artifacts(own)]
        return [*made, *recovery_artifacts(trajectories.in_full(contents.get(trajectories, [])), finals)]

    with figure_style(), catch_warnings(record=True) as caught:
        simplefilter("always", UserWarning)
        made = on_two_cores(draw)
    if any("missing from font" in str(warning.message) for warning in caught):
        warnings.append("Figures show boxes for letters that their fonts lack. Rename with report --label.")
    made.append(_unfinished(_panels(contents)))
    return [item for item in made if not isinstance(item, Table) or item.blocks]


def _beside_the_report(runs: list[StoredRun], contents: Contents) -> dict[str, bytes]:
    """The contents of results.csv and summary/, by their paths in the study."""
    with TemporaryDirectory() as temporary:
        write_results(folder := Path(temporary), runs)
        scores = {panel: chapter.scores(panel) for chapter, own in contents.items() for panel in own}
        write_summary(folder / "summary", scores)
        return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def _panels(contents: Contents) -> list[Panel]:
    return [panel for own in contents.values() for panel in own]


def _narrowed(contents: Contents, names: set[str]) -> Contents:
    """The contents with only the lines that hold one of these run folders."""
    found: Contents = {}
    for chapter, panels in contents.items():
        for panel in panels:
            kept = panel.only(lambda line: any(run.folder.path.name in names for run in line.runs))
            if kept.lines:
                found.setdefault(chapter, []).append(kept)
    return found


def _score_warnings(study: Path, contents: Contents, view: View) -> list[str]:
    panels = _panels(contents)
    if view.score and all(panel.score.name != view.score.name for panel in panels):
        known = dict.fromkeys(score.name for panel in panels if panel.asked for score in panel.scores)
        hint = f"Use one of {', '.join(known)}." if known else "Leave out --rank-by."
        raise UserError(f"No run in {study} has the score {view.score.name}. {hint}")
    return [
        f"{panel.label} has no {panel.asked.title}, so it goes by {panel.score.title}."
        for panel in panels
        if panel.asked
        and panel.asked.name != panel.score.name
        and any(r.status == "done" for r in panel.runs)
    ]


def _unfinished(panels: list[Panel]) -> Table:
    runs = [run for panel in panels for run in panel.runs if run.status != "done"]
    rows = [[printable(run.folder.path.name), run.status] for run in runs]
    caption = "A diverged run counts as worse than any score. Type a sweep again to train what is missing."
    blocks = [Block("", ["run", "status"], rows)] if rows else []
    records: list[Row] = [{"run": name, "status": status} for name, status in rows]
    return Table("unfinished", "Diverged and missing runs", caption, blocks, records)
