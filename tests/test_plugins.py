"""A user's own equation and model, from examples/."""

import shutil
import sys
from dataclasses import replace

import pytest
from helpers import ROOT, folders, outcomes, planned, trained

from gil_lightning.config import parse_run
from gil_lightning.store import identity

pytestmark = pytest.mark.slow


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "mine", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def gil(cli, monkeypatch):
    """The command line in this process, which forgets the examples after each command as a new one would."""

    def run(*args, status=0):
        path = list(sys.path)
        try:
            return cli(*args, status=status)
        finally:
            sys.path[:] = path
            for module in ("causal_conv", "brusselator"):
                sys.modules.pop(module, None)

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for module in ("causal_conv", "brusselator"):
        sys.modules.pop(module, None)
    return run


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_examples_are_swept_reported_and_used_and_an_edit_makes_new_runs(mine, gil, tmp_path):
    args = ("--config-dir", mine, "data=brusselator", "model=causal_conv,rnn", "epochs=10", "data.steps=20")
    assert "(engine: fused)" in gil(*args, "model.width=2,3")
    study = tmp_path / "multirun" / "default"
    assert [run["status"] for run in outcomes(study).values()] == ["done"] * 3
    assert "causal_conv" in (study / "report" / "dtw.md").read_text()
    generate = ("generate", folders(study)[0].path, "--start=1,1", "--steps=4")
    assert "--config-dir" in gil(*generate, status=2)
    assert len(gil(*generate, "--config-dir", mine).splitlines()) == 6

    edit(mine / "causal_conv.py", "nn.Tanh", "nn.SiLU")
    assert "has changed" in gil(*generate, "--config-dir", mine, status=2)
    assert "1 finished, 1 to train" in gil(*args)
    edit(mine / "brusselator.py", "[a + x", "[1.1 * a + x")
    assert "0 finished, 1 to train" in gil(*args, "model=rnn")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("causal_conv.py", "(width - 1, 0)", "(width - 2, 1)", "sees the future"),
        ("causal_conv.py", "hidden, dim, 1", "hidden, 5, 1", "must return x's shape"),
        ("brusselator.py", "x, y = state", "x, y = stat", "brusselator.py, line"),
        ("data/brusselator.yaml", "brusselator.brusselator", "absent.f", "absent.f was not found"),
        ("data/brusselator.yaml", "_target_", "function", "data.function is now data._target_"),
        ("model/causal_conv.yaml", "_target_", "module", "model.module is now model._target_"),
        ("data/brusselator.yaml", "dt: 0.1", "dt: [", "cannot be read"),
    ],
)
def test_mistakes_are_caught_before_training(mine, gil, tmp_path, file, old, new, words):
    edit(mine / file, old, new)
    assert words in gil("-cd", mine, "data=brusselator", "model=causal_conv", status=2)
    assert not (tmp_path / "multirun").exists()


NESTED = """
_target_: net.Net
activation: {_target_: torch.nn.Tanh}
"""
NET = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, dim, activation):
        super().__init__(nn.Linear(dim, 4), activation, nn.Linear(4, dim))
"""


def test_a_run_outlives_an_edit_of_its_model(tmp_path, cli, monkeypatch):
    (tmp_path / "mine" / "model").mkdir(parents=True)
    (tmp_path / "mine" / "model" / "small.yaml").write_text(NESTED)
    (source := tmp_path / "mine" / "net.py").write_text(NET)
    monkeypatch.syspath_prepend(source.parent)
    [run] = planned("model=small", "epochs=3", "data.steps=5", config_dir=source.parent)
    [folder] = trained(tmp_path, [replace(run, model=run.model.with_present_source())], "torch")
    assert folder.path.name.startswith("point-small-") and (folder.source / "net.py").read_text() == NET
    paths = cli("generate", folder.path)

    def generate(*args, status=0):
        sys.modules.pop("net", None)
        return cli("generate", folder.path, *args, status=status)

    source.write_text(NET + "# A comment.")
    assert "--allow-changed-source" in generate(status=2)
    assert generate("--allow-changed-source") == paths
    source.write_text(NET.replace("4", "15"))
    assert "do not fit the model" in generate("--allow-changed-source", status=2)
    source.unlink()
    assert "keeps a copy of its source" in generate(status=2)  # and does not run it
    assert generate("--config-dir", folder.source) == paths


def test_a_built_in_class_as_a_target_is_the_same_run_as_its_kind():
    def one(model, **data):
        return identity(parse_run({"data": {"name": "d", **data}, "model": {"name": "m", **model}}))

    ours = {"_target_": "gil_lightning.models.gru.Gru", "hidden": 5}
    assert one(ours, _target_="a.f") == one({"kind": "gru", "hidden": 5}, _target_="a.f")


def test_an_exit_in_a_users_file_is_an_error(mine, gil):
    edit(mine / "causal_conv.py", "class CausalConv", "raise SystemExit(0)\nclass CausalConv")
    assert "raised SystemExit" in gil("-cd", mine, "model=causal_conv", status=2)
