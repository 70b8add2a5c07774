import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from gil_lightning.config import parse_run

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"
POINT = {"name": "point", "function": "gil_lightning.data.flows.point", "alpha": -1.0}


def make_run(kind="rnn", model=None, data=None, **settings):
    model = {"kind": kind, "name": kind} | (model or {})
    return parse_run({"data": POINT | (data or {}), "model": model} | settings)


def random_walks(lengths, dim=2, seed=0):
    rng = np.random.default_rng(seed)
    walks = [rng.normal(size=dim) + rng.normal(0, 0.2, (n + 1, dim)).cumsum(0) for n in lengths]
    return [walk.astype(np.float32) for walk in walks]


def as_batch(paths):
    points = torch.nn.utils.rnn.pad_sequence([torch.tensor(p) for p in paths], batch_first=True)
    return points, torch.tensor([len(p) - 1 for p in paths])


def command(*args):
    return [sys.executable, "-m", "gil_lightning", *map(str, args)]


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "200"} | extra


def gil(*args, cwd, status=0, **env):
    """Runs the command line as a user would, and returns all that it printed."""
    done = subprocess.run(
        command(*args), cwd=cwd, env=environment(**env), capture_output=True, text=True, timeout=900
    )
    printed = done.stdout + done.stderr
    assert done.returncode == status, printed
    assert "Traceback" not in printed
    return printed
