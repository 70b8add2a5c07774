"""Fixed points, exponents and flows."""

import numpy as np
import pytest
import torch
from helpers import ROOT, make_run, planned, predictor_of, trained
from torch import nn

from gil_lightning import load_run
from gil_lightning.analysis.dynamics import BoundingBox, dynamics_of, spread_over
from gil_lightning.data.flows import duffing, lorenz
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.runge_kutta import runge_kutta
from gil_lightning.study import trajectory_run
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils.errors import UserError

WELLS = [[-1, 0], [0, 0], [1, 0]]


def model_of(network, dim=2, centre=0.0, size=1.0):
    layout = Layout(list("xyz")[:dim], [centre] * dim, [size] * dim, 100, [], 1, 1.0)
    return TrainedModel(network if isinstance(network, Predictor) else Predictor(network, dim), layout)


class Equation(nn.Module):
    """The true one, in a model's units."""

    def __init__(self, function, dt, centre=0.0, size=1.0):
        super().__init__()
        self.dt, self.slope = dt, lambda x: np.array([function(row * size + centre) for row in x]) / size

    def step(self, x, state):
        return x + torch.tensor(runge_kutta(self.slope, x.numpy(), self.dt)), None


def fixed_points(model, points):
    with dynamics_of(model, "it") as dynamics:
        return dynamics.fixed_points(box := BoundingBox(np.array(points)), spread_over(box, np.array(points)))


def exponents(model, starts, count=None, steps=300):
    with dynamics_of(model, "it") as dynamics:
        return dynamics.exponents(
            BoundingBox(np.array(starts)), np.array(starts)[:, None], count, steps, None
        )


@pytest.mark.parametrize(("damping", "stable"), [(0.5, [True, False, True]), (-0.5, [False] * 3)])
def test_duffing_has_two_wells_and_a_saddle(damping, stable):
    model = model_of(Equation(lambda x: duffing(x, damping), 0.1, 0.3, 2.0), 2, 0.3, 2.0)
    points, found = fixed_points(model, [[-2.0, -2], [2, 2]])
    np.testing.assert_allclose(points, WELLS, atol=1e-8)
    assert found.tolist() == stable


@pytest.mark.slow
def test_lorenz_has_its_exponents_and_three_unstable_points():
    model = model_of(Equation(lambda x: lorenz(x, 10, 28, 8 / 3), 0.02, 10.0, 20.0), 3, 10.0, 20.0)
    starts = [[1.0, 2, 30], [-5, 1, 20], [9, 9, 9], [-9, -3, 35]]
    np.testing.assert_allclose(exponents(model, starts, steps=6000) / 0.02, [0.906, 0, -14.57], atol=0.05)
    points, stable = fixed_points(model, [[-20.0, -25, 2], [20, 25, 48]])
    np.testing.assert_allclose(points, [[-(72**0.5)] * 2 + [27], [0, 0, 0], [72**0.5] * 2 + [27]], atol=1e-6)
    assert not stable.any()


class Lagged(nn.Module):
    """x' = 1 + a x + b (the point before), whose multipliers are the roots of m² = a m + b."""

    def __init__(self, a, b):
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([a, b]))


class LaggedForward(Lagged):
    def forward(self, x):
        return 1 + self.weights[0] * x + self.weights[1] * torch.cat([x[:, :1], x[:, :-1]], 1)


class LaggedStep(Lagged):
    def step(self, x, state):
        state = state or {"before": torch.zeros(1, len(x), 1), "one": torch.ones(()), "name": "lagged"}
        y = state["one"] + self.weights[0] * x + self.weights[1] * state["before"][0]
        state["before"].copy_(x[None])
        return y, state


