"""Stopping a sweep, and typing it again."""

import os
import signal

import psutil
import pytest
from helpers import curves, folders, outcome, outcomes, planned, started, trained, wait_for

from gil_lightning.study.callbacks import Pace
from gil_lightning.study.checkpoint import read_checkpoint
from gil_lightning.utils import signals
from gil_lightning.utils.errors import Stopped

pytestmark = pytest.mark.slow
DROPOUT = "model=transformer p_drop=0.1 p_mask=0.1 input_noise=0.1 n_seq=2 epochs=40"
FIT = "recipe=fit model=gru model.hidden=4 data.steps=20 n_seq=3 epochs=300"


@pytest.mark.parametrize(
    ("engine", "args", "epoch"),
    [
        ("fused", DROPOUT, 12),
        ("fused", "n_seq=16 epochs=40", 1),
        ("fused", DROPOUT, 40),
        ("fused", FIT, 7),
        ("fused", FIT, 130),
        ("torch", FIT + " epochs=40", 25),
        ("torch", DROPOUT, 12),
        ("torch", "n_seq=2 epochs=40", 7),
        ("torch", "epochs=40", 40),
        ("packed", DROPOUT + " seed=0,1", 12),
        ("packed", "n_seq=1,2 data.steps=10 epochs=40", 12),
        ("torch", "data=regression model=two_layer model.steps=500", 200),
    ],
)
def test_a_resumed_run_equals_an_undisturbed_one(tmp_path, monkeypatch, engine, args, epoch):
    small = [] if "regression" in args else ["n_eval=2", "validations=4"]
    runs, start, end = planned(*args.split(), *small), Pace.on_train_epoch_start, Pace.on_train_batch_end

    def stop_short(pace, trainer, module):
        start(pace, trainer, module)
        module.steps_per_epoch = min(module.steps_per_epoch, epoch - module.steps_taken)

    def signal_there(pace, trainer, module, *args):
        if module.steps_taken >= epoch:
            signal.raise_signal(signal.SIGTERM)
        end(pace, trainer, module, *args)

    with monkeypatch.context() as patch, pytest.raises(Stopped), signals.deferred(signal.SIGTERM):
        patch.setattr(Pace, "on_train_epoch_start", stop_short)
        patch.setattr(Pace, "on_train_batch_end", signal_there)
        trained(tmp_path / "stopped", runs, engine)
    assert {read_checkpoint(folder)["global_step"] for folder in folders(tmp_path / "stopped")} == {epoch}
    resumed = trained(tmp_path / "stopped", runs, engine)
    for again, whole in zip(resumed, trained(tmp_path / "whole", runs, engine), strict=True):
        assert again.log.read_text().count("from epoch 0 ") == 1
        assert outcome(again) == outcome(whole) and curves(again) == curves(whole)


SWEEP = ("-m", "model=transformer", "p_drop=0.1", "n_seq=3,4", "epochs=6000", "n_eval=2", "workers=2")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    study = tmp_path_factory.mktemp("undisturbed")
    for run in planned(*SWEEP[1:]):
        trained(study, [run])
    return study


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("number", "send", "status"),
    [(signal.SIGINT, os.killpg, 130), (signal.SIGTERM, os.kill, 143), (signal.SIGKILL, os.kill, -9)],
)
def test_a_signal_loses_nothing_and_leaves_no_worker(tmp_path, cli, undisturbed, number, send, status):
    study = tmp_path / "multirun" / "default"
    often = ["checkpoint_seconds=0.1"] * (number == signal.SIGKILL)
    with started(*SWEEP, *often, cwd=tmp_path) as sweep:
        wait_for(lambda: any("Epoch" in log.read_text() for log in study.glob("runs/*/run.log")))
        wait_for(lambda: not often or any(study.glob("runs/*/last.ckpt")))
        workers = psutil.Process(sweep.pid).children()
        send(sweep.pid, number)
        printed = sweep.communicate(timeout=60)[0]
        assert sweep.returncode == status and "Traceback" not in printed, printed
        wait_for(lambda: not any(map(is_alive, workers)), 30)
    assert any(study.glob("runs/*/last.ckpt")) and len(list(study.glob("runs/*/result.json"))) < 2
    cli(*SWEEP)
    assert outcomes(study) == outcomes(undisturbed)
    assert list(map(curves, folders(study))) == list(map(curves, folders(undisturbed)))
    assert sum(folder.log.read_text().count("from epoch 0 ") for folder in folders(study)) < 4


def test_two_sweeps_at_once_train_each_run_once(tmp_path, undisturbed):
    args = (*SWEEP, "workers=1")
    with started(*args, cwd=tmp_path) as first, started(*args, cwd=tmp_path) as second:
        printed = [sweep.communicate(timeout=300)[0] for sweep in (first, second)]
    assert first.returncode == second.returncode == 0, printed
    study = tmp_path / "multirun" / "default"
    assert [folder.log.read_text().count("Training from") for folder in folders(study)] == [1, 1]
    assert outcomes(study) == outcomes(undisturbed)


def test_a_killed_fit_resumes_to_the_bit(tmp_path, cli):
    args, study = (
        (*FIT.split(), "epochs=1500", "data.noise=0.02", "n_eval=2"),
        tmp_path / "multirun" / "default",
    )
    with started(*args, "checkpoint_seconds=1e-9", cwd=tmp_path):  # leaving it kills every process
        wait_for(lambda: any(study.glob("runs/*/last.ckpt")))
    assert "1 to train" in cli(*args)
    [resumed], [whole] = folders(study), trained(tmp_path / "whole", planned(*args))
    assert resumed.log.read_text().count("from epoch 0 ") == 1
    assert outcome(resumed) == outcome(whole) and curves(resumed) == curves(whole)
