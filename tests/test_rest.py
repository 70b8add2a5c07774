"""Movements that end: telling that they do, resting points, `model=stable`, and recovery."""

import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import REAL_DATA, dataset_of, folders, planned, share_of_still

import gil_lightning as gil
from gil_lightning.analysis.recovery import recovery
from gil_lightning.data.arrays import from_paths
from gil_lightning.data.rest import require_target, rest_of, size_of
from gil_lightning.data.sampling import Sampling
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.models.stable import Stable
from gil_lightning.models.state import in_float64
from gil_lightning.recipes.rest import with_rest
from gil_lightning.report import recovery as report
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils.errors import UserError

slow = pytest.mark.slow
TARGET, T = np.array([0.4, 0.1]), np.linspace(0, 1, 60)[:, None]
BRAKING, MINIMUM_JERK = 1 - (1 - T) ** 2, 10 * T**3 - 15 * T**4 + 6 * T**5


def reaches(progress=BRAKING, count=8, noise=3e-4, target=TARGET):
    """Along a wave, from about 0.3 to the left of the target."""
    rng = np.random.default_rng(0)
    starts, wave = rng.normal([-0.3, 0], 0.015, (count, 1, 2)), [0, 0.07] * np.sin(2 * np.pi * progress)
    return target + starts * (1 - progress) + wave + rng.normal(0, noise, (count, len(progress), 2))


def spirals(decay, turns=4, count=8):
    rng = np.random.default_rng(0)
    z = rng.uniform(0.5, 1, (count, 1, 1)) * np.exp(
        2j * np.pi * (turns * T + rng.random((count, 1, 1))) - decay * T
    )
    return np.concatenate([z.real, z.imag], 2)


def recorded(paths, n_seq=6, **described):
    return from_paths(list(paths), Sampling(n_seq=n_seq), **described)


def fitted(model, data, **settings):
    module = gil.Forecaster(model, **{"recipe": "fit", "epochs": 25_000} | settings)
    module.use(data)
    module.configure_optimizers()
    while not module.is_trained:
        module.advance(module.total_steps)
    return module.trained


def late_miss(model, paths, target=TARGET):
    """The largest distance from the target between two and six durations, as a share of the size."""
    made = model.generate([path[0] for path in paths], 6 * len(paths[0]))
    return np.linalg.norm(made[:, 2 * len(paths[0]) :] - target, axis=2).max() / size_of(list(paths))


@pytest.mark.parametrize("n_seq", [1, 6])
@pytest.mark.parametrize("paths", [reaches(), reaches(MINIMUM_JERK), reaches(MINIMUM_JERK, noise=2e-3)])
def test_reaches_come_to_rest_at_their_target(paths, n_seq):
    rest = rest_of(data := recorded(paths, n_seq))
    assert len(rest.targets) == n_seq and not rest.is_gradual
    np.testing.assert_allclose(data.scaling.to_data(np.array(rest.places)), [TARGET], atol=0.005)


@pytest.mark.parametrize("n_seq", [1, 6])
@pytest.mark.parametrize(
    "paths",
    [
        spirals(0),
        spirals(1.5),
        spirals(2.5, turns=0),
        reaches(0.6 * T),
        np.cos(6 * np.pi * T) * np.linspace(1, 2, 8)[:, None, None],  # each ends where it turns round
        np.random.default_rng(0).normal(size=(8, 60, 2)),
        np.ones((8, 60, 2)) * np.arange(8)[:, None, None],
    ],
)
def test_what_is_still_moving_or_never_moved_does_not(paths, n_seq):
    assert rest_of(recorded(paths, n_seq)) is None


def test_only_the_training_paths_decide():
    data = recorded(reaches())
    moved = replace(data, truth=[path + 1 for path in data.truth], demonstrations=[])
    assert all(map(np.array_equal, with_rest(data), with_rest(moved)))


