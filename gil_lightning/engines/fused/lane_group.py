"""Learners that one compiled call trains: one alone, or several that share the lanes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.adam import CLIP, EPS, KEEP, TAKE1
from gil_lightning.engines.aligned import zeros
from gil_lightning.engines.base import Learner, real_size
from gil_lightning.engines.fused.back.machine import LANES
from gil_lightning.engines.fused.choices import in_vectors
from gil_lightning.engines.fused.front.capture import Captured, Columns
from gil_lightning.engines.fused.program import Layout, Run, Workspace, compiled
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.engines.quasi_newton import QuasiNewton, minimise_compiled
from gil_lightning.models.draws import absorb

EPOCHS_A_CALL = 4096


def _taking_gradients(runs: int) -> np.ndarray:
    """Adam's coefficients for a step that keeps the weights, and leaves the gradient in the first moment."""
    coefficients = np.zeros((1, runs, 7), np.float32)
    coefficients[..., [KEEP, TAKE1, EPS, CLIP]] = 1, 1, 1, np.inf
    return coefficients


def layout_of(learner: Learner) -> Layout:
    own, parameters = learner.predictor.per_trajectory, learner.parameters
    sizes = {name: real_size(p) for name, p in parameters.items() if name not in own}
    own_sizes = {name: real_size(p[0]) for name, p in parameters.items() if name in own}
    return Layout.of(sizes, own_sizes, learner.predictor.dim, learner.batch.points.shape[2])


def _places(learner: Learner, layout: Layout) -> np.ndarray:
    """Where each number that `Learner.read` gives lies in the run's row of the state."""
    offsets, places = dict(layout.offsets), []
    for name, p in learner.parameters.items():
        if name in learner.predictor.per_trajectory:
            rows = layout.shared + layout.own * np.arange(len(p))[:, None]
            places.append((rows + offsets[name] + np.arange(real_size(p[0]))).ravel())
        else:
            places.append(offsets[name] + np.arange(real_size(p)))
    return np.concatenate(places)


def _run(learner: Learner, captured: Captured) -> Run:
    batch, objective = learner.batch, learner.objective
    points, lengths = batch.points.detach().cpu().numpy(), batch.lengths.cpu().numpy()
    steps = np.arange(points.shape[1] - 1)
    data = Columns(
        step=steps,
        counted=batch.counted.cpu().numpy(),
        fed=(steps > 0) & (steps < lengths[:, None]),
        forcing=objective.forcings(len(steps), batch.context).numpy() if objective.feeds_back else 1,
        target=points[:, 1:, : learner.predictor.dim],
        x=points[:, :-1],
    )
    return Run(captured, data.joined(), lengths.tolist(), 1 / learner.terms)


class LaneGroup:
    def __init__(self, learners: Sequence[Learner], captured: Sequence[Captured], lanes: Lanes) -> None:
        self.learners, self.captured, layout = learners, captured, layout_of(learners[0])
        self._places = [_places(learner, layout) for learner in learners]
        runs = list(map(_run, learners, captured))
        lengths, program = runs[0].lengths, partial(compiled, captured[0], layout, trains=True)
        if lanes is Lanes.TRAJECTORIES and (laid := in_vectors(captured[0], lengths)) < len(lengths):
            remainder = Workspace(program(Lanes.FEATURES), runs, slice(laid, None))
            self.workspace = Workspace(program(lanes), runs, slice(laid), remainder)
        else:
            self.workspace = Workspace(program(lanes, single=len(lengths) == 1), runs)

    def _load(self, states: Sequence[Tensor]) -> None:
        self.workspace.state[...] = 0
        for rows, places, state in zip(self.workspace.state, self._places, states, strict=True):
            rows[: len(state), places] = state.numpy()

    def _state(self, run: int) -> Tensor:
        return torch.from_numpy(self.workspace.state[run, :3][:, self._places[run]])

    def _keys(self, firsts: Sequence[int], count: int) -> np.ndarray:
        """The hash of each run's seed and step, as `Draws.of` begins, [count, runs]."""
        seeds = torch.tensor([learner.seed for learner in self.learners]).to(torch.int32)
        steps = (torch.tensor(firsts) + torch.arange(count)[:, None]).to(torch.int32)
        return absorb(absorb(torch.zeros_like(seeds), seeds), steps).numpy()

    def gradients(self, weights: Sequence[Tensor], is_random: bool = True) -> list[tuple[float, Tensor]]:
        """Each learner's loss and gradient at those weights."""
        self._load([each[None] for each in weights])
        self.workspace.set_constants(is_random)
        [losses] = self.workspace.call(
            self._keys([learner.step for learner in self.learners], 1), _taking_gradients(len(weights))
        )
        self.workspace.set_constants()
        return [(float(loss), self._state(run)[1]) for run, loss in enumerate(losses)]

    def minimise(self, method: QuasiNewton, count: int) -> np.ndarray:
        """As `Engine.minimise`, in one native loop."""
        workspace, [places], losses = self.workspace, self._places, np.empty(count)
        arrays = self._keys([0], 1).repeat(LANES, 1), _taking_gradients(1), zeros(1, 1)
        table, scale = workspace.arguments(*arrays), workspace.runs[0].scale
        addresses = workspace.program.address, table.ctypes.data
        memory = workspace.state[0], places, arrays[2][0]
        with workspace.callbacks.raising():
            return losses[: minimise_compiled(tuple(method), *addresses, *memory, scale, losses)]

    def advance(self, until: int) -> list[tuple[np.ndarray, Tensor]]:
        """Trains to step `until`, and returns each learner's new losses and state."""
        self._load(states := [learner.read() for learner in self.learners])
        counts = [max(0, min(until, learner.plan.steps) - learner.step) for learner in self.learners]
        losses, done = [np.zeros((0, len(counts)))], 0
        while done < max(counts):
            count = min(EPOCHS_A_CALL, *(each - done for each in counts if each > done))
            firsts = [learner.step + done for learner in self.learners]
            plans = [
                each.plan.coefficients(first, count)
                for each, first in zip(self.learners, firsts, strict=True)
            ]
            losses.append(
                self.workspace.call(self._keys(firsts, count), np.stack(plans, 1).astype(np.float32, "C"))
            )
            done += count
            states = [self._state(run) if counts[run] == done else state for run, state in enumerate(states)]
        table = np.concatenate(losses)
        return [(table[:count, run], states[run]) for run, count in enumerate(counts)]
