"""A finished command that is typed again does little, and still notices what has changed."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import environment, folders

from gil_lightning import report

pytestmark = pytest.mark.slow
TINY = ("data.steps=10", "n_eval=2", "epochs=2", "engine=torch")
NET = "import torch\ndef Net(dim):\n    return torch.nn.Linear(dim, dim)\n"
LOSS = "def loss(prediction, target):\n    return (prediction - target) ** 2\n"
STUDY = Path("multirun/default")


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(text)
        sys.modules.pop(Path(name).stem, None)  # as in a new process

    yield write
    for name in ("again_net", "again_loss"):
        sys.modules.pop(name, None)


def test_a_finished_search_imports_neither_torch_nor_matplotlib(cli, write, tmp_path):
    write("model/net.yaml", "name: net\n_target_: again_net.Net")
    write("again_net.py", NET)
    args = ("--config-dir=mine", "model=net", "n_seq=auto", "max_n=2", "recipe=paper", *TINY)
    first = cli(*args)
    line = [sys.executable, "-X", "importtime", "-m", "gil_lightning", *args]
    again = subprocess.run(line, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert again.returncode == 0 and not {"torch", "matplotlib", "rich"} & set(again.stderr.split())
    assert again.stdout.splitlines()[-8:] == first.splitlines()[-8:]
    write("again_net.py", NET.replace("dim, dim", "dim, dim + 1"))
    assert "model=net" in cli(*args, status=2)


def test_the_report_is_written_again_only_after_a_change(cli, monkeypatch):
    calls, write_report, args = [], report.write_report, ("model=nearest", "data.steps=10", "n_eval=2")
    monkeypatch.setattr(report, "write_report", lambda *a, **k: calls.append(1) or write_report(*a, **k))
    first = cli(*args).splitlines()
    assert cli(*args).splitlines()[-8:] == first[-8:] and len(calls) == 1
    (STUDY / "report" / "dtw.png").unlink()
    cli(*args)
    assert (STUDY / "report" / "dtw.png").exists() and len(calls) == 2
    assert "50%" in cli(*args, "goal=50%") and len(calls) == 3


def test_a_loss_is_found_beside_the_config_and_an_edit_to_it_makes_a_new_run(cli, write):
    args = ("--config-dir=mine", "loss=again_loss.loss", *TINY)
    write("again_loss.py", LOSS)
    assert "1 to train" in cli(*args) and "nothing to train" in cli(*args)
    write("again_loss.py", LOSS.replace("** 2", "** 4 * 1"))
    printed = cli(*args)
    assert len({folder.read_result().train_loss for folder in folders(STUDY)}) == 2
    assert "1 to train" in printed and "loss.digest=" in printed


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (None, "loss=again_loss.loss was not found"),
        ("def other(): pass", "has no attribute 'loss'"),
        ("def loss(a, b): return 1 / 0", "ZeroDivisionError"),
        ("def loss(a, b): return 1.0", "must return a tensor"),
    ],
)
def test_a_bad_loss_is_refused_before_anything_trains(cli, write, code, words):
    write("again_loss.py" if code else "other.py", code or "")
    assert words in cli("--config-dir=mine", "loss=mse,again_loss.loss", *TINY, status=2)
    assert not STUDY.exists()