@pytest.mark.parametrize(
    "data", [recorded(spirals(6)), recorded(spirals(5, turns=0)), dataset_of(planned("n_seq=3")[0])]
)
def test_a_damped_system_is_fitted_as_it_is(data):
    """Made-up points would contradict its equation."""
    assert [len(path) for path in with_rest(data)] == [len(path) for path in data.train]


def test_each_path_rests_at_its_own_target_and_one_that_was_cut_short_does_not():
    other = np.array([0.4, 0.4])
    data = replace(recorded(reaches()), train=[*reaches()[:2], *reaches(target=other)[:2], reaches()[3, :20]])
    paths = with_rest(data)
    assert [len(path) for path in paths[:5]] == [90] * 4 + [20]
    ends = data.scaling.to_data(np.array([path[-1] for path in paths[:4] + paths[5:]]))
    np.testing.assert_allclose(ends, [TARGET] * 2 + [other] * 2 + [TARGET] * 8 + [other] * 8, atol=1e-3)


def test_no_approach_contradicts_a_movement_that_starts_at_the_target():
    there_and_back = [
        np.concatenate([path[::-1], path + np.array([0, 1e-3])]) for path in reaches(MINIMUM_JERK)
    ]
    assert [len(path) for path in with_rest(recorded(there_and_back))] == [180] * 6


@slow
def test_a_slow_memory_stays_at_rest():
    assert late_miss(fitted("nlss", data := recorded(reaches(MINIMUM_JERK), 3)), data.train) < 0.01


@slow
@pytest.mark.parametrize("model", ["mlp", "gru", "esn", "gp"])
def test_a_fitted_model_comes_to_rest_and_stays(model):
    trained = fitted(model, data := recorded(reaches()))
    assert late_miss(trained, data.train) < 0.01
    assert share_of_still(trained.follow, data) < 0.1


LOOP = [0.12, 0] * np.sin(2 * np.pi * MINIMUM_JERK + 1) * np.sin(np.pi * MINIMUM_JERK)


@pytest.mark.parametrize("model", ["arx", "nvar", "sindy"])
@pytest.mark.parametrize(
    ("paths", "n_seq"), [(reaches(MINIMUM_JERK, noise=2e-3), 6), (reaches(MINIMUM_JERK) + LOOP, 1)]
)
def test_a_regression_has_the_target_as_a_fixed_point_and_reaches_it(model, paths, n_seq):
    trained = fitted(model, data := recorded(paths, n_seq))
    target = data.scaling.to_data(rest_of(data).places[0])
    np.testing.assert_allclose(trained.generate([target], 20)[0], [target] * 21, atol=1e-9)
    assert late_miss(trained, data.train, target) < 0.01


@slow
@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="needs the real recordings")
@pytest.mark.parametrize("model", ["mlp", "stable"])
def test_so_it_does_on_handwriting(model):
    paths = np.load(REAL_DATA / "letters" / "w.npy")[:, 7::8]
    assert late_miss(fitted(model, data := recorded(paths)), data.train, paths[0, -1]) < 0.01


@pytest.mark.parametrize("dim", [1, 2, 3, 7])
@pytest.mark.parametrize("spread", [0, 1])
def test_stable_contracts_at_every_step_with_any_weights_and_from_far(dim, spread):
    with seeded(dim):
        network = Stable(dim, hidden=5, layers=4)
        for p in network.parameters():
            p.data += spread * torch.randn_like(p)
        network.target.normal_(), network.speed.fill_(0.2)
        starts = torch.randn(30, 1, dim) * torch.logspace(-1, 6, 30)[:, None, None]
    with in_float64(predictor := Predictor(network, dim)):
        paths = predictor.generate(starts.expand(-1, 600, -1))
        length = network.latent(paths).norm(dim=2)
        assert ((length[:, 1:] < length[:, :-1]) | (length[:, 1:] < 1e-9)).all()
        assert (paths[:, -1] - network.target).abs().max() < 1e-3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (recorded(spirals(0)), "keep moving"),
        (recorded([*reaches()[:4], *reaches(target=[0.4, 0.4])[4:]]), "only 4 of 8"),
        (recorded(reaches(), inputs=1), "driven by"),
        (recorded(np.ones((8, 60, 2)) * np.arange(8)[:, None, None]), "stand still"),
    ],
)
def test_stable_refuses_data_without_a_common_rest(data, cause):
    with pytest.raises(UserError, match=f"one common target, and .*{cause}"):
        gil.Forecaster("stable").use(data)


