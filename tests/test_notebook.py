"""`examples_needed`, called as from a notebook or a script."""

import functools
import re
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import environment, files_of, planned
from torch import nn

import gil_lightning as gil
from gil_lightning.api.arguments import data_section, requests_of
from gil_lightning.config import parse_data
from gil_lightning.data.arrays import from_paths
from gil_lightning.data.sampling import Sampling
from gil_lightning.utils import pickled
from gil_lightning.utils.user_code import find
from gil_lightning.workers.job import Job
from gil_lightning.workers.progress import Display

MODEL = """
import torch
KEPT, KINDS, SCALE = 0.8, {"a", "b", "c", "d"}, torch.ones(2)

def twice(x):
    return 2 * x

class Decay(torch.nn.Module):
    def __init__(self, dim, kept=KEPT):
        super().__init__()
        self.kept = torch.nn.Parameter(torch.tensor(kept))

    @property
    def gain(self):
        return twice(self.kept) * len(KINDS) / 8

    def forward(self, x):
        return self.gain * x * SCALE
"""
SCRIPT = f"""
import glob, sys
import numpy as np
import gil_lightning as gil
{MODEL}
print("once")
for run in glob.glob("kept/runs/*right*"):
    print("loaded", gil.load_run(run).generate([[1.0, 1.0]], 1)[0, 1].round(1))
starts = np.random.default_rng(0).uniform(-1, 1, (6, 2))
noise = [0.002 * np.random.default_rng(i).normal(size=(12 + i, 2)) for i in range(6)]
paths = [start * 0.8 ** np.arange(len(each))[:, None] + each for start, each in zip(starts, noise)]
before = list(sys.path)
models = dict(right=Decay, wrong=dict(_target_=Decay, kept=1.0))
settings = dict(seed=0, max_n=2, recipe="paper", epochs=2, engine="torch", scale="none", workers=1)
table = gil.examples_needed(models, paths, out="kept", **settings)
assert sys.path == before
print((table[table.threshold == 0.1].set_index("model").needed == 1).to_dict())
"""
TINY = {"n_seq": 2, "seed": 0}


def spirals(count=8, points=12):
    rng = np.random.default_rng(0)
    z = np.outer(
        rng.normal(size=count) + 1j * rng.normal(size=count), np.exp((-0.05 + 0.3j) * np.arange(points))
    )
    return np.stack([z.real, z.imag], -1)


