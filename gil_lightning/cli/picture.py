"""Trajectories as a picture, for `preview` and `generate`. Imports neither torch nor pyplot."""

import io

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gil_lightning.report.style import figure_style

MAX_DRAWN = 50  # trajectories
MAX_VERTICES = 20_000  # in one panel


def _lines(axes: Axes, lines: list[np.ndarray], labels: list[str], joined: bool = True) -> None:
    colours = colormaps["tab10"](np.arange(len(lines)) % 10)
    if joined:
        axes.add_collection(LineCollection(lines, colors=colours, linewidths=1))
    else:  # lines between far-apart samples would cut the corners
        for line, colour in zip(lines, colours, strict=True):
            axes.plot(*line.T, ".", color=colour, markersize=1)
    x, y = np.array([line[0] for line in lines]).T
    axes.scatter(x, y, c=colours, edgecolors="black", s=30, zorder=3)
    axes.autoscale_view()
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.spines[["top", "right"]].set_visible(False)


def _figure(paths: list[np.ndarray], columns: list[str]) -> Figure:
    """The first two coordinates against each other, and every coordinate against the step."""
    drawn = paths[:MAX_DRAWN]
    stride = sum(map(len, drawn)) // MAX_VERTICES + 1
    steps = [np.unique([*range(0, len(path), stride), len(path) - 1]) for path in drawn]
    dim = len(columns)
    figure = Figure(figsize=(11, max(4.5, 0.9 * dim)), layout="constrained")
    grid = figure.add_gridspec(dim, min(dim, 2))
    if dim > 1:
        plane = figure.add_subplot(grid[:6, 0])
        curves = [path[s, :2] for path, s in zip(drawn, steps, strict=True)]
        _lines(plane, curves, columns, joined=stride <= 3)
        spans = np.ptp(np.concatenate(curves), axis=0)
        if spans.max() <= 20 * spans.min():  # beyond that, the units differ
            plane.set_aspect("equal", adjustable="datalim")
    for d, name in enumerate(columns):
        series = [np.column_stack([s, path[s, d]]) for path, s in zip(drawn, steps, strict=True)]
        axes = figure.add_subplot(grid[d, -1])
        _lines(axes, series, ["step" if d == dim - 1 else "", name])
        if dim > 3:  # a panel is lower than a name is long
            axes.set_ylabel(name, rotation=0, ha="right", va="center")
        axes.tick_params(labelbottom=d == dim - 1)
    title = "1 trajectory" if len(paths) == 1 else f"{len(paths):,} trajectories"
    title = f"The first {len(drawn)} of {title}" if len(drawn) < len(paths) else title
    figure.suptitle(title + f", one point in {stride:,}" * (stride > 1) + "; a large dot marks each start")
    return figure


def as_png(paths: list[np.ndarray], columns: list[str]) -> io.BytesIO:
    with figure_style():
        _figure(paths, columns).savefig(image := io.BytesIO(), format="png", dpi=110)
    return image