@pytest.mark.parametrize("sampling", [Sampling(n_seq=1), Sampling(n_points=20)])
def test_that_does_not_depend_on_how_much_is_trained_on(sampling):
    require_target(from_paths(list(reaches(T)), sampling), "stable")
    with pytest.raises(UserError):
        require_target(from_paths(list(spirals(0)), sampling), "stable")


@pytest.mark.parametrize("system", ["cyclic", "duffing", "figure_eight"])
def test_a_sweep_refuses_it_before_anything_trains(cli, tmp_path, system):
    assert "one common target" in cli("model=stable", f"data={system}", status=2)
    assert not list(tmp_path.glob("multirun/*/runs/*"))


class Pull(torch.nn.Module):
    """Moves `rate` of the way to the target in a step."""

    def __init__(self, target, rate):
        super().__init__()
        self.target, self.rate = torch.tensor(target), rate

    def step(self, x, state):
        return x + self.rate * (self.target - x), None


@pytest.mark.parametrize(("rate", "arrived"), [(0.2, 12), (0, 0), (-1e3, 0)])
def test_recovery_counts_the_paths_that_arrive(rate, arrived):
    data = recorded(reaches())
    found = recovery(
        TrainedModel(Predictor(Pull(data.scaling.to_model(TARGET), rate), 2), Layout.of(data)), data
    )
    assert found["arrived"].tolist() == [arrived] * 3
    if not rate:
        pushes = np.linalg.norm(np.diff(found["pushes"], axis=1), axis=2)
        np.testing.assert_allclose(pushes, 0.1 * size_of(data.train))
        np.testing.assert_allclose(found["miss"], 1, atol=0.1)
    assert recovery(None, recorded(spirals(0))) is None


@pytest.mark.figures
def test_the_reports_commands_give_a_model_that_arrives(cli, tmp_path):
    pytest.importorskip("onnxruntime")
    np.save("reach.npy", reaches())
    printed = cli("data=csv", "data.path=reach.npy", "model=stable", "n_seq=3", "recipe=fit", "context=1")
    study = tmp_path / "multirun" / "default"
    assert "Of 12 paths, 12 come to rest" in printed
    assert " of 12" in (study / "report" / "recovery.md").read_text()
    assert len(list(study.glob("report/recovery_*.png"))) == 1
    train, export = (shlex.split(line)[3:] for line in printed.splitlines() if "python -m gil" in line)
    assert "12 come to rest within 1% of the target from shown starts, 12 from new ones" in cli(*train)
    [final] = folders(next((study / "final").iterdir()))
    assert final.read_config().recipe == "fit"
    assert late_miss(gil.load_run(final.path), reaches()) < 0.01
    assert "Wrote stable.onnx" in cli(*export)


def test_a_final_model_is_fitted_unless_a_recipe_is_typed():
    assert [run.recipe for run in planned("n_seq=all") + planned("n_seq=all", "recipe=paper")] == [
        "fit",
        "paper",
    ]


@pytest.mark.parametrize(("model", "says_why"), [("transformer", True), ("mlp", False)])
def test_the_report_says_why_a_transformer_does_not_stay(monkeypatch, model, says_why):
    monkeypatch.setattr(report, "arrays_of", lambda *_: {"tries": 12, "arrived": [0, 0, 0]})
    words = report.recovery_words(SimpleNamespace(config=planned(f"model={model}")[0]))
    assert ("model.position=none" in words) is says_why and "model=stable" in words
