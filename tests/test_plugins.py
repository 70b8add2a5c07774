"""A user's own equation and model, from examples/."""

import shutil

import pytest
from helpers import ROOT, folders, gil, outcomes


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "mine")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_examples_are_swept_reported_and_used_and_an_edit_makes_new_runs(mine, tmp_path):
    args = ("--config-dir", mine, "data=brusselator", "model=causal_conv,rnn", "epochs=10", "workers=1")
    assert "torch for 2" in gil(*args, "model.width=2,3", cwd=tmp_path)
    study = tmp_path / "multirun" / "default"
    assert [run["status"] for run in outcomes(study).values()] == ["done"] * 3
    assert "causal_conv" in (study / "report" / "dtw.md").read_text()
    generate = ("generate", folders(study)[0].path, "--start=1,1", "--steps=4")
    assert "--config-dir" in gil(*generate, cwd=tmp_path, status=2)
    assert len(gil(*generate, "--config-dir", mine, cwd=tmp_path).splitlines()) == 6

    edit(mine / "causal_conv.py", "nn.Tanh", "nn.SiLU")
    assert "has changed" in gil(*generate, "--config-dir", mine, cwd=tmp_path, status=2)
    assert "1 finished, 1 to train" in gil(*args, cwd=tmp_path)
    edit(mine / "brusselator.py", "[a + x", "[1.1 * a + x")
    assert "0 finished, 1 to train" in gil(*args, "model=rnn", cwd=tmp_path)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("causal_conv.py", "(width - 1, 0)", "(width - 2, 1)", "sees the future"),
        ("causal_conv.py", "hidden, dim, 1", "hidden, 5, 1", "must return x's shape"),
        ("brusselator.py", "x, y = state", "x, y = stat", "brusselator.py, line"),
        ("data/brusselator.yaml", "brusselator.brusselator", "absent.f", "absent.f was not found"),
        ("data/brusselator.yaml", "dt: 0.1", "dt: [", "cannot be read"),
    ],
)
def test_mistakes_are_caught_before_training(mine, tmp_path, file, old, new, words):
    edit(mine / file, old, new)
    assert words in gil("-cd", mine, "data=brusselator", "model=causal_conv", cwd=tmp_path, status=2)
    assert not (tmp_path / "multirun").exists()
