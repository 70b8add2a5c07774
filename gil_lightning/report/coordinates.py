"""Each coordinate over time."""

import numpy as np
from matplotlib.axes import Axes

from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.panel import Line, Panel
from gil_lightning.report.paths import TRUE, arrays_of, column_names, drawable, median_run, small_axes
from gil_lightning.store import StoredRun

MOST_MODELS, MOST_COORDINATES = 6, 8


def coordinates_picture(panel: Panel) -> Picture | None:
    """The figure of each coordinate over time, with a column for each model."""
    columns = []
    for line in list(panel.ranked)[:MOST_MODELS]:
        run = median_run(line, panel.goal, line.finished_sizes[-1])
        if run and {"truth", "generated"} <= (arrays := arrays_of(run)).keys():
            columns.append((line, run, *_median_start(arrays["truth"], arrays["generated"])))
    if not columns:
        return None
    count = min(columns[0][2].shape[1], MOST_COORDINATES)
    size = (5.0 if len(columns) == 1 else 3.4 if len(columns) == 2 else 2.4), 1.15
    grid = AxesGrid(count * len(columns), len(columns), size, (0.7, 0.3))
    for index, axes in enumerate(grid.axes):
        coordinate, column = divmod(index, len(columns))
        line, run, true, generated = columns[column]
        _draw(grid, axes, line, true[:, coordinate], generated[:, coordinate])
        small_axes(grid, axes, "step" * (coordinate == count - 1), column_names(run)[coordinate])
        if coordinate == 0:
            grid.title(axes, line.label, _which(panel, line, run))
    caption = "For the median seed at the largest amount, from its median start. Paths may leave the frame."
    if len(panel.lines) > MOST_MODELS or columns[0][2].shape[1] > count:
        caption += (
            f" At most the best {MOST_MODELS} models and the first {MOST_COORDINATES} coordinates are drawn."
        )
    return grid.finish(f"coordinates_{panel.slug}", f"Each coordinate over time: {panel.label}", caption)


def _which(panel: Panel, line: Line, run: StoredRun) -> str:
    return f"{panel.size_text(line.finished_sizes[-1])}, seed {run.config.seed}" + ", diverged" * (
        run.status == "diverged"
    )


def _median_start(truth: np.ndarray, generated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the generated path of the start whose mean distance is the median."""
    present = np.isfinite(truth[..., 0])
    with np.errstate(all="ignore"):
        distances = np.linalg.norm(generated.astype(float) - truth, axis=2)
        start = np.argsort(np.where(present, distances, 0).sum(1) / present.sum(1))[len(truth) // 2]
    return truth[start, present[start]].astype(float), generated[start, present[start]].astype(float)


def _draw(grid: AxesGrid, axes: Axes, line: Line, true: np.ndarray, generated: np.ndarray) -> None:
    centre, half = (true.max() + true.min()) / 2, np.ptp(true) / 2 or abs(true[0]) or 1.0
    (grid.legend["true path"],) = axes.plot(true, **TRUE)
    axes.plot(near := drawable(generated, centre, half), color=line.style.colour, linewidth=1.1)
    seen = np.concatenate([true, near[np.isfinite(near)].clip(centre - 2.5 * half, centre + 2.5 * half)])
    axes.set(xlim=(0, len(true) - 1), ylim=(seen.min() - 0.15 * half, seen.max() + 0.15 * half))
