"""One step at a time: `run.step`, and the ONNX file."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ROOT, dataset_of, fitted, make_run, planned, predictor_of, random_walks, trained

from gil_lightning import load_run
from gil_lightning.export.step import step_of
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils.errors import UserError

pytestmark = pytest.mark.slow

DRIVEN = ("data=forced_duffing", "data.scale=per_axis", "data.steps=30", "data.horizon=1", "context=3")


def model_and_paths(*args):
    (run,) = planned(*DRIVEN, "predict=change", "n_seq=3", "n_eval=2", *args)
    data = dataset_of(run)
    if run.model.by_gradient:
        return TrainedModel(predictor_of(run, 2, 1), Layout.of(data)), np.array(data.truth)[:, :12]
    return fitted(run, data), np.array(data.truth)[:, :12]


@pytest.mark.parametrize(
    "model",
    [
        *["rnn", "gru", "lstm model.layers=2", "mlp", "node", "plrnn model.latent=2", "ssm", "transformer"],
        *[
            "universal model.window=2 model.position=none",
            "narx model.lags=3",
            "nlss",
            "arx",
            "nearest",
            "esn",
            "sindy",
            "nvar model.delays=3",
            "gp",
        ],
    ],
)
def test_stepping_is_generating(model):
    model, given = model_and_paths(*f"model={model}".split())
    step, path, state = step_of(model, steps=4), given.copy(), None
    for t in range(1, 12):
        point, state = step.on_arrays(path[:, t - 1], state)
        path[:, t, :2] = point if t >= 3 else path[:, t, :2]
    np.testing.assert_allclose(path[..., :2], model.follow(given, 3), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "dtype"),
    [
        *((name, torch.float32) for name in ("lstm", "transformer", "narx")),
        ("arx", torch.float64),
        ("nearest", torch.float64),
    ],
)
def test_onnxruntime_reproduces_generate(model, dtype):
    pytest.importorskip("onnxruntime")
    from gil_lightning.export.onnx_file import as_onnx, follow

    has_room, (model, given) = model != "transformer", model_and_paths(f"model={model}")
    path = follow(as_onnx(step_of(model, steps=10), dtype, "it"), given[0], 3, "it")
    np.testing.assert_allclose(path[:11], model.follow(given, 3)[0, :11], rtol=1e-4, atol=1e-5)
    assert np.isfinite(path[11]).all() == has_room


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run = make_run("gru", data={"scale": "shared", "steps": 20}, epochs=20, lr=0.01, validations=1)
    return trained(tmp_path_factory.mktemp("study"), [run], "torch")[0].path


def test_the_control_loop_of_the_docs_follows_generate(folder, cli):
    pytest.importorskip("onnxruntime")
    printed = cli("export", folder, "--out", "step.onnx")
    assert "state [1, 21]" in printed and "Warning" not in printed
    loop, names = re.findall("```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[0], {}
    exec(loop, names)
    assert len(loop.splitlines()) == 10
    np.testing.assert_allclose(names["path"], load_run(folder).generate([1, 0.5], 100)[0, 1:], atol=1e-5)
    with open("step.onnx", "rb") as file:
        assert str(ROOT).encode() not in file.read()


def test_a_file_is_replaced_only_when_asked(folder, cli, tmp_path):
    (file := tmp_path / "step.onnx").write_text("mine")
    assert "--overwrite" in cli("export", folder, status=2) and file.read_text() == "mine"


def test_an_export_that_fails_its_check_leaves_the_old_file(cli, tmp_path):
    """In map coordinates float32 cannot hold a step, though the other column's range is far larger."""
    pytest.importorskip("onnxruntime")
    np.save("map.npy", np.array(random_walks([20] * 4), float) * [1, 1e5] + [5e7, 0])
    [run] = planned("data=csv", "data.path=map.npy", "data.scale=per_axis", "model=mlp", "epochs=2")
    [folder] = trained(tmp_path, [replace(run, data=run.data.summary().config)], "torch")
    (file := tmp_path / "step.onnx").write_text("mine")
    assert "--float64" in cli("export", folder.path, "--overwrite", status=2) and file.read_text() == "mine"
    cli("export", folder.path, "--overwrite", "--float64")
    assert file.read_bytes() != b"mine"


def test_a_loaded_run_carries_its_state(folder):
    run = load_run(folder)
    first, state = run.step([1, 0.5], None)
    np.testing.assert_array_equal(run.step([1, 0.5], np.zeros(21))[0], first)
    np.testing.assert_allclose(run.step(first, state)[0], run.generate([1, 0.5], 2)[0, 2], atol=1e-6)
    assert not np.allclose(run.step(first, state)[0], run.step(first, None)[0], atol=1e-4)
    for x, state, words in [([1], None, "2 finite numbers"), ([1, 2], np.zeros(5), "state must be")]:
        with pytest.raises(UserError, match=words):
            run.step(x, state)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--out step.txt", "use an .onnx file"),
        ("--out no/step.onnx", "that exists"),
        ("--steps 0", "not allowed"),
    ],
)
def test_bad_arguments_are_refused(folder, cli, args, words):
    assert words in cli("export", folder, *args.split(), status=2)
