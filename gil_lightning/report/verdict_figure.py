"""The verdict's figures: learning curves with the goal and each crossing, and the need against a setting."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from gil_lightning.report.curves import curves_grid, size_axis
from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.panel import Line, Panel
from gil_lightning.report.style import GREY, log_y
from gil_lightning.report.verdict import DEFINITION, need_text, time_unit
from gil_lightning.report.words import printable, slug

MOST_PANELS, MOST_MODELS, MOST_WITH_SEEDS = 24, 6, 3
ROW = 0.06  # of the axes' height, for each need under the curves
AHEAD = 10  # an extrapolation is drawn up to this many times the largest amount


def verdict_picture(panels: list[Panel]) -> Picture:
    shown = panels[:MOST_PANELS]
    grid = curves_grid(len(shown))
    for axes, panel in zip(grid.axes, shown, strict=True):
        _draw_panel(grid, axes, panel, [line for line in panel.ranked if line.curves.need][:MOST_MODELS])
    grid.legend = dict(sorted(grid.legend.items(), key=lambda item: -item[1].get_zorder()))
    caption = (
        f"{DEFINITION} Under the curves, each need has its interval, and a tick for each seed's crossing."
        " The thick line is the median seed, interpolated where a seed skipped an amount."
        " Errors far below the goal are drawn at the bottom of the scale."
    )
    if len(panels) > MOST_PANELS or any(len(panel.lines) > MOST_MODELS for panel in panels):
        caption += (
            f" At most {MOST_PANELS} data and the best {MOST_MODELS} models are drawn; the table has all."
        )
    return grid.finish("verdict", "Learning curves and the goal", caption)


def _extrapolated(line: Line) -> float:
    """The extrapolated need, where it is drawn, or else 0."""
    curves = line.curves
    ahead = curves.extrapolation.value if curves.state == "short" and curves.extrapolation else math.inf
    return ahead if ahead <= AHEAD * curves.largest else 0


def _amounts_shown(line: Line) -> set[int]:
    """The amounts that the axis must span: the median curve, each crossing and the interval."""
    curves = line.curves
    amounts = {*line.finished_sizes, *curves.median_curve, _extrapolated(line)}
    if curves.state == "met" and (need := curves.need):
        amounts |= {need.missed, max(need.low, min(line.cells)), need.most}
        amounts |= {one.met for one in curves.crossings.values()}
    return {int(amount) for amount in amounts if 0 < amount < math.inf}


def _draw_panel(grid: AxesGrid, axes: Axes, panel: Panel, lines: list[Line]) -> None:
    goal, met = panel.goal, [line for line in lines if line.curves.state == "met"]
    limit = goal.limit or 1e-3  # a share's goal may be perfection, which a logarithmic axis lacks
    with_seeds = len(lines) <= MOST_WITH_SEEDS
    errors = [e for line in lines for e in line.curves.median_curve.values() if math.isfinite(e)]
    low, high = (np.clip(f([limit, *errors]), limit / 100, limit * 1000) for f in (min, max))
    low, high, strip = low / 1.6, max(high * 2, limit * 4), ROW * (len(met) + 0.4) * bool(met)
    log_y(axes, low, high)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    axes.set_ylim(low / (high / low) ** (strip / (1 - strip)), high)
    size_axis(axes, sorted({amount for line in lines for amount in _amounts_shown(line)}), panel.unit)
    if panel.unit == "points" and (first := lines[0].curves).in_every_unit(1).time > 0:
        hundred = f"{first.in_every_unit(100).time:.3g}{time_unit(first)}"
        axes.set_xlabel(f"{axes.get_xlabel()} (100 points are {hundred})")
    label = f"1 \N{MINUS SIGN} {goal.score.title}" if goal.score.share else goal.score.heading
    if not (goal.in_units or goal.score.share):
        label += ", as a share of standing still"
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    grid.label(axes, axes.get_xlabel(), label)
    grid.title(axes, panel.label)
    grid.legend["goal"] = axes.axhline(limit, color="black", linewidth=0.9, linestyle="--", zorder=2)
    for line in lines:
        _draw_curves(grid, axes, line, (low, high), limit, with_seeds)
    for row, line in enumerate(met):
        _draw_need(grid, axes, line, limit, strip - ROW * (row + 0.7))


def _draw_curves(
    grid: AxesGrid, axes: Axes, line: Line, limits: tuple[float, float], goal: float, with_seeds: bool
) -> None:
    curves, look = line.curves, line.style.keywords
    if with_seeds and len(curves.errors) > 1:
        for curve in curves.errors.values():
            values = np.clip(list(curve.values()), limits[0], limits[1] * 10)
            axes.plot(list(curve), values, color=look["color"], linewidth=0.5, alpha=0.25)
        grid.legend["one seed"] = Line2D([], [], color=GREY, linewidth=0.5, alpha=0.5, zorder=1.9)
    x, y = np.array(list(curves.median_curve)), np.array(list(curves.median_curve.values()))
    shown = np.isin(x, line.finished_sizes).tolist()
    inside = np.where(y <= limits[1], y.clip(limits[0]), np.nan)
    axes.plot(x, inside, zorder=3, linewidth=1.8, markevery=shown, **look)
    grid.legend[line.label] = Line2D([], [], zorder=3, **look)
    if (above := y > limits[1]).any():
        axes.plot(x[above], np.full(above.sum(), limits[1] / 1.15), "x", color=look["color"], ms=6, mew=1.3)
        grid.legend["diverged or off the scale"] = Line2D([], [], ls="", marker="x", color=GREY, zorder=1)
    if ahead := _extrapolated(line):
        axes.plot([x[-1], ahead], [y[-1], goal], ":", color=look["color"])
        grid.legend["extrapolated"] = Line2D([], [], ls=":", color=GREY, zorder=1)


def _draw_need(grid: AxesGrid, axes: Axes, line: Line, goal: float, height: float) -> None:
    """A ring on the goal's line, and under it the interval at `height`, a share of the axes."""
    need, colour, frame = line.curves.need, line.style.keywords["color"], axes.get_xaxis_transform()
    assert need
    ring = {"marker": "o", "ls": "", "ms": 8, "mfc": "white", "mew": 1.6}
    axes.add_line(Line2D([need.value], [goal], mec=colour, zorder=4, **ring))  # type: ignore[arg-type]
    grid.legend["need"] = Line2D([], [], mec=GREY, zorder=1.95, **ring)  # type: ignore[arg-type]
    left, right = axes.get_xlim()
    ends = np.clip([need.low, need.high] if need.level else [need.value] * 2, left, right)
    axes.plot(
        ends, [height] * 2, color=colour, linewidth=4, alpha=0.35, solid_capstyle="butt", transform=frame
    )
    seeds = [one.met for one in line.curves.crossings.values() if math.isfinite(one.met)]
    axes.plot(seeds, [height] * len(seeds), "|", color=colour, ms=6, mew=0.8, transform=frame)
    axes.plot(need.value, height, "o", color=colour, ms=5, transform=frame)
    first, last = min(ends[0], *seeds), max(ends[1], *seeds)
    after = right / last > first / left
    axes.annotate(
        need_text(line.curves), (last if after else first, height), (7 if after else -7, 0), xycoords=frame,
        textcoords="offset points", ha="left" if after else "right", va="center", fontsize=8, color=colour,
    )  # fmt: skip