@pytest.mark.parametrize("kind", [LaggedForward, LaggedStep])
def test_the_state_counts_however_a_model_keeps_it(kind):
    model = model_of(kind(0.3, 0.4), 1)
    np.testing.assert_allclose(exponents(model, [[0.0], [5]], count=2), np.log([0.8, 0.5]), atol=1e-4)
    points, stable = fixed_points(model, [[0.0], [5]])
    assert points.ravel() == pytest.approx([1 / 0.3]) and stable.all()
    assert model.predictor.like.dtype == torch.get_default_dtype() == torch.float32

    swinging = model_of(kind(0.3, -1.2), 1)  # stable, if the point before were held
    assert fixed_points(swinging, [[0.0], [1]])[1].tolist() == [False]
    with pytest.raises(UserError, match="runs away"):
        exponents(swinging, [[0.0], [1]])


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm", "mlp", "plrnn"])
def test_a_network_comes_to_rest_at_its_stable_point(kind):
    model = model_of(predictor_of(make_run(kind)))
    points, stable = fixed_points(model, [[-2.0, -2], [2, 2]])
    np.testing.assert_allclose(points[stable], model.generate([1, 1], 400)[:, -1], atol=1e-5)
    assert -5 < exponents(model, [[1.0, 1], [0, 0]])[0] < -0.01


@pytest.mark.parametrize(
    ("kind", "model", "words"),
    [
        ("transformer", {}, "no state of fixed size"),
        ("transformer", {"window": 3}, "no state of fixed size"),
        ("transformer", {"window": 3, "position": "trajectory"}, "different steps from the same state"),
        ("nearest", {}, "no derivative"),
    ],
)
def test_other_models_are_refused(kind, model, words):
    with pytest.raises(UserError, match=words):
        fixed_points(model_of(predictor_of(make_run(kind, model))), [[0.0, 0], [1, 1]])


def folder_of(study, *args):
    return trained(study, planned(*args), "direct")[0]


@pytest.mark.slow
def test_a_run_answers_in_the_datas_units_and_time(tmp_path):
    folder = folder_of(
        tmp_path, "model=nvar", "model.delays=1", "data=duffing", "data.scale=per_axis", "n_seq=6"
    )
    run, flow = load_run(folder.path), folder.read_arrays("flow")
    table = run.fixed_points()
    assert list(table) == ["x", "y", "stable"] and table.stable.tolist() == [True, False, True]
    for points in (table[["x", "y"]], flow["fixed_points"], flow["true_fixed_points"]):
        np.testing.assert_allclose(points, WELLS, atol=0.01)
    assert flow["stable"].tolist() == flow["true_stable"].tolist() == [True, False, True]
    np.testing.assert_allclose(run.lyapunov(steps=1000), [-0.25, -0.25], atol=0.02)
    assert np.ptp(flow["grid"][0, :, 1]) == np.ptp(flow["grid"][:, 0, 0]) == 0
    np.testing.assert_allclose(flow["true"][..., 0], 0.1 * flow["grid"][..., 1], atol=0.1)
    assert np.median(abs(flow["learned"] - flow["true"])) < 1e-3


def test_a_flow_says_whether_the_model_has_a_memory(tmp_path):
    for delays in (1, 2):
        flow = folder_of(tmp_path, "model=nvar", f"model.delays={delays}").read_arrays("flow")
        assert flow["memory"] == (delays == 2)


def test_inputs_are_held_or_followed(tmp_path):
    folder = folder_of(tmp_path, "model=sindy", "data=forced_duffing", "n_seq=3", "data.horizon=1")
    run = load_run(folder.path)
    np.testing.assert_allclose(run.fixed_points([0.2]).x, np.sort(np.roots([-1, 0, 1, 0.2])), atol=0.02)
    np.testing.assert_allclose(run.lyapunov(inputs=0, steps=200), run.lyapunov(inputs=np.zeros(200)))
    for ask in (run.fixed_points, run.lyapunov):
        with pytest.raises(UserError, match="driven by u"):
            ask()
    assert not (folder.path / "flow.npz").exists()


def test_an_old_run_takes_its_time_step_from_its_settings():
    run = load_run(next((ROOT / "tests/fixtures/format1/runs").glob("point-rnn-*")))
    np.testing.assert_allclose(run.lyapunov(steps=50), run.lyapunov(steps=50, dt=1) / 0.1)


def test_a_flow_that_fails_costs_no_run(tmp_path, monkeypatch):
    monkeypatch.setattr(trajectory_run, "flow", lambda *_, **__: 1 / 0)
    folder = folder_of(tmp_path, "model=sindy")
    assert folder.read_result().status == "done" and "ZeroDivisionError" in folder.log.read_text()
