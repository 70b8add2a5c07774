"""From a study's folder to its report's files."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from gil_lightning.config import RunConfig
from gil_lightning.report import regression, trajectories
from gil_lightning.report.chapter import Chapter
from gil_lightning.report.fonts import fonts_for
from gil_lightning.report.grouping import common_settings
from gil_lightning.report.needed_tables import needed_table
from gil_lightning.report.page import render_page
from gil_lightning.report.panel import Panel, results_of
from gil_lightning.report.style import house_style
from gil_lightning.report.summary import write_summary
from gil_lightning.report.table import Block, Table
from gil_lightning.report.terminal import Report
from gil_lightning.report.verdict import definition
from gil_lightning.report.view import View
from gil_lightning.report.words import assignments, counted, listed, printable
from gil_lightning.store import StoredRun, read_study, write_atomically, write_results
from gil_lightning.store.study import Row, leading_scores
from gil_lightning.store.unfinished import outdated_results
from gil_lightning.utils.errors import UserError

CHAPTERS: dict[str, Chapter] = {"trajectory": trajectories, "regression": regression}
SUFFIXES = (".png", ".pdf", ".md", ".csv", ".tex")
Contents = dict[Chapter, list[Panel]]


def write_report(
    study: Path,
    view: View | None = None,
    only: Collection[str] | None = None,
    typed: Iterable[RunConfig] = (),
) -> Report:
    """Rewrite report/, and for the whole study results.csv and summary/.

    `only` names the run folders whose lines `Report.show` prints. `typed` holds the runs of a sweep as it
    was just typed, whose `data.rank_by` then leads.
    """
    view = view or View()
    runs, damage = read_study(study)
    if not runs:
        raise UserError(" ".join([f"{study} holds no runs to report.", *damage[:3]]))
    leading = leading_scores(study, runs, typed)
    contents = contents_of(view.select(runs), view, leading)
    panels = _panels(contents)
    view.relabel(panels)
    warnings = [*map(printable, damage), *outdated_results(runs), *_score_warnings(study, contents, view)]
    write_results(study, runs)
    names = [text for panel in panels for text in (panel.label, *(line.label for line in panel.lines))]
    names += [name for result in results_of(runs) for name in result.columns]
    with house_style(), fonts_for([*names, *(panel.score.title for panel in panels)]) as unwritable:
        made = [item for chapter, own in contents.items() for item in chapter.artifacts(own)]
    artifacts = [item for item in (*made, _unfinished(panels)) if not isinstance(item, Table) or item.blocks]
    warnings += unwritable
    files = {name: content for artifact in artifacts for name, content in artifact.files().items()}
    files["index.html"] = render_page(
        study=printable(study.resolve().name),
        verdicts=[verdict for chapter, own in contents.items() for verdict in chapter.verdicts(own)],
        definition=definition(panels),
        census=census(panels, view),
        warnings=warnings,
        artifacts=artifacts,
    )
    _replace_files(study / "report", files)
    whole = contents_of(runs, View(), leading) if view.filters or view.labels else contents
    write_summary(study / "summary", {p: chapter.scores(p) for chapter, own in whole.items() for p in own})
    shown = contents if only is None else _narrowed(contents, set(only)) or contents
    notes = [definition(_panels(shown)), census(_panels(shown), view)]
    return Report(study / "report", sorted(files), shown, list(filter(None, notes)), warnings)


def needed_records(study: Path) -> list[Row]:
    """The rows of examples_needed.csv, without drawing or writing anything."""
    runs, _ = read_study(study)
    panels = _panels(contents_of(runs, View(), leading_scores(study, runs)))
    return [dict(record) for record in needed_table(trajectories.counting(panels)).records]


def contents_of(runs: list[StoredRun], view: View, leading: Mapping[str, str]) -> Contents:
    kinds = {chapter: [run for run in runs if run.config.kind == kind] for kind, chapter in CHAPTERS.items()}
    return {chapter: chapter.panels(own, view, leading) for chapter, own in kinds.items() if own}


def census(panels: list[Panel], view: View) -> str:
    runs = [run for panel in panels for run in panel.runs]
    counts = Counter(run.status for run in runs)
    which = f" with {view.filter_text}" if view.filters else ""
    text = f"{counted(len(runs), 'run')}{which}: {listed(f'{n} {s}' for s, n in counts.most_common())}."
    common = assignments(common_settings(runs))
    return text + (f" Changed from the defaults throughout: {listed(common)}." if common else "")


def _panels(contents: Contents) -> list[Panel]:
    return [panel for own in contents.values() for panel in own]


def _narrowed(contents: Contents, names: set[str]) -> Contents:
    """To the lines that hold one of these run folders."""
    found: Contents = {}
    for chapter, panels in contents.items():
        for panel in panels:
            kept = panel.only(lambda line: any(run.folder.path.name in names for run in line.runs))
            if kept.lines:
                found.setdefault(chapter, []).append(kept)
    return found


def _score_warnings(study: Path, contents: Contents, view: View) -> list[str]:
    panels = _panels(contents)
    if view.score and all(panel.score != view.score for panel in panels):
        known = dict.fromkeys(score.name for panel in panels if panel.asked for score in panel.scores)
        hint = f"Use one of {', '.join(known)}." if known else "Leave out --rank-by."
        raise UserError(f"No run in {study} has the score {view.score.name}. {hint}")
    return [
        f"{panel.label} has no {panel.asked.title}, so it goes by {panel.score.title}."
        for panel in panels
        if panel.asked and panel.asked != panel.score and any(run.status == "done" for run in panel.runs)
    ]


def _unfinished(panels: list[Panel]) -> Table:
    runs = [run for panel in panels for run in panel.runs if run.status != "done"]
    rows = [[printable(run.folder.path.name), run.status] for run in runs]
    caption = "A diverged run counts as worse than any score. Type a sweep again to train what is missing."
    blocks = [Block("", ["run", "status"], rows)] if rows else []
    records: list[Row] = [{"run": name, "status": status} for name, status in rows]
    return Table("unfinished", "Diverged and missing runs", caption, blocks, records)


def _replace_files(folder: Path, files: Mapping[str, bytes | str]) -> None:
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content, durable=False)
    for path in folder.iterdir():
        if path.name not in files and path.suffix in SUFFIXES and path.is_file():
            path.unlink(missing_ok=True)
