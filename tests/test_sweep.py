"""Whole sweeps, typed as a user would."""

import csv
import json
import shutil

import numpy as np
import pytest
from helpers import curves, files_of, folders, gil, outcome, outcomes, planned, trained

from gil_lightning import load_study

pytestmark = pytest.mark.slow
SWEEP = ("n_seq=1,2,...,3", "model=rnn,transformer", "p_drop=0.1", "epochs=60", "validations=10")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    home = tmp_path_factory.mktemp("swept")
    return home / "multirun" / "default", gil(SWEEP[0], "-m", *SWEEP[1:], "workers=2", cwd=home)


def test_a_sweep_ends_in_a_table_and_a_plot_and_nothing_else(swept):
    study, printed = swept
    assert "6 to train (engine: fused)" in printed and printed.count("±") >= 6
    assert "multirun/default/report/dtw.png" in printed and (study / "report" / "dtw.png").exists()
    assert not any(noise in printed.lower() for noise in ("warning", "gpu", "lightning"))
    assert [path.name for path in study.parents[1].iterdir()] == ["multirun"]


def test_a_run_folder_holds_what_is_promised(swept):
    folder = folders(swept[0])[-1]
    names = {path.name.split(".tfevents")[0] for path in folder.path.glob("[!.]*")}
    promised = {"result.json", "rollouts.npz", "last.ckpt", "config.yaml", "run.log", "events.out"}
    assert names == promised | {"flow.npz"}
    result = json.loads((folder.path / "result.json").read_text(), parse_constant=pytest.fail)
    stated = {"format": 3, "kind": "trajectory", "status": "done", "data": "point", "model": "transformer"}
    assert result | stated | {"n_seq": 3, "p_drop": 0.1, "epochs": 60, "engine": "fused"} == result
    assert result["dtw_se"] == pytest.approx(np.std(result["dtw"], ddof=1) / 10**0.5)
    arrays = folder.read_arrays("rollouts")
    assert arrays["train"].shape == (3, 101, 2)
    assert arrays["generated"].shape == arrays["truth"].shape == (10, 101, 2)
    assert [step for step, _ in curves(folder)["eval/dtw"]] == list(range(6, 61, 6))


def test_load_study_gives_the_rows_of_results_csv(swept):
    with (swept[0] / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    table = load_study(swept[0])
    assert list(table) == list(rows[0]) and table.dtw_mean.tolist() == [float(r["dtw_mean"]) for r in rows]


def test_typing_it_again_trains_nothing(swept, cli, tmp_path):
    study = shutil.copytree(swept[0], tmp_path / "multirun" / "default")
    before = files_of(study / "runs")
    assert "6 finished, nothing to train" in cli("-m", *SWEEP)
    assert files_of(study / "runs") == before


def test_bits_depend_on_neither_workers_nor_order_nor_validation(swept, tmp_path):
    for run in reversed(planned(*SWEEP, "validations=7")):
        trained(tmp_path, [run])
    assert outcomes(tmp_path) == outcomes(swept[0])


def test_the_engines_agree(tmp_path):
    runs = planned("model=transformer", "n_seq=2", "p_drop=0.1", "p_mask=0.1", "epochs=30")
    fused, plain = (outcome(*trained(tmp_path / engine, runs, engine)) for engine in ("fused", "torch"))
    assert fused["dtw"] == pytest.approx(plain["dtw"], rel=1e-3)


@pytest.mark.parametrize("engine", ["fused", "torch", "packed"])
def test_a_loss_that_is_not_finite_is_a_result_and_no_score(tmp_path, engine):
    result = outcome(*trained(tmp_path, planned("lr=1e30", "epochs=50"), engine))
    assert result["status"] == "diverged" and result["dtw_mean"] is result["train_loss"] is None


def test_a_single_drawing_is_scored_by_curve_distance(tmp_path):
    result = outcome(*trained(tmp_path, planned("data=figure_eight", "epochs=20")))
    assert len(result["dtw"]) == 1 and result["dtw_se"] is None and result["metrics"]["curve_distance"] > 0


@pytest.mark.parametrize(
    ("args", "files"),
    [
        (
            "experiment=paper n_seq=1",
            "figure1.pdf figure2.png figure3.png figure4.png figure5.png table2.tex",
        ),
        ("experiment=masks n_seq=1", "dtw.csv"),
        ("experiment=audit n_seq=1 seed=0", "audit.png audit.md"),
        ("experiment=regression model.steps=100 seed=0", "regression_q50.png regression_ratio.md"),
        (
            "experiment=league model=gp,sindy max_points=16 seed=0 data=cyclic data.steps=10",
            "league.md",
        ),
        ("experiment=quick max_points=16 seed=0 data.steps=10 engine=torch", "examples_needed.csv"),
        (
            "experiment=tuned max_points=8 tune=2 seed=0 model=node engine=torch data=point data.steps=10",
            "recipes.md",
        ),
    ],
)
@pytest.mark.figures
def test_each_experiment_gives_its_artifacts(cli, tmp_path, args, files):
    cli("-m", *args.split(), "epochs=2", "validations=1", "study=smoke")
    assert set(files.split()) <= {path.name for path in (tmp_path / "multirun/smoke/report").iterdir()}


def test_submitit_local_fills_the_same_store(swept, tmp_path):
    pytest.importorskip("submitit")
    args = ("-m", *SWEEP, "n_seq=2", "model=transformer", "hydra/launcher=submitit_local")
    assert "Submitting jobs: 1" in gil(*args, cwd=tmp_path)
    got = outcomes(tmp_path / "multirun" / "default")
    assert len(got) == 1 and got.items() <= outcomes(swept[0]).items()
    assert "Submitting" not in gil(*args, cwd=tmp_path)
