"""recipe=fit: it converges, in any units, under noise, on both engines, and resumes to the bit."""

from dataclasses import replace

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from helpers import trainer
from torch import nn

import gil_lightning as gil
from gil_lightning.data.dataset import Dataset
from gil_lightning.data.scaling import Scaling
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch
from gil_lightning.objectives.losses import Loss
from gil_lightning.objectives.rollout import Rollout
from gil_lightning.recipes import free_run, units, windows
from gil_lightning.recipes.fit import Fit
from gil_lightning.recipes.progress import Candidate
from gil_lightning.recipes.stages import STAGES
from gil_lightning.utils import registry

MLP, GRU = {"kind": "mlp", "hidden": 8}, {"kind": "gru", "hidden": 6}
slow = pytest.mark.slow


def pendulums(count, points=60, seed=0):
    paths = [np.random.default_rng(seed).uniform(-1.5, 1.5, (count, 2))]
    for _ in range(points - 1):
        x, v = paths[-1].T
        v = v - 0.2 * np.sin(x) - 0.02 * v
        paths.append(np.c_[x + 0.2 * v, v])
    return np.stack(paths, 1)


def dataset(train, truth, context=1):
    width = train.shape[2]
    unscaled = Scaling(np.zeros(width), np.ones(width))
    return Dataset(list(train), list(truth), unscaled, list("xy")[:width], context=context)


TRUTH = pendulums(6, seed=1)
CLEAN = dataset(pendulums(12), TRUTH)
NOISY = dataset(pendulums(6) + np.random.default_rng(2).normal(0, 0.05, (6, 60, 2)), TRUTH)


def fitted(model, data, stride=25_000, **settings):
    """As a sweep does, without a Trainer's cost."""
    module = gil.Forecaster(model, **{"recipe": "fit", "epochs": 25_000} | settings)
    module.use(data)
    module.configure_optimizers()
    while not module.is_trained:
        module.advance(module.history.step + stride)
    return module


def error(module, data):
    """Of a free run on unseen starts, in units of the data's deviation: the median start's."""
    truth = np.array(data.truth)
    made = module.generate(truth[:, : data.context], truth.shape[1] - data.context)
    return np.median(np.sqrt(np.mean(((made - truth) / truth.std((0, 1))) ** 2, (1, 2))))


@pytest.fixture(scope="module")
def clean_fit():
    return fitted(MLP, CLEAN)


@slow
def test_it_converges_by_itself_far_below_adam(clean_fit):
    steps = clean_fit.history.step
    adam = fitted(MLP, CLEAN, recipe="paper", epochs=steps, lr=0.01, schedule="cosine", predict="change")
    assert clean_fit.history.stopped == "converged" and steps < 6000 and clean_fit.history.engine == "fused"
    assert error(clean_fit, CLEAN) < min(0.01, error(adam, CLEAN) / 5)


@slow
def test_a_typed_epochs_caps_the_gradients():
    module = fitted(MLP, CLEAN, epochs=350)
    assert (module.history.step, module.history.stopped) == (350, "epochs")


@slow
def test_the_datas_units_do_not_matter():
    moved = dataset(*(np.array(paths) * [2000, 0.5] + [3000, -1] for paths in (CLEAN.train, CLEAN.truth)))
    assert error(fitted(MLP, moved), moved) < 0.01


@slow
def test_the_torch_engine_runs_the_same_recipe():
    fused, plain = (fitted(MLP, CLEAN, engine=engine, epochs=320) for engine in ("fused", "torch"))
    assert plain.history.engine == "torch"
    curves = [np.array(module.history.curves["train/loss"]) for module in (fused, plain)]
    assert curves[0] == pytest.approx(curves[1], rel=0.02) and curves[1][-1, 1] < curves[1][-2, 1]


@slow
@pytest.mark.parametrize("model", [MLP, GRU])
def test_noise_is_not_learned(model):
    module = fitted(model, NOISY)
    assert error(module, NOISY) < 0.15


@slow
def test_few_noisy_points_are_not_taken_for_clean_though_they_could_be_interpolated():
    few = replace(NOISY, train=[NOISY.train[0][:40]])
    module = gil.Forecaster("gru", recipe="fit")
    module.use(few)
    module.configure_optimizers()
    module.advance(1500)
    assert module.fitting.progress.is_noisy


