import functools
import gc
import os
import pickle
import signal
import sys
from contextlib import nullcontext
from unittest.mock import patch

import pytest
import torch
from helpers import InProcess
from matplotlib.figure import Figure

from gil_lightning.api import needed
from gil_lightning.cli.main import COMMANDS, main
from gil_lightning.sweep import sweeper
from gil_lightning.sweep.configs import Configs

torch.set_num_threads(1)
gc.set_threshold(100_000)  # as the command line does


def pytest_collection_modifyitems(items):
    for item in items:
        if "in_process" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    gc.freeze()  # no collection need search all that was imported


@pytest.fixture(autouse=True, scope="session")
def composed_once():
    """Hydra composes each choice among our own configs once."""
    compose, known = Configs.compose, {}

    @functools.wraps(compose)
    def remembered(configs, overrides=()):
        if configs.folder or configs.hydra_overrides:
            return compose(configs, overrides)
        if (key := (configs.name, *overrides)) not in known:
            known[key] = pickle.dumps(compose(configs, overrides))
        config = pickle.loads(known[key])
        config.hydra.runtime.cwd = os.getcwd()
        return config

    with patch.object(Configs, "compose", remembered):
        yield


@pytest.fixture
def save(tmp_path):
    """Writes a text as a.csv, and returns its path."""

    def save(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return tmp_path / "a.csv"

    return save


@pytest.fixture
def in_process(tmp_path, monkeypatch):
    """Jobs run in this process, in an empty folder."""
    for module in (sweeper, needed):
        monkeypatch.setattr(module, "Pool", lambda *_: InProcess())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def cli(in_process, monkeypatch, capsys, request):
    """The command line and its jobs in this process, in an empty folder. Returns all that it printed.

    A sweep lays out its report's figures, and renders them only in a test that is marked `figures`.
    """

    def run(*args, status=0):
        before = signal.getsignal(signal.SIGTERM)
        renders = (args and args[0] in COMMANDS) or request.node.get_closest_marker("figures")
        with nullcontext() if renders else patch.object(Figure, "savefig", lambda *_, **__: None):
            got = main([str(arg) for arg in args])
        signal.signal(signal.SIGTERM, before)
        printed = "".join(capsys.readouterr())
        assert got == status, printed
        return printed

    monkeypatch.setenv("COLUMNS", "200")
    return run
