"""Using a trained run."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import gil, planned, trained
from PIL import Image

from gil_lightning import load_run
from gil_lightning.store import RunFolder
from gil_lightning.utils.errors import UserError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A run on recordings, copied away from its study, with the recordings gone."""
    home, t = tmp_path_factory.mktemp("home"), np.linspace(0, 5, 30)
    arcs = [
        pd.DataFrame({"id": k, "=a": 500 + k * np.cos(t), "$b^": k * np.sin(t)})[k:] for k in (4, 5, 6, 7)
    ]
    pd.concat(arcs).to_csv(home / "my arcs, 1.csv", index=False)
    path = f"data.path='{home}/my arcs, 1.csv'"
    [run] = planned("data=csv", path, "n_seq=2", "model=transformer", "epochs=50", "validations=1")
    [folder] = trained(home, [replace(run, data=run.data.summary().config)], "torch")
    copy = shutil.copytree(folder.path, tmp_path_factory.mktemp("away") / "run")
    shutil.rmtree(home)
    return copy


def test_it_generates_what_was_scored_in_the_datas_units(moved):
    stored, run = RunFolder(moved).read_arrays("rollouts"), load_run(moved)
    np.testing.assert_array_equal(run.generate(stored["truth"][:, 0]), stored["generated"])
    paths = run.generate([[500, 1], [503, -2]], 300)
    assert paths.shape == (2, 301, 2) and paths[:, 0].tolist() == [[500, 1], [503, -2]]
    assert np.abs(paths[..., 0] - 500).max() < 30 and run.result["metrics"]["replay_dtw"] > 0


def test_the_command_writes_each_format(moved, cli):
    for name in ("path.csv", "path.npy", "path.png"):
        cli("generate", moved, "--start", "-1.5,-2", "--steps", 7, "--out", name)
    table = pd.read_csv("path.csv")
    assert list(table) == ["step", "'=a", "$b^"] and Image.open("path.png").width > 500
    np.testing.assert_allclose(table.to_numpy()[None, :, 1:], np.load("path.npy"))
    np.testing.assert_array_equal(np.load("path.npy"), load_run(moved).generate([-1.5, -2], 7))


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--start 1", "2 finite numbers"),
        ("--start 1,x", "2 finite numbers"),
        ("--steps 0", "steps=0 is not allowed"),
        ("--steps 99999999999", "is not allowed"),
        ("--out path.xlsx", "use a .csv, .npy or .png"),
    ],
)
def test_bad_arguments_are_refused(moved, cli, args, words):
    assert words in cli("generate", moved, *args.split(), status=2)


@pytest.mark.parametrize("name", ["mine.csv", "mine.npy", "mine.png"])
def test_a_file_is_replaced_only_when_asked(moved, cli, tmp_path, name):
    (file := tmp_path / name).write_text("mine")
    assert "--overwrite" in cli("generate", moved, "--out", name, status=2) and file.read_text() == "mine"
    cli("generate", moved, "--out", name, "--overwrite")
    assert file.read_bytes() != b"mine"


@pytest.mark.parametrize(
    "locale", [{"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"PYTHONIOENCODING": "ascii"}]
)
def test_accented_names_pass_in_an_ascii_locale(tmp_path, locale):
    t = np.linspace(0, 5, 30)
    pd.DataFrame({"höhe": np.cos(t), "durée": np.sin(t)}).to_csv(tmp_path / "café.csv", index=False)
    args = ("preview", "data=csv", "data.path=café.csv", "data.columns=['höhe','durée']")
    assert "höhe" in gil(*args, cwd=tmp_path, **locale).replace("\\xf6", "ö")


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_unpickles_no_object(moved, tmp_path):
    copy = shutil.copytree(moved, tmp_path / "run")
    torch.save({"format": 1, "columns": Marker(tmp_path / "ran")}, copy / "last.ckpt")
    with pytest.raises(UserError, match="damaged"):
        load_run(copy)
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    runs = planned("model=nvar", "data=forced_duffing", "data.steps=40", "context=3", "n_seq=5", "n_eval=2")
    return trained(tmp_path_factory.mktemp("driven"), runs, "direct")[0]


def test_the_defaults_are_the_scored_prefixes_and_inputs(driven, cli):
    cli("generate", driven.path, "--out", "paths.npy")
    np.testing.assert_allclose(np.load("paths.npy"), driven.read_arrays("rollouts")["generated"])


def test_dataframes_are_matched_by_column_name(driven):
    stored, run = driven.read_arrays("rollouts"), load_run(driven.path)
    table = pd.DataFrame(np.c_[stored["inputs"][1], stored["truth"][1, :, ::-1]], columns=["u", "y", "x"])
    np.testing.assert_allclose(run.generate([table[:3]], inputs=table)[0], stored["generated"][1], atol=1e-9)
    expected = run.step(table[["x", "y", "u"]].to_numpy())[0]
    np.testing.assert_array_equal(run.step(table)[0], expected)
    np.testing.assert_allclose(run.step(table.iloc[4])[0], expected[4])
    assert run.fixed_points(table.iloc[4]).equals(run.fixed_points([table.u[4]]))
    np.testing.assert_array_equal(run.lyapunov(inputs=table), run.lyapunov(inputs=table[["u"]].to_numpy()))
    with pytest.raises(UserError, match="has the columns u, b, x, and needs x, y, u"):
        run.step(table.rename(columns={"y": "b"}))


def test_the_command_takes_a_prefix_and_inputs(driven, cli):
    stored = driven.read_arrays("rollouts")
    table = pd.DataFrame(np.c_[stored["inputs"][1], stored["truth"][1, :, ::-1]], columns=["u", "y", "x"])
    table[:3].to_csv("first.csv", sep=";", decimal=",", index=False)
    table.u.to_csv("u.txt", header=False, index=False)
    np.save("u.npy", table.u)
    for inputs in ("u.txt", "u.npy"):
        cli(
            "generate",
            driven.path,
            "--prefix",
            "first.csv",
            "--inputs",
            inputs,
            "--out",
            f"from_{inputs}.npy",
        )
        np.testing.assert_allclose(np.load(f"from_{inputs}.npy")[0], stored["generated"][1], atol=1e-9)
    for args, words in [
        ("--start 0,0", "--prefix FILE"),
        ("--prefix first.csv", "--inputs FILE"),
        ("--prefix u.txt --inputs u.txt", "needs x, y"),
        ("--prefix u.npy --inputs u.txt", "a column for each of x, y"),
        ("--inputs u.txt --steps 99", "needs a row for every point"),
        ("--inputs nothing.csv", "is no file"),
    ]:
        assert words in cli("generate", driven.path, *args.split(), status=2)
