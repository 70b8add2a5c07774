import os
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from helpers import planned, trainer
from recorded import spirals, walks
from scipy.signal import lfilter

import gil_lightning as gil
from gil_lightning.data.arrays import pool_of
from gil_lightning.data.equation import largest_exponent
from gil_lightning.data.sampling import EVALUATION, Sampling
from gil_lightning.data.settings import FlowConfig
from gil_lightning.scores import evaluate
from gil_lightning.utils.errors import UserError

FEW = Sampling(n_eval=2)
EQUATIONS = """
import numpy as np

def pushed(state, u): return [u]
def swung(state, t): return [np.cos(t)]
def time_first(t, state): return [np.cos(t)]
def kicked(state, t): return [100.0 * (0.73 < t < 0.74)]
def ramp(times, rng, size, period): return size * times
def broken(times, rng, size, period): return 1.0
"""
needs_dysts = pytest.mark.skipif(not find_spec("dysts"), reason="needs the dysts extra")


def source(*args):
    return planned(*args)[0].data


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "equations.py").write_text(EQUATIONS)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda name, **more: FlowConfig(function=f"equations.{name}", box=((0, 1),), steps=10, **more)
    sys.modules.pop("equations", None)


@pytest.mark.parametrize("drive", ["random", "sine", "equations.ramp"])
def test_an_input_is_held_until_the_next_point(own, drive):
    data = own("pushed", inputs=("u",), drive=drive).dataset(FEW)
    assert (data.columns, data.inputs) == (["x"], ["u"])
    for x, u in (path.T for path in data.train + data.truth):
        assert np.ptp(u) > 0.01 and np.diff(x) == pytest.approx(0.1 * u[:-1], abs=1e-9)


@pytest.mark.parametrize("name", ["swung", "time_first"])
def test_an_equation_takes_time(own, name):
    x, t = own(name, inputs=("t",)).dataset(FEW).train[0].T
    assert x - x[0] == pytest.approx(np.sin(t), abs=1e-9) and t[-1] == 1
    assert "data.inputs=[t]" in own(name).summary().warnings[0]


def test_a_short_pulse_is_not_stepped_over(own):
    x = own("kicked", inputs=("t",)).dataset(FEW).train[0][:, 0]
    assert x - x[0] == pytest.approx([0] * 8 + [1] * 3, abs=1e-6)


def test_faulty_inputs_are_refused(own):
    with pytest.raises(UserError, match="one finite number for each time"):
        own("pushed", inputs=("u",), drive="equations.broken").summary()
    with pytest.raises(UserError, match="argument 'v'"):
        own("pushed", inputs=("v",)).summary()


def test_a_model_sees_the_context_and_the_inputs_and_only_the_rest_is_scored():
    data = source("data=forced_duffing", "data.steps=12", "data.noise=0.1").dataset(replace(FEW, context=4))
    seen = []

    def generate(given, context):
        seen.append(given)
        return given[..., :2]

    scores = evaluate(generate, data)
    assert (
        np.array_equal(seen[0][:, :4], data.long_run[:, :4]) and not np.ptp(seen[0][:, 3:, :2], axis=1).any()
    )
    assert np.array_equal(seen[0][..., 2], data.long_run[..., 2])
    assert np.array_equal(data.train[0][:, 2], data.noise_free[0][:, 2])
    still = np.mean([np.linalg.norm(true[4:, :2] - true[3, :2], axis=1).sum() for true in data.truth])
    assert scores.dtw_mean == pytest.approx(still) == scores.metrics["still_dtw"]


def test_hidden_coordinates_are_left_out_and_need_a_context():
    whole, part = source("data=cyclic"), source("data=cyclic", "data.observe=[y]")
    assert np.array_equal(part.dataset(FEW).truth, np.array(whole.dataset(FEW).truth)[..., 1:])
    summary = part.summary()
    assert "hides x" in summary.check(FEW)[0] and not summary.check(replace(FEW, context=2))
    with pytest.raises(UserError, match="Use at most 200"):
        summary.check(replace(FEW, context=201))
    with pytest.raises(UserError, match="use each of x, y"):
        replace(part, observe=(2,)).summary()


