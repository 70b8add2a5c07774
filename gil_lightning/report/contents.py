"""What a report holds, decided from the study's runs."""

from collections import Counter
from collections.abc import Iterator

from gil_lightning.report import ranking
from gil_lightning.report.curves import curves_picture
from gil_lightning.report.grouping import Panel, common_settings
from gil_lightning.report.paper import figure5_panel, paper_artifacts
from gil_lightning.report.paths import drawing_picture, paths_picture
from gil_lightning.report.regression import regression_answers, regression_artifacts
from gil_lightning.report.scores import DTW, TEST_LOSS, Score
from gil_lightning.report.style import Picture
from gil_lightning.report.table import Block, Table
from gil_lightning.report.words import assignments, counted, listed, printable

MOST_PATH_FIGURES = 8


def by_kind(panels: list[Panel]) -> tuple[list[Panel], list[Panel]]:
    """Those of trajectories, and those of regression."""
    return [p for p in panels if p.score != TEST_LOSS], [p for p in panels if p.score == TEST_LOSS]


def answers(panels: list[Panel]) -> list[tuple[str, str]]:
    moving, regression = by_kind(panels)
    return [(panel.label, ranking.answer(panel)) for panel in moving] + list(regression_answers(regression))


def census(panels: list[Panel]) -> str:
    runs = [run for panel in panels for run in panel.runs]
    counts = Counter(run.status for run in runs)
    text = f"{counted(len(runs), 'run')}: {listed(f'{n} {status}' for status, n in counts.most_common())}."
    common = assignments(common_settings(runs))
    return text + (f" Changed from the defaults throughout: {listed(common)}." if common else "")


def by_score(panels: list[Panel]) -> dict[Score, list[Panel]]:
    """Each score that leads, with the panels that it leads; DTW goes with all."""
    leading = {panel.score: [p for p in panels if p.score == panel.score] for panel in panels}
    return leading | {DTW: panels} if panels else {}


def artifacts(panels: list[Panel]) -> Iterator[Picture | Table]:
    """In the order of the page."""
    moving, regression = by_kind(panels)
    counting = [panel for panel in moving if panel.counts_examples]
    if len({line.order for panel in counting for line in panel.lines}) > 1:
        yield ranking.league_table(counting)
    for score, own in by_score(moving).items():
        if curves := [panel for panel in own if not panel.is_drawing] or own * (score == DTW):
            yield curves_picture(curves, score)
        yield ranking.score_table(own, score)
    if counting:
        yield ranking.needed_table(counting)
    yield from paper_artifacts(moving)
    yield from (
        table for table in (ranking.all_scores_table(moving), ranking.wins_table(moving)) if table.blocks
    )
    in_figure5 = figure5_panel(moving)
    drawn = [panel for panel in moving if panel is not in_figure5 and any(run.result for run in panel.runs)]
    for panel in drawn[:MOST_PATH_FIGURES]:
        if panel.is_drawing:
            yield drawing_picture(panel, f"paths_{panel.slug}", f"Generated paths: {panel.label}")
        else:
            yield paths_picture(panel)
    if regression:
        yield from regression_artifacts(regression)
    unfinished = [
        {"run": printable(run.folder.path.name), "status": run.status}
        for panel in panels
        for run in panel.runs
        if run.status != "done"
    ]
    if unfinished:
        caption = (
            "A diverged run counts as worse than any score. Type a sweep again to train what is missing."
        )
        block = Block("", ["run", "status"], [list(run.values()) for run in unfinished])
        yield Table("unfinished", "Diverged and missing runs", caption, [block], unfinished)
