"""The tables of the data needed."""

import math
from dataclasses import asdict

from gil_lightning.question.answer import mean_rank
from gil_lightning.question.curves import Curves
from gil_lightning.question.rows import needed_row, ranges
from gil_lightning.report.panel import Line, Panel, results_of
from gil_lightning.report.table import Block, Table
from gil_lightning.report.verdict import DEFINITION, goal_text, is_balanced, need_text, ratio_text
from gil_lightning.report.words import duration, number, printable, span
from gil_lightning.store.study import Row

FORECAST = {"": "value", "_low": "low", "_high": "high"}  # the suffixes of its columns
REMARKS = {"missed": (), "levelled": ("levelled off",), "worsens": ("worse with more",)}


def parameters(lines: list[Line]) -> str:
    return span(result.n_params for line in lines for result in results_of(line.runs))


def _in_order(panel: Panel) -> list[Line]:
    return [*panel.ranked, *(line for line in panel.lines if not line.seeds)]


def need_cell(curves: Curves) -> str:
    """A need, or why there is none."""
    if not curves.results:
        return "missing"
    asides = []
    if curves.state in ("unfitted", "diverged"):
        text = "did not fit" if curves.state == "unfitted" else "diverged"
    elif curves.state in REMARKS:
        text, asides = f"not met by {curves.largest}", [*REMARKS[curves.state]]
    else:
        text = need_text(curves)
    if curves.need and curves.state not in ("met", "diverged") and math.isfinite(curves.final_score):
        asides.append(f"reached {number(curves.final_score)}")
    asides += [f"{len(curves.missing)} missing"] if curves.missing else []
    return text + (f" ({'; '.join(asides)})" if asides else "")


def _record(panel: Panel, line: Line, curves: Curves) -> Row:
    return needed_row(panel.label, line.label, panel.unit, curves)


def _percent(share: object) -> str:
    return f"{share:.0%}" if isinstance(share, float) and not math.isnan(share) else ""


def verdict_table(panels: list[Panel]) -> Table:
    blocks, records = [], []
    for panel in panels:
        rows = []
        for line in _in_order(panel):
            curves, row = line.curves, _record(panel, line, line.curves)
            met = curves.state == "met"
            count = max((result.n_params for result in curves.deciding), default=None)
            facts = [_percent(row["level"]), str(row["seeds"]), _percent(row["fitted"])]
            rows.append(
                [
                    line.label,
                    need_cell(curves),
                    *facts,
                    span([count] if count else []),
                    duration(curves.seconds),
                ]
            )
            row |= {"goal": panel.answer.goal_value(), "parameters": count, "train_seconds": curves.seconds}
            row |= {"why": curves.state} | asdict(
                curves.in_every_unit(curves.need.value if curves.need and met else math.nan)
            )
            forecast = curves.extrapolation if curves.state == "short" else None
            row |= {f"forecast{suffix}": getattr(forecast, key, None) for suffix, key in FORECAST.items()}
            records.append(row)
        header = [
            "model",
            f"{panel.unit} needed",
            "level",
            "seeds",
            "seeds that fitted",
            "parameters",
            "training",
        ]
        blocks.append(Block(f"{panel.label}. Goal: {goal_text(panel)}", header, rows).without_empty_columns())
    caption = "The last three columns are of each seed's run at its crossing, or else at its largest amount."
    return Table("verdict", "What each model needs and costs", caption, blocks, records)


def needed_table(panels: list[Panel]) -> Table:
    blocks, records = [], []
    for panel in panels:
        goals = [panel.goal.with_limit(panel.goal.limit * factor) for factor in (0.5, 1, 2)]
        rows = []
        for line in _in_order(panel):
            judged = [line.curves.against(goal) for goal in goals]
            rows.append([line.label, *map(need_cell, judged), ranges(line.finished_sizes)])
            records += [_record(panel, line, curves) for curves in judged]
        header = ["model", *(f"at {goal}" for goal in goals), f"{panel.unit} run"]
        blocks.append(Block(f"{panel.label}, by {panel.score.title}", header, rows))
    caption = f"{DEFINITION} A stricter and a looser goal stand beside it, judged from the same runs."
    return Table("examples_needed", "The need at other goals", caption, blocks, records)


