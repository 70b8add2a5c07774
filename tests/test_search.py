"""Searches and tuning as they are typed: on made-up scores, and then whole."""

import shlex
from dataclasses import replace
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import files_of, made_up, planned

from gil_lightning.question.curves import amount_of
from gil_lightning.question.space import Space
from gil_lightning.store import identity, read_study
from gil_lightning.store.asked import Asked
from gil_lightning.sweep.configs import open_configs
from gil_lightning.sweep.grid import Expander, as_grid
from gil_lightning.sweep.requests import requests, tell_apart
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.progress import Display
from gil_lightning.workers.search import Search
from gil_lightning.workers.session import Session

EXPANDER = Expander(open_configs())


def asked(*args):
    return requests(EXPANDER.points([as_grid(list(args))]))


def drawn(*args, count=16):
    [request] = asked(*args)
    return Space.of(request.run_with, request.config, request.typed).draw(count)


def test_every_model_gets_the_same_trials_and_its_own_settings_beside():
    mlp, gru, transformer = (drawn(f"model={name}") for name in ("mlp", "gru", "transformer"))
    for own, key in ((gru, "model.h0"), (transformer, "model.position")):
        assert [{k: v for k, v in one.items() if not k.startswith("model.")} for one in own] == mlp
        for pair in combinations({*own[1]} - {"lr", "input_noise"}, 2):
            assert len({(one[pair[0]], one[pair[1]]) for one in own[1:]}) == 4
        assert key in own[1]
    assert len(mlp) == 16 and mlp[0] == {} and drawn("model=gru", count=32)[:16] == gru
    assert {key for one in drawn("model=gp") for key in one} == {"model.delays"}
    assert drawn("model=nearest") == [{}]


def test_under_fit_only_the_models_own_space_is_tuned():
    assert drawn("model=gru", "tune=4", count=4) == drawn("model=mlp", "tune=4", count=4) == [{}]
    tried = drawn("model=transformer", "tune=4", count=4)
    assert len(tried) == 4 and {key for one in tried for key in one} == {"model.position", "model.window"}


def test_a_typed_setting_is_held_fixed_and_a_space_can_be_typed():
    typed = ("lr=0.002", "p_drop=0.2", "objective.forcing=0.7", "space.clip=[1,2]", "space.schedule=null")
    [request] = asked("model=transformer", *typed)
    tried = [request.run_with(changes).settings() for changes in drawn("model=transformer", *typed)]
    values = {key: {one.get(key) for one in tried} for key in ("lr", "p_drop", "objective.forcing", "clip")}
    assert values == {"lr": {0.002}, "p_drop": {0.2}, "objective.forcing": {None, 0.7}, "clip": {None, 1, 2}}
    assert {one["schedule"] for one in tried} == {"constant"}


@pytest.mark.parametrize(
    ("args", "recipe"),
    [
        ("n_seq=1,2", "paper"),
        ("n_points=50 seed=auto", "paper"),
        ("n_seq=auto,50", "fit"),
        ("n_points=auto", "fit"),
        ("tune=0,4", "fit"),
        ("n_seq=auto recipe=paper", "paper"),
        ("n_seq=2 recipe=fit", "fit"),
    ],
)
def test_the_recipe_is_fit_wherever_a_need_is_sought(args, recipe):
    runs = [point.run() for request in asked(*args.split()) for point in request.points]
    assert {(run.recipe, run.epochs) for run in runs} == {(recipe, 25_000)}


def test_the_keys_of_a_search_are_no_part_of_a_run():
    keys = "n_seq=auto seed=auto tune=4 max_n=9 max_points=99 max_seeds=3 goal=5% model.space.h0=[zero]"
    assert planned(*keys.split()) == planned("recipe=fit")


def test_a_typed_amount_replaces_an_experiments_in_either_unit():
    assert {(run.n_seq, run.n_points) for run in planned("experiment=quick", "n_seq=3", "seed=0")} == {
        (3, None)
    }


class FakeSession(Session):
    """A session whose runs end at once, with a score that a formula gives."""

    def __init__(self, study, error):
        super().__init__(Planner(study, 1, []), None, Display())
        self.planner.plan, self.error = lambda runs: None, error

    def add(self, runs):
        for one in map(self.planner.planned, runs):
            result = replace(made_up(one.run, self.error(one.run)), held_out=[str(one.run.seed)])
            self.runs[one.folder], self.results[one.folder] = one.run, result


