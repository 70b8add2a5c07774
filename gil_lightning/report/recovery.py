"""How models of movements that end reach the target from new starts, and after pushes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gil_lightning.report.figure import AxesGrid, Picture
from gil_lightning.report.panel import Panel
from gil_lightning.report.paths import (
    LAYERS,
    MOST_MODELS,
    Arrays,
    arrays_of,
    column_names,
    drawable,
    median_run,
    small_axes,
)
from gil_lightning.report.table import Block, Table
from gil_lightning.report.words import printable
from gil_lightning.store import StoredRun

TRIALS = {"shown": "shown starts", "new": "new starts", "pushed": "after pushes"}
OUTCOMES = {True: ("arrives", "#0072B2", "-"), False: ("does not arrive", "#D55E00", "--")}
METHOD = (
    "A new start lies 20% of the movement's size from a shown one. A push moves the point by 10%, a third or "
    "two thirds of the way. A path arrives if it stays within 1% of the target from 2.5 to 3 times the "
    "movement's duration."
)


class _Shown(NamedTuple):
    model: str
    which: str
    run: StoredRun
    arrays: Arrays


def recovery_words(run: StoredRun | None) -> str:
    """A sentence on how often the run's paths arrive, or nothing where its data comes to no rest."""
    if not (arrays := arrays_of(run, "recovery")):
        return ""
    shown, new, pushed = arrays["arrived"]
    words = (
        f"Of {arrays['tries']} paths, {shown} come to rest within 1% of the target from shown starts, "
        f"{new} from new ones, and {pushed} after a push. "
    )
    if shown == arrays["tries"] or not run or run.config.model.kind == "stable":
        return words
    options = run.config.model.options
    if run.config.model.kind in ("transformer", "universal") and options["position"] == "time":
        words += (
            f"{run.config.model.kind} meets positions that it never trained on, and cannot stay at rest. "
        )
        words += "Try model.position=none model.window=8. "
    return words + "model=stable always reaches a common target. "


def recovery_artifacts(panels: list[Panel], finals: list[StoredRun]) -> Iterator[Picture | Table]:
    """A figure for each data, one for the runs with n_seq=all, and a table of them all."""
    groups = {(panel.slug, panel.label): list(_median_runs(panel)) for panel in panels if panel.is_recorded}
    groups["n_seq_all", "trained on every recording"] = [
        _Shown(
            printable(run.config.model.name),
            f"{printable(run.config.data.label)}, seed {run.config.seed}",
            run,
            arrays,
        )
        for run in finals
        if (arrays := arrays_of(run, "recovery"))
    ]
    blocks, records = [], []
    for (slug, label), shown in groups.items():
        if shown:
            yield _picture(f"recovery_{slug}", f"Recovery: {label}", shown[:MOST_MODELS])
            blocks.append(Block(label, ["model", "run", *TRIALS.values()], [_row(one) for one in shown]))
            records += [_record(one) for one in shown]
    caption = (
        f"Paths that arrive, and in brackets the median miss as a share of the movement's size. {METHOD}"
    )
    yield Table("recovery", "Recovery from new starts and pushes", caption, blocks, records)


def _median_runs(panel: Panel) -> Iterator[_Shown]:
    for line in panel.ranked:
        run = median_run(line, panel.goal, size := line.finished_sizes[-1])
        if run and (arrays := arrays_of(run, "recovery")):
            yield _Shown(line.label, f"{panel.size_text(size)}, seed {run.config.seed}", run, arrays)


def _row(one: _Shown) -> list[str]:
    misses = [f"{miss:.1%}" if miss < 10 else "ran away" for miss in one.arrays["miss"]]
    cells = zip(one.arrays["arrived"], misses, strict=True)
    return [one.model, one.which, *(f"{count} of {one.arrays['tries']} ({miss})" for count, miss in cells)]


def _record(one: _Shown) -> dict[str, object]:
    record: dict[str, object] = {"data": one.run.config.data.label, "model": one.model}
    record |= {"run": one.run.folder.path.name, "tries": int(one.arrays["tries"])}
    for trial, count, miss in zip(TRIALS, one.arrays["arrived"], one.arrays["miss"].tolist(), strict=True):
        record |= {f"{trial}_arrived": int(count), f"{trial}_miss": miss if math.isfinite(miss) else math.nan}
    return record


def _picture(name: str, title: str, shown: list[_Shown]) -> Picture:
    side = 3.0 if len(shown) == 1 else 2.0
    grid = AxesGrid(2 * len(shown), 2 if len(shown) == 1 else 4, (side, side), (0.6, 0.55))
    for number, axes in enumerate(grid.axes):
        one, trial = shown[number // 2], 1 + number % 2
        counts = (
            f"{[*TRIALS.values()][trial]}: {one.arrays['arrived'][trial]} of {one.arrays['tries']} arrive"
        )
        grid.title(axes, one.model, one.which, counts)
        _draw(grid, axes, one, trial)
    return grid.finish(name, title, f"{METHOD} Paths may leave the frame.")


def _planar(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The first two coordinates, or the only one against the step."""
    if points.shape[-1] > 1:
        return points[..., :2].astype(float)
    return np.stack(np.broadcast_arrays(steps, points[..., 0]), -1)


def _draw(grid: AxesGrid, axes: Axes, one: _Shown, trial: int) -> None:
    arrays, (label, most, look) = one.arrays, LAYERS["train"]
    train = arrays_of(one.run).get("train", arrays["new"][:0])[:most]
    train, targets = (
        _planar(train, np.arange(train.shape[1])),
        _planar(arrays["targets"], arrays["steps"][-1]),
    )
    starts = _planar(arrays["new"][:, 0], np.zeros(1))
    known = np.concatenate([*train, targets, starts])
    low, high = np.nanmin(known, 0), np.nanmax(known, 0)
    centre, half = (low + high) / 2, np.where(high > low, 0.62 * (high - low), 1)
    for path in train:
        (grid.legend[label],) = axes.plot(*path.T, **look)
    paths = drawable(_planar(arrays[[*TRIALS][trial]], arrays["steps"]), centre, half)
    for path, has_arrived in zip(paths, arrays["has_arrived"][trial - 1], strict=True):
        words, colour, dashes = OUTCOMES[bool(has_arrived)]
        (grid.legend[words],) = axes.plot(*path.T, color=colour, linestyle=dashes, linewidth=0.8)
    if trial == 1:
        (grid.legend["new start"],) = axes.plot(*starts.T, "o", color="black", markersize=2.5)
    else:
        pushes = drawable(_planar(arrays["pushes"], arrays["push_steps"][:, None]), centre, half)
        change = pushes[:, 1] - pushes[:, 0]
        axes.quiver(*pushes[:, 0].T, *change.T, angles="xy", scale_units="xy", scale=1, width=0.006, zorder=3)
        grid.legend["push"] = Line2D([], [], color="black", linewidth=1.2, marker=">", markersize=4)
    (grid.legend["target"],) = axes.plot(*targets.T, "*", color="black", mfc="white", markersize=9, zorder=4)
    axes.set(xlim=(centre[0] - half[0], centre[0] + half[0]), ylim=(centre[1] - half[1], centre[1] + half[1]))
    names = column_names(one.run)
    small_axes(grid, axes, *(["step"] * (len(names) == 1) + names)[:2])