@pytest.mark.parametrize(
    ("gain", "poles", "noise", "least", "most"),
    [
        ([0, 0.1], [1, -0.9], 0, 1, 1),
        ([0, 0.04], [1, -1.9, 0.94], 0, 10, 20),
        ([0, 0.005], [1, -1.85, 0.855], 0.02, 10, 50),
        ([0] * 25 + [0.1], [1, -0.9], 0.001, 25, 50),
    ],
    ids=["first order", "resonant", "overdamped and noisy", "dead time"],
)
def test_the_context_of_a_driven_record_spans_its_memory(gain, poles, noise, least, most):
    rng = np.random.default_rng(0)
    y = lfilter(gain, poles, u := np.repeat(rng.normal(size=100), 40))
    y += noise * y.std() * rng.normal(size=len(y))
    assert least <= pool_of(np.c_[y, u], inputs=1).dataset(Sampling(context=None)).context <= most


def test_a_fragment_does_not_shorten_the_context():
    paths = [path[:, :1] for path in spirals()]
    pool = pool_of([*paths, paths[0][:4] + 0.5])
    assert pool.context >= 10 and pool.warnings[0].endswith("left out: 1.")
    assert sum(len(pool.dataset(Sampling(seed, 9, context=None)).truth) for seed in range(4)) == 12


def test_only_recordings_with_a_hidden_state_get_a_context():
    assert pool_of(spirals()).context == pool_of(walks(12)).context == 1
    assert pool_of([path[:, :1] for path in spirals()]).context >= 10


@pytest.mark.slow
@pytest.mark.parametrize(("model", "learns"), [("gru", True), ("mlp", False)])
def test_van_der_pol_from_x_alone_needs_a_memory(model, learns):
    paths = source("data=cyclic", "data.observe=[0]").dataset(Sampling(n_seq=16)).train
    data = gil.TrajectoryDataModule(paths, n_seq=8, context=10)
    module = gil.Forecaster(model, lr=0.01, schedule="cosine", predict="change", steps_per_epoch=2000)
    (using := trainer(max_epochs=1)).fit(module, data)
    [scores] = using.test(module, data, verbose=False)
    assert (scores["test/dtw"] < 0.1 * scores["test/still_dtw"]) == learns


def dysts(name, *args):
    return source("data=dysts", f"data.system={name}", "data.steps=50", "data.horizon=2", *args)


@needs_dysts
def test_a_dysts_system_is_followed_on_its_attractor_at_its_period():
    from dysts.flows import Rossler

    before = np.random.get_state()[1].copy()
    config = dysts("Rossler")
    data = config.dataset(FEW)
    assert np.array_equal(np.random.get_state()[1], before)
    flow = Rossler()
    assert config.label == "Rossler" and data.dt == flow.period / 25
    assert data.examples.std((0, 1))[:2] == pytest.approx(flow.std[:2], rel=0.15)
    flow.ic = data.train[0][0]
    theirs = flow.make_trajectory(26, pts_per_period=26, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(data.train[0][:26], theirs, atol=1e-5)
    assert (
        dysts("Rossler", "data.timescale=lyapunov").equation().dt == 1 / flow.maximum_lyapunov_estimated / 25
    )


@needs_dysts
@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["rosler"], "closest of its 129 are Rossler"),
        (["MackeyGlass"], "a delay"),
        (["Henon"], "a map"),
        (["Rossler", "+data.d=1"], "parameters of Rossler are: a, b, c"),
    ],
)
def test_what_dysts_cannot_give_is_refused(args, words):
    with pytest.raises(UserError, match=words):
        dysts(*args).summary()


@needs_dysts
@pytest.mark.slow
def test_a_forced_system_has_the_catalogues_exponent():
    from dysts.flows import Duffing

    config = source("data=dysts", "data.system=Duffing", "data.horizon=5")
    assert largest_exponent(config, FEW, EVALUATION) == pytest.approx(
        Duffing().maximum_lyapunov_estimated, rel=0.3
    )


def catalogue():
    if not os.environ.get("GIL_DYSTS"):
        return ["Duffing"]
    from dysts.systems import get_attractor_list

    failing = {"StickSlipOscillator": pytest.mark.xfail(raises=UserError, strict=True)}
    return [pytest.param(n, marks=failing.get(n, ())) for n in get_attractor_list("continuous_no_delay")]


@needs_dysts
@pytest.mark.parametrize("name", catalogue())
def test_a_dysts_system_stays_bounded_and_keeps_moving(name, monkeypatch):
    """`make dysts-check` tries them all."""
    from dysts import flows

    monkeypatch.setattr("gil_lightning.data.equation.EXAMPLES", 3)
    long_run = dysts(name, "data.steps=200", "data.horizon=5").dataset(FEW).long_run
    spread = np.linalg.norm(long_run[:, 500:].std(1), axis=1) / np.linalg.norm(getattr(flows, name)().std)
    assert spread.min() > 0.1 and spread.max() < 5