@pytest.fixture
def scratch(in_process, tmp_path, monkeypatch):
    """Where temporary folders go."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.slow
def test_a_scripts_class_resumes_and_loads_in_a_new_process(tmp_path):
    def printed(script):
        (tmp_path / "script.py").write_text(script)
        done = subprocess.run(
            [sys.executable, "script.py"], cwd=tmp_path, env=environment(), capture_output=True
        )
        assert done.stdout.count(b"once") == 1 and b"{'right': True, 'wrong': False}" in done.stdout, done
        return done.stdout

    printed(SCRIPT)
    before = files_of(tmp_path / "kept" / "runs")
    assert b"loaded [0.8 0.8]" in printed(f"\n\n{SCRIPT}")
    assert files_of(tmp_path / "kept" / "runs") == before and (tmp_path / "kept/report/index.html").exists()


def defined(source, file="<cell 1>"):
    exec(compile(source, file, "exec"), space := {"__name__": "__main__"})
    return space["Decay"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.8", "0.7"), ("2 * x", "3 * x"), ('"d"', '"e"'), ("ones(2)", "zeros(2)"), ("/ 8", "* 8")],
)
def test_an_edit_of_a_class_or_of_what_it_uses_gives_it_another_name(old, new):
    first = pickled.fingerprint(used := defined(MODEL))
    used(2)
    assert first == pickled.fingerprint(used) == pickled.fingerprint(defined(f"\n{MODEL}", "<cell 9>"))
    assert first != pickled.fingerprint(defined(MODEL.replace(old, new)))
    assert len({pickled.fingerprint(functools.partial(used, kept=kept)) for kept in (0.1, 0.1, 0.2)}) == 2


def requested(folder, models, paths, **settings):
    data, settings = data_section(paths, settings, folder)
    return requests_of(models, data, settings, folder, lambda source: source.summary())


def test_a_regressor_and_a_function_travel_as_a_class_does(tmp_path):
    class Mean:
        fit = predict = len

        def __init__(self, power):
            self.power = power

    found = requested(
        tmp_path, {"a": Mean(1), "b": Mean(2)}, "point", n_seq=1, rank_by=lambda path, truth: 7.0
    )
    first, second = (request.run_with({}) for request in found)
    assert find("", first.data.rank_by)(0, 0) == 7 and first.model.module != second.model.module
    module, _, name = second.model.module.partition(".")
    exec((tmp_path / f"{module}.py").read_text(), space := {})
    assert space[name](2).power == 2 and space[name](2) is not space[name](2)


def test_both_doors_lead_to_the_same_runs(tmp_path):
    settings = {"n_seq": "auto", "p_drop": 0.1, "model.hidden": 8, "objective": "rollout"}
    settings |= {"objective.forcing": 0.3, "data.mu": 0.5, "data.steps": 30}
    typed = planned(
        "data=cyclic", "model=transformer,gp", *(f"{key}={value}" for key, value in settings.items())
    )
    found = requested(tmp_path, {"transformer": "transformer", "gp": "gp"}, "cyclic", **settings)
    assert [request.run_with({"context": 1}).sized for request in found] == typed


@pytest.mark.parametrize(
    "model", ["gru", {"_target_": "gp", "delays": 3}, {"_target_": nn.Linear, "out_features": 2}]
)
def test_a_call_on_recordings_knows_its_command_line(tmp_path, model):
    settings = {
        "dt": 0.1,
        "columns": ["x (m)", "y"],
        "rank_by": "rmse",
        "goal": 0.1,
        "loss": "huber",
        "tune": 2,
    }
    [request] = requested(tmp_path / "code", {"mine": model}, spirals(), **settings)
    words = request.arguments({"data.reserve": True})
    assert words[:2] == ["--config-dir", str(tmp_path / "code")]
    [typed] = planned(*words[2:])
    assert typed.settings() == request.run_with({"data.reserve": True, "context": 1}).settings()


@pytest.mark.parametrize(("paths", "unit"), [(spirals(), "trajectories"), (spirals(1, 300)[0], "points")])
def test_by_default_it_fits_and_chooses_seeds_and_amounts(tmp_path, paths, unit):
    [request] = requested(tmp_path, {"gru": "gru"}, paths)
    assert (request.unit, request.amounts, request.seeds) == (unit, ["auto"], ["auto"])
    assert request.run_with({}).recipe == "fit"


def test_arrays_and_dataframes_are_taken_as_they_are(tmp_path):
    """Whatever a column looks like: a clock, a label or a constant."""
    rng = np.random.default_rng(0)
    paths = [np.c_[np.arange(n), np.full(n, n), np.ones(n), rng.normal(size=(n, 2))] for n in (9, 30, 5, 12)]
    given = from_paths(paths, Sampling(n_seq=3), inputs=1)
    frames = [pd.DataFrame(path, columns=[*"tabcu"]) for path in paths]
    frames[1] = frames[1][[*"ucbat"]]
    for data, settings in (
        (paths, {"inputs": 1, "columns": [*"tabc"]}),
        (paths, {"inputs": [4], "columns": [*"tabc"]}),
        (frames, {"inputs": ["u"], "columns": [*"tabc"]}),
    ):
        read = parse_data(data_section(data, settings | {"dt": 0.1}, tmp_path)[0]).dataset(Sampling(n_seq=3))
        assert (read.columns, len(read.inputs), read.dt) == ([*"tabc"], 1, pytest.approx(0.1))
        for ours, theirs in zip(read.train + read.truth, given.train + given.truth, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.slow
def test_off_the_main_thread_it_answers_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ThreadPoolExecutor() as thread:
        table = thread.submit(gil.examples_needed, {"a": "nearest"}, spirals(), workers=1, **TINY).result()
    assert "\n  a " in table.attrs["verdict"]
    assert {*table.model} == {"a"} and not list(tmp_path.glob("gil_lightning*"))


@pytest.mark.slow
def test_finished_runs_outlive_a_failure_and_an_edited_class_is_trained_anew(scratch):
    def fragile(fails):
        class Fragile(nn.Linear):
            def __init__(self, dim):
                super().__init__(dim, dim)

            def forward(self, x):
                if fails and len(x) == 5:
                    raise MemoryError("five are too many")
                return super().forward(x)

        return Fragile

    settings = {
        "n_seq": [2, 5],
        "seed": 0,
        "recipe": "paper",
        "epochs": 2,
        "engine": "torch",
        "validations": 1,
    }
    with pytest.raises(RuntimeError, match="1 of 4 runs failed.*five are too many") as raised:
        gil.examples_needed({"good": "nearest", "mine": fragile(True)}, spirals(), **settings)
    study = Path(re.search(r"kept in (\S+)", str(raised.value))[1])
    before = {path: path.read_bytes() for path in study.glob("runs/*/result.json")}
    table = gil.examples_needed({"good": "nearest", "mine": fragile(False)}, spirals(), out=study, **settings)
    assert study.parent == scratch and len(before) == 3 and before.items() <= files_of(study).items()
    assert len(gil.load_study(study)) == 5 and sorted(table[table.threshold == 0.1].model) == ["good", "mine"]


def test_a_notebook_shows_one_line_of_progress(capsys):
    display, job = Display(), Job(("a", "b"), "torch", None, 1.0, 0.0)
    display.bar.console.is_jupyter = True
    display.add([job])
    display.start()
    display.finish(job)
    display.close()
    assert [part.strip() for part in capsys.readouterr().out.split("\r")] == [
        "",
        "0/2 runs, starting",
        "2/2 runs",
    ]


@pytest.mark.parametrize(
    ("models", "settings", "words"),
    [
        (["gru"], {}, "give each model a name"),
        ({"mine": nn.Linear(2, 2)}, {}, "MyNet, and not MyNet"),
        ({"mine": "gur"}, {}, "There is no model gur"),
        ({"mine": lambda dim, lock=threading.Lock(): None}, {}, "cannot be sent to the workers"),  # noqa: B008
        ({"gru": "gru"}, {"epoch": 3}, "Did you mean epochs?"),
        ({"gru": "gru"}, {"model.hiden": 3}, "Did you mean model.hidden?"),
        ({"gru": "gru"}, {"seed": []}, "seed holds no value"),
        ({"gru": "gru"}, {"goal": -1}, "goal=-1 is not allowed"),
        ({"gru": "gru"}, {"study": "kept"}, "study is no setting"),
    ],
)
def test_a_wrong_call_is_refused(scratch, models, settings, words):
    with pytest.raises(ValueError, match=words):
        gil.examples_needed(models, "point", **settings)
    assert not list(scratch.iterdir())


def driven_record(points=1200, noise=1e-3):
    """A synthetic linear oscillator, sampled coarsely, with its input as the last column."""
    rng, y = np.random.default_rng(0), np.zeros(points)
    u = np.convolve(rng.normal(size=points + 9), np.hanning(10) / 2, "valid")
    for k in range(2, points):
        y[k] = 1.5 * y[k - 1] - 0.7 * y[k - 2] + 0.04 * u[k - 1]
    return np.c_[y + rng.normal(0, noise, points), u]


def test_on_one_record_a_goal_below_the_noise_is_pointed_out(scratch):
    settings = {"dt": 0.01, "inputs": 1, "rank_by": "rmse", "goal": 5e-4, "seed": 0, "n_points": 900}
    said = gil.examples_needed({"arx": "arx"}, driven_record(), **settings).attrs["verdict"]
    assert float(re.search(r"below the noise, which alone gives RMSE ([\d.]+\d)", said)[1]) == pytest.approx(
        1e-3, 0.2
    )
    assert "try a goal above the noise" in said


@pytest.mark.parametrize("test", [{}, {"test_rows": [1000, 1200]}])
def test_on_one_record_every_point_that_tuning_saw_is_counted(scratch, test):
    settings = {"inputs": 1, "rank_by": "rmse", "goal": 0.05, "seed": 0, "n_points": 64, "tune": 2}
    table = gil.examples_needed({"arx": "arx"}, driven_record(), **settings, **test)
    seen = re.search(r"Tuning looked at ([\d,]+) points", table.attrs["verdict"])[1]
    assert table.needed[1] == int(seen.replace(",", "")) >= 300


def test_a_users_own_loss_and_score_drive_a_search(scratch):
    class Linear(nn.Linear):
        def __init__(self, dim):
            super().__init__(dim, dim)

    def worst(generated, truth):
        return abs(generated - truth).max()

    settings = {
        "loss": lambda made, true: (made - true) ** 2,
        "rank_by": worst,
        "goal": 0.01,
        "engine": "torch",
    }
    table = gil.examples_needed({"mine": Linear}, spirals(), seed=0, max_n=2, **settings)
    row = table.iloc[1]
    assert row.score.endswith(".worst") and (row.threshold, row.needed, row.fitted) == (0.01, 1, 1)
    assert "the goal is worst under 0.01" in table.attrs["verdict"]


def test_a_model_that_has_not_fitted_gets_no_need(scratch):
    table = gil.examples_needed(
        {"mlp": "mlp"}, spirals(), seed=0, max_n=2, epochs=2, engine="torch", goal="1%"
    )
    assert table.needed.isna().all() and (table.fitted == 0).all()
    assert "did not fit" in table.attrs["verdict"] and "more epochs" in table.attrs["verdict"]
