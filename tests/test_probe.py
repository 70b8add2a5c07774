"""Users' models that would train well and mean nothing, and odd ones that must train."""

import copy
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import random_walks
from torch import nn

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner
from gil_lightning.engines.choice import start_engine
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.probe import probe
from gil_lightning.objectives.base import Batch
from gil_lightning.utils.errors import UserError


class Model(nn.Module):
    def __init__(self, compute):
        super().__init__()
        torch.manual_seed(0)
        self.compute, self.linear, self.gru, self.calls = compute, nn.Linear(2, 2), nn.GRU(2, 2), []
        self.norm, self.gate = nn.BatchNorm1d(2), nn.Parameter(torch.zeros(()))
        self.turn = nn.Parameter(torch.tensor([0.5 + 0.5j]))

    def forward(self, x):
        return self.compute(self, x)


FAULTS = {
    "no batch_first": (lambda m, x: m.gru(x)[0], "mixes trajectories"),
    "the batch's mean": (lambda m, x: m.linear(x - x.mean(0)), "mixes trajectories"),
    "only the first leaks": (lambda m, x: m.linear(x + x[:1]), "mixes trajectories"),
    "in training only": (lambda m, x: m.linear(x + m.training * x.roll(1, 0)), "mixes trajectories"),
    "behind a closed gate": (lambda m, x: m.linear(x + m.gate * x.flip(0)), "mixes trajectories"),
    "batch norm": (lambda m, x: m.norm(x.transpose(1, 2)).transpose(1, 2), "sees the future"),
    "kept state": (lambda m, x: m.calls.append(0) or m.linear(x) * len(m.calls), "two answers"),
    "behind RReLU": (lambda m, x: F.rrelu(m.linear(x), training=True).flip(1), "sees the future"),
    "behind noise": (lambda m, x: m.linear(x.flip(1)) + torch.randn_like(x), "sees the future"),
    "state in a buffer": (lambda m, x: m.linear(x) + m.norm.running_mean.add_(1), "two answers"),
    "by the length": (lambda m, x: m.linear(x) / x.shape[1] + 1e-3 * torch.randn_like(x), "step by step"),
    "an exit": (lambda m, x: sys.exit(0), "raised SystemExit"),
    "a complex output": (lambda m, x: x * m.turn, "real numbers"),
    "a pair": (lambda m, x: m.gru(x), "not a tuple"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_model_is_refused_and_left_as_it_was(fault):
    compute, words = FAULTS[fault]
    model = Model(compute)
    with pytest.raises(UserError, match=words):
        probe(Predictor(model, 2), 2, 20, "mine")
    assert all(map(torch.equal, model.state_dict().values(), Model(compute).state_dict().values()))


def changed(change, compute=lambda m, x: m.linear(x)):
    model = Model(compute)
    del model.turn
    change(model)
    return model


def computing(compute):
    return changed(lambda m: setattr(m, "generator", torch.Generator().manual_seed(0)), compute)


def warming_up(m, x):
    m.count = getattr(m, "count", 0) + m.training
    return m.linear(x) * (1 + 1 / (1 + m.count))


def by_fft(m, x):
    n = 2 * x.shape[1]
    kernel = torch.fft.rfft(0.9 ** torch.arange(n // 2), n)[:, None]
    return torch.fft.irfft(torch.fft.rfft(m.linear(x) * 10, n, 1) * kernel, n, 1)[:, : n // 2]


SOUND = {
    "spectral norm": lambda: changed(lambda m: nn.utils.parametrizations.spectral_norm(m.linear)),
    "the older spectral norm": lambda: changed(lambda m: nn.utils.spectral_norm(m.linear)),
    "frozen batch norm": lambda: changed(lambda m: m.norm.eval(), lambda m, x: m.norm(m.linear(x).mT).mT),
    "a warm-up": lambda: changed(lambda m: setattr(m, "count", 0), warming_up),
    "noise": lambda: computing(lambda m, x: m.linear(x) + 0.05 * torch.randn_like(x)),
    "dropout in use": lambda: computing(lambda m, x: F.dropout(m.linear(x), 0.05)),
    "NumPy's noise": lambda: computing(lambda m, x: m.linear(x) + 0.05 * np.random.normal()),
    "its own generator": lambda: computing(
        lambda m, x: m.linear(x) + torch.rand(2, generator=m.generator) / 9
    ),
    "RReLU": lambda: computing(lambda m, x: F.rrelu(m.linear(x), training=m.training)),
    "a convolution by FFT": lambda: computing(by_fft),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_passes_unchanged(name):
    model = SOUND[name]()
    before, modes = copy.deepcopy(model.state_dict()), [each.training for each in model.modules()]
    probe(Predictor(model, 2), 2, 20, "mine")
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert modes == [each.training for each in model.modules()]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spectral norm", "the older spectral norm", "a warm-up", "RReLU"])
def test_what_updates_itself_or_draws_trains_as_on_torch(name):
    def trained(engine):
        learner = Learner(Predictor(SOUND[name](), 2), Batch.of(random_walks([9, 5])), AdamPlan(lr=0.05))
        used, engine = start_engine(engine, None, [learner], torch.device("cpu"), lambda text: None)
        return used, engine.advance(10)[0].tolist()

    assert trained("auto") == trained("torch")


def test_complex_weights_pass_and_train():
    model = Model(lambda m, x: torch.view_as_real(torch.view_as_complex(x.contiguous()) * m.turn))
    predictor, said = Predictor(model, 2), []
    probe(predictor, 2, 20, "mine")
    turning = np.exp(0.3j * np.arange(20))
    batch = Batch.of([np.c_[turning.real, turning.imag].astype(np.float32)])
    learners = [Learner(predictor, batch, AdamPlan(lr=0.02))]
    name, engine = start_engine("auto", None, learners, torch.device("cpu"), said.append)
    engine.advance(200)
    assert name == "fused" and not said
    assert model.turn.item() == pytest.approx(np.exp(0.3j), abs=1e-3)


def test_a_model_with_step_alone_has_a_forward():
    class Cell(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(()))

        def step(self, x, state):
            total = x if state is None else state + x
            return self.weight * total, total

    predictor, x = Predictor(Cell(), 2), torch.tensor(np.array(random_walks([5, 5])))
    probe(predictor, 2, 20, "mine")
    torch.testing.assert_close(predictor(x), x.cumsum(1))
