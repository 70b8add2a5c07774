"""What the tests of the packed engine share, on the CPU and on a GPU."""

import numpy as np
import torch
from helpers import random_walks
from torch import nn

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner
from gil_lightning.engines.packed import PackedEngine
from gil_lightning.engines.plain import TorchEngine
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.objectives.base import Batch
from gil_lightning.objectives.next_step import NextStep
from gil_lightning.objectives.rollout import Rollout
from gil_lightning.utils import registry

CPU = torch.device("cpu")
LENGTHS = [4], [6, 3, 6, 5], [3, 5]
RECIPES = (
    AdamPlan(steps=4),
    AdamPlan(
        lr=0.02, beta1=0.7, beta2=0.9, eps=1e-3, weight_decay=0.3, clip=0.05, schedule="cosine", steps=5
    ),
    AdamPlan(lr=0.01, eps=1e-4, clip=50, steps=2),
)


class Cell(nn.Module):
    """A state made without a device and written in place, and a weight that is tied."""

    def __init__(self, dim):
        super().__init__()
        self.cell, self.into, self.out = nn.LSTMCell(5, 5), nn.Linear(dim, 5), nn.Linear(5, 5)
        self.again = self.out

    def step(self, x, state):
        fed = torch.zeros(len(x), 5)
        fed[:, 1:] = self.into(x)[:, 1:]
        state = self.cell(fed, state)
        return self.again(self.out(state[0]).relu_()) @ self.into.weight, state


class Whole(nn.Module):
    """Time first, with a frozen layer, a buffer and a plain tensor that all depend on the seed."""

    def __init__(self, dim):
        super().__init__()
        self.gru, self.lstm = nn.GRU(dim, 4).requires_grad_(False), nn.LSTM(4, 5, proj_size=dim)
        self.register_buffer("mask", torch.rand(4))
        self.unused, self.shift = nn.Parameter(torch.ones(2)), torch.rand(dim)

    def forward(self, x):
        return self.lstm(self.gru(x.transpose(0, 1))[0] * self.mask)[0].transpose(0, 1) + self.shift


class Attention(nn.Module):
    def __init__(self, dim, dropout=0.0):
        super().__init__()
        self.conv, self.places, self.out = (
            nn.Conv1d(dim, 4, 2, padding=1),
            nn.Embedding(9, 4),
            nn.Linear(4, dim),
        )
        self.layer = nn.TransformerEncoderLayer(4, 2, 6, dropout, batch_first=True)

    def forward(self, x):
        steps = x.shape[1]
        h = self.conv(x.mT).mT[:, :steps] + self.places(torch.arange(steps))
        return self.out(self.layer(h, nn.Transformer.generate_square_subsequent_mask(steps)))


class Hamiltonian(nn.Module):
    """It differentiates as it predicts."""

    def __init__(self, dim):
        super().__init__()
        self.energy = nn.Sequential(nn.Linear(dim, 4), nn.Tanh(), nn.Linear(4, 1))

    def forward(self, x):
        x = x if x.requires_grad else x.requires_grad_()
        return x + torch.autograd.grad(self.energy(x).sum(), x, create_graph=True)[0].flip(-1)


def ours(kind, **settings):
    return lambda dim: registry.models()[kind].load()(dim, **settings)


NETWORKS = {
    **{kind: ours(kind) for kind, found in registry.models().items() if found.by_gradient},
    "lstm": ours("lstm", layers=2, hidden=5),
    "transformer": ours("transformer", p_drop=0.3, p_mask=0.2),
    "universal": ours("universal", layers=2, position="trajectory", window=3),
    **{kind.__name__: kind for kind in (Cell, Whole, Attention, Hamiltonian)},
}
# The second has one input, true points to start from, noise, and predicts the change.
TASKS = {"next_step": {}, "rollout": {"objective": Rollout(0.3, 3), "inputs": 1, "context": 2, "noise": 0.1}}


def learners_of(network, objective=NextStep(), inputs=0, context=1, noise=0.0):  # noqa: B008
    learners = []
    for seed, (lengths, plan) in enumerate(zip(LENGTHS, RECIPES, strict=True)):
        with seeded(seed):
            predictor = Predictor(network(2 + inputs), 2, "change" if inputs else "next")
        batch = Batch.of(random_walks(lengths, 2 + inputs, seed), context)
        learners.append(Learner(predictor, batch, plan, objective, seed, noise))
    return learners


def difference_from_torch(name, task, device=CPU):
    """The largest relative one, over three runs' losses, mean gradients and changes of weight."""
    packed, alone = (learners_of(NETWORKS[name], **TASKS[task]) for _ in range(2))
    starts = [learner.read() for learner in alone]
    engine = PackedEngine(packed, device)
    got = map(np.concatenate, zip(engine.advance(1), engine.advance(9), strict=True))
    want = TorchEngine(alone, CPU).advance(9)
    assert [learner.step for learner in packed] == [plan.steps for plan in RECIPES]
    errors = [np.abs(ours / theirs - 1).max() for ours, theirs in zip(got, want, strict=True)]
    for ours, theirs, start in zip(packed, alone, starts, strict=True):
        moved = (ours.read() - theirs.read()).norm(dim=1) / (theirs.read() - start).norm(dim=1)
        # With Adam's usual eps, a gradient that is zero but for rounding moves its weight at random.
        errors += moved[int(ours.plan.eps < 1e-6) :].tolist()
    return float(np.max(errors))
