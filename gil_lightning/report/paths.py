"""Generated paths over true ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gil_lightning.question.goal import Goal
from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.panel import Line, Panel, value_of
from gil_lightning.report.style import GREY
from gil_lightning.report.words import number, printable
from gil_lightning.store import DamagedFile, StoredRun

Arrays = dict[str, np.ndarray]
MOST_PATHS, MOST_POINTS, MOST_MODELS, MOST_SEEDS = 10, 4000, 12, 5
TRUE: dict[str, Any] = {"color": "black", "linewidth": 0.7, "linestyle": ":", "zorder": 3}
GENERATED: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "alpha": 0.85}
# For an array of rollouts.npz: its words in the legend, how many paths are drawn, and how.
LAYERS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "train": ("training data", 50, {"color": "#cfcfcf", "linewidth": 1.2}),
    "examples": ("true path", 25, {"color": "#444444", "linewidth": 0.6}),
    "truth": ("true path", MOST_PATHS, TRUE),
    "generated": ("generated", MOST_PATHS, GENERATED),
    "long_truth": ("true long run", 3, {"color": "#999999", "linewidth": 0.5}),
    "long_generated": ("generated", 3, GENERATED),
}
LONG_RUN = ("long_truth", "long_generated")


def arrays_of(run: StoredRun | None, name: str = "rollouts") -> Arrays:
    try:
        return run.folder.read_arrays(name) if run and run.result else {}
    except DamagedFile:
        return {}


def column_names(run: StoredRun | None) -> list[str]:
    return [printable(name) for name in (run and run.result and run.result.columns) or ("x", "y")]


def median_run(line: Line, goal: Goal, size: int) -> StoredRun | None:
    """The run with the median score, or the worse of two. A missing run if none has finished."""
    runs = line.best_first(goal.score, size) or line.cells.get(size, [])
    return runs[len(runs) // 2] if runs else None


def small_axes(grid: AxesGrid, axes: Axes, x: str, y: str) -> None:
    grid.label(axes, x, y)
    axes.tick_params(labelsize=8, length=2, pad=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.labelpad = 1


def drawable(values: np.ndarray, centre: np.ndarray | float, half: np.ndarray | float) -> np.ndarray:
    """The values, with NaN for those far outside the frame, on which the renderer overflows."""
    return np.where(np.abs(values - centre) < 1e4 * half, values, np.nan)


@dataclass
class PathPlot:
    """One small plot: some arrays of one run."""

    titles: tuple[str, ...]
    run: StoredRun | None
    layers: tuple[str, ...] = ("train", "truth", "generated")
    colour: str = "black"

    @property
    def against_step(self) -> bool:
        return len(column_names(self.run)) == 1

    @cached_property
    def paths(self) -> Arrays:
        """Each [path, point, 2]: the first two coordinates, or the only one against the step."""
        arrays, found = arrays_of(self.run), {}
        for name in self.layers:
            if name in arrays and arrays[name].ndim == 3 and arrays[name].size:
                paths = arrays[name][: LAYERS[name][1], :, :2].astype(float)
                if paths.shape[2] == 1:
                    paths = np.dstack([np.broadcast_to(np.arange(paths.shape[1]), paths.shape[:2]), paths])
                found[name] = paths[:, :: -(-paths.shape[1] // MOST_POINTS)]
        return found

    @property
    def remark(self) -> str:
        if self.run is None:
            return "not run"
        if self.run.status != "done":
            return self.run.status
        return "" if self.paths else "rollouts.npz is damaged"


def run_plot(line: Line, run: StoredRun | None, goal: Goal, which: str) -> PathPlot:
    score = goal.score
    if run and run.status == "done":
        which += f", {min(score.title, score.name, key=len)} {number(value_of(score, run))}"
    return PathPlot((line.label, which), run, colour=line.style.colour)


def plots_picture(name: str, title: str, caption: str, groups: list[list[PathPlot]], columns: int) -> Picture:
    """A figure of small plots. Those of a group share their limits, which the true paths set."""
    plots = [plot for group in groups for plot in group]
    side = 3.0 if len(plots) <= 2 else 2.3 if len(plots) == 3 else 1.85
    grid = AxesGrid(len(plots), columns, (side, side), (0.6, 0.55))
    frames = [frame for group in groups for frame in [_frame(group)] * len(group)]
    for axes, plot, frame in zip(grid.axes, plots, frames, strict=True):
        _draw(grid, axes, plot, frame)
    return grid.finish(name, title, caption)


def paths_picture(panel: Panel) -> Picture:
    """The figure of generated paths, with a row for each model, the best first."""
    lines, goal = list(panel.ranked)[:MOST_MODELS], panel.goal
    several_sizes = any(len(line.finished_sizes) > 1 for line in lines)
    several_seeds = any(len(line.seeds) > 1 for line in lines)
    typical = {line: median_run(line, goal, line.finished_sizes[-1]) for line in lines}
    long_run = any(LONG_RUN[0] in arrays_of(run) for run in typical.values())
    plots, median = [], ", median" * several_seeds
    for line in lines:
        few, many = line.finished_sizes[0], line.finished_sizes[-1]
        if several_sizes:
            plots.append(run_plot(line, median_run(line, goal, few), goal, f"{panel.size_text(few)}{median}"))
        plots.append(run_plot(line, typical[line], goal, f"{panel.size_text(many)}{median}"))
        if several_seeds:
            plots.append(
                run_plot(line, line.best_first(goal.score, many)[-1], goal, f"{panel.size_text(many)}, worst")
            )
        if long_run:
            stored = typical[line] if LONG_RUN[0] in arrays_of(typical[line]) else None
            titles = line.label, f"{panel.size_text(many)}{median}, long run"
            plots.append(PathPlot(titles, stored, LONG_RUN, line.style.colour))
    caption = "At each model's smallest and largest amount" if several_sizes else "From the evaluation starts"
    caption += ", for the median and the worst seed" * several_seeds + ". Paths may leave the frame."
    caption += f" Only the best {MOST_MODELS} models are drawn." * (len(panel.lines) > MOST_MODELS)
    each = len(plots) // len(lines)
    columns = 4 if each < 3 else each
    return plots_picture(f"paths_{panel.slug}", f"Generated paths: {panel.label}", caption, [plots], columns)


def drawing_picture(panel: Panel, name: str, title: str) -> Picture:
    lines = panel.lines[:MOST_MODELS]
    seeds = sorted({run.config.seed for run in panel.runs})
    each_seed = 1 < len(seeds) <= MOST_SEEDS and len(lines) <= 4
    first = min(panel.runs, key=lambda run: run.status != "done")
    plots: list[PathPlot] = []
    for line in lines:
        size = min(line.cells)
        if not plots or len(seeds) > 1:
            plots.append(PathPlot((panel.label,), first, ("train",)))
        if each_seed or len(seeds) == 1:
            by_seed = {run.config.seed: run for run in line.cells[size]}
            shown = {f"seed {seed}": by_seed.get(seed) for seed in seeds}
        else:
            worst = (line.best_first(panel.score, size) or line.cells[size])[-1]
            shown = {"median": median_run(line, panel.goal, size), "worst": worst}
        plots += [run_plot(line, run, panel.goal, which) for which, run in shown.items()]
    caption = "The drawing, then each model's paths from random starts over it. Paths may leave the frame."
    return plots_picture(name, title, caption, [plots], len(plots) // len(lines) if len(seeds) > 1 else 4)


def _frame(plots: list[PathPlot]) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the half widths of the limits that these plots share."""
    known = [
        (paths[:, :1] if name.endswith("generated") else paths).reshape(-1, 2)
        for plot in plots
        for name, paths in plot.paths.items()
    ]
    points = np.concatenate([np.empty((0, 2)), *known])
    points = points[np.isfinite(points).all(1)]
    if not len(points):
        return np.zeros(2), np.ones(2)
    low, high = points.min(0), points.max(0)
    half = 0.58 * (high - low)
    if not any(plot.against_step for plot in plots) and half.max() < 10 * half.min():  # else in other units
        half[:] = half.max()
    return (low + high) / 2, np.where(half > 0, half, 1)


