"""`examples_needed`, called as from a notebook."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from helpers import environment
from torch import nn

import gil_lightning
from gil_lightning.api import needed as notebook
from gil_lightning.data.dataset import Sampling, from_paths
from gil_lightning.data.recordings.settings import RecordingConfig

SCRIPT = """
import os, sys, tempfile
import numpy as np, torch
import gil_lightning as gil

print("once")
KEPT = 0.8

class Decay(torch.nn.Module):
    def __init__(self, dim, kept=KEPT):
        super().__init__()
        self.kept = torch.nn.Parameter(torch.tensor(kept))

    def forward(self, x):
        return self.kept * x

starts = np.random.default_rng(0).uniform(-1, 1, (6, 2))
noise = [0.002 * np.random.default_rng(i).normal(size=(12 + i, 2)) for i in range(6)]
paths = [start * KEPT ** np.arange(len(each))[:, None] + each for start, each in zip(starts, noise)]
before = list(sys.path)
models = {"right": Decay, "wrong": {"_target_": Decay, "kept": 1.0}}
table = gil.examples_needed(models, paths, seed=0, max_n=2, epochs=2, engine="torch", scale="none", workers=1)
assert sys.path == before
print(table[table.threshold == 0.1].set_index("model").needed.to_dict())
"""


def test_classes_of_the_main_script_on_arrays_leave_nothing_behind(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (scratch := tmp_path / "scratch").mkdir()
    options = {"cwd": tmp_path, "env": environment(TMPDIR=str(scratch)), "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "script.py"], **options)
    assert done.stdout.count("once") == 1 and "{'right': 1.0, 'wrong': inf}" in done.stdout, done
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scratch", "script.py"]
    assert not list(scratch.glob("gil_lightning*"))


def test_arrays_are_taken_as_they_are(tmp_path):
    """Whatever a column looks like: a clock, a label or a constant."""
    rng = np.random.default_rng(0)
    paths = [np.c_[np.arange(n), np.full(n, n), np.ones(n), rng.normal(size=n)] for n in (9, 30, 5, 12)]
    settings = {k[5:]: str(v) for k, v in notebook._data(paths, tmp_path).items() if k != "data"}
    read, given = RecordingConfig(**settings).dataset(Sampling(n_seq=3)), from_paths(paths, Sampling(n_seq=3))
    for ours, theirs in zip(read.train + read.truth, given.train + given.truth, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("models", "settings", "words"),
    [
        (["gru"], {}, "give each model a name"),
        ({"mine": nn.Linear(2, 2)}, {}, "MyNet, and not MyNet"),
        ({"mine": "gur"}, {}, "There is no model gur"),
        ({"mine": lambda dim, lock=threading.Lock(): None}, {}, "cannot be sent to the workers"),  # noqa: B008
        ({"gru": "gru"}, {"epoch": 3}, "Did you mean epochs?"),
        ({"gru": "gru"}, {"study": "kept"}, "study is no setting"),
    ],
)
def test_a_wrong_call_is_refused(models, settings, words):
    with pytest.raises(ValueError, match=words):
        gil_lightning.examples_needed(models, "point", **settings)
