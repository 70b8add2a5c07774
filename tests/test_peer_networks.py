"""Each network against its closed form, and a published result or a peer. `make peers` prints the figures."""

import copy
import os

import numpy as np
import pytest
import torch
from helpers import dataset_of, make_run, planned, predictor_of, share_of_still, trainer
from scipy.integrate import solve_ivp
from scipy.ndimage import gaussian_filter1d
from scipy.stats import entropy
from torch import nn

import gil_lightning as gil
from gil_lightning.analysis.dynamics import BoundingBox, dynamics_of
from gil_lightning.data.flows import lorenz
from gil_lightning.models.predictor import Predictor
from gil_lightning.training.trained import Layout, TrainedModel


def network(kind, **model):
    return predictor_of(make_run(kind, model)).double().requires_grad_(False)


def test_node_follows_its_field_as_scipy_does():
    model, start = network("node", latent=1), [1.0, -0.5]
    for p in model.parameters():
        p *= 3  # or the field is nearly constant
    field, times = model.network.f, np.arange(101) * 0.1
    want = solve_ivp(lambda _, z: field(torch.tensor(z)), (0, 10), [*start, 0], "DOP853", times, rtol=1e-11)
    apart = abs(model.generate(torch.tensor(start).expand(1, 101, 2))[0].numpy() - want.y[:2].T).max()
    print(f"\nnode: within {apart:.1e} of DOP853, on a path that spans {np.ptp(want.y[:2]):.2g}")
    assert apart < 1e-4 < 1 < np.ptp(want.y[:2])


@pytest.mark.parametrize("predict", ["next", "change"])
def test_plrnn_is_the_papers_map(predict):
    model = predictor_of(make_run("plrnn", {"latent": 3}, predict=predict)).double().requires_grad_(False)
    a, w2, h2, w1, h1 = (p.numpy() for p in model.parameters())
    path = [np.array([1, -0.5, 0, 0, 0])]
    for _ in range(30):
        path.append(np.diag(a) @ path[-1] + w1 @ np.maximum(0, w2 @ path[-1] + h2) + h1)
    want = np.array(path)[None, :, :2]
    np.testing.assert_allclose(model.generate(torch.tensor(want)), want, atol=1e-12)


def test_ssm_stays_bounded_far_from_any_data():
    model = network("ssm")
    out = model.network.out
    bound = out.weight.norm(dim=1) * out.in_features**0.5 + out.bias.abs()
    assert (model.generate(torch.full((1, 200, 2), 1e6).double())[0, 1:].abs() <= bound).all()


