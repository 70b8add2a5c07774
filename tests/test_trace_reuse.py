"""A trace is used again for other weights and buffers, and never after anything else has changed."""

import os
import sys
from functools import partial
from types import ModuleType

import pytest
import torch
from compiled import CPU, assert_gradients_match, learner_for
from compositions import Function
from helpers import random_walks
from styles import GruCell, Reservoir, TorchTransformer
from torch import nn

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner
from gil_lightning.engines.fused import FusedEngine, check, generate, generation, program
from gil_lightning.engines.fused.back import machine
from gil_lightning.engines.fused.front import capture
from gil_lightning.engines.fused.front.task import Task
from gil_lightning.engines.plain import TorchEngine
from gil_lightning.models.gru import Gru
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.transformer import Transformer
from gil_lightning.objectives.base import Batch
from gil_lightning.recipes.windows import WindowLearner

pytestmark = pytest.mark.slow

GAIN, SETTINGS, TENSOR, CALLS = 2.0, {"gain": 2.0}, nn.Parameter(torch.tensor(2.0)), {"count": 0}
config = ModuleType("config_of_a_user")
config.gain = 2.0
THIS, STILL = sys.modules[__name__], AdamPlan(lr=1e-12)


class Constants:
    gain = 2.0


def helper():
    return GAIN


def by_default(gain=2.0):
    return gain


def imported_late():
    import config_of_a_user

    return config_of_a_user.gain


def closing_over(gain):
    return lambda: gain


closure = closing_over(2.0)


class Gained(nn.Linear):
    """From step `first` on, its output is multiplied by what `read` returns."""

    def __init__(self, dim, read, first=0):
        super().__init__(dim, dim)
        self.read, self.first = read, first

    def forward(self, x):
        y = super().forward(x)
        return torch.cat([y[:, : self.first], y[:, self.first :] * self.read()], 1)


