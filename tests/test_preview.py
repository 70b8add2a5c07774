import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from gil_lightning.cli.preview import preview
from gil_lightning.data.recordings.read import read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.utils.errors import UserError

PATH = np.array([[0.0, 5], [1, 7], [-2, 6]])


@pytest.mark.slow
def test_says_what_was_read(tmp_path, capsys):
    picture = tmp_path / "new" / "p.png"
    preview([PATH, np.tile(PATH, (2, 1))], [r"$\oops$", "手"], ["A note."], ["A repair."], picture, None)
    out = capsys.readouterr().out
    for expected in ("Trajectories: 2", "3 to 6", "-2 to 1", "5 to 7", "A note.", "Warning: A repair."):
        assert expected in out
    assert str(picture) in out
    with Image.open(picture) as image:
        assert np.ptp(np.asarray(image.convert("RGB")), axis=2).any()  # has colour, so the paths are drawn


@pytest.mark.slow
@pytest.mark.parametrize("dim", [1, 3, 16])
def test_an_export_reads_back(tmp_path, dim):
    paths = [np.random.default_rng(n).normal(size=(n, dim)) for n in (3, 40, 17)]
    for path in paths:
        path[:, 0] = np.arange(len(path))  # rises like time, and must stay a coordinate
    export = tmp_path / "out.npy"
    preview(paths, [f"x{d}" for d in range(dim)], [], [], tmp_path / "p.png", export)
    assert np.load(export).shape == (3, 40, dim)
    again = read_recordings(RecordingConfig(path=str(export))).paths
    assert [path.tobytes() for path in again] == [path.tobytes() for path in paths]


@pytest.mark.parametrize(
    ("export", "message"), [("notes.csv", r"ends in \.npy"), ("notes.csv/a.npy", "Cannot write")]
)
def test_a_bad_export_loses_nothing(tmp_path, export, message):
    (tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(UserError, match=message):
        preview([PATH], ["x", "y"], [], [], tmp_path / "p.png", tmp_path / export)
    assert (tmp_path / "notes.csv").read_text() == "mine"


@pytest.mark.slow
def test_needs_neither_torch_nor_pyplot():
    code = "import sys, gil_lightning.cli.preview, gil_lightning.data.recordings; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "matplotlib.pyplot"} & set(modules)


@pytest.mark.slow
def test_the_readers_settings_can_be_typed(tmp_path, cli):
    angle = np.arange(60) / 5
    path = np.array([300 + np.cos(angle), 200 + np.sin(angle)])
    lost = np.where((angle > 4) & (angle < 7), -9999, path)
    savemat(tmp_path / "a.mat", {"demo": {"pos": lost, "vel": path}})
    settings = (
        "data.variable=*/pos data.axes=[coordinate,point] data.missing=-9999 data.gaps=split data.curves=1"
    )
    out = cli("preview", f"data.path={tmp_path}/a.mat", *settings.split(), f"data.export={tmp_path}/out.npy")
    assert "part1, part2" in out
    assert np.array_equal(np.load(tmp_path / "out.npy")[1], path.T[35:])


def test_an_export_replaces_only_an_earlier_export(tmp_path):
    np.save(export := tmp_path / "mine.npy", [1.0])
    shown = ["x", "y"], [], [], tmp_path / "p.png", export
    with pytest.raises(UserError, match="--overwrite"):
        preview([PATH], *shown)
    assert np.load(export) == 1
    preview([PATH], *shown, overwrite=True)
    preview([2 * PATH], *shown)
    assert np.array_equal(np.load(export), [2 * PATH])
