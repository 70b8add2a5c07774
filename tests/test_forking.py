"""The command forks, and ends without unloading its libraries, only where that is safe."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import environment, gil, outcomes

from gil_lightning.report import write_report
from gil_lightning.workers import forking

NET = """
import os, threading, time, torch
open("imported", "a").write("x")
if os.path.exists("threaded"):
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()

def Net(dim):
    return torch.nn.Linear(dim, dim)
"""
HOOK = """
from hydra.experimental.callback import Callback
SAID = open("said", "w")

class Hook(Callback):
    def on_run_end(self, config, **others):
        SAID.write("ended")
"""
LOGGING = """
import os, torch
LATE, AT_ONCE, count = open("late", "a"), open("at_once", "a", buffering=1), iter(range(999))

class Net(torch.nn.Linear):
    def __init__(self, dim):
        super().__init__(dim, dim)
        line = f"{os.getpid()} {next(count)}\\n"
        LATE.write(line), AT_ONCE.write(line)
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


@pytest.mark.slow
def test_a_report_drawn_on_two_cores_has_the_same_files(tmp_path):
    gil("model=nearest", "data.steps=10", "n_eval=2", "n_seq=1,2", cwd=tmp_path)
    report = tmp_path / "multirun" / "default" / "report"
    forked = {file.name: file.read_bytes() for file in report.glob("[!.]*")}
    shutil.rmtree(report)
    write_report(report.parent)  # a script is never forked
    assert forked["dtw.pdf"].startswith(b"%PDF")
    assert {file.name: file.read_bytes() for file in report.glob("[!.]*")} == forked


@pytest.mark.skipif(sys.platform != "linux", reason="it forks on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_work_that_a_fork_fails_at_is_done_again_and_its_error_shows():
    ours = os.getpid()
    here, there = forking.beside(os.getpid, os.getpid)
    assert here == ours != there
    assert forking.beside(os.getpid, lambda: ours if os.getpid() == ours else os._exit(9)) == (ours, ours)
    with pytest.raises(ZeroDivisionError):
        forking.beside(os.getpid, lambda: 1 / 0)


@pytest.mark.slow
def test_a_file_that_a_callback_leaves_open_is_written(tmp_path):
    (tmp_path / "hook.py").write_text(HOOK)
    hook = "+hydra.callbacks.mine._target_=hook.Hook"
    line = [sys.executable, "-m", "gil_lightning", "--config-dir=.", hook, "model=nearest", "data.steps=10"]
    subprocess.run(line, cwd=tmp_path, env=environment(), check=True)
    assert (tmp_path / "said").read_text() == "ended"


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["+hydra.job.env_set.A=b"]], ids=["forked", "spawned"])
def test_what_a_model_writes_to_an_open_file_arrives_once(tmp_path, more):
    (tmp_path / "net.py").write_text(LOGGING)
    line = [sys.executable, "-m", "gil_lightning", "--config-dir=.", "model._target_=net.Net", "epochs=2"]
    line += ["seed=0,1", "engine=torch", "data.steps=10", *more]
    subprocess.run(line, cwd=tmp_path, env=environment(), check=True)
    late, at_once = (sorted((tmp_path / name).read_text().splitlines()) for name in ("late", "at_once"))
    assert late == at_once and len({each.split()[0] for each in late}) > 1
