import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, dataset_of, folders, make_run
from recorded import copying_nearest, spirals, stored

from gil_lightning.data.settings import DystsConfig
from gil_lightning.scores import evaluate
from gil_lightning.store import Result, RunFolder, stale
from gil_lightning.store.stale import why_stale

EARLY = ("still_dtw", "still_distribution", "distribution", "right_attractor", "valid_time")


def summarised(source, **settings):
    return replace(make_run("nearest", n_eval=2, **settings), data=source.summary().config)


def finished(path, run, early=False, generate=None):
    """With `early`, it has the metrics of format 1."""
    data, folder = dataset_of(run), RunFolder(path / "run")
    found = evaluate(generate or copying_nearest(data), data)
    metrics = {key: value for key, value in found.metrics.items() if key in EARLY or not early}
    folder.write_config(run)
    folder.write_arrays("rollouts", found.rollouts)
    folder.write_result(Result(run, "done", 1, metrics=metrics, dtw=np.nan_to_num(found.dtw).tolist()))
    return folder


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes a file of the package `lab`, and forgets what was imported of it."""

    def write(name, text):
        (tmp_path / "lab" / name).write_text(text)
        for module in ("lab", "lab.flow"):
            sys.modules.pop(module, None)

    (tmp_path / "lab").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    write("__init__.py", "")


def test_the_runs_of_format_1_stand():
    for folder in folders(ROOT / "tests" / "fixtures" / "format1"):
        assert why_stale(folder, folder.read_config()) is None


def test_an_equations_runs_are_tied_to_its_trajectories(tmp_path, edit):
    edit("rate.txt", "1")
    edit("__init__.py", "import numpy\nRATE = numpy.loadtxt(__path__[0] + '/rate.txt')")
    edit("flow.py", "import sys\ndef decay(state, alpha): return alpha * sys.modules['lab'].RATE * state")
    source = make_run(data={"_target_": "lab.flow.decay", "steps": 10}).data
    folder = finished(tmp_path, run := summarised(source))
    edit("rate.txt", "1 # as before")
    assert why_stale(folder, summarised(source)) is None
    edit("rate.txt", "1.01")
    assert summarised(source) == run and why_stale(folder, run).retrain
    edit("__init__.py", "RATE = 2")
    assert summarised(source) != run


@pytest.mark.parametrize(
    ("scale", "constant", "retrain"),
    [("per_axis", True, True), ("per_axis", False, False), ("shared", True, None)],
)
def test_early_runs_under_per_axis_are_outdated(tmp_path, scale, constant, retrain):
    paths = [np.c_[path, np.ones((len(path), int(constant)))] for path in spirals(4)]
    run = summarised(stored(tmp_path, paths, scale=scale, columns=tuple("xyz"[: 2 + constant])))
    stale = why_stale(finished(tmp_path, run, early=True), run)
    assert (stale and stale.retrain) is retrain
    assert why_stale(finished(tmp_path, run), run) is None


def test_an_absurd_score_is_made_again(tmp_path):
    run = summarised(stored(tmp_path, spirals(4)))
    stale = why_stale(finished(tmp_path, run, True, lambda given, _: given * 1e20), run)
    assert "runs away" in stale.reason and not stale.retrain


def test_an_early_right_attractor_is_made_again_on_chaos(tmp_path):
    lorenz = {"_target_": "gil_lightning.data.flows.lorenz", "sigma": 10, "rho": 28, "beta": 8 / 3}
    source = make_run(data={"steps": 100, "box": [[1, 9]] * 3}).data
    run = summarised(replace(source, function=lorenz.pop("_target_"), options=lorenz))
    true = np.tile(dataset_of(run).long_run, (64, 1, 1))
    folder = finished(tmp_path, run, True, lambda given, _: true[: len(given), : given.shape[1]].copy())
    assert "right_attractor" in why_stale(folder, run).reason


def test_long_paths_of_format_2_are_scored_again():
    folder = folders(ROOT / "tests" / "fixtures" / "format2")[0]
    run = folder.read_config()
    stale = why_stale(folder, replace(run, data=replace(run.data, steps=3000)))
    assert why_stale(folder, run) is None and "3,000 points" in stale.reason and not stale.retrain


def test_a_score_that_is_new_or_edited_needs_no_training(tmp_path, edit):
    edit("flow.py", "POWER = 1")
    lazy = "__import__('lab.flow').flow.POWER"
    edit("__init__.py", f"def gap(path, true): return abs(path - true).mean() ** {lazy}")
    plain = summarised(stored(tmp_path, spirals(4)))
    run = replace(plain, data=replace(plain.data, scores=("lab.gap",)))
    assert why_stale(finished(tmp_path, plain), run).reason == "it has no lab.gap score yet"
    assert why_stale(folder := finished(tmp_path, run), run) is None
    edit("flow.py", "POWER = 2")
    assert not why_stale(folder, run).retrain


def test_the_catalogue_is_followed_again_only_after_an_upgrade(tmp_path, monkeypatch):
    run, versions = make_run("nearest", n_eval=2), {"dysts": "1"}
    folder = finished(tmp_path, run)
    folder.write_result(replace(folder.read_result(), versions=versions))
    monkeypatch.setattr(DystsConfig, "dataset", lambda *_: dataset_of(replace(run, seed=1)))
    monkeypatch.setattr(stale, "installed_versions", lambda *_: versions)
    assert why_stale(folder, replace(run, data=DystsConfig())) is None
    versions["dysts"] = "2"
    assert why_stale(folder, replace(run, data=DystsConfig())).retrain
