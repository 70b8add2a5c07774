"""A score against the amount of data."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.panel import Line, Panel
from gil_lightning.report.score_tables import spread
from gil_lightning.report.style import GREY, log_y
from gil_lightning.scores import Score

MOST_PANELS, MOST_LINES = 16, 20
SYMBOLS = {"trajectories": ", N", "samples": ", Q"}
Published = tuple[str, str, dict[int, tuple[float, float]]]  # label, colour, mean and standard error by N


def curves_grid(count: int, columns: int | None = None) -> AxesGrid:
    columns = columns or (2 if count in (2, 4) else 3)
    return AxesGrid(count, columns, (5.0, 3.2) if count == 1 else (3.5, 2.9))


def curves_picture(panels: list[Panel], score: Score) -> Picture:
    shown = panels[:MOST_PANELS]
    models = sorted({line.order for panel in shown for line in panel.lines})
    grid = curves_grid(len(shown))
    for axes, panel in zip(grid.axes, shown, strict=True):
        draw_curves(grid, axes, panel.only(lambda line: line.order in models[:MOST_LINES]), score)
    caption = spread(panels, score)
    if len(panels) > MOST_PANELS or len(models) > MOST_LINES:
        caption += f" At most {MOST_PANELS} panels and {MOST_LINES} lines are drawn; the table holds all."
    return grid.finish(score.name, f"{score.heading} against the amount of data", caption)


def draw_curves(
    grid: AxesGrid, axes: Axes, panel: Panel, score: Score, published: Sequence[Published] = ()
) -> None:
    grid.title(axes, panel.label)
    if not panel.lines:
        axes.set_axis_off()
        return
    levels = _levels(panel, score)
    values = [line.estimate(score, size).median for line in panel.lines for size in line.sizes]
    within = range(panel.sizes[0], panel.sizes[-1] + 1)
    values += [mean for *_, curve in published for n, (mean, _) in curve.items() if n in within]
    if score.share:
        low, high = 0.0, 1.0
        axes.set_ylim(-0.1, 1.12)
    else:
        low, high = _range(
            values, [value for value, _ in levels.values()], panel.answer.reference(score.still)
        )
        found = [line.estimate(score, size) for line in panel.lines for size in line.sizes]
        bars = [end for one in found if low <= one.median <= high for end in one.bar if 0 < end < math.inf]
        margin = max((high / low) ** 0.09, 1.25)
        low = max(low / 3, min(low, min(bars, default=low) * margin))
        high = min(high * 4, max(high, max(bars, default=high) / margin))
        log_y(axes, low / margin, high * margin)
    size_axis(axes, panel.sizes, panel.unit)
    grid.label(axes, axes.get_xlabel(), score.heading)
    for index, line in enumerate(panel.lines):
        draw_line(grid, axes, line, score, (low, high), _dodge(index, len(panel.lines), panel.sizes))
    for label, colour, curve in published:
        sizes = [n for n in curve if n in within]
        mean, se = np.array([curve[n] for n in sizes]).reshape(-1, 2).T
        axes.fill_between(sizes, mean - se, mean + se, color=colour, alpha=0.13, linewidth=0)
        (grid.legend[label],) = axes.plot(
            sizes, mean, ".-", color=colour, alpha=0.45, linewidth=0.9, zorder=1.8
        )
    for label, (value, dashes) in levels.items():
        grid.legend[label] = axes.axhline(value, color=GREY, linewidth=0.8, linestyle=dashes, zorder=1.5)
    grid.legend = dict(sorted(grid.legend.items(), key=lambda item: -item[1].get_zorder()))


def spaced_ticks(sizes: list[int]) -> list[int]:
    """The sizes that have room for a tick on a logarithmic axis."""
    width = math.log(sizes[-1] / sizes[0]) or 1
    ticks: list[int] = []
    for size in sorted(sizes, key=lambda n: (n not in (sizes[0], sizes[-1]), n % 10 > 0, n % 5 > 0, n)):
        if all(abs(math.log(size / tick)) > width * 0.021 * (1 + len(f"{size}{tick}")) for tick in ticks):
            ticks.append(size)
    return ticks


def size_axis(axes: Axes, sizes: list[int], unit: str) -> None:
    width, ticks = math.log(sizes[-1] / sizes[0]) or 1, spaced_ticks(sizes)
    if unit == "points" and sizes[-1] > 8 * sizes[0]:  # a search's amounts are no round numbers
        rounds = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
        ticks = spaced_ticks([size for size in rounds if sizes[0] <= size <= sizes[-1]])
    axes.set_xscale("log")
    axes.set_xlim(sizes[0] / math.exp(0.07 * width), sizes[-1] * math.exp(0.07 * width))
    axes.set_xticks(ticks, [str(size) for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"Training {unit}{SYMBOLS.get(unit, '')}")


def draw_line(
    grid: AxesGrid, axes: Axes, line: Line, score: Score, limits: tuple[float, float], dodge: float = 1
) -> None:
    found = [line.estimate(score, size) for size in line.sizes]
    x, middle = np.array(line.sizes) * dodge, np.array([one.median for one in found])
    look, finite = line.style.keywords, np.isfinite(middle)
    above, below = finite & (middle > limits[1]), finite & (middle < limits[0])
    inside = finite & ~above & ~below
    axes.plot(
        x, np.where(inside, middle, np.nan), zorder=3, **look
    )  # a line to the edge would give a false slope
    grid.legend[line.label] = Line2D([], [], zorder=3, **look)
    bars = np.array([one.bar for one in found]).clip(*axes.get_ylim())
    axes.vlines(x[inside], *bars[inside].T, color=look["color"], linewidth=0.8, alpha=0.6)
    missing, diverged = np.array([(one.missing > 0, one.diverged > 0) for one in found]).T
    worst, other = (0.025, 0.975) if score.share else (0.975, 0.025)
    edge = axes.get_xaxis_transform()
    for label, marker, where, height, frame in (
        ("higher, off the scale", "^", above, limits[1], axes.transData),
        ("lower, off the scale", "v", below, limits[0], axes.transData),
        ("a run diverged", "x", diverged, worst, edge),
        ("a run is missing", "1", missing, other, edge),
    ):
        if where.any():
            axes.plot(
                x[where], [height] * where.sum(), marker, color=look["color"], ms=6, mew=1.3, transform=frame
            )
            grid.legend[label] = Line2D([], [], ls="", marker=marker, color=GREY, ms=6, mew=1.3, zorder=1)


def _levels(panel: Panel, score: Score) -> dict[str, tuple[float, str]]:
    goal = panel.goal_for(score)
    if score.share:
        return {f"goal, {1 - goal.limit:g}": (1 - goal.limit, "--")}
    levels = {"standing still": (panel.answer.reference(score.still), "-")}
    if not panel.is_drawing:
        levels["goal" if goal.in_units else f"{goal} of standing still"] = (
            panel.answer.goal_value(goal),
            "--",
        )
    levels["replay baseline"] = (panel.answer.reference(f"replay_{score.name}"), ":")
    return {label: level for label, level in levels.items() if level[0] > 0}


def _range(values: list[float], levels: list[float], still: float) -> tuple[float, float]:
    """The limits of the score's axis, which leave out a model that is exact or runs away."""
    known = [value for value in values if 0 < value < math.inf] or levels or [1.0]
    low, high = min(known + levels), max(known + levels)
    if still > 0:
        high = min(high, max(30 * still, 3 * min(known), *levels))
        low = max(low, min(still / 1000, max(known) / 100, *levels))
    return low, high


def _dodge(index: int, count: int, sizes: list[int]) -> float:
    """The factor that shifts a line sideways, so that error bars do not hide each other."""
    width = math.log(sizes[-1] / sizes[0]) or 1
    return math.exp((index - (count - 1) / 2) * width * min(0.008, (0.1 if len(sizes) < 8 else 0.02) / count))