def searched(study, error, args):
    """The trials, the scored runs and the records of tuning."""
    session, found = FakeSession(study, error), asked(*args.split())
    tell_apart(found)
    (search := Search(found, session)).run()
    assert not search.open
    runs = session.runs.values()
    return *([run for run in runs if run.scored_on == on] for on in ("validation", "test")), search.tunings


def test_questions_are_taken_up_data_by_data(tmp_path, monkeypatch):
    monkeypatch.setattr("gil_lightning.workers.search.RUNS_A_WORKER", 1)
    args = "model=nearest,nvar data=point,duffing n_seq=auto max_n=4 data.steps=10"
    _, scored, _ = searched(tmp_path, lambda run: 0.25 / run.n_seq, args)
    assert [name for name, _ in groupby(run.data.name for run in scored)] == ["point", "duffing"]
    assert len({(run.model.name, run.data.name) for run in scored if run.n_seq == 3}) == 4


@pytest.mark.slow
def test_tuning_chooses_by_validation_alone_and_its_command_repeats_the_choice(tmp_path):
    def error(run):
        is_good = (run.predict == "change") == (run.scored_on == "validation")
        return (0.25 if is_good else 0.55) / run.n_seq

    trials, scored, [tuning] = searched(
        tmp_path, error, "n_seq=auto tune=6 seed=0,1 data.steps=10 recipe=paper"
    )
    assert {run.predict for run in scored} == {tuning.recipe["predict"]} == {"change"}
    assert {5, 6} <= {run.n_seq for run in scored}
    assert {run.seed for run in trials}.isdisjoint({0, 1}) and len(trials) == 3 * (6 + 2 + 1)
    assert (tuning.trials, tuning.examples, tuning.recipe["epochs"]) == (6, 2 + 4 + 8 + 3 * 10, 2800)
    assert tuning.points == 11 * tuning.examples
    again = planned(*shlex.split(tuning.command)[4:])
    assert {*map(identity, again)} == {identity(run) for run in scored if run.n_seq == 1}


def test_the_study_keeps_the_goal_the_seeds_and_what_was_typed(tmp_path):
    args = "model=node n_points=auto seed=auto max_seeds=2 goal=0.02 tune=2 data.steps=10"
    trials, scored, _ = searched(
        tmp_path, lambda run: (2 - run.model.options["latent"] / 2) / run.n_points, args
    )
    assert [run.n_points for run in trials if run.model.options["latent"]] == [64, 256, 704]
    assert {49, 54} <= {run.n_points for run in scored} and {run.seed for run in scored} == {0, 1}
    stored, run = Asked.read(tmp_path), scored[-1]
    assert (stored.goal(run, "dtw"), stored.goal(run, "rmse"), stored.is_sequential(run)) == (
        "0.02",
        "10%",
        True,
    )
    [again] = planned(*stored.arguments(run), f"n_points={run.n_points}", f"seed={run.seed}")
    assert identity(again) == identity(run) and again.model.options["latent"] == 2


@pytest.mark.parametrize(
    ("axes", "labels"),
    [
        ("model=gp data.noise=0,0.05", ["gp on point (data.noise=0)", "gp on point (data.noise=0.05)"]),
        (
            "model=gp,mlp model.hidden=4,8",
            ["gp on point", *(f"mlp on point (model.hidden={n})" for n in "48")],
        ),
    ],
)
def test_a_search_that_a_setting_ends_says_so_for_each_question(tmp_path, capsys, axes, labels):
    searched(tmp_path, lambda run: 1.0, f"data.steps=10 n_seq=auto max_n=2 {axes}")
    rest = "1 of 1 seeds missed the goal at 2 trajectories. A larger max_n would search on."
    assert sorted(capsys.readouterr().out.splitlines()) == [f"{label}: {rest}" for label in labels]


def test_a_model_that_diverges_is_not_sent_on_to_more_data(tmp_path, capsys):
    searched(tmp_path, lambda run: np.inf, "model=gp data.steps=10 n_seq=auto max_n=2")
    assert not capsys.readouterr().out


