"""What a release has promised. Stored studies open, and documented settings keep working."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, files_of, folders, outcome, planned

import gil_lightning
from gil_lightning.store import RunFolder, folder_name
from gil_lightning.store.study import leading_scores, read_study
from gil_lightning.study.fit import fit

FIXTURES = ROOT / "tests" / "fixtures"
# Each format wrote its study with these. The run with seed 1 of the Transformer was stopped at epoch 20.
SETTINGS = (
    "model=rnn,transformer",
    "p_drop=0.1",
    "seed=0,1",
    "n_seq=2",
    "n_eval=2",
    "data.steps=10",
    "epochs=40",
)


@pytest.fixture(params=["format1", "format2", "format3"])
def old(tmp_path, request):
    return shutil.copytree(FIXTURES / request.param, tmp_path / "multirun" / "default")


@pytest.mark.slow
def test_a_stored_study_is_reported(old, cli):
    assert "3 done and 1 missing" in cli("report", old)
    assert gil_lightning.load_study(old).model.tolist() == ["rnn", "rnn", "transformer"]


@pytest.mark.slow
def test_a_stored_run_generates_its_stored_paths(old):
    for folder in folders(old)[:3]:
        stored = folder.read_arrays("rollouts")["generated"]
        np.testing.assert_allclose(
            gil_lightning.load_run(folder.path).generate(stored[:, 0]), stored, atol=1e-4
        )


@pytest.mark.slow
def test_a_stored_study_resumes(old, cli, tmp_path):
    *finished, stopped = folders(old)
    before = [files_of(folder.path) for folder in finished]
    assert "3 finished, 1 to train" in cli(*SETTINGS)
    assert [files_of(folder.path) for folder in finished] == before
    assert "from epoch 20 " in stopped.log.read_text()
    cli(*SETTINGS, "model=transformer", "seed=1", "study=fresh")
    fresh = RunFolder(tmp_path / "multirun" / "fresh" / "runs" / stopped.path.name)
    assert outcome(stopped)["dtw"] == pytest.approx(outcome(fresh)["dtw"], rel=1e-3)


@pytest.mark.slow
def test_a_stored_tuning_is_reported(cli, tmp_path):
    study = shutil.copytree(FIXTURES / "format2_tuned", tmp_path / "study")
    cli("report", study)
    assert "model.delays=" in (study / "report" / "recipes.md").read_text()
    assert gil_lightning.load_study(study).tune.tolist() == [2]


@pytest.mark.slow
def test_a_stored_fit_generates_and_resumes(cli, tmp_path):
    study = shutil.copytree(FIXTURES / "format3_fit", tmp_path / "multirun" / "default")
    finished, stopped = folders(study)
    stored = finished.read_arrays("rollouts")["generated"]
    np.testing.assert_allclose(
        gil_lightning.load_run(finished.path).generate(stored[:, 0]), stored, atol=1e-4
    )
    fit([(stopped.read_config(), stopped)], "fused")
    assert "from epoch 600 " in stopped.log.read_text() and stopped.read_result().stopped == "converged"
    settings = "model=gru model.hidden=3 recipe=fit seed=0,1 n_seq=2 n_eval=2 data.steps=10"
    assert "0 finished, 2 to train" in cli(*settings.split())  # the recipe has been revised since
    assert len(folders(study)) == 4


def test_a_stored_leading_score_outlives_new_settings(old):
    runs = read_study(old)[0]
    known = {key: value for key, value in runs[0].settings.items() if key in ("data", "data.steps")}
    (old / "rank_by.json").write_text(json.dumps({json.dumps(known): "valid_time"}))
    assert [*leading_scores(old, runs).values()] == ["valid_time"] == [*leading_scores(old, runs).values()]


def test_a_runs_identity():
    [run] = planned("model=transformer", "data=cyclic", "n_seq=50", "p_drop=0.01")
    assert folder_name(run) == "cyclic-transformer-n50-seed0-p_drop_0.01-ded1366232bd"


FLOW = "dt steps box eval_box noise scale horizon rank_by observe inputs scores"
ATTENTION = "hidden heads feedforward layers position position_base window p_drop p_mask"
KEYS = {
    "data=point": f"{FLOW} alpha",
    "data=cyclic": f"{FLOW} mu",
    "data=duffing": f"{FLOW} damping",
    "data=pendulum": f"{FLOW} damping",
    "data=lorenz": f"{FLOW} sigma rho beta",
    "data=figure_eight": "steps laps wobble scale",
    "data=csv data.path=any": "path columns time id rows steps scale export inputs observe variable axes "
    "curves missing confidence gaps split test reserve copies",
    "data=regression model=two_layer": "n_train n_test inputs outputs signal noise",
    "model=two_layer data=regression": "hidden batch rate steps",
    "model=rnn": "hidden layers h0",
    "model=gru": "hidden layers h0",
    "model=lstm": "hidden layers h0",
    "model=mlp": "hidden layers",
    "model=transformer": ATTENTION,
    "model=universal": ATTENTION,
    "model=nearest": "",
    "model=esn": "units radius input_scale ridge",
    "model=sindy": "degree threshold harmonics",
    "model=node": "hidden layers latent duration",
    "model=plrnn": "hidden latent",
    "model=ssm": "hidden states conv",
    "model=nvar": "delays degree ridge",
    "model=gp": "delays points",
    "data=forced_duffing": f"{FLOW} damping drive drive_size drive_period",
    "data=dysts": "system timescale points dt steps scale horizon observe",
}


@pytest.mark.parametrize("choice", KEYS)
def test_the_keys_of_each_data_and_model(choice):
    [run] = planned(*choice.split())
    assert {"name", *KEYS[choice].split()} <= run.as_dict()[choice.split("=")[0]].keys()


def test_the_top_level_keys_and_their_defaults():
    typed = (
        "data=point model=rnn n_seq=1 p_drop=0 p_mask=0 input_noise=0 predict=next seed=0 epochs=25000 "
        "lr=0.001 beta1=0.9 beta2=0.999 eps=1e-8 n_eval=10 engine=auto accelerator=auto validations=null "
        "checkpoint_seconds=20 workers=null out=multirun study=default objective=next_step "
        "schedule=constant weight_decay=0 clip=null context=1 scored_on=test tune=0 max_n=64"
    )
    assert planned(*typed.split()) == planned()