def league_table(panels: list[Panel]) -> Table:
    models: dict[int, dict[Panel, Line]] = {}
    for panel in panels:
        for line in panel.lines:
            models.setdefault(line.order, {})[panel] = line
    fullest = [panel for panel in panels if len(panel.ranked) == max(len(p.ranked) for p in panels)]
    ranks = {
        model: mean_rank([panel.ranked[own[panel]] for panel in fullest if own.get(panel) in panel.ranked])
        for model, own in models.items()
    }
    rows, records = [], []
    for model in sorted(models, key=lambda model: (ranks[model], model)):
        own, rank = models[model], ranks[model]
        label = next(iter(own.values())).label
        cells = [need_cell(own[panel].curves) if panel in own else "not run" for panel in panels]
        rows.append(
            [label, "n/a" if math.isinf(rank) else f"{rank:.1f}", parameters([*own.values()]), *cells]
        )
        for panel, line in own.items():
            numbers = _record(panel, line, line.curves)
            row: Row = {
                "model": label,
                "mean_rank": rank,
                "parameters": parameters([line]),
                "data": panel.label,
            }
            row |= {
                "rank": panel.ranked.get(line),
                "needed": need_cell(line.curves),
                "examples": numbers["needed"],
            }
            row |= {key: numbers[key] for key in ("low", "high", "largest_n", "score", "reached")}
            records.append(row | {"goal": panel.answer.goal_value(), "unit": panel.unit})
    over = "all the data" if fullest == panels else "; ".join(panel.label for panel in fullest)
    caption = (
        f"{DEFINITION} On each data, models rank by their need and, where several miss the goal or meet it "
        f"at once, by their error. The mean rank is over {over}."
    )
    if any(map(is_balanced, panels)):
        caption += " A goal that is marked 'about' is judged with the axes weighed alike."
    header = ["model", "mean rank", "parameters"]
    for panel in panels:
        goal = "about " * is_balanced(panel) + number(panel.answer.goal_value())
        header.append(f"{panel.label} ({'points; ' * (panel.unit == 'points')}goal {goal})")
    return Table("league", "League of the data needed", caption, [Block("", header, rows)], records)


def pairs_table(panels: list[Panel]) -> Table:
    blocks = []
    records: list[Row] = []
    for panel in panels:
        rows = []
        for first, second, found in panel.pairs:
            if found.seeds > 1:
                what = f"error at {panel.size_text(found.amount)}" if found.amount else "need"
                outcome = f"{first.label} is better" if found.apart else "cannot be told apart"
                rows.append([first.label, second.label, what, ratio_text(found), outcome])
                row: Row = {
                    "data": panel.label,
                    "model": first.label,
                    "against": second.label,
                    "n": found.amount,
                }
                row |= {"seeds": found.seeds, "ratio": found.ratio, "low": found.low, "high": found.high}
                row |= {"told_apart": found.apart, "of": found.of, "level": found.level}
                records.append(row | {"samples": found.samples})
        header = ["model", "against", "compared by", "ratio", "outcome"]
        blocks += [Block(f"{panel.label}, by {panel.score.title}", header, rows)] if rows else []
    caption = (
        "The second model's need over the first's or, where the needs say nothing, its error. "
        "The intervals of one data hold together 95% of the time."
    )
    return Table("pairs", "Models in pairs", caption, blocks, records)


def recipes_table(panels: list[Panel]) -> Table:
    blocks = []
    records: list[Row] = []
    for panel in panels:
        rows = []
        for line in _in_order(panel):
            if tuning := line.tuning:
                recipe = " ".join(f"{key}={_short(value)}" for key, value in tuning.recipe.items())
                row: Row = {"model": line.label, "trials": tuning.trials, "examples": tuning.examples}
                row |= {"recipe": printable(recipe), "command": tuning.command}
                rows.append([printable(str(value)) for value in row.values()])
                records.append({"data": panel.label, **row})
        header = ["model", "trials", "trajectories used", "settings", "command"]
        blocks += [Block(panel.label, header, rows)] if rows else []
    caption = "Chosen on data that is never scored. The command repeats the scored runs without tuning."
    return Table("recipes", "Tuned settings", caption, blocks, records)


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "null" if value is None else str(value)