def test_a_setting_that_fit_ignores_is_pointed_out_once(tmp_path, capsys):
    searched(tmp_path, lambda run: 0.01, "model=mlp,gru,gp data.steps=10 n_seq=auto lr=0.1 epochs=9")
    assert (
        capsys.readouterr().out == "Warning: lr has no effect under recipe=fit. Use recipe=paper to set it.\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "amount"), [((9, 20, 2), "n_seq"), ((1, 2000, 2), "n_points")])
def test_on_recordings_no_seed_scores_what_tuning_looked_at(tmp_path, capsys, shape, amount):
    def points(runs, *parts):
        sets = (run.data.dataset(run.sampling) for run in runs)
        return {
            tuple(point) for data in sets for part in parts for path in getattr(data, part) for point in path
        }

    np.save(path := tmp_path / "walks.npy", np.random.default_rng(0).normal(size=shape).cumsum(1))
    args = f"data=csv data.path={path} model=node {amount}=auto tune=2 seed=range(8)"
    trials, scored, [tuning] = searched(tmp_path, lambda run: 0.5, args)
    seen = points(trials, "train", "truth")
    assert seen.isdisjoint(points(scored, "truth")) and 0 < len(seen) <= tuning.points
    assert max(map(amount_of, scored)) > 0.5 * max(shape[0], shape[1] * (amount == "n_points"))
    assert "would search on" not in capsys.readouterr().out


@pytest.mark.parametrize(("count", "seeds"), [(8, 9), (120, 17)])
def test_seed_auto_scores_every_recording(tmp_path, count, seeds):
    np.save(path := tmp_path / "walks.npy", np.random.default_rng(0).normal(size=(count, 6, 2)).cumsum(1))
    args = f"data=csv data.path={path} model=nearest n_seq=auto max_n=1 seed=auto"
    scored = searched(tmp_path, lambda run: 0.01, args)[1]
    splitter = scored[0].data.summary().splitter
    assert len({piece.path for run in scored for piece in splitter(run.sampling).scored}) == count
    assert len(scored) == seeds


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("n_seq=auto max_n=0", "max_n=0 is not allowed"),
        ("n_points=auto max_points=2", "max_points=2 is not allowed"),
        ("seed=auto max_seeds=0", "max_seeds=0 is not allowed"),
        ("n_seq=auto n_points=auto", "both give the amount"),
        ("n_seq=auto,0", "n_seq=0 is not allowed"),
        ("n_seq=auto goal=low", "goal=low is not allowed"),
        ("goal=120%", "goal=120% is not allowed"),
        ("goal=5%,10%", "goal takes one value"),
        ("tune=-1", "tune=-1 is not allowed"),
        ("n_seq=auto data=figure_eight", "Use n_points=auto"),
        ("tune=2 data=regression model=two_layer", "tune needs trajectories"),
        ("tune=2 recipe=paper space.lr=[0.1,-1]", "lr=-1 is not allowed"),
        ("tune=2 space.lr=[0.1,0.2]", "cannot be tuned under recipe=fit"),
        ("tune=2 space.lr=0.1", "use a list of values"),
        ("tune=2 space.seed=[1,2]", "space.seed cannot be tuned"),
        ("tune=2 model.space.hiden=[1,2]", "Did you mean model.hidden?"),
        ("tune=1000 lr=0.001,0.002,...,0.01", "more than 20,000 runs"),
        ("n_seq=auto hydra/sweeper=basic", "need hydra/sweeper=study"),
    ],
)
def test_a_wrong_search_is_refused_before_any_run_is_written(cli, tmp_path, args, words):
    assert words in cli(*args.split(), status=2)
    assert not list(tmp_path.glob("*/*/runs"))


@pytest.mark.slow
def test_a_whole_search_agrees_with_its_report_and_resumes(cli):
    def needed():
        return pd.read_csv(study / "report" / "examples_needed.csv").iloc[0]

    args = ("model=sindy", "data=cyclic", "data.steps=12", "n_eval=2", "n_seq=auto", "max_n=6", "tune=2")
    study = Path("multirun/default")
    cli(*args, "goal=0.3")
    found, runs = needed(), read_study(study)[0]
    met = {run.config.n_seq: (run.result.dtw_mean or 1) <= 0.3 for run in runs}
    assert met[found.needed] and not met.get(found.needed - 1, found.needed > 1)
    before = files_of(study / "runs")
    (runs[-1].folder.path / "result.json").unlink()
    cli(*args, "goal=0.3")
    after = files_of(study / "runs")
    assert {path for path in before if "tfevents" not in path.name} <= after.keys()
    assert len({path.parent for path in after if after[path] != before.get(path)}) == 1
    cli("report", study)
    assert needed().equals(found)
