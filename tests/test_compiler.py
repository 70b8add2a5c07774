"""Users' models on the fused engine: compiled rightly, or refused."""

import os
import random
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from compiled import CPU, assert_gradients_match, compiled_gradient, learner_for
from compositions import BINARY, LAGS, UNARY, Function, composition
from helpers import random_walks
from styles import STYLES, GruCell, TorchTransformer
from torch import nn

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner, Unsupported
from gil_lightning.engines.choice import start_engine
from gil_lightning.engines.fused import FusedEngine, derivative, generate, program
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.engines.plain import TorchEngine
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch
from gil_lightning.objectives.losses import loss_of
from gil_lightning.objectives.next_step import NextStep
from gil_lightning.objectives.rollout import Rollout

pytestmark = pytest.mark.slow

RAGGED = [32, 17, 3, 31, 1, 16]  # one more step would double the length that is traced
QUEUED = ("SelectiveSsm", "NestedState", "Tcn")  # they read several steps back


@pytest.mark.parametrize("style", STYLES)
def test_a_model_in_any_style_trains_and_generates(style):
    learner = learner_for(style, RAGGED, input_noise=0.1)
    assert_gradients_match(learner)
    assert_gradients_match(learner_for(style, [21], objective=Rollout(0.4, 9)), 1e-4)
    given = learner.batch.points[:, :12]
    torch.testing.assert_close(
        generate(learner.predictor, given, 2), learner.predictor.generate(given, 2), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("style", [each for each in STYLES if each.__name__ in QUEUED])
def test_a_window_sees_nothing_of_the_one_before_it_in_its_lane(style):
    learner = learner_for(style, [15, 9, 4, 1] + [3] * 30, objective=Rollout(0.4, 9))
    assert FusedEngine([learner], CPU).lane_groups[0].workspace.lanes is Lanes.QUEUES
    assert_gradients_match(learner, 1e-4)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GIL_COMPOSITIONS", 24))))
def test_random_compositions_match_float64_autograd(seed):
    rng = random.Random(seed)
    lengths = [rng.randint(1, 31) for _ in range(rng.choice([1, 3, 7, 17, 40]))]
    # A shift that leaves a single step looks like a loop's first, and such a model goes to torch.
    while max(lengths) - 1 in LAGS:
        lengths[0] += 1
    objective = Rollout(0.6) if seed % 4 == 3 and max(lengths) < 25 else NextStep()
    assert_gradients_match(
        learner_for(partial(composition, seed), lengths, rng.randint(1, 3), objective=objective), 2e-4
    )


def around(function, *parts, width=3):
    return lambda dim: nn.Sequential(nn.Linear(dim, width), Function(function, *parts), nn.Linear(width, dim))


def test_all_formulas_match():
    def everything(x):
        x = 3 * x
        pairs = [f(x, x.roll(1, -1).cos()) for f in BINARY]
        others = [
            x.floor() + x.round() + x % 0.7,
            x.sinh() / x.cosh(),
            x.std(-1, keepdim=True) * x.sign(),
            (40 * x).sin() / 40,
        ]
        return torch.stack([*(f(x) for f in UNARY), *pairs, *others]).mean(0)

    assert_gradients_match(learner_for(around(everything)))


@pytest.mark.parametrize(
    "loss",
    [
        "gaussian_nll",
        F.mse_loss,
        F.l1_loss,
        partial(F.huber_loss, delta=0.3),
        partial(F.smooth_l1_loss, reduction="sum"),
        partial(F.huber_loss, reduction="none", delta=0.3),
        lambda y, target: (y - target).norm(dim=-1).mean(),
        lambda y, target: (y - target).cosh().log(),
    ],
)
def test_any_loss_is_compiled(loss):
    objective, predictor = (
        Rollout(0.5) if loss == "gaussian_nll" else NextStep(),
        Predictor(nn.Linear(2, 2), 2),
    )
    objective.loss = loss_of(loss, 2)
    if objective.loss.needs_variance:
        predictor.add_variance()
    assert_gradients_match(Learner(predictor, Batch.of(random_walks([9, 4])), objective=objective))


class Resets(GruCell):
    """Only a long trajectory shows what it does."""

    def __init__(self, dim, at=30):
        super().__init__(dim)
        self.at = at

    def step(self, x, state):
        t, h = state or (0, None)
        y, h = super().step(x, h.detach() if t == self.at else h)
        return y, (t + 1, h)


@pytest.mark.parametrize(
    "kind",
    [
        around(lambda x: x / x.shape[1]),
        around(lambda x: x.tanh() if x.shape[1] > 20 else x),
        around(lambda x: x + torch.linspace(0, 1, x.shape[1])[:, None]),
        around(lambda x, norm: norm.eval()(x.mT).mT, nn.BatchNorm1d(3).eval()),
        partial(Resets, at=None),
        Resets,
    ],
)
def test_dependence_on_the_length_compiles_rightly(kind):
    for lengths in ([33, 5], [33, 5], [18], [3]):  # the second time, a short trace may do
        assert_gradients_match(learner_for(kind, lengths))


class Remembers(nn.Module):
    def __init__(self, dim, how):
        super().__init__()
        self.layer, self.how, self.calls, self.last, self.cache = nn.Linear(dim, dim), how, 0, 0.0, None
        self.register_buffer("seen", torch.zeros(()))
        self.closure = lambda x: self.layer(x)

    def forward(self, x):
        y = self.layer(x)
        if self.how == "calls":
            self.calls += 1
            return y * (self.calls < 1000)
        if self.how == "seen":
            self.seen += 1
        if self.how == "last":
            y = y + self.last
            self.last = y[:, -1:].detach()
        if self.how == "weight":
            self.layer.weight.data.clamp_(-5, 5)
        if self.how == "cache":
            self.cache = torch.ones(2) / 3 if self.cache is None else self.cache
            self.last = y.detach()
            return y * self.cache
        return self.closure(y) if self.how == "closure" else y


class Reversed(torch.autograd.Function):
    forward, backward = staticmethod(lambda _, x: x * 1), staticmethod(lambda _, d: -d)


class Untouched(torch.autograd.Function):
    forward, backward = staticmethod(lambda _, x: x), staticmethod(lambda _, d: d.clamp(-100, 100))


def hooked(dim):
    model = nn.Linear(dim, dim)
    model.weight.register_hook(lambda gradient: gradient.clamp(-100, 100))
    return model


def doubled_if_any(x):
    if (mask := x > 0).any():
        x = x.masked_fill(mask, 0) * 2
    return x


def powers(x, layer):
    """The weights have a recurrence of their own."""
    matrices = accumulate([layer.weight] * x.shape[1], lambda a, b: (a @ b).tanh())
    return torch.stack([now @ matrix for now, matrix in zip(x.unbind(1), matrices, strict=True)], 1)


HERE = r" \(test_compiler.py, line \d+\)"
REFUSED = {
    "uses lgamma" + HERE: around(lambda x: x.exp().lgamma()),
    "uses fft_rfft" + HERE: around(lambda x: torch.fft.irfft(torch.fft.rfft(x, dim=1), x.shape[1], 1)),
    "uses poisson" + HERE: around(lambda x: x + torch.poisson(x.abs())),
    "randn from a generator of its own" + HERE: around(
        lambda x: x + torch.randn(3, generator=torch.Generator())
    ),
    "branches on its data.*, in is_nonzero" + HERE: around(lambda x: x if x[0, 0, 0] > 0 else -x),
    "branches on its data, in any" + HERE: around(lambda x: x.clamp(max=50) if (x > 100).any() else x),
    "branches on its data, in any ": around(doubled_if_any),
    "branches on its data, in any.": around(lambda x: x + 1 if x.shape[1] > 9 and (x > -1e9).any() else x),
    "branches on its data, or": around(lambda x: x * (x > 0) if x.sum() > 0 else x * 0),
    "reads something different at every step": around(powers, nn.Linear(3, 3)),
    "mixes trajectories, in sum" + HERE: around(lambda x: x * x[x > 0].sum()),
    "into a tensor of torch.bool, in bernoulli_" + HERE: around(
        lambda x: x * torch.empty(x.shape, dtype=bool).bernoulli_()
    ),
    "through numpy.*" + HERE: around(lambda x: x + torch.from_numpy(np.sin(x.detach().numpy()))),
    "batch_norm, which mixes": around(lambda x, norm: norm(x.mT).mT, nn.BatchNorm1d(3)),
    "mixes trajectories, in mean" + HERE: around(lambda x: x - x.mean(0)),
    "by its place in the batch": around(lambda x: x * torch.arange(len(x))[:, None, None]),
    "looks at later steps": around(lambda x: x.flip(1)),
    "not causal, in scaled_dot_product_attention" + HERE: around(
        lambda x: F.scaled_dot_product_attention(x, x, x)
    ),
    "from Python or NumPy": around(lambda x: x * (random.random() < 2)),
    "weight that is torch.float64": lambda dim: nn.Linear(dim, dim).double(),
    "hook on its gradients": hooked,
    "uses Reversed, an autograd.Function.*" + HERE: around(Reversed.apply),
    "uses Untouched, an autograd.Function": around(Untouched.apply),
    "keeps .*_u from one call": lambda dim: nn.utils.parametrizations.spectral_norm(nn.Linear(dim, dim)),
    "keeps calls from": partial(Remembers, how="calls"),
    "keeps seen from": partial(Remembers, how="seen"),
    "keeps last from": partial(Remembers, how="last"),
    "changes a tensor through .data": partial(Remembers, how="weight"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_compiled_is_named_in_one_line(words):
    learner = learner_for(REFUSED[words])
    assert "\n" not in FusedEngine.refusal(learner)
    with pytest.raises(Unsupported, match=words):
        FusedEngine([learner], CPU)


@pytest.mark.parametrize("how", ["cache", "closure"])
def test_a_cache_or_a_closure_is_no_obstacle(how):
    learner = learner_for(partial(Remembers, how=how))
    loss, gradient = compiled_gradient(FusedEngine([learner], CPU))
    want = torch.autograd.grad(learner.loss(), [*learner.parameters.values()])
    torch.testing.assert_close(gradient, torch.cat([g.flatten() for g in want]))


def test_what_tracing_misses_is_caught_by_the_check_and_trains_on_torch():
    said = []
    name, _ = start_engine("auto", None, [learner_for(around(lambda x: x / len(x)))], CPU, said.append)
    assert name == "torch" and "its compiled" in said[0]


def test_a_fault_of_the_compiler_is_caught_even_behind_a_weight_of_zero(monkeypatch):
    monkeypatch.setitem(derivative.SLOPES, "sin", [lambda m, d, y, x: m("mul", d, 1.02)])
    monkeypatch.setattr(program, "_programs", {})
    learner = learner_for(around(torch.sin))
    learner.predictor.network[2].weight.data.zero_()
    with pytest.raises(Unsupported, match="gradient of 0.weight differs"):
        FusedEngine([learner], CPU)


def test_torchs_dropout_drops_its_share_anew_at_each_step():
    class Counts(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.unused = nn.Parameter(torch.ones(()))

        def forward(self, x):
            return F.dropout(x * 0 + 1, 0.25, self.training) + self.unused * 0

    learner = learner_for(Counts, [400] * 5)
    learner.batch.points.zero_()
    [losses] = FusedEngine([learner], CPU).advance(50)
    assert len(set(losses)) > 20 and losses.mean() == pytest.approx(0.75 / 0.75**2, rel=0.01)
    assert losses.std() == pytest.approx((0.25 * 0.75 / 4000) ** 0.5 / 0.75**2, rel=0.3)  # all independent


@pytest.mark.parametrize("objective", [NextStep(), Rollout(0.5)])
def test_the_gradient_follows_the_masks_of_torchs_dropout(objective):
    def smooth(dim):
        model = TorchTransformer(dim, dropout=0.3)
        model.encoder.layers[0].activation = torch.tanh
        return model

    learner = learner_for(smooth, objective=objective)
    [lane_group], weights = FusedEngine([learner], CPU).lane_groups, learner.read()[0]
    [(loss, gradient)] = lane_group.gradients([weights])
    assert abs(loss / lane_group.gradients([weights], is_random=False)[0][0] - 1) > 0.01
    for part in torch.arange(len(weights)).split([p.numel() for p in learner.parameters.values()]):
        step = torch.zeros_like(weights).index_copy(0, part, 0.01 * F.normalize(gradient[part], dim=0))
        up, down = (lane_group.gradients([weights + sign * step])[0][0] for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx(float(gradient @ step), rel=0.01, abs=1e-6)


@pytest.mark.parametrize(
    ("twice", "is_alike"),
    [
        (lambda y: [F.dropout(y, 0.5) for _ in range(2)], False),
        (lambda y: [F.scaled_dot_product_attention(y, y, y, None, 0.5, True) for _ in range(2)], False),
        (lambda y: [F.dropout(attention_weights(y), 0.5) @ y for _ in range(2)], False),
        (lambda y: [(kept := F.dropout(attention_weights(y), 0.5)) @ y, kept @ (2 * y) / 2], True),
    ],
)
def test_each_call_of_dropout_has_one_mask_of_its_own(twice, is_alike):
    learner = learner_for(
        lambda dim: Function(lambda x, f: torch.sub(*twice(f(x * 0))), nn.Linear(2, 2)), [99]
    )
    learner.batch.points.zero_()
    learner.plan = AdamPlan(lr=1e-12)
    got, want = (
        engine([replace(learner)], CPU).advance(60)[0].mean() for engine in (FusedEngine, TorchEngine)
    )
    assert got == pytest.approx(want, rel=0.2, abs=1e-12) and (got < 1e-12) == is_alike


def attention_weights(y):
    return (y @ y.mT + nn.Transformer.generate_square_subsequent_mask(y.shape[1])).softmax(-1)


class Late(nn.Module):
    """It changes a little, long after a short trace would have ended."""

    def __init__(self, dim, counts_in):
        super().__init__()
        self.out, self.counts_in = nn.Linear(dim, dim), counts_in

    def step(self, x, state):
        if self.counts_in == "itself":
            t = self.t = 0 if state is None else self.t + 1
        else:
            t = {"int": 0, "tensor": torch.zeros(())}[self.counts_in] if state is None else state + 1
        return self.out(x) * (1.0001 if t > 30 else 1), x if self.counts_in == "itself" else t


@pytest.mark.parametrize("counts_in", ["int", "tensor", "itself"])
def test_a_cell_that_counts_its_steps_is_traced_to_the_end(counts_in):
    assert_gradients_match(learner_for(partial(Late, counts_in=counts_in), [60]), 2e-6)
