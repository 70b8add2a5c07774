"""The manual: the tutorial runs, and the API reference is current."""

import re
import shlex
import sys
from pathlib import Path

import api_reference
import pytest
from helpers import ROOT, files_of

BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def cheaply(code):
    return code.replace("seed=auto", "seed=0").replace('seed="auto"', "seed=0")


def test_the_tutorial_runs(cli, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    printed, names, searched = "", {}, None
    for language, file, code in BLOCK.findall((ROOT / "docs" / "tutorial.md").read_text("utf-8")):
        if file:
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(code)
        elif language == "python":
            exec(cheaply(code), names)
        elif language == "sh":
            printed += "".join(cli(*shlex.split(line)[3:]) for line in cheaply(code).splitlines())
            searched = searched or files_of(Path("multirun/default/runs"))
    assert re.search(r"mine needs [\d.]+ s of this data \(\d+ points, .*\) to predict within 0.02", printed)
    assert Path("multirun/default/report/verdict.png").stat().st_size > 10_000
    assert names["point"][0, 0] == pytest.approx(0.237, abs=0.01)
    assert files_of(Path("multirun/default/runs")) == searched and len(names["found"]) == 6

    Path("mine.onnx").unlink()
    for line in re.findall(r"^ +python -m gil_lightning (.*)", printed, re.MULTILINE)[
        :2
    ]:  # the verdict's own
        cli(*shlex.split(line))
    assert Path("mine.onnx").exists()
    assert "Name one of those in" in cli("export", "multirun/default", status=2)
    del sys.modules["mine"]


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.page(), "run python tests/api_reference.py"
