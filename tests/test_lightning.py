"""The three classes, with a stock Trainer."""

import copy
import logging
import os
import random
import re
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, curves, planned, trained, trainer
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger, TensorBoardLogger
from pytorch_lightning.utilities.seed import isolate_rng
from torch import nn

import gil_lightning as gil
from gil_lightning.store import RunFolder

RNG = np.random.default_rng(0)
SPIRALS = np.outer(RNG.normal(size=12) + 1j * RNG.normal(size=12), np.exp((-0.05 + 0.3j) * np.arange(15)))
PATHS = 50 * np.stack([SPIRALS.real, SPIRALS.imag], -1) + 1000
ENGINES = ["torch", "fused"]


class Net(nn.Sequential):
    def __init__(self, dim=2):
        torch.manual_seed(0)
        super().__init__(nn.Linear(dim, 8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, dim))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def data(paths=PATHS, **settings):
    return gil.TrajectoryDataModule(paths, **{"n_seq": 3} | settings)


def fitted(model="rnn", paths=PATHS, using=None, **settings):
    module = gil.Forecaster(model, **{"engine": "torch", "steps_per_epoch": 5, "lr": 0.01} | settings)
    (using or trainer()).fit(module, data(paths))
    return module


@pytest.mark.slow
def test_the_script_of_the_manual_learns(capsys):
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1]
    with mock.patch.dict(os.environ), isolate_rng():  # both are set by seed_everything
        exec(script, names := {"__name__": __name__})
    scores = names["scores"]
    assert names["generated"].shape == (1, 201, 2) and scores["test/dtw"] < 0.2 * scores["test/still_dtw"]
    assert "val/dtw" in capsys.readouterr().out


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_loggers_and_checkpoints_count_optimiser_steps(engine, tmp_path):
    loggers = [CSVLogger("csv"), TensorBoardLogger("board")]
    best = ModelCheckpoint("best", monitor="val/dtw", save_top_k=-1)
    using = trainer(best, LearningRateMonitor("epoch"), logger=loggers)
    module = fitted(engine=engine, using=using, schedule="cosine")
    assert module.history.engine == engine and using.global_step == 15
    table = pd.read_csv("csv/lightning_logs/version_0/metrics.csv")
    board = curves(RunFolder(tmp_path / "board" / "lightning_logs" / "version_0"))
    for tag in ("train/loss", "val/dtw", "val/loss"):
        assert table.dropna(subset=tag).step.tolist() == [step for step, _ in board[tag]] == [5, 10, 15]
    assert table["lr-AdamW"].dropna().tolist() == pytest.approx([0.01, 0.0075, 0.0025])
    again = gil.Forecaster.load_from_checkpoint(best.best_model_path)
    [scores] = trainer().validate(again, data(), verbose=False)
    assert scores["val/dtw"] == pytest.approx(best.best_model_score.item(), rel=1e-4)


@pytest.mark.parametrize("every", [1, 2])
@pytest.mark.parametrize(("engine", "model"), [("torch", Net), ("fused", lambda: "gru")])
@pytest.mark.slow
def test_resuming_gives_the_same_bits(engine, model, every):
    settings = {"engine": engine, "schedule": "cosine", "input_noise": 0.1, "steps_per_epoch": 5}
    options = {"max_epochs": 4, "check_val_every_n_epoch": every}
    whole = fitted(model(), using=trainer(ModelCheckpoint(".", save_top_k=-1), **options), **settings)
    resumed = gil.Forecaster(model(), lr=0.01, **settings)
    trainer(**options).fit(resumed, data(), ckpt_path="epoch=1-step=10.ckpt")
    assert resumed.history.step == 20 and torch.equal(resumed.learner.read(), whole.learner.read())


def test_a_second_trainer_goes_on_from_the_first():
    module = fitted(Net())
    trainer(max_epochs=-1, max_steps=7).fit(module, data())
    assert torch.equal(
        module.learner.read(), fitted(Net(), steps_per_epoch=11, using=trainer(max_epochs=2)).learner.read()
    )


def test_early_stopping_never_sees_what_is_scored():
    dataset, other = data().dataset, PATHS.copy()
    scored = [int(name) for name in dataset.held_out]
    other[scored] += RNG.normal(size=other[scored].shape)
    stoppers = [EarlyStopping("val/dtw", min_delta=1e9, patience=2) for _ in range(2)]
    for paths, stopper in zip((PATHS, other), stoppers, strict=True):
        assert fitted(paths=paths, using=trainer(stopper, max_epochs=50)).history.step == 15
    assert stoppers[0].best_score == stoppers[1].best_score
    assert len({path.tobytes() for path in dataset.train + dataset.validation + dataset.truth}) == 12


def test_with_nothing_to_spare_it_validates_on_the_training_paths_and_says_so():
    with pytest.warns(UserWarning, match="No trajectory is left to validate on"):
        dataset = data(PATHS[:4]).dataset
    assert np.array_equal(dataset.validation, dataset.train)


