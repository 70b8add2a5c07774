"""The chapter of the second study: a two-layer network with enough data, and without."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gil_lightning.question.goal import Goal
from gil_lightning.question.statistics import ratio_of_means, wins
from gil_lightning.report.curves import MOST_PANELS, curves_grid, draw_line, size_axis
from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.grouping import group
from gil_lightning.report.panel import Line, Panel
from gil_lightning.report.paths import arrays_of
from gil_lightning.report.score_tables import records_of, spread
from gil_lightning.report.style import GREY, log_y
from gil_lightning.report.table import Block, Table
from gil_lightning.report.verdict import Verdict
from gil_lightning.report.view import Stored, View
from gil_lightning.report.words import counted, number, summary_text
from gil_lightning.scores import Score
from gil_lightning.store import StoredRun

CLAIM, CLAIMED_SIZES = 100, (50, 1000)
TEST_LOSS, LINEAR = (  # read from a result, and never measured on paths
    Score(name, title, lambda _: math.nan, data=(), against_still=False)
    for name, title in (("test_loss", "test loss"), ("linear_loss", "least-squares linear"))
)
REFERENCES: dict[str, tuple[str, dict[str, Any]]] = {
    "zero_loss": ("zero predictor", {"color": GREY, "linestyle": "-"}),
    "linear_loss": (LINEAR.title, {"color": "#009E73", "linestyle": "--"}),
    "noise_floor": ("noise floor", {"color": "black", "linestyle": ":"}),
}


def panels(runs: list[StoredRun], view: View, stored: Stored) -> list[Panel]:
    found = group(runs, "data.n_train", ("data.noise",))
    for panel in found:
        panel.judge(Goal(TEST_LOSS))
    return found


def scores(panel: Panel) -> list[Score]:
    return [TEST_LOSS]


def terminal_tables(panels: list[Panel]) -> list[Table]:
    return [_loss_table(panels)]


def plots(panel: Panel) -> list[str]:
    return ["regression_test_loss"]


def _each_line(panels: list[Panel]) -> list[Panel]:
    return [
        replace(panel, label=panel.label + f": {line.label}" * (len(panel.lines) > 1), lines=[line])
        for panel in panels
        for line in panel.lines
    ]


def _compared(line: Line) -> tuple[int, int]:
    """The claim's two Q, or else the smallest and the largest."""
    return CLAIMED_SIZES if set(CLAIMED_SIZES) <= line.cells.keys() else (min(line.cells), max(line.cells))


def loss_ratio(line: Line) -> tuple[float, float, float, int]:
    """Mean test loss at the small Q over that at the large, its interval, and the seeds that have both."""
    return ratio_of_means(*(line.by_seed(TEST_LOSS, size) for size in _compared(line)))


def _ratio_text(line: Line) -> str:
    value, low, high, seeds = loss_ratio(line)
    bounds = "" if math.isnan(low) else f" [{number(low)}, {number(high)}]"
    return number(value) + bounds if seeds else "missing"


def verdicts(panels: list[Panel], stored: Stored) -> list[Verdict]:
    found = []
    for panel in _each_line(panels):
        line = panel.lines[0]
        few, many = _compared(line)
        value, _, _, seeds = loss_ratio(line)
        text = f"test loss at Q = {many} is {summary_text(line.estimate(TEST_LOSS, many))}"
        if few < many and math.isfinite(value):
            text = f"test loss at Q = {few} is {_ratio_text(line)} times that at Q = {many}"
            text += f", over {counted(seeds, 'seed')}"
            text += f"; the claim is at least {CLAIM}" * ((few, many) == CLAIMED_SIZES)
        elif few < many:
            text += f", and at Q = {few} {summary_text(line.estimate(TEST_LOSS, few))}"
        won, of = _linear_wins(line, many)
        text += f". At Q = {many} it beats a linear model in {won} of {counted(of, 'seed')}." if of else "."
        found.append(Verdict(panel.label, text))
    return found


def _linear_wins(line: Line, size: int) -> tuple[int, int]:
    return wins(line.by_seed(TEST_LOSS, size), line.by_seed(LINEAR, size))


def _loss_table(panels: list[Panel]) -> Table:
    blocks, records = [], []
    for panel in _each_line(panels):
        line, rows = panel.lines[0], []
        for size in line.cells:
            test, train = line.estimate(TEST_LOSS, size), line.curves.training_loss(size)
            levels = {key: line.curves.reference(key, size) for key in REFERENCES}
            rows.append([str(size), summary_text(test), number(train), *map(number, levels.values())])
            records.append(records_of(panel, line, TEST_LOSS, [size])[0] | {"train_loss": train} | levels)
        header = ["Q", "test loss", "training loss", *(label for label, _ in REFERENCES.values())]
        blocks.append(Block(panel.label, header, rows))
    caption = f"{spread(panels, TEST_LOSS)} The last three columns are test losses."
    return Table("regression_test_loss", "Test loss by number of training samples", caption, blocks, records)