def trained_beside(kind, peer_of, steps=500):
    """Ours compiled, and the peer by torch's Adam from the same weights, on the same two trajectories."""
    (run,) = planned("data=cyclic", "data.steps=60", "n_seq=2", f"model={kind}")
    data, own = dataset_of(run), run.model.network(2, run.seed)
    peer = Predictor(peer_of(copy.deepcopy(own)), 2, "change")
    points = torch.tensor(np.array(data.scaled()), dtype=torch.float32)
    torch.testing.assert_close(peer(points), Predictor(own, 2, "change")(points), atol=1e-5, rtol=0)

    module = gil.Forecaster(own, "fused", steps, lr=0.01, schedule="cosine", predict="change")
    trainer(max_epochs=1).fit(module, gil.TrajectoryDataModule(data))
    adam = torch.optim.Adam(peer.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for _ in range(steps):
        adam.zero_grad()
        nn.functional.mse_loss(peer(points[:, :-1]), points[:, 1:]).backward()
        adam.step()
        schedule.step()
    ours, theirs = (
        share_of_still(m.follow, data) for m in (module.trained, TrainedModel(peer, Layout.of(data)))
    )
    print(f"\n{kind}: held-out DTW is {ours:.4f} of standing still; the peer's {theirs:.4f}")
    return ours, theirs


def test_node_learns_what_torchdiffeqs_adaptive_solver_and_adjoint_do():
    torchdiffeq = pytest.importorskip("torchdiffeq")

    class Peer(nn.Module):
        def __init__(self, node):
            super().__init__()
            self.f, self.times = node.f, torch.tensor([0, node.duration])

        def forward(self, x):
            field, weights = lambda _, z: self.f(z), tuple(self.parameters())
            path = torchdiffeq.odeint_adjoint(
                field, x, self.times, rtol=1e-6, atol=1e-7, adjoint_params=weights
            )
            return path[1] - x

    ours, theirs = trained_beside("node", Peer)
    assert ours == pytest.approx(theirs, rel=0.05) and ours < 0.5


def test_ssm_learns_what_mambapys_block_does():
    mamba = pytest.importorskip("mambapy.mamba")

    def peer_of(ssm):
        stack = mamba.Mamba(mamba.MambaConfig(d_model=20, n_layers=1, d_state=4, expand_factor=1))
        weights = {
            "in_proj.weight": ssm.up.weight,
            "conv1d.weight": ssm.taps.T[:, None],
            "conv1d.bias": ssm.bias,
            "x_proj.weight": ssm.select.weight,
            "dt_proj.weight": ssm.delta.weight,
            "dt_proj.bias": ssm.delta.bias,
            "A_log": ssm.log_a.T,
            "D": ssm.d,
            "out_proj.weight": ssm.down.weight,
        }
        stack.layers[0].mixer.load_state_dict(weights)
        return nn.Sequential(ssm.embed, stack, ssm.last_norm, ssm.out)

    ours, theirs = trained_beside("ssm", peer_of)
    assert ours == pytest.approx(theirs, rel=0.05) and ours < 0.5


def lorenz_path(seed):
    """100,000 points, 0.01 apart, after 1,000 that lead onto the attractor."""
    start, times = np.random.default_rng(seed).normal(size=3), np.arange(101_001) * 0.01
    limits = {"rtol": 1e-8, "atol": 1e-8}
    return solve_ivp(
        lambda _, x: lorenz(x, 10, 28, 8 / 3), times[[0, -1]], start, "LSODA", times, **limits
    ).y.T[1000:]


def hess_scores(path, truth):
    """Their measures: the divergence of visits to 30 bins a side, and the Hellinger distance of spectra."""
    limits = np.c_[truth.min(0) - 0.1, truth.max(0) + 0.1]
    visits = [np.histogramdd(each, 30, limits)[0].ravel() + 1e-5 for each in (truth, path)]
    power = [abs(np.fft.rfft(each - each.mean(0), axis=0)) ** 2 for each in (truth, path)]
    true_root, root = (np.sqrt(gaussian_filter1d(each / each.sum(0), 20, axis=0)) for each in power)
    return entropy(*visits), np.linalg.norm(true_root - root, axis=0).mean() / 2**0.5


@pytest.mark.skipif(not os.environ.get("GIL_PEERS"), reason="takes minutes: make peers")
def test_plrnn_recovers_lorenzs_published_exponents_and_its_attractor():
    """Hess et al.'s benchmark: standardised data with 5% noise, in stretches of 200 steps."""
    paths = np.array([lorenz_path(0), lorenz_path(1)])
    train, truth = (paths - paths[0].mean(0)) / paths[0].std(0)
    noisy = train + 0.05 * np.random.default_rng(0).normal(size=train.shape)
    stretches = [noisy[first : first + 201] for first in range(0, 100_000, 200)]
    data, found = gil.TrajectoryDataModule(stretches, n_seq="all", scale="none"), []
    for seed in range(5):
        forced = {"kind": "rollout", "forcing": 0.15}
        module = gil.Forecaster("plrnn", "fused", 5000, forced, seed, lr=0.01, schedule="cosine")
        trainer(max_epochs=1).fit(module, data)
        with dynamics_of(module.trained, "plrnn") as dynamics:
            exponents = dynamics.exponents(BoundingBox(truth), truth[::10_000, None], 3, 10_000, None) / 0.01
        found.append([*hess_scores(module.generate(truth[:1], len(truth) - 1)[0], truth), *exponents])
    (scores, exponents), chance = np.split(np.median(found, 0), [2]), np.array(hess_scores(train, truth))
    print(f"\nplrnn: exponents {exponents.round(3)}; published 0.906, 0 and -14.57")
    print(f"plrnn: divergence and distance of spectra {scores.round(3)}; another true path {chance.round(3)}")
    np.testing.assert_allclose(exponents[:2], [0.906, 0], atol=0.09)
    assert exponents.sum() < 0 and (scores < 3 * chance).all()
