"""The methods that are fitted without gradients."""

import numpy as np
import pytest
import torch
from helpers import dataset_of, fitted, make_run, planned

from gil_lightning.data.arrays import from_paths
from gil_lightning.data.sampling import Sampling
from gil_lightning.models.gp import Gp
from gil_lightning.scores import mean_dtw
from gil_lightning.utils.errors import UserError

pytestmark = pytest.mark.slow

KINDS = ["arx", "nearest", "esn", "sindy", "nvar", "gp"]


def fit(*args):
    (run,) = planned(*args)
    return fitted(run, data := dataset_of(run)), data


def score(model, data):
    """Held-out DTW, as a share of standing still."""
    still = mean_dtw(lambda given, _: given[..., : data.dim], data, data.truth)
    return mean_dtw(model.follow, data, data.truth) / still


def test_nearest_retraces_a_training_path():
    model, data = fit("model=nearest", "n_seq=2")
    np.testing.assert_allclose(model.follow(data.train[1][None], 1)[0], data.train[1], atol=1e-9)


def test_sindy_recovers_the_equation():
    net = fit("model=sindy", "n_seq=3", "data.alpha=-2")[0].predictor.network
    terms = dict(zip(map(tuple, net.powers.tolist()), net.coefficients / 0.1, strict=True))
    np.testing.assert_allclose([terms[1, 0], terms[0, 1]], [[-2, 0], [0, -1]], atol=0.01)
    assert net.coefficients.count_nonzero() == 2


def test_under_noise_the_weak_form_finds_duffings_equation():
    args = "data=duffing", "data.noise=0.05", "n_seq=8", "data.horizon=1"
    model, data = fit("model=sindy", *args)
    found, true = model.predictor.network.coefficients / data.dt, np.zeros((10, 2))
    true[2, 0], true[[1, 2, 6], 1] = 1, [1, -0.5, -1]  # y; and x, y and x³
    np.testing.assert_allclose(found, true, atol=0.05)
    pointwise = fit("model=sindy", "model.window=1", *args)[0].predictor.network.coefficients / data.dt
    assert np.abs(pointwise.numpy() - true).max() > 2 * np.abs(found.numpy() - true).max()


@pytest.mark.parametrize("scale", ["none", "per_axis"])
def test_sindys_harmonics_are_in_the_datas_units(scale):
    assert (
        score(*fit("model=sindy", "model.harmonics=1", "data=pendulum", f"data.scale={scale}", "n_seq=3"))
        < 1e-3
    )


@pytest.mark.parametrize("kind", ["esn", "nvar", "gp"])
def test_it_learns_a_linear_flow(kind):
    assert score(*fit(f"model={kind}", "n_seq=10")) < 0.02


@pytest.mark.parametrize("context", [1, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_inputs_are_used_as_given_and_never_predicted(kind, context):
    """They are white noise, so a model that forecast them would be lost."""
    paths = np.random.default_rng(0).uniform(-1, 1, (12, 81, 2))
    for t in range(80):
        paths[:, t + 1, 0] = 0.8 * paths[:, t, 0] + 0.2 * paths[:, t, 1]
    data = from_paths(paths, Sampling(n_seq=8, context=context), inputs=1)
    model, truth = fitted(make_run(kind), data), np.array(data.truth)
    assert model.predictor.step(torch.zeros(3, 2).double(), None)[0].shape == (3, 1)
    error = (model.follow(truth, context) - truth[..., :1])[:, context:].std() / truth[..., 0].std()
    assert error < (0.2 if kind == "nearest" else 0.01)


@pytest.mark.parametrize(
    ("model", "learns"), [("esn", True), ("nvar", True), ("gp", True), ("gp model.delays=1", False)]
)
def test_one_coordinate_is_enough_for_a_method_with_a_memory(model, learns):
    args = f"model={model} data=cyclic +data.observe=[0] context=10 n_seq=5".split()
    assert (score(*fit(*args)) < 0.1) == learns


def test_past_its_limit_gp_is_still_fitted_to_every_point():
    x = torch.rand(4000, 1, generator=torch.Generator().manual_seed(0)).double() * 6
    noise = 0.1 * torch.randn(4000, 1, generator=torch.Generator().manual_seed(1))
    (gp := Gp(1, points=40)).fit(list(torch.stack([x, x + x.sin() + noise], 1)), 1)
    assert len(gp.regressions[0].support) == 40
    assert (gp.step(x, None)[0] - x - x.sin()).std() < 0.01  # 40 points alone leave about 0.04


@pytest.mark.parametrize("kind", ["nvar", "gp"])
def test_a_column_that_never_moves_stays(kind):
    path = np.c_[0.9 ** np.arange(30), np.full(30, 7.0)]
    model = fitted(make_run(kind), from_paths([path], Sampling()))
    np.testing.assert_allclose(model.follow(path[None], 1)[0], path, atol=0.01)


def test_what_is_too_large_is_refused(cli):
    assert "terms on 2 columns" in cli("model=nvar", "model.delays=32", "model.degree=7", status=2)
    with pytest.raises(UserError, match="no trajectory has over 4 points"):
        fit("model=nvar", "model.delays=4", "data.steps=3")