def swept_pictures(panels: list[Panel]) -> Iterator[Picture]:
    """For each setting of the data that was swept, the need against it."""
    settings = {
        panel: {
            k: v for k, v in panel.runs[0].settings.items() if k.startswith("data.") and "digest" not in k
        }
        for panel in panels
    }
    for key in sorted({key for own in settings.values() for key in own} - {"data.path"}):
        alike = defaultdict(list)
        for panel, own in settings.items():
            rest = sorted((k, repr(v)) for k, v in own.items() if k != key)
            alike[repr((panel.config.data.name, panel.unit, rest))].append(panel)
        sweeps = [same for same in alike.values() if len({repr(settings[p].get(key)) for p in same}) > 1]
        if sweeps := sweeps[:MOST_PANELS]:
            grid = curves_grid(len(sweeps))
            for axes, same in zip(grid.axes, sweeps, strict=True):
                _draw_sweep(grid, axes, key, {panel: settings[panel].get(key) for panel in same})
            caption = "Each need with its interval. A model that did not fit or diverged has no point."
            yield grid.finish(
                f"needed_by_{slug(key.removeprefix('data.'))}", f"The need against {key}", caption
            )


def _draw_sweep(grid: AxesGrid, axes: Axes, key: str, values: dict[Panel, object]) -> None:
    """Draws the needs against a setting, whose values stand at equal distances, as they may include zero."""
    panels = sorted(
        values, key=lambda p: (v if isinstance(v := values[p], int | float) else -math.inf, str(v))
    )
    sizes = [size for panel in panels for line in panel.lines for size in line.cells]
    top = max(sizes) * 1.4
    log_y(axes, min(sizes) / 1.3, top * 1.2)
    models = {line.order: line for panel in panels for line in panel.lines}
    for index, (order, example) in enumerate(sorted(models.items())):
        look, shift = example.style.keywords, (index - (len(models) - 1) / 2) * min(0.05, 0.4 / len(models))
        needs = np.full(len(panels), np.nan)
        for place, panel in enumerate(panels):
            curves = next((line.curves for line in panel.lines if line.order == order), None)
            if not (curves and (need := curves.stated_need)) or curves.state == "diverged":
                continue
            grid.legend[example.label] = Line2D([], [], **look)
            if need.level and not need.beyond:
                axes.vlines(
                    place + shift, need.low, min(need.high, top), color=look["color"], lw=0.9, alpha=0.6
                )
            if math.isfinite(need.value):
                needs[place] = need.value
            else:
                axes.plot(place + shift, top, "^", color=look["color"], ms=6)
                grid.legend["goal not met"] = Line2D([], [], ls="", marker="^", color=GREY, ms=6, zorder=1)
        axes.plot(np.arange(len(panels)) + shift, needs, **look)
    grid.legend = dict(sorted(grid.legend.items(), key=lambda item: -item[1].get_zorder()))
    axes.set_xticks(range(len(panels)), [printable(str(values[p])).removesuffix(".0") for p in panels])
    axes.set_xlim(-0.4, len(panels) - 0.6)
    grid.label(axes, key, f"Training {panels[0].unit} needed")
    own = f"{key.removeprefix('data.')}="
    grid.title(axes, ", ".join(part for part in panels[0].label.split(", ") if not part.startswith(own)))
