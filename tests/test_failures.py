"""Runs that fail, and files that are damaged or cannot be written."""

import errno
import json
import os
import resource
import time
from pathlib import Path

import pytest
from helpers import (
    ONE_PROCESS,
    files_of,
    folders,
    gil,
    outcome,
    outcomes,
    planned,
    started,
    trained,
)

from gil_lightning.store import FORMAT, files, write_atomically

FRAGILE = """
import os, torch

class Fragile(torch.nn.Linear):
    def __init__(self, dim, fault):
        super().__init__(dim, dim)
        self.fault = fault

    def forward(self, x):
        if torch.is_grad_enabled() and not os.path.exists("mended"):
            if self.fault == "dies":
                os.kill(os.getpid(), 9)
            if self.fault == "raises":
                raise ValueError("out of luck")
        return super().forward(x)
"""


@pytest.mark.slow
def test_failures_stop_nothing_are_listed_and_are_tried_again_alone(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "fragile.yaml").write_text("name: fragile\n_target_: fragile.Fragile\nfault: none")
    (tmp_path / "fragile.py").write_text(FRAGILE)
    args = ("--config-dir=.", "model=fragile", "model.fault=dies,raises,none", "epochs=3", "workers=1")
    args += ("engine=torch",)
    printed = gil(*args, cwd=tmp_path, status=1)
    assert "2 of 3 runs failed" in printed and "killed by signal 9" in printed
    logs = [tmp_path / line.split("Log: ")[1] for line in printed.splitlines() if "Log: " in line]
    assert "signal 9" in logs[0].read_text() and "ValueError: out of luck" in logs[1].read_text()
    (tmp_path / "mended").touch()
    assert "1 finished, 2 to train" in gil(*args, ONE_PROCESS, cwd=tmp_path)


@pytest.fixture
def study(tmp_path):
    trained(tmp_path / "multirun" / "default", planned("epochs=20"))
    return tmp_path / "multirun" / "default"


def truncate(path):
    path.write_bytes(path.read_bytes()[:200])


@pytest.mark.parametrize("name", ["result.json", "last.ckpt", "rollouts.npz"])
def test_a_finished_runs_truncated_file_is_made_again(study, cli, name):
    before = outcomes(study)
    truncate(folders(study)[0].path / name)
    assert f"{name} is truncated or damaged" in cli("epochs=20")
    assert outcomes(study) == before


def test_a_truncated_checkpoint_starts_again(study, cli):
    [folder], warnings = folders(study), []
    before = outcome(folder)
    truncate(folder.checkpoint)
    assert "last.ckpt is truncated or damaged" in cli("generate", folder.path, status=2)
    trained(study, planned("epochs=20"), warn=warnings.append)
    assert "starts again" in warnings[0] and outcome(folder) == before


@pytest.mark.parametrize("args", [["n_seq=2"], ["report", "multirun/default"]])
def test_a_newer_format_is_refused_and_left_untouched(study, cli, args):
    path = folders(study)[0].path / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": FORMAT + 1}))
    before = files_of(study)
    assert f"has format {FORMAT + 1}" in cli(*args, status=2)
    assert files_of(study) == before


def test_a_folder_that_cannot_be_made_is_named(cli):
    Path("taken").touch()
    assert "taken/default/runs" in cli("out=taken", status=1)


def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(path := tmp_path / "result.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left.*result.json"):
        write_atomically(path, "new")
    assert files_of(tmp_path) == {path: b"old"}


@pytest.mark.parametrize("name", ["last.ckpt", "flow.npz", "rollouts.npz"])
def test_a_result_is_written_only_once_the_other_files_are_on_the_disk(tmp_path, monkeypatch, name):
    def late_and_full(path, content):
        if path.name == name:
            time.sleep(0.2)
            raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(files, "write_atomically", late_and_full)
    with pytest.raises(OSError, match=name):
        trained(tmp_path, planned("model=nearest", "n_eval=1"), "direct")
    assert not [*tmp_path.rglob("result.json")]


def test_a_failed_write_names_the_file_and_not_its_temporary(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(OSError) as raised:
        write_atomically(path := tmp_path / "taken" / "result.json", "new")
    assert raised.value.filename == str(path)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits another process")
def test_a_sweep_that_cannot_write_says_so_and_damages_nothing(study, tmp_path, cli):
    [finished] = folders(study)
    before, args = files_of(finished.path), ("n_seq=1,2", "epochs=20")
    with started(*args, cwd=tmp_path) as sweep:
        resource.prlimit(sweep.pid, resource.RLIMIT_FSIZE, (10_000, 10_000))
        printed = sweep.communicate(timeout=300)[0]
    assert sweep.returncode == 1 and "File too large" in printed and "Traceback" not in printed
    assert files_of(finished.path) == before
    assert "1 finished, 1 to train" in cli(*args)
