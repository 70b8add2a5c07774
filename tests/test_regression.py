import numpy as np
import pytest
from helpers import curves, outcome, planned, trained

from gil_lightning.config import RegressionDataConfig
from gil_lightning.regression.problem import sample


def test_samples_have_the_stated_size():
    problem = sample(RegressionDataConfig(n_train=5000), seed=0)
    x, y = problem.train
    assert (x**2).sum(1).mean() == pytest.approx(0.5, rel=0.02) and y.min() >= 0
    assert np.array_equal(sample(RegressionDataConfig(n_train=50), seed=0).train[0], x[:50])


def test_the_noise_floor_is_the_variance_of_a_folded_normal():
    references = sample(RegressionDataConfig(n_test=5000, signal=1e-12), seed=0).references()
    assert references["noise_floor"] == pytest.approx(0.25 * (1 - 2 / np.pi), rel=0.02)
    assert references["zero_loss"] == pytest.approx(0.25, rel=0.02)
    assert sample(RegressionDataConfig(noise=0), seed=0).references()["noise_floor"] == 0


@pytest.mark.slow
def test_the_network_beats_least_squares_without_noise(tmp_path):
    runs = planned("data=regression", "model=two_layer", "data.noise=0", "model.steps=3000")
    [folder] = trained(tmp_path, runs, "torch")
    scores = outcome(folder)["metrics"]
    assert scores["test_loss"] < scores["linear_loss"] < scores["zero_loss"]
    assert curves(folder)["test/loss"][-1] == (3000, pytest.approx(scores["test_loss"]))


def test_too_high_a_rate_is_a_diverged_result(tmp_path):
    runs = planned("data=regression", "model=two_layer", "model.rate=1e6")
    assert outcome(*trained(tmp_path, runs, "torch"))["status"] == "diverged"
