"""The public Python API: using what a study trained."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gil_lightning.config import RunConfig
from gil_lightning.store import RunFolder, read_study, results_table
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.frames import by_name
from gil_lightning.utils.rules import POSITIVE, optional
from gil_lightning.utils.user_code import search_in

if TYPE_CHECKING:
    import pandas as pd

    from gil_lightning.export.step import Step

MOST_STARTS = 10  # of the paths along which exponents are measured


def run_folder(path: str | Path) -> RunFolder:
    """The run that a path names: its own folder, or that of a study with no other run."""
    if not (runs := [config.parent for config in Path(path).glob("runs/*/config.yaml")]):
        return RunFolder(Path(path))
    if len(runs) > 1:
        raise UserError(f"{path} is a study of {len(runs)} runs. Name one of those in {Path(path) / 'runs'}.")
    return RunFolder(runs[0])


def finished_run(folder: RunFolder) -> RunConfig:
    """The settings of a finished run that generates paths."""
    if not folder.path.is_dir() or (result := folder.read_result()) is None:
        raise UserError(f"{folder.path} is no finished run. Runs lie in multirun/<study>/runs/.")
    if result.config.kind != "trajectory":
        raise UserError(f"{folder.path} is a {result.config.kind} run, which generates no paths.")
    return result.config


class TrainedRun:
    """A finished run's model, used in the data's own units.

    `result` is its result.json, `columns` names the coordinates, and `steps` is the length scored.
    `inputs` names the columns that drive it, and `context` counts the true points that it starts from.
    Its methods take arrays in that order of columns, or DataFrames, which are matched by column name.
    """

    def __init__(self, folder: RunFolder, allow_changed_source: bool = False) -> None:
        self._folder, self._run = folder, finished_run(folder)

        from gil_lightning.study.loading import load_model

        self._model = load_model(self._run, folder, allow_changed_source)
        self.result: dict[str, Any] = json.loads((folder.path / "result.json").read_bytes())
        layout = self._model.layout
        self.columns, self.steps = layout.columns, layout.steps
        self.inputs, self.context = layout.inputs, layout.context
        self.shifts_inputs = layout.shift_inputs  # `generate` does so too

    def generate(
        self, starts: ArrayLike, steps: int | None = None, inputs: ArrayLike | None = None
    ) -> np.ndarray:
        """Paths in the data's own units, as (start, steps + 1, coordinate). Each begins with its start."""
        return self._model.generate(starts, steps, inputs)

    def step(self, x: ArrayLike, state: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The next point and the next state, from a point (its coordinates, then any inputs) or rows of them.

        The state is None, or zeros, at the start.
        """
        return self._step.on_arrays(by_name(x, self.columns + self.inputs, "x"), state)

    @cached_property
    def _step(self) -> "Step":
        from gil_lightning.export.step import step_of

        return step_of(self._model)

    def fixed_points(self, inputs: ArrayLike | None = None) -> "pd.DataFrame":
        """The fixed points near the data, a row each: the coordinates and `stable`. `inputs` are held."""
        import pandas as pd

        from gil_lightning.analysis.dynamics import BoundingBox, dynamics_of, spread_over

        inputs = by_name(inputs, self.inputs, "inputs")
        box = BoundingBox(known := self._known_points())
        with dynamics_of(self._model, f"model={self._run.model.name}") as dynamics:
            points, stable = dynamics.fixed_points(box, spread_over(box, known), inputs)
        return pd.concat(
            [pd.DataFrame(points, columns=self.columns), pd.Series(stable, name="stable")], axis=1
        )

    def lyapunov(
        self,
        count: int | None = None,
        steps: int | None = None,
        inputs: ArrayLike | None = None,
        dt: float | None = None,
    ) -> np.ndarray:
        """Lyapunov exponents per unit of the data's time, largest first: `count`, or one a coordinate.

        They are means over paths of `steps` from the scored starts. `dt` replaces the time of one step.
        """
        from gil_lightning.analysis.dynamics import BoundingBox, dynamics_of

        inputs = by_name(inputs, self.inputs, "inputs")
        dt = optional(POSITIVE).check("dt", np.asarray(dt).tolist()) or self._dt()
        prefix = self._folder.read_arrays("rollouts")["generated"][:MOST_STARTS, : self.context]
        with dynamics_of(self._model, f"model={self._run.model.name}") as dynamics:
            return dynamics.exponents(BoundingBox(self._known_points()), prefix, count, steps, inputs) / dt

    def _dt(self) -> float:
        if dt := self._model.layout.dt or getattr(self._run.data, "dt", None):
            return dt
        raise UserError(
            f"{self._folder.path} is too old to hold the time of one step. Give it, as in lyapunov(dt=0.01)."
        )

    def _known_points(self) -> np.ndarray:
        stored = self._folder.read_arrays("rollouts")
        paths = [stored[key] for key in ("train", "truth", "examples") if key in stored]
        return np.concatenate([each.reshape(-1, len(self.columns)) for each in paths])


def load_run(
    folder: str | Path, config_dir: str | Path | None = None, *, allow_changed_source: bool = False
) -> TrainedRun:
    """A finished run, from its folder or from that of a study with no other run.

    If the model is your own, its source must be importable or lie in `config_dir`. A run whose source has
    changed since it was trained is refused, unless `allow_changed_source` is set.
    """
    search_in([config_dir] if config_dir else [])
    return TrainedRun(run_folder(folder), allow_changed_source)


def load_study(folder: str | Path) -> "pd.DataFrame":
    """A study as a DataFrame, with a row for each finished run and the columns of results.csv."""
    import warnings

    import pandas as pd

    runs, damage = read_study(Path(folder))
    for message in damage:
        warnings.warn(message, stacklevel=2)
    return pd.DataFrame(results_table(runs))
