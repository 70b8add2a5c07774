import signal
import sys

import pytest
import torch
from helpers import InProcess

from gil_lightning.api import needed
from gil_lightning.cli.main import main
from gil_lightning.sweep import sweeper

torch.set_num_threads(1)


@pytest.fixture
def in_process(tmp_path, monkeypatch):
    """Jobs run in this process, in an empty folder."""
    for module in (sweeper, needed):
        monkeypatch.setattr(module, "Pool", lambda *_: InProcess())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def cli(in_process, monkeypatch, capsys):
    """The command line and its jobs in this process, in an empty folder. Returns all that it printed."""

    def run(*args, status=0):
        before = signal.getsignal(signal.SIGTERM)
        got = main([str(arg) for arg in args])
        signal.signal(signal.SIGTERM, before)
        printed = "".join(capsys.readouterr())
        assert got == status, printed
        return printed

    monkeypatch.setenv("COLUMNS", "200")
    return run
