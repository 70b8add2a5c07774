"""Each learned flow and its fixed points, over the true ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.panel import Panel
from gil_lightning.report.paths import MOST_MODELS, Arrays, arrays_of, column_names, median_run, small_axes
from gil_lightning.report.style import GREY
from gil_lightning.store import StoredRun

TRUE = "#b5b5b5"


def flow_picture(panel: Panel) -> Picture | None:
    """The figure of the learned flows, or None unless a model without a memory has stored one."""
    shown, with_memory = [], []
    for line in panel.ranked:
        run = median_run(line, panel.goal, line.finished_sizes[-1])
        if run and {"grid", "learned"} <= (arrays := arrays_of(run, "flow")).keys():
            if arrays.get("memory", not _is_memoryless(run)):
                with_memory.append(line.label)
            else:
                shown.append((line, run, arrays))
    if not (shown := shown[:MOST_MODELS]):
        return None
    side = 3.2 if len(shown) <= 2 else 2.6
    grid = AxesGrid(len(shown), 2 if len(shown) == 4 else 3, (side, side), (0.65, 0.55))
    for axes, (line, run, arrays) in zip(grid.axes, shown, strict=True):
        grid.title(axes, line.label, f"{panel.size_text(line.finished_sizes[-1])}, seed {run.config.seed}")
        if "true" not in arrays:  # of recordings, the data is all that is known
            for path in arrays_of(run).get("train", np.empty(0))[:50]:
                (grid.legend["training data"],) = axes.plot(*path[:, :2].T, color=TRUE, linewidth=1, zorder=0)
        _draw(grid, axes, arrays, line.style.colour)
        small_axes(grid, axes, *column_names(run)[:2])
    caption = (
        "The direction of one step from each point, for the median seed at the largest amount. "
        "Far from the training data a model is free to differ."
    )
    if with_memory:
        caption += (
            f" Not drawn, since a step depends on the past as well as on the point: {'; '.join(with_memory)}."
        )
    return grid.finish(f"flow_{panel.slug}", f"Learned flows: {panel.label}", caption)


def _is_memoryless(run: StoredRun) -> bool:
    """Whether the model has no memory, for a flow.npz of format 2, which does not say."""
    return run.config.model.kind in ("mlp", "node", "sindy")


def _draw(grid: AxesGrid, axes: Axes, arrays: Arrays, colour: str) -> None:
    points = arrays["grid"]
    low, high = points.min((0, 1)), points.max((0, 1))
    extent = np.where(high > low, high - low, 1)
    for key, label, shade, width in (
        ("true", "true flow", TRUE, 0.012),
        ("learned", "learned flow", colour, 0.004),
    ):
        if key in arrays:
            with np.errstate(all="ignore"):
                step = arrays[key] / extent
                arrows = step / np.linalg.norm(step, axis=-1, keepdims=True) * 0.85 / len(points) * extent
            look: dict[str, Any] = {
                "angles": "xy",
                "scale_units": "xy",
                "scale": 1,
                "pivot": "mid",
                "width": width,
            }
            look |= dict.fromkeys(("headwidth", "headlength", "headaxislength"), 2 + 0.008 / width)
            axes.quiver(*np.moveaxis(points, -1, 0), *np.moveaxis(arrows, -1, 0), color=shade, **look)
            grid.legend[label] = Line2D([], [], color=TRUE if key == "true" else GREY, linewidth=250 * width)
    for prefix, owner, marker, size in (("true_", "true", "s", 10), ("", "learned", "o", 6)):
        fixed = arrays.get(f"{prefix}fixed_points", np.empty((0, 2)))
        stable = arrays.get(f"{prefix}stable", np.empty(0)).astype(bool)
        edge = GREY if prefix else "black"
        for kind, chosen, fill in (
            ("stable", stable, TRUE if prefix else edge),
            ("unstable", ~stable, "white"),
        ):
            if chosen.any():
                (grid.legend[f"{owner} fixed point, {kind}"],) = axes.plot(
                    *fixed[chosen].T, marker, markersize=size, mec=edge, mfc=fill, mew=1.1
                )
    margin = 0.04 * extent
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
