"""The tables of scores."""

import math
from dataclasses import asdict

from gil_lightning.question.statistics import wins
from gil_lightning.report.needed_tables import parameters
from gil_lightning.report.panel import DTW, Line, Panel
from gil_lightning.report.table import Block, Table
from gil_lightning.report.words import number, span, summary_text
from gil_lightning.scores import Score
from gil_lightning.store.study import Row


def spread(panels: list[Panel], score: Score = DTW) -> str:
    """What the ± and the brackets, or the bars, are."""
    found = [line.estimate(score, size) for panel in panels for line in panel.lines for size in line.sizes]
    parts = []
    if any(one.seeds == 1 for one in found):
        single = "mean DTW over starts ± its standard error" if score == DTW else "no interval"
        parts.append(f"With one seed: {single}.")
    if several := [one for one in found if one.seeds > 1]:
        seeds, levels = span(one.seeds for one in several), span(round(100 * one.level) for one in several)
        parts.append(f"With {seeds} seeds: their median and its {levels}% interval.")
    if any(line.curves.is_searched for panel in panels for line in panel.lines):
        parts.append("After a search, each amount counts only the seeds that ran it.")
    return " ".join(parts)


def records_of(panel: Panel, line: Line, score: Score, sizes: list[int]) -> list[Row]:
    """A row of a CSV file for each amount."""
    curves = line.curves.against(panel.goal_for(score))
    return [
        {"data": panel.label, "model": line.label, "n": size, **asdict(line.estimate(score, size))}
        | ({"share": curves.share_met(size), "unit": panel.unit} if score.has_goal else {})
        for size in sizes
    ]


def score_table(panels: list[Panel], score: Score) -> Table:
    blocks, records = [], []
    for panel in panels:
        rows = [
            [str(n), *(summary_text(ln.estimate(score, n)) if n in ln.sizes else "" for ln in panel.lines)]
            for n in panel.sizes
        ]
        levels = {"standing still": score.still, "replay baseline": f"replay_{score.name}"}
        known = {name: v for name, key in levels.items() if math.isfinite(v := panel.answer.reference(key))}
        title = panel.label + "".join(f"; {name} {number(value)}" for name, value in known.items())
        block = Block(
            title, ["points" if panel.unit == "points" else "N", *(ln.label for ln in panel.lines)], rows
        )
        if len(panel.lines) > len(rows):
            block = Block(title, block.header, [[panel.size_text(int(n)), *rest] for n, *rest in rows])
            block = block.turned("model")
        blocks.append(block)
        records += [row for line in panel.lines for row in records_of(panel, line, score, list(line.cells))]
    return Table(score.name, f"{score.heading} by amount of data", spread(panels, score), blocks, records)


def all_scores_table(panels: list[Panel]) -> Table:
    blocks, records = [], []
    for panel in panels:
        size, rows = panel.shared_size, []
        scores = list({score.name: score for score in (panel.score, *panel.scores)}.values())
        for line, rank in panel.ranked.items():
            cells = [summary_text(line.estimate(score, size)) for score in scores]
            rows.append([line.label, str(rank), parameters([line]), *cells])
            records += [records_of(panel, line, score, [size])[0] | {"score": score.name} for score in scores]
        header = ["model", "rank", "parameters", *(score.title for score in scores)]
        blocks += [Block(f"{panel.label}, {panel.size_text(size)}", header, rows)] if rows else []
    caption = f"Distances are better when lower; valid time and shares when higher. {spread(panels)}"
    return Table("scores", "Every score at the largest shared amount", caption, blocks, records)


def wins_table(panels: list[Panel]) -> Table:
    blocks = []
    records: list[Row] = []
    for panel in panels:
        rows = []
        for a, b in ((a, b) for a, b, found in panel.pairs if found.seeds > 1):
            shown = {*a.finished_sizes} & {*b.finished_sizes}
            counts = {
                n: wins(a.curves.errors_at(n), b.curves.errors_at(n)) if n in shown else (0, 0)
                for n in panel.sizes
            }
            if any(of for _, of in counts.values()):
                rows.append(
                    [a.label, b.label, *(f"{won} of {of}" if of else "" for won, of in counts.values())]
                )
            records += [
                {"data": panel.label, "score": panel.score.name, "model": a.label, "against": b.label, "n": n}
                | {"wins": won, "seeds": of, "share": won / of}
                for n, (won, of) in counts.items()
                if of
            ]
        if rows:
            header = ["model", "beats", *map(panel.size_text, panel.sizes)]
            blocks.append(
                Block(f"{panel.label}, by {panel.score.title}", header, rows).without_empty_columns()
            )
    caption = (
        "Of the seeds that both models finished, those in which the first has the better score. "
        "A diverged run loses to any other, and a tie is no win."
    )
    return Table("wins", "Seeds won", caption, blocks, records)
