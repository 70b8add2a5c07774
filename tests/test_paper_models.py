"""The kinds of model in recent papers, on the fused engine."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from compiled import CPU, assert_gradients_match, learner_for
from paper_models import KINDS, Mixer
from torch import nn
from torch.distributions import Categorical, Normal

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.fused import FusedEngine, callbacks, dump, generate, program
from gil_lightning.engines.plain import TorchEngine
from gil_lightning.objectives.rollout import Rollout

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_match_float64_autograd(kind):
    assert_gradients_match(learner_for(KINDS[kind], [30, 17, 3]), 2e-4)


@pytest.mark.parametrize(
    "kind", ["learned_decay", "matrix_lstm", "long_convolution", "spectrum", "hamiltonian", "top_two"]
)
def test_it_is_fed_its_own_predictions(kind):
    learner = learner_for(KINDS[kind], [13, 5], objective=Rollout(0.4))
    assert_gradients_match(learner, 2e-4)
    model, given = learner.predictor, learner.batch.points
    torch.testing.assert_close(generate(model, given, 2), model.generate(given, 2), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("width", [4, 11, 21])
def test_wide_heads_without_a_softmax_match_autograd(width):
    """Its queries and keys meet in two products, and another product has no gradient."""

    class Wide(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.parts, self.out = nn.Linear(dim, 8 * width), nn.Linear(2 * width, dim)

        def forward(self, x):
            q, k, other, v = self.parts(x).unflatten(-1, (4, 2, width)).permute(2, 0, 3, 1, 4)
            scores = (q @ k.mT / width).tanh() * (q @ other.mT / width) + (other @ k.mT).detach().sigmoid()
            return self.out((scores.tril() @ v).transpose(1, 2).flatten(2) / 9)

    assert_gradients_match(learner_for(Wide, [35, 16, 3]), 2e-4)


def test_segment_sums_lose_no_digits_after_a_strong_decay():
    def decayed(m, h):
        rates = -F.softplus(m.gate(h)[..., 0]) - 1e5 * (torch.arange(h.shape[1]) == 2)
        sums = rates[..., None].expand(-1, -1, h.shape[1]).tril(-1).cumsum(-2)
        return sums.exp().tril() @ h

    assert_gradients_match(learner_for(lambda dim: Mixer(dim, decayed), [30, 17, 3]), 2e-4)


@pytest.mark.parametrize("in_columns", [False, True])
def test_a_first_state_that_all_trajectories_share_is_not_taken_for_a_matrix(in_columns):
    def recurrent(m, h):
        fixed, state, states = torch.linspace(-1, 1, 36).view(6, 6), m.vector.expand(len(h), -1), []
        for now in h.unbind(1):
            states.append(state := (now + ((m.matrix @ state.T).T if in_columns else state @ fixed)).tanh())
        return torch.stack(states, 1)

    assert_gradients_match(learner_for(lambda dim: Mixer(dim, recurrent), [9, 4]), 2e-4)


def test_a_guarded_expert_that_nothing_chose_agrees_with_torch():
    learner = learner_for(KINDS["guarded"], [30, 17, 3])
    learner.predictor.network.gate.bias.data[1] = -30
    assert_gradients_match(learner, 2e-4)


def test_complex_weights_take_torchs_steps():
    fused, plain = (
        learner_for(KINDS["ComplexWeights"], [30, 17, 3], plan=AdamPlan(clip=0.1)) for _ in range(2)
    )
    np.testing.assert_allclose(
        FusedEngine([fused], CPU).advance(20), TorchEngine([plain], CPU).advance(20), 1e-4
    )
    torch.testing.assert_close(fused.read(), plain.read(), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("size", [0, 1e-4, 30, 300])
def test_a_matrix_exponential_holds_at_any_size(size):
    learner = learner_for(KINDS["exponential"], [30, 17, 3])
    matrix = learner.predictor.network.matrix
    matrix.data = size * (matrix.data - matrix.data.T - torch.eye(6) / 100)
    learner.predictor.network.mix = lambda m, h: h @ torch.matrix_exp(m.matrix)
    assert_gradients_match(learner, 2e-3)


def test_what_is_raised_while_pytorch_is_called_is_not_lost(monkeypatch):
    def interrupted(*args):
        raise KeyboardInterrupt

    learner = learner_for(KINDS["spectrum"], [30, 17, 3])
    engine = FusedEngine([learner], CPU)
    learner.predictor.network.matrix.data[0] = float("nan")
    assert np.isnan(engine.advance(1)).all()
    monkeypatch.setattr(callbacks, "_packed", interrupted)
    learner.write(torch.rand_like(learner.read()), 1)
    with pytest.raises(KeyboardInterrupt):
        engine.advance(2)


class Drawing(nn.Module):
    """It predicts what `draw` returns for a tensor of zeros, for all steps at once or in a loop."""

    def __init__(self, draw, loops):
        super().__init__()
        self.draw, self.loops, self.zero = draw, loops, nn.Parameter(torch.zeros(()))

    def forward(self, x):
        y = x * 0 + self.zero
        return torch.stack(list(map(self.draw, y.unbind(1))), 1) if self.loops else self.draw(y)


DRAWS = {
    "randn_like": lambda y: y + torch.randn_like(y),
    "rand": lambda y: y + torch.rand(y.shape),
    "flat": lambda y: (
        y + torch.randn(y.numel()).view(y.shape) + torch.randn(y.shape[::-1]).permute(*range(y.ndim)[::-1])
    ),
    "zoneout": lambda y: y + torch.bernoulli(torch.full_like(y, 0.2)) + torch.randint_like(y, 1, 4),
    "rsample": lambda y: Normal(y, y + 0.5).rsample() + torch.normal(y, 2),
    "scores": lambda y: F.dropout(((y + 1) @ (y + 1).mT).tril(), 0.3) @ (y + 0.1),
    "complex": lambda y: (y + torch.randn_like(y + 0j)).imag + torch.rand(y.shape, dtype=torch.cfloat).real,
    "heavy": lambda y: (
        y + y.new_empty(y.shape).cauchy_(1, 2).atan() * y.new_empty(y.shape).log_normal_(0, 0.3)
    ),
    "geometric": lambda y: y + y.new_empty(y.shape).geometric_(0.6),
    "shared": lambda y: y + torch.randn(y.shape[1:]).tanh(),
    "permuted": lambda y: y + torch.tensor([0, 1.0])[torch.randperm(2)],
    "two_of_three": lambda y: (
        y + (y.flatten(0, -2)[:, :1] + torch.tensor([1, 3, 9])).multinomial(2).view(y.shape)
    ),
    "gumbel": lambda y: F.gumbel_softmax((y + 1) * torch.tensor([0, 1.0]), hard=True),
    "category": lambda y: y + F.one_hot(Categorical(logits=y + torch.tensor([0, 1.0])).sample(), 2),
}


@pytest.mark.parametrize(
    ("name", "loops"),
    [*((name, False) for name in DRAWS), *((name, True) for name in ("zoneout", "flat", "shared"))],
)
def test_noise_has_torchs_distribution_and_is_new_for_each_number(name, loops):
    """The loss is a mean square, whose spread between steps grows if any draws are shared."""
    learner = learner_for(lambda dim: Drawing(DRAWS[name], loops), [16] * 12, plan=AdamPlan(lr=1e-12))
    learner.batch.points[...] = torch.tensor([0.0, 0.3])
    got, want = (engine([replace(learner)], CPU).advance(150)[0] for engine in (FusedEngine, TorchEngine))
    assert got.mean() == pytest.approx(want.mean(), abs=0.5 * want.std())
    assert got.std() == pytest.approx(want.std(), rel=0.3)


class Masked(nn.Module):
    """Noise on a weight, which all trajectories share, and a dropout mask that all steps of one share."""

    def __init__(self, dim):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(dim))

    def forward(self, x):
        weight = self.weight + torch.randn_like(self.weight)
        return x * 0 + weight + F.dropout(torch.ones(len(x), 1, 2), 0.5, True)


def test_noise_is_shared_where_the_model_shares_it():
    model = learner_for(Masked).predictor
    model.network.weight.data.zero_()
    paths = torch.stack([generate(model, torch.zeros(40, 9, 2), seed=seed)[:, 1:] for seed in range(60)])
    noise = paths.amin(1, True)
    assert (paths == paths[:, :, :1]).all() and (paths - noise).round().unique().tolist() == [0, 2]
    assert noise.std() == pytest.approx(1, abs=0.25) and (paths - noise).mean() == pytest.approx(1, abs=0.1)


def test_noise_resumes_to_the_bit():
    whole, paused = (
        learner_for(lambda dim: Drawing(DRAWS["randn_like"], False), [16] * 12) for _ in range(2)
    )
    for learner, ends in ((whole, [9]), (paused, [4, 9])):
        for until in ends:
            FusedEngine([learner], CPU).advance(until)
    assert torch.equal(whole.read(), paused.read())


def test_a_setting_writes_out_the_graph_and_the_code(tmp_path, monkeypatch):
    monkeypatch.setenv(dump.VARIABLE, str(tmp_path / "dump"))
    monkeypatch.setattr(program, "_programs", {})
    FusedEngine([learner_for(KINDS["retention"], [30, 17, 3])], CPU)
    texts = {file.name.partition(".")[2]: file.read_text() for file in (tmp_path / "dump").iterdir()}
    assert "weight('network.qkv.weight')" in texts["graph.txt"] and "pairs_back(" in texts["kernels.txt"]
    assert "define void @run" in texts["ll"] and "run:" in texts["s"]