def artifacts(panels: list[Panel]) -> Iterator[Picture | Table]:
    single = _each_line(panels)
    if several := [panel for panel in single if len(panel.sizes) > 1]:
        yield _ratio_table(several)
    yield _test_loss_picture(single[:MOST_PANELS])
    yield _loss_table(panels)
    for size in sorted({size for panel in single for size in _compared(panel.lines[0])}, reverse=True)[:4]:
        yield _history_picture([panel for panel in single if size in panel.sizes][:MOST_PANELS], size)


def _ratio_table(panels: list[Panel]) -> Table:
    rows, records = [], []
    for panel in panels:
        line = panel.lines[0]
        (few, many), (value, low, high, seeds) = _compared(line), loss_ratio(line)
        claim = CLAIM if (few, many) == CLAIMED_SIZES else None
        rows.append(
            [
                panel.label,
                f"{few} / {many}",
                _ratio_text(line),
                f"at least {claim}" if claim else "",
                str(seeds),
            ]
        )
        records.append(
            {"data": panel.label, "small_q": few, "large_q": many, "ratio": value}
            | {"low": low, "high": high, "claimed": claim, "seeds": seeds}
        )
    blocks = [Block("", ["data", "Q", "measured ratio", "claimed", "seeds"], rows)]
    caption = "Mean test loss at the small Q over that at the large, with a 95% interval over seeds."
    return Table("regression_ratio", "What too little data costs", caption, blocks, records)


def _loss_axis(axes: Axes, values: list[float], ceiling: float) -> tuple[float, float]:
    """Sets the loss axis to at most eight decades, under a hundred times the zero predictor's loss."""
    known = [value for value in values if 0 < value < math.inf] or [1.0]
    high = min(max(known), 100 * ceiling) if ceiling > 0 else max(known)
    low = min(max(min(known), high * 1e-8), high)
    margin = max((high / low) ** 0.08, 1.15)
    log_y(axes, low / margin, high * margin)
    return low, high


def _test_loss_picture(panels: list[Panel]) -> Picture:
    grid = curves_grid(len(panels))
    for axes, panel in zip(grid.axes, panels, strict=True):
        line = panel.lines[0]
        levels = {key: [line.curves.reference(key, size) for size in line.cells] for key in REFERENCES}
        values = [line.estimate(TEST_LOSS, size).median for size in line.cells]
        limits = _loss_axis(axes, sum(levels.values(), values), panel.answer.reference("zero_loss"))
        size_axis(axes, panel.sizes, panel.unit)
        draw_line(grid, axes, line, TEST_LOSS, limits)
        for key, (label, look) in REFERENCES.items():
            if any(value > 0 for value in levels[key]):
                (grid.legend[label],) = axes.plot(panel.sizes, levels[key], linewidth=1, marker="_", **look)
        axes.set_ylabel("Test loss")
        grid.title(axes, panel.label)
    caption = f"{spread(panels, TEST_LOSS)} A noise floor of zero is not drawn."
    return grid.finish("regression_test_loss", "Test loss against the number of training samples", caption)


def _history_picture(panels: list[Panel], size: int) -> Picture:
    grid = curves_grid(len(panels))
    for axes, panel in zip(grid.axes, panels, strict=True):
        _draw_history(grid, axes, panel, size)
    caption = "A line a seed. The level lines are test losses, averaged over seeds."
    return grid.finish(f"regression_q{size}", f"Training and test loss with Q = {size}", caption)


def _draw_history(grid: AxesGrid, axes: Axes, panel: Panel, size: int) -> None:
    line = panel.lines[0]
    values, remarks = [], []
    for run in line.cells[size]:
        remarks += [f"seed {run.config.seed} {run.status}"] * (run.status != "done")
        curves = arrays_of(run, "curves")
        remarks += [f"seed {run.config.seed} damaged"] * bool(run.result and not curves)
        for key, label, colour in (("train", "training loss", "#E69F00"), ("test", "test loss", "#0072B2")):
            if {key, "step"} <= curves.keys():
                loss = np.where(np.isfinite(curves[key]), curves[key], np.nan)
                (grid.legend[label],) = axes.plot(
                    curves["step"], loss, color=colour, linewidth=0.9, alpha=0.85
                )
                values += loss.tolist()
    for key, (label, look) in REFERENCES.items():
        if (value := line.curves.reference(key, size)) > 0:
            grid.legend[label] = axes.axhline(value, linewidth=1, **look)
            values.append(value)
    _loss_axis(axes, values, line.curves.reference("zero_loss", size))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.set(xlabel="SGD step", ylabel="Loss")
    grid.title(axes, f"{panel.label}, Q = {size}", *[", ".join(remarks)] * bool(remarks))
