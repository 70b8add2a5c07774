"""The packed engine against the torch engine, on the CPU. test_gpu.py repeats some of it on a GPU."""

import numpy as np
import pytest
import torch
from helpers import outcome, planned, trained
from packing import CPU, NETWORKS, TASKS, Attention, difference_from_torch, learners_of, ours
from torch import nn

from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner, Unsupported
from gil_lightning.engines.packed import PackedEngine
from gil_lightning.engines.packed.pack import Pack
from gil_lightning.engines.plain import TorchEngine
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", NETWORKS)
def test_a_pack_matches_torch_run_for_run(name, task):
    assert difference_from_torch(name, task) < 1e-3


def test_a_packed_sweep_matches_torch(tmp_path):
    args = "model=transformer p_drop=0,0.3 n_seq=2 epochs=4,6 data.steps=6 validations=2 n_eval=2"
    runs = planned(*args.split())
    for packed, alone in zip(*(trained(tmp_path / e, runs, e) for e in ("packed", "torch")), strict=True):
        assert outcome(packed)["dtw"] == pytest.approx(outcome(alone)["dtw"], rel=1e-3)
        assert outcome(packed)["engine"] == "packed"


def test_runs_share_a_pack_where_only_their_tensors_differ():
    assert len(PackedEngine(learners_of(NETWORKS["Cell"]), CPU).packs) == 1
    assert len(PackedEngine(learners_of(NETWORKS["Whole"]), CPU).packs) == 3  # its plain tensor is a constant


@pytest.mark.parametrize("name", ["rnn", "transformer", "Cell", "Attention"])
def test_a_step_never_leaves_its_device(name):
    """The meta device holds no numbers to read back, and refuses to mix with the CPU's tensors."""
    pack = Pack(learners_of(NETWORKS[name], **TASKS["rollout"]), torch.device("meta"))
    pack.eager_step()
    assert all(part.is_meta for part in pack.derivatives())


@pytest.mark.parametrize("kind", ["rnn", "transformer"])
def test_a_diverging_run_leaves_the_others_untouched(kind):
    poisoned = learners_of(ours(kind))
    poisoned[1].predictor.network.out.weight.data[0, 0] = torch.nan
    clean, got = (PackedEngine(each, CPU).advance(5) for each in (learners_of(ours(kind)), poisoned))
    assert np.isnan(got[1]).all() and all(map(np.array_equal, clean[::2], got[::2]))


def test_own_dropout_depends_on_no_neighbour_and_resumes():
    together, apart = (learners_of(lambda dim: Attention(dim, 0.3)) for _ in range(2))
    whole = PackedEngine(together, CPU).advance(5)[1]
    first = PackedEngine(apart[1:2], CPU).advance(2)[0]
    rest = PackedEngine(apart, CPU).advance(5)[1]
    assert [*first, *rest] == pytest.approx(whole, rel=1e-5)
    assert abs(PackedEngine(learners_of(Attention), CPU).advance(1)[1][0] / whole[0] - 1) > 1e-3


class Doing(nn.Linear):
    def __init__(self, dim, act):
        super().__init__(dim, dim)
        self.act, self.calls = act, 0
        self.register_buffer("mean", torch.zeros(dim))

    def forward(self, x):
        return self.act(self, super().forward(x))


@pytest.mark.parametrize(
    "draw",
    [
        lambda y: nn.functional.dropout(y, 0.7),
        lambda y: nn.functional.dropout(y, 0.5) - nn.functional.dropout(y, 0.5),
        lambda y: y + torch.randn_like(y),
        lambda y: y + torch.rand(y.shape),
        lambda y: torch.normal(y, 2.0) + torch.empty_like(y).uniform_(-3, 1),
        lambda y: y + torch.bernoulli(y.detach().sigmoid()) + torch.empty_like(y).exponential_(2),
    ],
)
def test_own_draws_have_the_distribution_of_torchs(draw):
    def losses(engine):
        network = Doing(2, lambda self, y: draw(y))
        network.weight.data, network.bias.data = torch.eye(2), torch.ones(2)
        learner = Learner(Predictor(network, 2), Batch.of([np.zeros((2001, 2))] * 4), AdamPlan(lr=1e-9))
        return engine([learner], CPU).advance(4)[0]

    got = losses(PackedEngine)
    assert got.mean() == pytest.approx(losses(TorchEngine).mean(), rel=0.03) and got.std() > 1e-5


class Reversed(torch.autograd.Function):
    forward, backward = staticmethod(lambda _, x: x.view_as(x)), staticmethod(lambda _, d: -d)


def test_a_custom_backward_a_changed_global_and_gradients_at_zero_are_followed():
    def act(self, y):
        zero = y - y.detach()
        at_zero = zero.std(-1, keepdim=True) + zero.norm(3, -1, keepdim=True) + zero.abs() ** (2 + y * y)
        return Reversed.apply(y) * settings["gain"] + at_zero

    for gain in (1.0, 5.0):
        settings = {"gain": gain}
        got, want = (
            e(learners_of(lambda dim: Doing(dim, act)), CPU).advance(5) for e in (PackedEngine, TorchEngine)
        )
        np.testing.assert_allclose(np.concatenate(got), np.concatenate(want), rtol=1e-4)


def test_weights_that_a_copy_would_lose_are_refused():
    hooked, closed = (learners_of(lambda dim: Doing(dim, lambda self, y: y))[0] for _ in range(2))
    hooked.predictor.network.weight.register_hook(torch.neg)
    closed.predictor.network.act = lambda self, y: y + closed.predictor.network.bias
    assert "hook" in PackedEngine.refusal(hooked) and "closure" in PackedEngine.refusal(closed)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda self, y: y if y.abs().max() < 100 else y / 2, "depends on a tensor's values"),
        (lambda self, y: y + 0 * y[y > 0].sum(), "depends on a tensor's values"),
        (lambda self, y: y - self.mean.lerp_(y.detach().mean((0, 1)), 0.1), "keeps mean from one call"),
        (lambda self, y: setattr(self, "calls", self.calls + 1) or y, "keeps calls from one call"),
        (lambda self, y: y + np.random.default_rng().normal(), "other arithmetic at each call"),
        (lambda self, y: y + torch.randn(2), "that its trajectories share"),
        (lambda self, y: y + torch.poisson(y.detach().abs()), "draws by poisson"),
        (lambda self, y: y + torch.arange(len(y))[:, None, None], "the rest of the batch"),
        (lambda self, y: y + torch.tensor(y.detach().numpy()).sin(), "differs from autograd's"),
    ],
)
def test_what_a_pack_would_get_wrong_is_refused(act, words):
    learners = learners_of(lambda dim: Doing(dim, act))
    assert words in PackedEngine.refusal(learners[1])
    with pytest.raises(Unsupported, match=words):
        PackedEngine(learners, CPU)
    assert learners[1].predictor.network.calls == 0