def _draw(grid: AxesGrid, axes: Axes, plot: PathPlot, frame: tuple[np.ndarray, np.ndarray]) -> None:
    centre, half = frame
    grid.title(axes, *plot.titles)
    if plot.remark:
        box = {"facecolor": "white", "edgecolor": GREY, "linewidth": 0.5}
        axes.text(
            0.5, 0.5, plot.remark, ha="center", va="center", transform=axes.transAxes, bbox=box, zorder=5
        )
    if not plot.paths:
        axes.set_axis_off()
        return
    for name, paths in plot.paths.items():
        label, _, look = LAYERS[name]
        if plot.layers == ("train",):
            look = LAYERS["examples"][2] | {"linewidth": 0.9}
        else:
            grid.legend[label] = Line2D([], [], **look)
        if name.endswith("generated"):
            look = look | {"color": plot.colour}
        near = drawable(paths, centre, half)
        joined = np.concatenate([near, np.full((len(near), 1, 2), np.nan)], 1).reshape(-1, 2)
        axes.plot(*joined.T, **look)
        if name.endswith(("generated", "examples")):
            (grid.legend["start"],) = axes.plot(*near[:, 0].T, "o", color="black", markersize=2.5, zorder=4)
    axes.set_xlim(centre[0] - half[0], centre[0] + half[0])
    axes.set_ylim(centre[1] - half[1], centre[1] + half[1])
    small_axes(grid, axes, *(["step"] * plot.against_step + column_names(plot.run))[:2])
