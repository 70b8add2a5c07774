"""Finished runs that no longer say what their settings would give."""

import json

import numpy as np
import pytest
from helpers import ONE_PROCESS, folders, gil

import gil_lightning

pytestmark = pytest.mark.slow

EQUATION = """
import numpy as np
from pathlib import Path

RATE = float(Path(__file__).with_name("rate.txt").read_text())

def decay(state):
    return -RATE * np.asarray(state)
"""
SCORES = """
import numpy as np

def last(generated, truth):
    return np.abs(generated[-1] - truth[-1]).sum()

def broken(generated, truth):
    raise KeyError("oops")
"""


def test_runs_follow_the_table_that_their_equation_reads(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "decay.yaml").write_text("_target_: decay.decay\nsteps: 10")
    (tmp_path / "decay.py").write_text(EQUATION)
    (tmp_path / "rate.txt").write_text("1")
    args, study = ("-cd", ".", "data=decay", "model=nearest", ONE_PROCESS), tmp_path / "multirun" / "default"
    gil(*args, "n_seq=1,2", cwd=tmp_path)
    first, second = folders(study)
    before = first.read_arrays("rollouts")["truth"]
    (tmp_path / "rate.txt").write_text("2")
    printed = gil(*args, "n_seq=1", cwd=tmp_path)
    assert "1 finished run will be trained again" in printed and "1 other runs" in printed
    np.testing.assert_allclose(first.read_arrays("rollouts")["truth"][:, 5], before[:, 10], atol=1e-4)
    assert gil_lightning.load_study(study).n_seq.tolist() == [1]
    assert json.loads((second.path / "result.json.outdated").read_text())["n_seq"] == 2


def test_a_study_is_scored_again_without_training(tmp_path, cli):
    (tmp_path / "own.py").write_text(SCORES)
    study = tmp_path / "multirun" / "default"
    cli("epochs=20", "data.steps=10", "engine=torch")
    [folder] = folders(study)
    before, weights = folder.read_result(), folder.checkpoint.read_bytes()
    assert "oops" in cli("rescore", study, "--score=own.broken", "-cd", ".", status=2)
    assert folder.read_result() == before
    cli("rescore", study, "--score=own.last", "-cd", ".")
    after, paths = folder.read_result(), folder.read_arrays("rollouts")
    want = np.abs(paths["generated"][:, -1] - paths["truth"][:, -1]).sum(1).mean()
    assert after.metrics["own.last"] == pytest.approx(want) and after.dtw == before.dtw
    assert folder.checkpoint.read_bytes() == weights and folder.log.read_text().count("Training from") == 1