@slow
def test_what_is_scored_takes_no_part(clean_fit):
    other = fitted(MLP, replace(CLEAN, truth=list(pendulums(2, 30, seed=5))))
    assert torch.equal(other.learner.weights(), clean_fit.learner.weights())


@slow
def test_a_memory_finds_a_hidden_coordinate():
    seen = dataset(pendulums(12)[..., :1], TRUTH[..., :1], context=4)
    assert error(fitted(GRU, seen), seen) < 0.05


@slow
def test_a_chaotic_map_under_noise_is_fitted_one_step_ahead():
    x = [np.random.default_rng(0).uniform(0.2, 0.8, (8, 1))]
    for _ in range(59):
        x.append(3.9 * x[-1] * (1 - x[-1]))
    truth = np.stack(x, 1)
    module = fitted(MLP, dataset(truth + np.random.default_rng(1).normal(0, 0.02, truth.shape), truth))
    assert module.generate([[0.3], [0.5], [0.8]], 1)[:, 1, 0] == pytest.approx(
        [0.819, 0.975, 0.624], abs=0.03
    )


class Equation(nn.Module):
    def __init__(self):
        super().__init__()
        self.constants = nn.Parameter(torch.tensor([0.1, 0.1, 0.1]))

    def forward(self, point):
        (x, v), (dt, gravity, friction) = point.unbind(-1), self.constants
        v = v - gravity * x.sin() - friction * v
        return torch.stack([x + dt * v, v], -1)


@slow
def test_an_equation_with_unknown_constants_keeps_its_units():
    fitted(model := Equation(), CLEAN)
    assert model.constants.tolist() == pytest.approx([0.2, 0.2, 0.02], abs=1e-4)


@slow
def test_dropout_is_off_and_the_models_mode_is_kept():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Dropout(0.5), nn.Linear(8, 2))
    assert error(fitted(model, CLEAN), CLEAN) < 0.05 and model.training


@slow
def test_pauses_change_nothing():
    whole, paused = (fitted(MLP, NOISY, stride) for stride in (25_000, 77))
    assert torch.equal(whole.learner.weights(), paused.learner.weights())
    assert whole.history.step == paused.history.step


@slow
def test_a_stock_trainer_resumes_to_the_bit_and_its_checkpoint_generates(tmp_path):
    def new():
        return gil.Forecaster(MLP, recipe="fit"), gil.TrajectoryDataModule(pendulums(12) * 50, n_seq=6)

    (whole, data), (first, _), (second, _) = new(), new(), new()
    (using := trainer(max_epochs=-1)).fit(whole, data)
    assert whole.history.stopped == "converged" and using.global_step == whole.history.step
    using.save_checkpoint(tmp_path / "whole.ckpt")
    for module, steps, start in ((first, 150, None), (second, 650, tmp_path / "150.ckpt")):
        (using := trainer(max_epochs=-1, max_steps=steps)).fit(module, data, ckpt_path=start)
        using.save_checkpoint(tmp_path / f"{steps}.ckpt")
    trainer(max_epochs=-1).fit(last := new()[0], data, ckpt_path=tmp_path / "650.ckpt")
    loaded = gil.Forecaster.load_from_checkpoint(tmp_path / "whole.ckpt")
    for other in (last, loaded):
        assert np.array_equal(other.generate([[20, 0]]), whole.generate([[20, 0]]))
    assert (tmp_path / "whole.ckpt").stat().st_size < (tmp_path / "650.ckpt").stat().st_size


@slow
def test_a_callback_that_edits_the_weights_is_refused_by_name():
    class Edit(pl.Callback):
        def on_train_epoch_start(self, trainer, module):
            module.predictor.network.out.bias.data += trainer.current_epoch

    with pytest.raises(ValueError, match="recipe=fit cannot follow"):
        trainer(Edit()).fit(
            gil.Forecaster(MLP, recipe="fit"), gil.TrajectoryDataModule(pendulums(8), n_seq=4)
        )


@pytest.mark.parametrize(
    ("kind", "has"), [("mlp", False), ("node", False), ("gru", True), ("transformer", True), ("ssm", True)]
)
def test_a_memory_is_noticed(kind, has):
    assert units.has_memory(Predictor(registry.models()[kind].load()(2), 2), 2) is has


