"""Revisions of our own code: a change needs one, and runs of two revisions stay apart."""

import json
import shutil

import pytest
import stored_losses
import torch
import yaml
from helpers import ROOT, folders, make_run
from stored_losses import CASES, FILE, measured, unrevised_change

from gil_lightning import load_run, load_study
from gil_lightning.config import parse_run
from gil_lightning.config.parts import model_kinds
from gil_lightning.config.revisions import REVISIONS
from gil_lightning.store import folder_name, identity
from gil_lightning.store.unfinished import lack_of
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError

SLOW = ("recipe=", "data=regression", "data=dysts")
STORED = ("model=rnn", "seed=0", "n_seq=2", "n_eval=2", "data.steps=10", "epochs=40")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * name.startswith(SLOW)) for name in CASES]
)
def test_nothing_changes_without_a_revision(name):
    if name == "data=dysts":
        pytest.importorskip("dysts")
    then, now = json.loads(FILE.read_text()).get(name), measured(name)
    assert then and then["revisions"] == now["revisions"], "Run: python tests/stored_losses.py"
    assert not (problem := unrevised_change(name, then, now)), problem


def test_each_revision_names_a_part():
    assert REVISIONS.keys() <= {part for parts, _ in CASES.values() for part in parts}


def test_the_losses_are_renewed_only_with_a_raised_revision(tmp_path, monkeypatch):
    file = shutil.copy(FILE, tmp_path / "losses.json")
    monkeypatch.setattr(torch.Tensor, "tanh", torch.Tensor.sigmoid)
    with pytest.raises(SystemExit, match="raise the revision of model.mlp"):
        stored_losses.renew(file, ["model=mlp"])
    assert file.read_text() == FILE.read_text()
    monkeypatch.setitem(REVISIONS, "model.mlp", 99)
    stored_losses.renew(file, ["model=mlp"])
    assert json.loads(file.read_text()) == {"model=mlp": measured("model=mlp")}


@pytest.mark.parametrize(
    "part", ["model.rnn", "equation.point", "data.flow", "recipe.paper", "objective.next_step"]
)
def test_a_revision_makes_another_run(part, monkeypatch):
    run = make_run()
    before, stored = folder_name(run), run.as_dict()
    monkeypatch.setitem(REVISIONS, "model.gru", 99)
    assert folder_name(run) == before
    monkeypatch.setitem(REVISIONS, part, 99)
    old = parse_run(stored)
    assert folder_name(old) == before and identity(run) != identity(old) and run.settings() != old.settings()
    assert parse_run(run.as_dict()) == run and old.as_dict() == stored


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(ROOT / "tests" / "fixtures" / "format2", tmp_path / "multirun" / "default")


@pytest.mark.slow
def test_an_older_revisions_runs_are_reported_apart_and_never_reused(study, cli, monkeypatch):
    old = folders(study)[0]
    before = (old.path / "result.json").read_bytes()
    monkeypatch.setitem(REVISIONS, "model.rnn", 2)
    printed = cli(*STORED)
    assert "0 finished, 1 to train" in printed and "earlier revision of model=rnn" in printed
    assert sorted(load_study(study).query("model == 'rnn'")["model.revision"]) == [1, 1, 2]
    assert "revision=1" in (study / "report" / "index.html").read_text()
    assert "has a newer revision" in cli("rescore", study, status=1)
    assert (old.path / "result.json").read_bytes() == before
    with pytest.raises(UserError, match="revision 1 of model=rnn"):
        load_run(old.path)
    assert load_run(old.path, allow_changed_source=True).generate([1, 1], 2).shape == (1, 3, 2)


def rewritten(folder, model):
    """The run as format 2 would have stored it with another model."""
    result = json.loads((file := folder.path / "result.json").read_text())
    result["config"]["model"] = model
    file.write_text(json.dumps(result))
    (folder.path / "config.yaml").write_text(yaml.safe_dump({"format": 2} | result["config"]))
    return folder


def test_the_ssm_from_before_revisions_is_not_todays(study):
    folder = rewritten(folders(study)[0], {"kind": "ssm", "name": "ssm", "hidden": 20, "states": 4})
    assert lack_of(folder, make_run("ssm")).retrain and folder.read_config().old_revisions == {"model": 0}


def test_a_stored_module_and_function_keep_their_identity(study):
    model = {"kind": "custom", "name": "mine", "module": "mine.Net", "digest": "0123", "width": 3}
    folder = rewritten(folders(study)[0], model)
    run = folder.read_result().config
    assert run == folder.read_config() and (run.model.module, run.model.options) == ("mine.Net", {"width": 3})
    assert identity(run) == "75d9c1be31da"  # as 0.1.0 computes it
    assert "mine" in set(load_study(study).model)


@pytest.mark.slow
def test_a_checkpoint_that_no_longer_fits_is_named(study, cli):
    saved = torch.load(file := folders(study)[-1].checkpoint)
    saved["state_dict"].popitem()
    torch.save(saved, file)
    printed = cli(*STORED, "model=transformer", "p_drop=0.1", "seed=1", status=1)
    assert "do not fit the model as it is now" in printed and "Traceback" not in printed


@pytest.mark.parametrize(("group", "kinds"), [("model", model_kinds()), ("objective", registry.objectives())])
def test_each_kind_has_a_file_that_shows_its_defaults(group, kinds):
    for kind, spec in kinds.items():
        shown = yaml.safe_load((ROOT / "conf" / group / f"{kind}.yaml").read_text())
        own = {key: shown[key] for key in spec.settings if "${" not in str(shown[key])}
        assert shown["kind"] == kind and spec.sized(spec.checked(group, own), 1) == spec.checked(group, {})
