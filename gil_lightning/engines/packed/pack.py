"""R runs with M trajectories in all, as one batch.

The trajectories follow one another, so no N is padded to the largest. Each is given its own run's weights,
and nothing is ever summed across runs: a NaN stays where it is.
"""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gil_lightning.engines.adam import CLIP, CLIP_GUARD, EPS, KEEP, RATE, TAKE1, TAKE2, UNBIAS
from gil_lightning.engines.base import Learner, Unsupported
from gil_lightning.engines.operators import tensors_of
from gil_lightning.engines.packed.replay import Replay
from gil_lightning.engines.packed.replica import Replica, agree
from gil_lightning.models.draws import Draws

IS_ACTIVE = 7  # the column that follows `AdamPlan.coefficients`
STEPS_A_TABLE = 1024


class Pack:
    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        self.learners = learners = sorted(learners, key=lambda learner: len(learner.batch.points))
        self.counts, first = [len(learner.batch.points) for learner in learners], learners[0]
        self.owner = torch.tensor(np.repeat(range(len(learners)), self.counts), device=device)
        self.index = torch.cat([torch.arange(count) for count in self.counts]).to(device)
        place = {"device": device, "dtype": first.predictor.like.dtype}
        paths = [path for learner in learners for path in learner.batch.points]
        self.points = pad_sequence(paths, batch_first=True).to(**place)  # type: ignore[call-overload]
        self.lengths = torch.cat([learner.batch.lengths for learner in learners]).to(device)
        self.seeds = torch.tensor([each.seed for each in learners], dtype=torch.int32, device=device)[
            self.owner
        ]
        self.shares = self.points.new_tensor([1 / learner.terms for learner in learners])[self.owner]

        # Of each trained parameter: whether a trajectory has its own row, and the shape that one sees.
        self.is_own = [name in first.predictor.per_trajectory for name in first.parameters]
        pairs = zip(first.parameters.values(), self.is_own, strict=True)
        self.shapes = [p[:1].shape if own else p.shape for p, own in pairs]
        # The weights, then Adam's two moments: [3, R, those of a run] and [3, M, those of a trajectory].
        self.shared = self.points.new_zeros(3, len(learners), sum(self._sizes(own=False)))
        self.own = self.points.new_zeros(3, len(paths), sum(self._sizes(own=True)))
        self.step = torch.zeros(len(learners), dtype=torch.int32, device=device)
        self.coefficients = self.points.new_zeros(len(learners), IS_ACTIVE + 1)
        self.loss = self.points.new_zeros(len(learners))

        self.fixed = self._fixed_that_differ()
        replica = Replica.on_random_points(first, self.points.shape[1] - 1)
        self.replay = Replay(replica.recorded(self.fixed), device)
        self.take_step: Callable[[], None] = self.eager_step

    def _sizes(self, own: bool) -> list[int]:
        return [
            shape.numel() for shape, is_own in zip(self.shapes, self.is_own, strict=True) if is_own == own
        ]

    def _fixed_that_differ(self) -> dict[str, Tensor]:
        """The frozen weights and buffers that differ between runs, each [M, ...]."""
        held, found = [tensors_of(learner.predictor) for learner in self.learners], {}
        for name in (name for name, tensor in held[0].items() if not tensor.requires_grad):
            each = [tensors[name] for tensors in held]
            if name in self.learners[0].predictor.per_trajectory:
                found[name] = torch.cat(each)[:, None].to(self.owner.device)
            elif not all(torch.equal(each[0], other) for other in each[1:]):
                found[name] = torch.stack(each).to(self.owner.device)[self.owner]
        return found

    def _by_run(self, values: Tensor) -> Tensor:
        """[M, K] summed to [R, K], in a fixed order, which index_add lacks on a GPU."""
        alike = [(len(list(runs)), count) for count, runs in groupby(self.counts)]
        parts = values.split([runs * count for runs, count in alike])
        return torch.cat([part.unflatten(0, shape).sum(1) for part, shape in zip(parts, alike, strict=True)])

    def derivatives(self) -> list[Tensor]:
        """`Replica.derivative` for each trajectory, each part [M, its size]."""
        parts = {
            False: iter(self.shared[0][self.owner].split(self._sizes(own=False), 1)),
            True: iter(self.own[0].split(self._sizes(own=True), 1)),
        }
        weights = [next(parts[own]).reshape(-1, *s) for own, s in zip(self.is_own, self.shapes, strict=True)]
        draws = Draws.of(self.seeds, self.step[self.owner], self.index)
        batch = [x[:, None] for x in (self.points, self.lengths, draws.keys, draws.trajectory)]
        outputs = self.replay([*batch, self.shares, *weights, *self.fixed.values()])
        return [x.reshape(len(x), -1) for x in outputs]

    def eager_step(self) -> None:
        """Takes one optimiser step without leaving the device, so that it can be captured."""
        loss, *gradients = self.derivatives()
        pairs = list(zip(gradients, self.is_own, strict=True))
        own = torch.cat([loss[:, :0], *(gradient for gradient, is_own in pairs if is_own)], 1)
        shared = [gradient for gradient, is_own in pairs if not is_own]
        sums = self._by_run(torch.cat([loss, own.square().sum(1, keepdim=True), *shared], 1))
        norm, most = (sums[:, 1] + sums[:, 2:].square().sum(1)).sqrt(), self.coefficients[:, CLIP]
        scale = torch.where(most.isinf(), 1, (most / (norm + CLIP_GUARD)).clamp(max=1))[:, None]
        _adam(self.shared, sums[:, 2:] * scale, self.coefficients)
        _adam(self.own, own * scale[self.owner], self.coefficients[self.owner])
        self.loss.copy_(sums[:, 0])
        self.step += 1

    def load(self) -> None:
        """Copies the weights, moments and step counts from the learners."""
        shared, own = [], []
        for learner, count in zip(self.learners, self.counts, strict=True):
            state = learner.read().cpu()
            parts = state.split([p.numel() for p in learner.parameters.values()], 1)
            pairs = list(zip(parts, self.is_own, strict=True))
            shared.append(torch.cat([state[:, :0], *(part for part, is_own in pairs if not is_own)], 1))
            rows = [part.reshape(3, count, -1) for part, is_own in pairs if is_own]
            own.append(torch.cat([state.new_zeros(3, count, 0), *rows], 2))
        self.shared.copy_(torch.stack(shared, 1))
        self.own.copy_(torch.cat(own, 1))
        self.step.copy_(torch.tensor([learner.step for learner in self.learners]))

    def store(self, taken: Sequence[int]) -> None:
        states = self.shared.cpu().unbind(1), self.own.cpu().split(self.counts, 1)
        for learner, shared, own, steps in zip(self.learners, *states, taken, strict=True):
            parts = {
                False: iter(shared.split(self._sizes(own=False), 1)),
                True: iter(own.split(self._sizes(own=True), 2)),
            }
            learner.write(
                torch.cat([next(parts[o]).flatten(1) for o in self.is_own], 1), learner.step + steps
            )

    def take(self, steps: Sequence[int]) -> list[np.ndarray]:
        """Each learner's losses in so many steps from where it stands. The learners stay as they are."""
        self.load()
        losses = self.loss.new_zeros(max(steps), len(steps))
        for done in range(0, len(losses), STEPS_A_TABLE):
            rows = losses[done : done + STEPS_A_TABLE]
            is_active = np.arange(done, done + len(rows))[:, None] < steps
            table = np.stack(
                [each.plan.coefficients(each.step + done, len(rows)) for each in self.learners], 1
            )
            for row, now in zip(rows, self.loss.new_tensor(np.dstack([table, is_active])), strict=True):
                self.coefficients.copy_(now)
                self.take_step()
                row.copy_(self.loss)
        return [column[:count] for column, count in zip(losses.T.cpu().numpy(), steps, strict=True)]

    def check(self) -> None:
        """Compares the gradient of each run's last trajectory with autograd's on the CPU."""
        self.load()
        last = np.cumsum(self.counts) - 1
        found, points = torch.cat(self.derivatives(), 1)[last].cpu(), self.points[last].cpu()
        for r, (learner, count) in enumerate(zip(self.learners, self.counts, strict=True)):
            want = torch.cat(
                [x.flatten() for x in Replica(learner, [count - 1], points[r, None]).derivative()]
            )
            if not (agree(found[r, :1], want[:1]) and agree(found[r, 1:], want[1:])):
                raise Unsupported("its loss or gradient in a pack differs from autograd's")


def _adam(state: Tensor, gradient: Tensor, coefficients: Tensor) -> None:
    """Updates `state` by AdamW, with a row of `AdamPlan.coefficients` for each row of `gradient`."""
    (weights, mean, square), c = state, coefficients.T[..., None]
    mean, square = mean.lerp(gradient, c[TAKE1]), square.lerp(gradient.square(), c[TAKE2])
    weights = c[KEEP] * weights - c[RATE] * mean / (square.sqrt() * c[UNBIAS] + c[EPS])
    state.copy_(torch.where(c[IS_ACTIVE] > 0, torch.stack([weights, mean, square]), state))
