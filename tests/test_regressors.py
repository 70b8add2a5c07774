"""Regressors with `fit` and `predict` as models: in a YAML file, in `examples_needed` and in a Forecaster."""

import numpy as np
import pytest
import torch
from helpers import folders, trainer
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVR

import gil_lightning as gil
from gil_lightning.api.estimators import settings_of
from gil_lightning.config.validate import parse_model
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.regressor import Regressor
from gil_lightning.utils.errors import UserError

TIMES = 0.2 * np.arange(40) + np.linspace(0, 6, 8)[:, None]
SPIRALS = np.stack([np.cos(TIMES), np.sin(TIMES)], 2) * 0.98 ** np.arange(40)[:, None]


class LeastSquares:
    """Written without scikit-learn: its `fit` returns nothing."""

    random_state = None

    def fit(self, x, y):
        self.seen, self.calls = (x, y), []
        self.weights = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y)[0]

    def predict(self, x):
        self.calls.append(len(x))
        return np.c_[x, np.ones(len(x))] @ self.weights


def forest(trees=3):
    return RandomForestRegressor(trees)


def fitted(regressor, paths=SPIRALS, context=1, seed=0):
    (network := Regressor(regressor, seed)).fit(list(torch.tensor(paths)), paths.shape[2], context)
    return Predictor(network, paths.shape[2])


@pytest.mark.parametrize(
    "regressor",
    [
        LinearRegression(),
        LeastSquares(),
        SVR(kernel="linear", epsilon=0),
        MultiOutputRegressor(Ridge(1e-6)),
        make_pipeline(MinMaxScaler(), SVR(kernel="linear", epsilon=0, C=10)),
    ],
)
@pytest.mark.parametrize(("dim", "context"), [(2, 1), (1, 4)])
def test_it_learns_a_linear_flow_also_from_one_coordinate(regressor, dim, context):
    model, truth = fitted(regressor, SPIRALS[1:, :, :dim], context), SPIRALS[:1, :, :dim]
    np.testing.assert_allclose(model.generate(torch.tensor(truth), context), truth, atol=0.03)


def test_it_sees_standardised_pairs_and_all_starts_at_once():
    model = fitted(given := LeastSquares(), SPIRALS * [1e3, 1] + 5, context=3, seed=7)
    model.generate(torch.tensor(SPIRALS[:, :5]), 3)
    first = model.network._fitted[0]
    values = np.column_stack(first.seen)
    assert values.shape == (8 * 37, 3 * 2 + 1) and first.calls == [8] * 4 and first.random_state == 7
    np.testing.assert_allclose([values.mean(0), values.std(0) - 1], 0, atol=1e-9)
    assert not vars(given)


@pytest.mark.parametrize(("random_state", "differ"), [(None, True), (3, False)])
def test_the_seed_reaches_each_random_state_that_is_unset(random_state, differ):
    pipeline = make_pipeline(MinMaxScaler(), RandomForestRegressor(2, random_state=random_state))
    a, again, b = (fitted(pipeline, seed=seed)(torch.tensor(SPIRALS[:, :1] * 0.9)) for seed in (0, 0, 1))
    assert torch.equal(a, again) and torch.equal(a, b) != differ


def test_a_path_that_has_run_away_spoils_no_other():
    point, _ = fitted(forest()).step(
        torch.tensor([[0.5, 0], [1e300, 0], [np.nan, 0]], dtype=torch.float64), None
    )
    assert point.isfinite().all(1).tolist() == [True, False, False]


def test_its_own_errors_become_messages():
    with pytest.raises(UserError, match=r"Ridge raised .*'alpha'"):
        fitted(Ridge(-1))


def test_a_function_that_builds_one_keeps_its_defaults():
    assert parse_model({"_target_": "test_regressors.forest"}).network(2, 0).regressor.n_estimators == 3


@pytest.mark.parametrize(
    "regressor",
    [
        MLPRegressor(hidden_layer_sizes=(3, 4), alpha=np.float64(0.5)),
        make_pipeline(MinMaxScaler((-1, 1)), SVR(C=3)),
        GaussianProcessRegressor(kernels.RBF(2.0) + kernels.WhiteKernel()),
    ],
)
def test_a_librarys_regressor_is_rebuilt_from_plain_settings(regressor):
    model = parse_model(settings_of(regressor) | {"kind": "regressor"})
    assert repr(model.network(2, 0).regressor) == repr(regressor).replace("np.float64(0.5)", "0.5")
    assert not model.sources()


def test_what_is_not_plain_has_no_settings():
    assert settings_of(make_pipeline(FunctionTransformer(np.sin), Ridge())) is None
    assert settings_of(LeastSquares()) is None


@pytest.mark.slow
def test_from_a_yaml_file_it_is_tuned_reopened_and_not_exported(cli, tmp_path):
    (tmp_path / "mine" / "model").mkdir(parents=True)
    (tmp_path / "mine" / "model" / "forest.yaml").write_text(
        "_target_: sklearn.ensemble.RandomForestRegressor\nn_estimators: 2\nmax_depth: 1\n"
        "space: {max_depth: [1, 9]}\n"
    )
    args = ("--config-dir", "mine", "model=forest", "n_seq=3", "data.steps=10", "n_eval=2")
    assert "tuned to model.max_depth=9" in cli(*args, "tune=4", "recipe=paper")
    folder = folders(tmp_path / "multirun" / "default")[0]
    stored, run = folder.read_arrays("rollouts")["generated"], gil.load_run(folder.path)
    np.testing.assert_allclose(run.generate(stored[:, 0], 10), stored[:, :11], atol=1e-5)
    np.testing.assert_allclose(run.step(stored[0, 0])[0], stored[0, 1], atol=1e-5)
    assert run.result["engine"] == "direct" and not folder.source.exists()
    assert "is a regressor" in cli("export", folder.path, status=2)


@pytest.mark.slow
def test_instances_answer_the_question(in_process, tmp_path):
    models = {"linear": make_pipeline(MinMaxScaler(), LinearRegression()), "own": LeastSquares()}
    found = gil.examples_needed(models, "point", out="study", seed=0, steps=10, n_eval=2, max_n=4)
    assert found.set_index("model")["needed"].le(2).to_dict() == {"linear": True, "own": True}
    assert len(list((tmp_path / "study" / "code").glob("*.py"))) == 1  # only LeastSquares is pickled


@pytest.mark.slow
def test_a_forecaster_fits_it_and_loads_it_again(tmp_path):
    module, fitter = gil.Forecaster(forest(), seed=4), trainer()
    fitter.fit(module, gil.TrajectoryDataModule(SPIRALS, n_seq=5))
    fitter.save_checkpoint(file := tmp_path / "it.ckpt")
    loaded = gil.Forecaster.load_from_checkpoint(file, model=forest(), weights_only=True)
    np.testing.assert_array_equal(loaded.generate([0.7, 0.1], 9), module.generate([0.7, 0.1], 9))
