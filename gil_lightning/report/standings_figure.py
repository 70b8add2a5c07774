"""The league at a glance: each model's need against one model's, and its need on each kind of data."""

import math
from collections.abc import Collection

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from gil_lightning.report.figure import Picture, picture_of, text_width, wrapped
from gil_lightning.report.style import GREY
from gil_lightning.standings.ratios import Ratio
from gil_lightning.standings.table import FAMILIES, Standings

COLOURS = dict(zip(FAMILIES, ("#E69F00", "#CC79A7", "#009E73", "#56B4E9", "#0072B2", "#D55E00"), strict=True))
ROW, COLUMN, RATIOS, GAP, TOP, BOTTOM = 0.25, 0.7, 3.6, 0.3, 0.72, 0.95  # inches
FURTHEST = 128  # ratio on the axis, either way
LONGEST_NAME = 28


def standings_picture(
    standings: Standings, reference: str, most: int, yours: Collection[str] = ()
) -> Picture:
    """`most` is the end of the search, and the models in `yours` stand out."""
    models = list(standings.mean_ranks)
    names = [_shortened(model) for model in models]
    left, kinds, high = 0.35 + 1.1 * max(map(text_width, names)), len(standings.kinds), ROW * len(models)
    width, height = left + RATIOS + GAP + COLUMN * max(kinds, 3) + 0.15, TOP + high + BOTTOM
    figure = Figure((width, height))
    ratios, needs = (
        figure.add_axes((start / width, BOTTOM / height, wide / width, high / height))
        for start, wide in ((left, RATIOS), (left + RATIOS + GAP, COLUMN * kinds))
    )
    found = [Ratio(1.0) if model == reference else standings.ratio(model, reference) for model in models]
    _draw_ratios(ratios, found, [_colour(model, yours) for model in models])
    ratios.set_yticks(range(len(models)), names)
    for model, label in zip(models, ratios.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if model in yours else "normal")
    _draw_needs(needs, standings, most)
    titles = f"Data needed, relative to {_shortened(reference)}", "Median points needed"
    for axes, title in zip((ratios, needs), titles, strict=True):
        place = axes.get_position().x0, 1 - 0.12 / height
        figure.text(*place, wrapped(title, RATIOS - 0.4), va="top", fontsize=10, fontweight="bold")
    marks = COLOURS | {"other": GREY}
    handles = [Line2D([], [], ls="", marker="o", ms=6, color=colour) for colour in marks.values()]
    handles.append(Line2D([], [], ls="", marker=">", ms=6, color=GREY, mfc="white"))
    labels = [*marks, "at least: mostly unsolved"]
    figure.legend(
        handles, labels, loc="lower center", ncols=4, handlelength=1, columnspacing=1.2, fontsize=8.5
    )
    caption = (
        "The models by rank. Left: the median ratio of needs over systems, with its interval. "
        f"Right: the median need on each kind of data. A dash: under half were solved within {most:,} points."
    )
    return picture_of(figure, "standings", "The league", caption)


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def _colour(model: str, yours: Collection[str]) -> str:
    families = (COLOURS[family] for family, members in FAMILIES.items() if model in members)
    return "black" if model in yours else next(families, GREY)


def _draw_ratios(axes: Axes, ratios: list[Ratio], colours: list[str]) -> None:
    known = [x for ratio in ratios for x in (ratio.value, ratio.low, ratio.high) if 0 < x < math.inf]
    low, high = max(min(known) / 1.3, 1 / FURTHEST), min(max(*known, 2) * 1.3, FURTHEST)
    axes.set(xscale="log", xlim=(low, high), ylim=(len(ratios) - 0.5, -0.5))
    step = 2 if high / low < 300 else 4
    ticks = [step**power for power in range(-7, 8) if low <= step**power <= high]
    axes.set_xticks(ticks, [f"{tick}×" if tick >= 1 else f"1/{1 / tick:.0f}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(axis="x", color="#e8e8e8", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.axvline(1, color="black", linewidth=0.8)
    for row, (ratio, colour) in enumerate(zip(ratios, colours, strict=True)):
        if ratio.level:
            ends = np.clip([ratio.low, ratio.high], low, high)
            axes.plot(ends, [row, row], color=colour, linewidth=3.5, alpha=0.4, solid_capstyle="butt")
        bound = {math.inf: (ratio.low, ">"), 0: (ratio.high, "<")}.get(ratio.value)
        place, marker = bound or (ratio.value, "o")
        fill = "white" if bound else colour
        axes.plot(np.clip(place, low, high), row, marker, color=colour, mfc=fill, ms=6.5, clip_on=False)


def _draw_needs(axes: Axes, standings: Standings, most: int) -> None:
    kinds = standings.kinds
    needs = np.array([[own.need(model) for own in kinds.values()] for model in standings.mean_ranks])
    norm = LogNorm(min(needs.min(), most / 2), most)
    shades = colormaps["YlGnBu_r"].with_extremes(bad="#f2f2f2")
    columns, rows = (np.arange(count + 1) - 0.5 for count in needs.shape[::-1])
    axes.pcolormesh(columns, rows, np.ma.masked_invalid(needs), cmap=shades, norm=norm, ec="white", lw=1)
    for (row, column), need in np.ndenumerate(needs):
        text, is_dark = (f"{need:.0f}", norm(need) < 0.45) if math.isfinite(need) else ("–", False)
        axes.text(
            column, row, text, ha="center", va="center", fontsize=8.5, color="white" if is_dark else "black"
        )
    axes.set_xticks(range(len(kinds)), [kind.replace(" ", "\n") for kind in kinds], fontsize=8.5)
    axes.set(yticks=[], ylim=(len(needs) - 0.5, -0.5))
    axes.tick_params(top=False, labeltop=True, bottom=False, labelbottom=False, pad=2)
    axes.spines[:].set_visible(False)
