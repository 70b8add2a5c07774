"""One step in the data's units. A state is a row for each trajectory: a count of steps, then the rest."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import pad

from gil_lightning.models.state import FixedState, evaluating, fixed_state
from gil_lightning.training.trained import TrainedModel, finite_numbers
from gil_lightning.utils.errors import UserError


class Step(nn.Module):
    """[N, C] and [N, size] to the next point [N, D] and the next state, in the type that they came in."""

    size: int

    def __init__(self, model: TrainedModel) -> None:
        super().__init__()
        self.predictor, self.layout = model.predictor, model.layout
        self.columns, self.dtype = len(model.layout.centre), model.predictor.like.dtype
        self.centre, self.unit = (
            torch.tensor(values, dtype=torch.float64) for values in (self.layout.centre, self.layout.size)
        )

    def advance(self, x: Tensor, count: Tensor, rest: Tensor) -> tuple[Tensor, Tensor]:
        """The next point and state, in the model's units. `count` and `rest` are the state's two parts."""
        raise NotImplementedError

    def with_room(self, state: np.ndarray) -> np.ndarray | None:
        """The state, ready for one more step. None if it is not this model's."""
        return state if state.shape[1] == self.size else None

    def forward(self, point: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        x, dim = ((point.double() - self.centre) / self.unit).to(self.dtype), self.predictor.dim
        y, after = self.advance(x, state[:, :1], state[:, 1:])
        return (y.double() * self.unit[:dim] + self.centre[:dim]).to(point.dtype), after

    def on_arrays(self, x: ArrayLike, state: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        points, names = finite_numbers(x), self.layout.columns + self.layout.inputs
        if points.ndim not in (1, 2) or points.shape[-1] != len(names):
            raise UserError(f"x must be {len(names)} finite numbers, or rows of them: {', '.join(names)}.")
        rows = np.atleast_2d(points)
        given = np.zeros((len(rows), self.size)) if state is None else np.atleast_2d(finite_numbers(state))
        if given.ndim != 2 or len(given) != len(rows) or (before := self.with_room(given)) is None:
            raise UserError("state must be None at the start, and then what the last step returned, finite.")
        with evaluating(self.predictor):
            point, after = self(torch.from_numpy(rows), torch.from_numpy(before))
        return (point.numpy(), after.numpy()) if points.ndim == 2 else (point.numpy()[0], after.numpy()[0])


class StatefulStep(Step):
    """Carries the model's own state of fixed size. The count stops once that state has its final shape."""

    def __init__(self, model: TrainedModel, state: FixedState) -> None:
        super().__init__(model)
        self.state, self.size = state, 1 + max(packing.size for packing in state.packings)

    def advance(self, x: Tensor, count: Tensor, rest: Tensor) -> tuple[Tensor, Tensor]:
        packings, last = self.state.packings, self.state.warm_up
        y, after = x[:, : self.predictor.dim] * torch.nan, count * torch.nan
        for stage, packing in enumerate(packings):
            if torch.compiler.is_compiling() or (count == stage).any():
                point, state = self.state.step(x.clone(), packing.unpacked(rest))
                blocks = [block.to(count.dtype) for block in packings[min(stage + 1, last)].packed(state)]
                row = torch.cat([torch.full_like(count, min(stage + 1, last)), *blocks], 1)
                y = torch.where(count == stage, point, y)
                after = torch.where(count == stage, pad(row, (0, self.size - row.shape[1])), after)
        return y, after


class HistoryStep(Step):
    """Carries every point so far, for a model that needs them all. Returns NaN once the state is full."""

    def __init__(self, model: TrainedModel, steps: int) -> None:
        super().__init__(model)
        self.size = 1 + steps * self.columns

    def with_room(self, state: np.ndarray) -> np.ndarray | None:
        room, odd = divmod(state.shape[1] - 1, self.columns)
        if odd or room < 1:
            return None
        return np.pad(state, [(0, 0), (0, self.columns * bool(state[:, 0].max() >= room))])

    def advance(self, x: Tensor, count: Tensor, rest: Tensor) -> tuple[Tensor, Tensor]:
        past = rest.reshape(len(x), -1, self.columns).to(x.dtype)
        is_now = (torch.arange(past.shape[1]) == count)[..., None]
        past = torch.where(is_now, x[:, None], past)
        used = past.shape[1] if torch.compiler.is_compiling() else int(count.max()) + 1
        y = torch.where(is_now[:, :used], self.predictor(past[:, :used].clone()), 0).sum(1)
        after = torch.cat([count + 1, past.flatten(1).to(count.dtype)], 1)
        return torch.where(count < past.shape[1], y, torch.nan), after


def step_of(model: TrainedModel, steps: int | None = None) -> Step:
    """The model as a Step. One that keeps its whole past is given room for `steps`."""
    state = fixed_state(model.predictor, len(model.layout.centre), model.layout.steps)
    return StatefulStep(model, state) if state else HistoryStep(model, steps or model.layout.steps)
