"""arx, narx and nlss, and the `prepare` hook that the last two use."""

import numpy as np
import pytest
import torch
from helpers import fitted, make_run
from scipy.signal import lfilter
from torch import nn

import gil_lightning as gil
from gil_lightning.data.arrays import from_paths
from gil_lightning.data.sampling import Sampling
from gil_lightning.models.narx import Narx
from gil_lightning.models.predictor import Predictor
from gil_lightning.utils.errors import UserError


def driven(count=6, points=200, cubic=0.0):
    """A second-order system, of which the position and the input are seen."""
    paths = np.random.default_rng(0).uniform(-1, 1, (count, points, 2))
    paths[:, :2, 0] *= 0.3
    for t in range(1, points - 1):
        (y, u), before = paths[:, t].T, paths[:, t - 1, 0]
        paths[:, t + 1, 0] = 1.5 * y - 0.7 * before + 0.2 * u - cubic * y**3
    return paths


def trained(model, data, **settings):
    module = gil.Forecaster(model, recipe="fit", **settings)
    module.use(data)
    module.configure_optimizers()
    while not module.is_trained:
        module.advance(module.total_steps)
    return module


def error(model, data):
    truth = np.array(data.truth)
    return (model.follow(truth, data.context) - truth[..., :1]).std() / truth[..., 0].std()


@pytest.mark.parametrize("lags", [2, 8])
def test_arx_is_exact_on_a_linear_system_from_two_points(lags):
    data = from_paths(driven(), Sampling(n_seq=4, context=2), inputs=1)
    assert error(fitted(make_run("arx", {"lags": lags}), data), data) < 1e-5


def test_arx_refuses_more_lags_than_points():
    with pytest.raises(UserError, match=r"model\.lags=8 is not allowed"):
        fitted(make_run("arx"), from_paths(driven(points=6), Sampling(n_seq=4), inputs=1))


@pytest.mark.slow
def test_narx_compiles_and_learns_what_arx_cannot_from_a_short_context():
    data = from_paths(driven(cubic=0.3), Sampling(n_seq=4, context=2), inputs=1)
    module = trained({"kind": "narx", "lags": 4}, data, engine="fused", epochs=1500)
    assert error(module.trained, data) < 0.01
    assert error(fitted(make_run("arx"), data), data) > 0.1


@pytest.mark.parametrize("lags", [1, 2, 5, 12])
def test_narx_steps_as_it_runs_forward(lags):
    paths = torch.tensor(driven(3, 9))
    (net := Narx(2, lags)).prepare(list(paths), 1, 2)
    state, ys = None, []
    for x in paths.float().unbind(1):
        y, state = net.step(x, state)
        ys.append(y)
    torch.testing.assert_close(torch.stack(ys, 1), net(paths.float()))


def test_narx_sees_the_velocity_of_a_finely_sampled_signal_at_unit_scale():
    t = torch.arange(20_000.0).double() / 1000
    path = (t.sin() + (2.7 * t).sin())[:, None]
    (net := Narx(1, 4)).prepare([path], 1, 4)
    seen = []
    net.hidden.register_forward_pre_hook(lambda _, given: seen.append(given[0][0, 4:]))
    net(path[None].float())
    np.testing.assert_allclose(seen[0].std(0)[:2], [1, 0.5**0.5], atol=0.02)
    assert seen[0].abs().max() < 5


def test_narx_stays_finite_on_a_column_that_never_moves():
    path = torch.tensor(np.c_[0.9 ** np.arange(30), np.zeros(30)])
    (net := Narx(2)).prepare([path], 2, 1)
    made = Predictor(net, 2).generate(path[None])[0]
    np.testing.assert_allclose(made, path, atol=1e-3)


def test_a_users_model_is_shown_the_training_paths_and_keeps_its_units():
    class Centred(nn.Linear):
        def prepare(self, paths, dim, context):
            self.shown = (torch.stack(paths), dim, context)

    data = from_paths(driven(points=20), Sampling(n_seq=4, context=2), inputs=1)
    module = trained(net := Centred(2, 2), data, engine="torch", epochs=2)
    np.testing.assert_allclose(net.shown[0], data.scaled(), atol=1e-6)
    assert net.shown[1:] == (1, 2)
    assert torch.equal(module.predictor.seen(x := torch.randn(3, 2)), x)


def test_a_forecaster_shifts_its_inputs_as_its_data_did():
    paths = driven()
    paths[:, 1:, 1] = paths[:, :-1, 1].copy()  # each input beside the point that it led to
    module = trained("arx", from_paths(paths, Sampling(n_seq=4, context=2), inputs=1, shift_inputs=True))
    np.testing.assert_allclose(
        module.generate(paths[:, :2, :1], 150, paths[..., 1:]), paths[:, :152, :1], atol=1e-4
    )


def test_narx_without_levels_moves_alike_from_anywhere():
    paths = torch.tensor(driven(3, 40))
    (net := Narx(2, 4, levels=False)).prepare(list(paths), 1, 4)
    moved = paths + torch.tensor([0.5, 0])
    torch.testing.assert_close(net(moved.float()), net(paths.float()), atol=1e-4, rtol=0)
    assert not torch.allclose(net(paths.float() + 0.5), net(paths.float()), atol=0.01)


@pytest.mark.slow
def test_nlss_finds_a_hidden_state_from_the_context_and_saturates():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(6, 25)).repeat(8, 1)
    y = lfilter([0, 0.04], [1, -1.6, 0.64], u).clip(max=0.5)  # two tanks, and a sensor that clips
    paths = np.stack([y + rng.normal(0, 0.003, y.shape) * (y < 0.5), u], 2)[:, 50:]
    data = from_paths(paths, Sampling(n_seq=4, context=20), inputs=1)
    module = trained({"kind": "nlss", "saturates": "high"}, data, engine="fused", epochs=3000)
    assert error(module.trained, data) < 0.05 < 0.2 < error(fitted(make_run("arx"), data), data)
    assert module.trained.follow(np.array(data.truth), 20).max() == pytest.approx(0.5)
