"""Workers start as forks of the command only where that is safe."""

import sys

import pytest
from helpers import gil, outcomes

from gil_lightning.workers import forking

NET = """
import os, threading, time, torch
open("imported", "a").write("x")
if os.path.exists("threaded"):
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()

def Net(dim):
    return torch.nn.Linear(dim, dim)
"""


def test_a_script_or_notebook_is_never_forked():
    assert not forking.is_safe()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")
def test_a_thread_in_a_users_code_gets_a_new_interpreter_and_the_same_result(tmp_path):
    (tmp_path / "net.py").write_text(NET)
    args = ("model._target_=net.Net", "engine=torch", "epochs=3", "data.steps=10", "n_eval=2")
    gil(*args, "study=forked", cwd=tmp_path)
    assert (tmp_path / "imported").read_text() == "x"
    (tmp_path / "threaded").touch()
    gil(*args, "study=spawned", cwd=tmp_path)
    assert (tmp_path / "imported").read_text() == "xxx"
    assert outcomes(tmp_path / "multirun" / "forked") == outcomes(tmp_path / "multirun" / "spawned")
