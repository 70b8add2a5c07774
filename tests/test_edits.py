"""An edit to any of the user's files that a model imports makes a new run, and no other edit does."""

import sys
from importlib import invalidate_caches

import pytest

from gil_lightning.config.validate import parse_model
from gil_lightning.utils.user_code import search_in

PATH = "import sys, pathlib; sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / 'lib'))"
LOAD = "from importlib import import_module\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        invalidate_caches()

    monkeypatch.setattr(sys, "path", list(sys.path))
    search_in([tmp_path, tmp_path / "mine"])
    yield write
    for name in [name for name in sys.modules if name.partition(".")[0] in ("own_net", "own")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("code", "edited"),
    [
        ("import own.more", "mine/own/__init__.py"),
        ("from own.deep.more import GAIN", "mine/own/deep/more.py"),
        ("from own import GAIN", "own.py"),
        (f"{PATH}\nimport own", "lib/own.py"),
        (f"def f():\n    {PATH}\n    import own", "lib/own.py"),
        ("def f():\n    import own", "mine/own.py"),
        (f"{LOAD}def f():\n    import_module('own')", "own.py"),
        (f"{LOAD}def f(name):\n    import_module(f'own.{{name}}')", "mine/own/block.py"),
        (f"{LOAD}def f(name):\n    import_module(name)", "from_a_setting.py"),
        ("import runpy\ndef f():\n    runpy.run_path('lib/own.py')", "lib/own.py"),
    ],
)
def test_an_edit_is_noticed(write, code, edited):
    write("mine/own_net.py", code)
    if edited.endswith("__init__.py"):
        write("mine/own/more.py", "")
    write(edited, "GAIN = 1")
    model = parse_model({"_target_": "own_net.Net", "block": "from_a_setting"})
    before = model.with_present_source()
    write("analysis.py", "x = 1")
    assert model.with_present_source() == before
    write(edited, "GAIN = 2")
    assert model.with_present_source() != before


def test_a_models_own_package_counts_and_libraries_and_neighbours_do_not(write):
    write("mine/own/__init__.py", "")
    write("mine/own/net.py", "import json, numpy, gil_lightning.utils.rules\nfrom . import layers")
    write("mine/own/layers.py", "")
    write("mine/own/plots.py", "")
    places = map(str, parse_model({"_target_": "own.net.Net"}).sources())
    assert list(places) == ["own/net.py", "own/__init__.py", "own/layers.py"]
