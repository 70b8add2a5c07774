"""The setting `loss`: ours and a user's own, on both engines and under both recipes."""

import numpy as np
import pytest
import torch
from test_fit import CLEAN, MLP, dataset, error, fitted
from torch import nn
from torch.nn import functional

from gil_lightning.objectives.losses import loss_of

PREDICTION, TARGET = 2 * torch.randn(2, 3, 4, 2, generator=torch.Generator().manual_seed(0))


def quartic(prediction, target):
    return ((prediction - target) ** 4).mean()


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        ("mse", functional.mse_loss),
        ("mae", functional.l1_loss),
        ("huber", functional.huber_loss),
        (functional.l1_loss, functional.l1_loss),
        (nn.HuberLoss(reduction="none"), functional.huber_loss),
        ("test_losses.quartic", quartic),
        (lambda a, b: (a - b).norm(dim=-1), lambda a, b: (a - b).norm(dim=-1).mean()),
    ],
)
def test_a_loss_is_torchs(loss, reference):
    errors = loss_of(loss, 2)(PREDICTION, TARGET)
    assert errors.shape == TARGET.shape and errors.mean() == pytest.approx(reference(PREDICTION, TARGET))


def test_gaussian_nll_is_torchs():
    errors = loss_of("gaussian_nll", 2)(torch.cat([PREDICTION, TARGET], -1), TARGET)
    assert errors.mean() == pytest.approx(functional.gaussian_nll_loss(PREDICTION, TARGET, TARGET.exp()))


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda a, b: 1.0, "must return a tensor"),
        (lambda a, b: (a - b).detach(), "must return a tensor"),
        (lambda a, b: (a - b).square().mean().sqrt(), "no mean or sum"),
        (lambda a, b: (a - b).diff(dim=1).square().mean(), "its own target"),
        (lambda a: a, "argument"),
        ("test_losses.absent", "absent"),
    ],
)
def test_a_loss_that_cannot_serve_is_refused(loss, words):
    with pytest.raises(ValueError, match=words):
        loss_of(loss, 2)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["mae", "huber", "gaussian_nll", quartic, functional.smooth_l1_loss])
def test_a_loss_compiles(loss):
    fused, plain, usual = (
        fitted(MLP, CLEAN, recipe="paper", epochs=20, lr=0.01, engine=engine, loss=each).history.loss
        for engine, each in (("fused", loss), ("torch", loss), ("torch", "mse"))
    )
    assert fused == pytest.approx(plain, rel=1e-3) and fused != pytest.approx(usual, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["mae", "huber", "gaussian_nll", functional.mse_loss])
def test_fit_takes_any_loss(loss):
    assert error(fitted(MLP, CLEAN, loss=loss), CLEAN) < 0.03


@pytest.mark.slow
def test_a_model_twice_as_wide_learns_where_the_noise_is():
    rng, x = np.random.default_rng(0), [np.zeros((320, 1))]
    for _ in range(100):
        x.append(0.5 * x[-1] + rng.normal(size=(320, 1)) * np.exp(0.3 * x[-1] - 1))
    paths, model = np.stack(x, 1), nn.Linear(1, 2)
    settings = {"recipe": "paper", "epochs": 1500, "lr": 0.02, "schedule": "cosine"}
    module = fitted(model, dataset(paths, paths), loss="gaussian_nll", **settings)
    assert model.weight.flatten().tolist() == pytest.approx([0.5, 0.6], abs=0.06)
    assert module.generate([[1.0]], 3).shape == (1, 4, 1)