CHANGES = {  # how the value is read, and how it is changed
    "a global": (lambda: GAIN, lambda patch: patch.setattr(THIS, "GAIN", 3.0)),
    "a dictionary": (lambda: SETTINGS["gain"], lambda patch: patch.setitem(SETTINGS, "gain", 3.0)),
    "a tensor": (lambda: TENSOR, lambda patch: patch.setattr(TENSOR, "data", torch.tensor(3.0))),
    "a class attribute": (lambda: Constants.gain, lambda patch: patch.setattr(Constants, "gain", 3.0)),
    "a helper's global": (lambda: helper(), lambda patch: patch.setattr(THIS, "GAIN", 3.0)),
    "a helper": (lambda: helper(), lambda patch: patch.setattr(THIS, "helper", lambda: 3.0)),
    "a default": (lambda: by_default(), lambda patch: patch.setattr(by_default, "__defaults__", (3.0,))),
    "a closure": (closure, lambda patch: patch.setattr(closure.__closure__[0], "cell_contents", 3.0)),
    "another module": (lambda: config.gain, lambda patch: patch.setattr(config, "gain", 3.0)),
    "a late import": (imported_late, lambda patch: patch.setattr(config, "gain", 3.0)),
    "the environment": (lambda: float(os.getenv("GAIN", 2)), lambda patch: patch.setenv("GAIN", "3")),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_outside_the_model_is_trained_and_generated_with(name, monkeypatch):
    monkeypatch.setitem(sys.modules, config.__name__, config)
    read, change = CHANGES[name]
    learner = learner_for(partial(Gained, read=read, first=1 if name == "the environment" else 3), [9])
    task, given, keys = Task(learner.predictor, 2, learner.objective), learner.batch.points, []
    for _ in range(2):
        keys += [task.key(), task.key()]
        [[loss]] = FusedEngine([Learner(learner.predictor, learner.batch, STILL)], CPU).advance(1)
        assert loss == pytest.approx(learner.loss().item(), rel=1e-5)
        torch.testing.assert_close(generate(learner.predictor, given), learner.predictor.generate(given))
        change(monkeypatch)
    assert keys[0] == keys[1] != keys[2] == keys[3]


def test_a_count_kept_in_a_global_is_refused():
    def read():
        CALLS["count"] += 1
        return float(CALLS["count"] < 1000)

    assert "from one call to the next" in FusedEngine.refusal(learner_for(partial(Gained, read=read)))


def traced(network, count=1):
    learner = Learner(Predictor(network, 2), Batch.of(random_walks([30] * count)))
    return FusedEngine([learner], CPU).lane_groups[0].captured[0].shared


def test_a_trace_serves_other_seeds_and_sizes_and_no_other_constant():
    def scaled(factor):
        return nn.Sequential(nn.Linear(2, 2), Function(lambda x: x * factor))

    assert traced(Gru(2)) is traced(Gru(2), 3)
    assert traced(scaled(2.0)) is traced(scaled(2.0)) is not traced(scaled(3.0))


def test_other_buffers_and_frozen_weights_share_one_trace_and_one_check(monkeypatch):
    def learner(seed):
        torch.manual_seed(seed)
        predictor = Predictor(Reservoir(2), 2)
        predictor.units = torch.rand(6, 2)
        return Learner(predictor, Batch.of(random_walks([9], 2, seed)))

    assert_gradients_match(learner(0))
    monkeypatch.setattr(check, "_autograd", None)
    assert_gradients_match(learner(1))
    monkeypatch.undo()
    together, alone = ([learner(seed) for seed in range(9)] for _ in range(2))
    engine = FusedEngine(together, CPU)
    assert len({each.shared for group in engine.lane_groups for each in group.captured}) == 1
    for got, each in zip(engine.advance(3), alone, strict=True):
        assert got == pytest.approx(TorchEngine([each], CPU).advance(3)[0], rel=1e-4)


@pytest.mark.parametrize("kind", [Gru, Transformer, GruCell, TorchTransformer])
def test_other_amounts_of_data_need_no_trace_no_code_and_no_check(kind, monkeypatch):
    def use(lengths):
        predictor = Predictor(kind(2), 2, trains_as_used=True).eval()
        predictor.units = torch.rand(6, 2)
        learner = WindowLearner(predictor, Batch.of(random_walks(lengths)), STILL)
        [[loss]] = FusedEngine([learner], CPU).advance(1)
        assert loss == pytest.approx(learner.loss().item(), rel=1e-5)
        given = learner.batch.points
        torch.testing.assert_close(
            generate(predictor, given), predictor.generate(given), atol=1e-4, rtol=1e-4
        )

    use([31] * 9)
    for module, name in ((capture, "_trace"), (machine, "load"), (check, "_compare"), (generation, "_check")):
        monkeypatch.setattr(module, name, None)
    use([29] * 8 + [3] * 3)
    use([17] * 7)


class Switched(nn.Linear):
    def __init__(self, dim):
        super().__init__(dim, dim)
        self.register_buffer("gain", torch.tensor(2.0))
        self.register_buffer("switch", torch.tensor(1.0), persistent=False)

    def forward(self, x):
        y = super().forward(x) * self.gain
        return y.tanh() if self.switch > 0 and (self.training or self.gain > 0) else y


@pytest.mark.parametrize("branches", [False, True])
def test_a_new_engine_sees_the_present_buffers_and_frozen_weights(branches):
    learner = learner_for(Switched, [7])
    network = learner.predictor.network.train(not branches)
    for change in (
        lambda: None,
        lambda: network.gain.fill_(-3),
        lambda: network.bias.requires_grad_(False),
        lambda: network.bias.add_(1),
        lambda: network.switch.zero_(),
        lambda: network.bias.requires_grad_(True),
    ):
        change()
        assert_gradients_match(Learner(learner.predictor, learner.batch))


def test_one_program_generates_for_any_number_of_training_trajectories():
    model, programs = Predictor(Gru(2, 3), 2), []
    for count in (1, 40):  # each has a learned first state, which generating does not read
        model.set_trajectories(count)
        generate(model, torch.rand(2, 5, 2))
        programs.append(len(program._programs))
    assert programs[0] == programs[1]