def test_a_column_that_only_jitters_is_not_blown_up():
    jitter = np.random.default_rng(0).normal(0, 1e-7, (3, 60, 1))
    _, spread, change = units.spreads(list(np.concatenate([pendulums(3), jitter], 2)))
    assert spread[2] == spread.max() and change[2] > 0.01


@pytest.mark.parametrize("context", [1, 5, 40])
@pytest.mark.parametrize("points", [42, 57, 300, 20_000])
def test_windows_hold_every_point_and_a_few_times_the_data(points, context):
    path = [np.arange(points)[:, None]]
    for cut in [windows.for_memory(path, context)] + [
        windows.overlapping(path, context, stage.length) for stage in STAGES if stage.forcing < 1
    ]:
        predicted = np.concatenate([window[context:, 0] for window in cut])
        assert set(predicted) == set(range(context, points)) and len(predicted) < 3 * points + 16 * 256 + 3000


def test_windows_taken_in_parts_give_the_whole_batchs_gradient(monkeypatch):
    monkeypatch.setattr(windows, "CHUNK_STEPS", 40)
    predictor = Predictor(registry.models()["gru"].load()(2, 3), 2, trains_as_used=True)
    batch = Batch.of([path[:length] for path, length in zip(TRUTH, (30, 28, 9, 8, 4, 3), strict=True)], 2)
    learner = windows.WindowLearner(predictor, batch, objective=Rollout())
    whole = next(super(windows.WindowLearner, learner).losses())
    loss, gradients = learner.gradients()
    assert len(list(learner.losses())) > 2 and loss == pytest.approx(whole.item(), rel=1e-5)
    torch.testing.assert_close(gradients, list(torch.autograd.grad(whole, list(learner.parameters.values()))))


@pytest.mark.parametrize(
    ("kind", "options", "rereads"),
    [("gru", {}, False), ("transformer", {}, True), ("transformer", {"window": 8}, False)],
)
def test_a_state_that_keeps_growing_is_noticed(kind, options, rereads):
    assert units.rereads(Predictor(registry.models()[kind].load()(2, **options), 2), 2) is rereads


def test_rollouts_get_no_longer_than_the_error_grows():
    steps = np.arange(1, 4097)
    assert free_run.growing_steps(np.minimum(steps, 30) ** 2.0) < 64
    assert free_run.growing_steps(steps**2.0) > 2048


def test_a_free_run_is_judged_along_the_whole_of_a_long_record():
    def late_drift(given, context):
        return given[..., :1] + (torch.arange(given.shape[1]) > 5000)[:, None]

    squares = free_run.squared_errors(late_drift, [np.sin(np.arange(20_000.0))[:, None]], 1, 1, False)
    assert len(squares) == 19_999 and free_run.growing_steps(squares) > 5000


@pytest.mark.parametrize(("inputs", "step", "overfits"), [(1, 1.0, False), (1, 2.0, True), (0, 2.0, False)])
def test_drift_along_a_driven_record_is_not_cured_at_the_cost_of_single_steps(inputs, step, overfits):
    path = np.arange(3000.0)[:, None].repeat(1 + inputs, 1)
    data = Dataset([path], [], Scaling(path[0], path[1]), ["x"], ["u"] * inputs)
    fit = Fit(Predictor(nn.Linear(1 + inputs, 1), 1, "change"), data, Loss(), None, None)

    def moving_by(change):
        return Candidate(torch.tensor([0.0] * (1 + inputs) + [change]), units, 1, error=0.1, growing=1000)

    units = torch.tensor([0.0, 1, 1, 0, 1, 1])[:, None].repeat(1, 1 + inputs)
    assert fit._overfits(moving_by(1 + 0.1 * step), moving_by(1.1)) is overfits


def test_noise_does_not_hide_that_the_error_grows():
    assert free_run.growing_steps(1 + (np.arange(512) / 512) ** 2) > 256
    assert free_run.growing_steps(1 + np.random.default_rng(0).normal(0, 0.1, 512)) < 64


@pytest.mark.parametrize(("count", "kept"), [(2, [41, 25, 41, 25, 9, 9, 9]), (5, [76] * 4 + [9] * 3)])
def test_the_fifth_that_is_held_back_is_of_the_data_and_not_of_added_points(count, kept):
    paths = [np.zeros((76, 2))] * count + [np.zeros((9, 2))] * 3
    assert list(map(len, windows.without_a_fifth(paths, 1, [51] * count))) == kept