@pytest.mark.parametrize(("engine", "model"), [("torch", Net), ("fused", lambda: "rnn"), ("auto", Net)])
@pytest.mark.slow
def test_nothing_is_written_and_no_global_state_changes(engine, model, tmp_path):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        modes = torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.cudnn.allow_tf32, np.geterr()
        level = logging.getLogger("pytorch_lightning").level
        return generators, modes, level, list(warnings.filters), float(np.float32(1e-38) / np.float32(100))

    network = model()
    fitted(model(), engine=engine)  # libraries add warning filters as they are imported
    torch.manual_seed(5)
    before = state()
    module = fitted(network, engine=engine)
    trainer().test(module, data(), verbose=False)
    module.generate([[1000, 1000]], 3)
    assert state() == before and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_forward_and_generate_work_in_the_datas_units():
    module = fitted(Net(), predict="change", steps_per_epoch=50).eval()
    path = module.generate(PATHS[:2, 0], steps=4)
    assert path.shape == (2, 5, 2) and np.array_equal(path[:, 0], PATHS[:2, 0])
    assert np.abs(path - PATHS[:2, :5]).mean() < 0.5 * np.abs(PATHS[:2, :5] - PATHS[:2, :1]).mean()
    np.testing.assert_allclose(module(torch.tensor(path[:, :-1])).detach(), path[:, 1:], atol=1e-3)
    assert np.array_equal(copy.deepcopy(module).generate(PATHS[:2, 0], 4), path)


def test_a_trained_model_keeps_its_scaling_on_other_data():
    module = fitted()
    before = module.generate([[1000, 1000]], 3)
    trainer().validate(module, data(PATHS * 2), verbose=False)
    assert np.array_equal(module.generate([[1000, 1000]], 3), before)
    with pytest.raises(ValueError, match="trained on the columns x, y, and the data has x"):
        trainer().validate(module, data(PATHS[..., :1]))


@pytest.mark.slow
def test_inputs_are_given_and_never_predicted():
    drive = RNG.normal(size=(12, 30, 1))
    paths = np.dstack([np.concatenate([0 * drive[:, :1], drive[:, :-1].cumsum(1)], 1), drive])
    module = gil.Forecaster(nn.Linear(2, 1), "torch", lr=0.05, schedule="cosine", steps_per_epoch=150)
    trainer().fit(module, data(paths, inputs=["u"], context=2))
    got = module.generate(paths[:2, :2, :1], inputs=drive[:2])
    np.testing.assert_allclose(got, paths[:2, :, :1], atol=0.02)
    for starts, inputs, words in [
        (paths[:2, 0, :1], drive[:2], "trained with context=2"),
        (paths[:2, :2, :1], None, "driven by u"),
        (paths[:2, :2, :1], drive[:2, :5], "a row for every point"),
    ]:
        with pytest.raises(ValueError, match=words):
            module.generate(starts, 10, inputs)


@pytest.mark.slow
def test_a_baseline_and_a_file(tmp_path):
    np.save("spirals.npy", PATHS)
    module, using = gil.Forecaster("sindy"), trainer()
    using.fit(module, data(tmp_path / "spirals.npy"))
    [scores] = using.test(module, data(), verbose=False)
    assert scores["test/dtw"] < 0.01 * scores["test/still_dtw"]


@pytest.mark.slow
def test_a_sweep_scores_what_the_three_classes_score(tmp_path):
    np.save("spirals.npy", PATHS)
    runs = planned("data=csv", "data.path=spirals.npy", "n_seq=3", "epochs=15", "lr=0.01", "engine=torch")
    [folder] = trained(tmp_path, runs, "torch")
    for module in (fitted(), gil.Forecaster.load_from_checkpoint(folder.checkpoint)):
        [scores] = trainer().test(module, data(), verbose=False)
        assert scores["test/dtw"] == pytest.approx(folder.read_result().dtw_mean, rel=1e-6)
    longer = gil.Forecaster("rnn", "torch", lr=0.01, epochs=30)
    trainer().fit(longer, data(), ckpt_path=folder.checkpoint)
    assert torch.equal(longer.learner.read(), fitted(steps_per_epoch=10).learner.read())


def test_a_loss_that_diverges_ends_the_fit_with_a_warning():
    using = trainer(max_epochs=50)
    with pytest.warns(UserWarning, match="not finite at step"):
        module = fitted(Net(), lr=1e30, using=using)
    assert using.current_epoch == 1 and using.test(module, data(), verbose=False)[0]["test/dtw"] == np.inf


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: gil.Forecaster(Net), "not its class"),
        (lambda: gil.Forecaster("gruu"), "model=gruu is not allowed"),
        (lambda: gil.Forecaster("gru", weight_decai=1), "Did you mean weight_decay"),
        (lambda: gil.Forecaster("gru", lr=-1), "lr=-1 is not allowed"),
        (lambda: gil.Forecaster("gru").generate([[0, 0]]), "seen no data"),
        (lambda: fitted(Net(3)), "Net raised RuntimeError"),
        (lambda: fitted(schedule="cosine", using=trainer(max_epochs=-1)), "needs an end"),
        (lambda: fitted(using=trainer(precision="bf16-mixed")), "32 or 64 bits"),
        (lambda: trainer().fit(gil.Forecaster("gru"), [PATHS]), "needs a TrajectoryDataModule"),
        (lambda: data(n_seq=10), "Use at most 9"),
        (lambda: data(PATHS * np.nan), "all finite"),
        (lambda: data(None), "must be an array"),
        (lambda: data(steps=5), "steps is no setting"),
    ],
)
def test_mistakes_are_named(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()
