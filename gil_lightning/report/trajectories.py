"""The chapter of the runs that learn trajectories."""

from collections.abc import Iterator

from gil_lightning.report import needed_tables, score_tables
from gil_lightning.report.coordinates import coordinates_picture
from gil_lightning.report.curves import curves_picture
from gil_lightning.report.figure import Picture
from gil_lightning.report.final import with_advice
from gil_lightning.report.flow import flow_picture
from gil_lightning.report.grouping import group
from gil_lightning.report.panel import CURVE_DISTANCE, DTW, Panel
from gil_lightning.report.paper import figure5_panel, paper_artifacts
from gil_lightning.report.paths import drawing_picture, paths_picture
from gil_lightning.report.table import Table
from gil_lightning.report.verdict import Verdict, verdict
from gil_lightning.report.verdict_figure import swept_pictures, verdict_picture
from gil_lightning.report.view import Stored, View
from gil_lightning.scores import Score, score_named
from gil_lightning.store import StoredRun

MOST_PATH_FIGURES = 8


def panels(runs: list[StoredRun], view: View, stored: Stored) -> list[Panel]:
    found = group(runs)
    for panel in found:
        own = score_named(stored.leading.get(panel.runs[0].data_key, DTW.name))
        drawn = panel.is_drawing and own == DTW
        panel.asked = view.score or (None if drawn else own)
        measured = {score.name for score in panel.scores}
        wanted = [s for s in (view.score, CURVE_DISTANCE if drawn else own) if s]
        score = next((s for s in (*wanted, *panel.scores) if s.name in measured), own)
        if not any(run.status == "done" for run in panel.runs):
            score = wanted[0]
        panel.judge(view.goal_of(score, stored.asked.goal(panel.config, score.name)), stored.asked)
    return found


def scores(panel: Panel) -> list[Score]:
    return panel.scores


def verdicts(panels: list[Panel], stored: Stored) -> list[Verdict]:
    return [with_advice(verdict(panel), panel, stored) for panel in in_full(panels)]


def with_goal(panels: list[Panel]) -> list[Panel]:
    """The panels on which a model can have a need."""
    return [panel for panel in panels if panel.counts_examples]


def in_full(panels: list[Panel]) -> list[Panel]:
    """The panels that get verdicts and figures of their own."""
    return [panel for panel in panels if not panel.is_brief]


def _answered(panels: list[Panel]) -> list[Panel]:
    return [panel for panel in panels if any(line.curves.need for line in panel.lines)]


def _by_score(panels: list[Panel]) -> list[tuple[Score, list[Panel]]]:
    """Each score that leads, with the panels that it leads. DTW goes with all that have it."""
    found = {p.score.name: (p.score, [q for q in panels if q.score.name == p.score.name]) for p in panels}
    if with_dtw := [panel for panel in panels if DTW in panel.scores]:
        found[DTW.name] = DTW, with_dtw
    return list(found.values())


def artifacts(panels: list[Panel]) -> Iterator[Picture | Table]:
    judged, panels = with_goal(panels), in_full(panels)
    if answered := _answered(panels):
        yield verdict_picture(answered)
        yield from swept_pictures(answered)
        yield needed_tables.verdict_table(answered)
    if len({line.order for panel in judged for line in panel.lines}) > 1:
        yield needed_tables.league_table(judged)
    yield from (needed_tables.pairs_table(panels), needed_tables.recipes_table(panels))
    for score, own in _by_score(panels):
        if curves := [panel for panel in own if not panel.is_drawing] or own * (score == DTW):
            yield curves_picture(curves, score)
        yield score_tables.score_table(own, score)
    yield needed_tables.needed_table(judged)
    yield from paper_artifacts(panels)
    yield from (score_tables.all_scores_table(panels), score_tables.wins_table(panels))
    in_figure5 = figure5_panel(panels)
    drawn = [panel for panel in panels if panel is not in_figure5 and any(run.result for run in panel.runs)]
    for panel in drawn[:MOST_PATH_FIGURES]:
        if panel.is_drawing:
            yield drawing_picture(panel, f"paths_{panel.slug}", f"Generated paths: {panel.label}")
        else:
            yield from filter(None, (paths_picture(panel), coordinates_picture(panel)))
        yield from filter(None, [flow_picture(panel)])


def terminal_tables(panels: list[Panel]) -> list[Table]:
    """The leading scores, unless a search chose the amounts, and over three data or more the league."""
    panels = in_full(panels)
    typed = [panel for panel in panels if not any(line.curves.is_searched for line in panel.lines)]
    tables = [
        score_tables.score_table([panel for panel in own if panel.score.name == score.name], score)
        for score, own in _by_score(typed)
    ]
    if len(answered := _answered(panels)) > 2 and any(len(panel.lines) > 1 for panel in answered):
        tables.append(needed_tables.league_table(answered))
    return tables


def plots(panel: Panel) -> list[str]:
    return [*([f"paths_{panel.slug}", "figure5"] if panel.is_drawing else []), panel.score.name, DTW.name]
