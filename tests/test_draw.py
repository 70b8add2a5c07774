"""The window, driven by real pointer events on an X server of its own."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from gil_lightning.cli import draw
from gil_lightning.data.recordings.read import read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.utils.errors import UserError

pytest.importorskip("tkinter")
RUN = "import sys; from gil_lightning.cli.draw import main; sys.exit(main(sys.argv[1:]))"


@pytest.fixture(scope="module")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def perform(display, arguments, actions):
    """Opens the window, does the xdotool actions, and returns what the command printed."""
    command = [sys.executable, "-c", RUN, *map(str, arguments)]
    with subprocess.Popen(command, env=display, stdout=subprocess.PIPE, text=True) as process:
        try:
            find = "search --sync --onlyvisible --name ^Draw windowfocus --sync sleep 0.3"
            for words in (find, *actions):
                subprocess.run(["xdotool", *words.split()], env=display, check=True, timeout=60)
            out, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    return out


def stroke(*points, pause=0.01):
    first, *rest = (f"mousemove {x} {y}" for x, y in points)
    return f"{first} mousedown 1 " + " ".join(f"sleep {pause} {move}" for move in rest) + " mouseup 1"


def test_strokes_read_back_with_y_up_and_without_the_undone_one(display, tmp_path):
    file = tmp_path / "drawing.csv"
    up = stroke(*[(100, y) for y in range(500, 99, -40)])
    undone = stroke((700, 50), (750, 80))
    halting = stroke((200, 300), (300, 300), (400, 300), pause=0.5)
    click = "mousemove 50 50 click 1"
    out = perform(display, [file], [up, undone, "key ctrl+z", click, halting, "key Return"])
    assert "Saved 2 strokes" in out
    result = read_recordings(RecordingConfig(path=str(file)))
    first, second = result.paths
    assert result.columns == ["x", "y"]
    assert first[[0, -1]].tolist() == [[100, 100], [100, 500]]
    assert second[[0, -1]].tolist() == [[200, 300], [400, 300]]
    assert (second[:, 0] == 300).sum() >= 30  # the pause, kept as standing still
    assert not [warning for warning in result.warnings if not warning.startswith("Oversampled")]


def test_an_existing_file_is_replaced_only_when_asked_and_saved(display, tmp_path):
    file = tmp_path / "drawing.csv"
    file.write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        draw.main([str(file)])
    assert "Nothing saved" in perform(display, [file, "--overwrite"], ["key Return", "key Escape"])
    assert file.read_text() == "mine"
    perform(display, [file, "--overwrite"], [stroke((10, 10), (90, 90)), "key Return"])
    assert len(read_recordings(RecordingConfig(path=str(file))).paths) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Tk needs no DISPLAY")
@pytest.mark.parametrize(
    ("name", "message"),
    [("a.csv", "needs a display"), ("a.png", r"ends in \.csv"), ("no/a.csv", "not a folder")],
)
def test_refusals(tmp_path, monkeypatch, name, message):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(UserError, match=message):
        draw.main([str(tmp_path / name)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "my loop (2).csv", "a,b=c.csv", 'it\'s "é".csv', "${HOME}.csv"])
def test_the_suggested_command_keeps_the_file_name(name):
    (word,) = shlex.split(draw._override(Path(name)))
    value = OverridesParser.create().parse_override(word).value()
    assert OmegaConf.create({"path": value}).path == name
