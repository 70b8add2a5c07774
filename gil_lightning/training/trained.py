"""Using a model in the data's own units. Imports no Lightning."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gil_lightning.data.dataset import Dataset, shifted
from gil_lightning.data.scaling import Scaling
from gil_lightning.engines.base import Unsupported
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.frames import by_name
from gil_lightning.utils.rules import whole

MAX_POINTS = 10**7


@dataclass(frozen=True)
class Layout:
    """What a checkpoint keeps of the data, in plain values, to be of use without it."""

    columns: list[str]
    centre: list[float]
    size: list[float]
    steps: int  # the length scored
    inputs: list[str]
    context: int
    dt: float | None  # None in a checkpoint of format 1
    shift_inputs: bool = False  # a step takes the inputs of the row that it predicts

    @staticmethod
    def of(data: Dataset) -> "Layout":
        centre, size = data.scaling.centre.tolist(), data.scaling.size.tolist()
        described = list(data.inputs), data.context, float(data.dt), data.shift_inputs
        return Layout(list(data.columns), centre, size, data.steps, *described)

    @property
    def scaling(self) -> Scaling:
        return Scaling(np.array(self.centre), np.array(self.size))


def finite_numbers(values: Any) -> np.ndarray:
    """Empty where they are not all finite numbers."""
    try:
        found = np.array(values.detach().cpu().tolist() if torch.is_tensor(values) else values, float)
    except (TypeError, ValueError):
        return np.zeros(0)
    return found if np.isfinite(found).all() else np.zeros(0)


@dataclass(frozen=True)
class TrainedModel:
    predictor: Predictor
    layout: Layout
    seed: int = 0  # a user's model may draw while it generates
    engine: str | None = None  # that trained it

    def generated(self, given: Tensor, context: int) -> Tensor:
        """As `Predictor.generate`, in the model's units, and compiled if training was."""
        if self.engine == "fused":
            from gil_lightning.engines import fused

            with suppress(Unsupported):
                return fused.generate(self.predictor, given, context, self.seed)
        with seeded(self.seed):
            return self.predictor.generate(given, context)

    def follow(self, given: np.ndarray, context: int) -> np.ndarray:
        """[N, L, C] to [N, L, D]. Of `given`, it reads the first `context` points and all the inputs."""
        scaling = self.layout.scaling
        with np.errstate(all="ignore"):
            scaled = self.generated(torch.from_numpy(scaling.to_model(given)), context)
            paths = scaling.to_data(scaled.cpu().double().numpy())
        paths[:, :context] = given[:, :context, : self.predictor.dim]
        return paths

    def generate(
        self, starts: ArrayLike, steps: int | None = None, inputs: ArrayLike | None = None
    ) -> np.ndarray:
        """Each start, or each prefix (start, point, coordinate), and `steps` more points."""
        prefix, drive = (
            self._prefix(by_name(starts, self.layout.columns, "starts")),
            self._drive(by_name(inputs, self.layout.inputs, "inputs")),
        )
        count, known, dim = prefix.shape
        points = drive.shape[1] if self.layout.inputs else self.layout.steps + 1
        asked = max(1, points - known) if steps is None else np.asarray(steps).tolist()
        points = known + whole(1, MAX_POINTS // count).check("steps", asked)
        given = np.zeros((count, points, dim + len(self.layout.inputs)))
        given[:, :known, :dim] = prefix
        if self.layout.inputs:
            if len(drive) not in (1, count) or drive.shape[1] < points - 1:
                raise UserError(
                    f"inputs has the shape {drive.shape}. It needs a row for every point that a step is "
                    f"taken from, {points - 1} here, once or for each of the {count} starts."
                )
            given[:, :-1, dim:] = drive[:, : points - 1]
        return self.follow(given, known)

    def _prefix(self, starts: ArrayLike) -> np.ndarray:
        columns, context, points = (
            self.layout.columns,
            self.layout.context,
            np.atleast_2d(finite_numbers(starts)),
        )
        if points.ndim > 3 or points.shape[-1] != len(columns) or not points.size:
            raise UserError(f"Each start must be {len(columns)} finite numbers: {', '.join(columns)}.")
        if points.ndim == 2 and context > 1:
            raise UserError(
                f"This model was trained with context={context}, so it starts from true points: "
                f"give them in the shape (start, {context}, {len(columns)})."
            )
        return points if points.ndim == 3 else points[:, None]

    def _drive(self, inputs: ArrayLike | None) -> np.ndarray:
        """[N or 1, point, input]."""
        names, drive = self.layout.inputs, finite_numbers([] if inputs is None else inputs)
        if not names:
            if inputs is not None:
                raise UserError("This model was trained without inputs, and takes none.")
            return drive
        drive = drive[:, None] if drive.ndim == 1 and len(names) == 1 else drive
        if drive.ndim not in (2, 3) or drive.shape[-1] != len(names) or not drive.size:
            raise UserError(
                f"This model is driven by {', '.join(names)}: give inputs, finite numbers in the shape "
                f"(point, {len(names)}) or (start, point, {len(names)})."
            )
        drive = shifted(drive) if self.layout.shift_inputs else drive
        return drive if drive.ndim == 3 else drive[None]
