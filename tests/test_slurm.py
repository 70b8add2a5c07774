"""Searches and requeued jobs through the Slurm launcher, against stand-ins for Slurm's commands."""

import os
import signal
import sys
from types import SimpleNamespace

import pytest
from helpers import gil, outcome, planned, started, trained, wait_for
from submitit.core.job_environment import SignalHandler
from submitit.core.utils import DelayedSubmission, UncompletedJobError

from gil_lightning import load_study
from gil_lightning.store import RunFolder
from gil_lightning.study.callbacks import Pace
from gil_lightning.study.checkpoint import read_checkpoint
from gil_lightning.sweep.launchers import run_task
from gil_lightning.workers.job import Job

pytestmark = pytest.mark.slow
whole_program = pytest.mark.skipif("GIL_FAULTS" not in os.environ, reason="takes a minute: make faults")

# Starts every task at once. While the file `cancel` exists, an array's first task is cancelled.
SBATCH = """
import os, pathlib, re, subprocess, sys

script, states = pathlib.Path(sys.argv[-1]), pathlib.Path("states")
text, job = script.read_text(), 100 + len(states.read_text().splitlines())
again = 'until bash -c "$0"; do rm requeued || break; done'
array = re.search(r"--array=0-(\\d+)", text)
for task in range(int(array[1]) + 1) if array else [None]:
    name, ids = f"{job}_{task}" if array else str(job), {"SLURM_JOB_ID": str(job)}
    ids |= {"SLURM_ARRAY_JOB_ID": str(job), "SLURM_ARRAY_TASK_ID": str(task)} if array else {}
    cancelled = task == 0 and os.path.exists("cancel")
    with states.open("a") as file:
        print(f"{name}|{'CANCELLED' if cancelled else 'RUNNING'}|node", file=file)
    if not cancelled:
        subprocess.Popen(["bash", "-c", again, text], env=os.environ | ids, stdout=-3, stderr=-3)
pathlib.Path(f"script{job}").write_text(text)
print("Submitted batch job", job)
"""
COMMANDS = {
    "sbatch": f"#!{sys.executable}\n{SBATCH}",
    "srun": "#!/bin/bash\nwhile [[ $1 == --* ]]; do [[ $1 == --unbuffered ]] || shift; shift; done\n"
    'echo $$ > pid; exec "$@"',
    "scontrol": "#!/bin/bash\ntouch requeued; kill -TERM $(cat pid)",
    "sacct": "#!/bin/bash\necho 'JobID|State|NodeList'; cat states",
}


@pytest.fixture
def path(tmp_path):
    """A PATH with the stand-ins on it."""
    (tmp_path / "bin").mkdir()
    for name, text in COMMANDS.items():
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "states").touch()
    return f"{tmp_path / 'bin'}:{os.environ['PATH']}"


class Requeueable:
    def __call__(self):
        pass

    def checkpoint(self):
        return DelayedSubmission(self)


@pytest.mark.parametrize(("requeues", "ending"), [(1, SystemExit), (0, UncompletedJobError)])
def test_submitits_handler_ends_a_job_only_once_it_is_saved(tmp_path, monkeypatch, requeues, ending):
    [run] = planned("data.steps=10", "n_eval=2", "epochs=20", "engine=torch")
    [whole] = trained(tmp_path / "whole", [run], "torch")
    (folder := RunFolder(tmp_path / "run")).path.mkdir()
    (folder.path / "config.yaml").write_bytes((whole.path / "config.yaml").read_bytes())
    config = SimpleNamespace(job=Job((str(folder.path),), "torch", None, 1, 1).encode())
    (submission := DelayedSubmission(Requeueable())).set_timeout(1, requeues)
    requeued, paths = [], SimpleNamespace(submitted_pickle=tmp_path / "job.pkl")
    handler = SignalHandler(SimpleNamespace(global_rank=0, _requeue=requeued.append), paths, submission)
    monkeypatch.setenv("SUBMITIT_FOLDER", str(tmp_path))
    before = signal.signal(signal.SIGUSR2, handler.checkpoint_and_try_requeue)
    try:
        with monkeypatch.context() as patch, pytest.raises(ending):
            start = Pace.on_train_epoch_start
            patch.setattr(
                Pace, "on_train_epoch_start", lambda *a: (start(*a), signal.raise_signal(signal.SIGUSR2))
            )
            run_task(config)
        assert len(requeued) == requeues and read_checkpoint(folder)["global_step"] == 1
        assert run_task(config) is None and outcome(folder) == outcome(whole)
    finally:
        signal.signal(signal.SIGUSR2, before)


@whole_program
def test_a_requeued_job_resumes_and_the_sweep_waits_for_it(tmp_path, path, monkeypatch):
    monkeypatch.setenv("PATH", path)

    def logs():
        return "".join(log.read_text() for log in tmp_path.glob("multirun/*/runs/*/run.log"))

    args = ("-m", "data.steps=10", "n_eval=2", "engine=torch", "epochs=600", "hydra/launcher=cluster")
    with started(*args, cwd=tmp_path) as sweep:
        wait_for(lambda: "Epoch" in logs())
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGUSR2)
        printed = sweep.communicate(timeout=200)[0]
    assert sweep.returncode == 0, printed
    assert logs().count("Training from") == 2 and logs().count("from epoch 0 ") == 1


@whole_program
def test_a_search_outlasts_a_cancelled_task_and_goes_on_when_typed_again(tmp_path, path):
    (tmp_path / "cancel").touch()
    search = ("model=nearest", "data.steps=10", "n_eval=2", "n_seq=auto", "max_n=2", "seed=0,1")
    args = (*search, "hydra/launcher=cluster", "hydra.launcher.partition=short")
    printed = gil(*args, cwd=tmp_path, status=1, PATH=path)
    assert "runs failed" in printed and "100_0 ended without a result (CANCELLED)" in printed
    assert {"#SBATCH --partition=short", "#SBATCH --time=120"} < {
        *(tmp_path / "script100").read_text().split("\n")
    }
    (tmp_path / "cancel").unlink()
    assert "2 of 2 seeds missed the goal at 2" in gil(*args, cwd=tmp_path, PATH=path)
    assert sorted(load_study(tmp_path / "multirun" / "default").n_seq) == [1, 1, 2, 2]
