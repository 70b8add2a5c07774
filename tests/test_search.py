"""The search for N and the tuning: their logic on made-up scores, and then whole."""

import math
import random
import shlex
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from helpers import files_of, planned

from gil_lightning.report import needed_records
from gil_lightning.search import halving, sizes
from gil_lightning.search.driver import Search
from gil_lightning.search.space import Space
from gil_lightning.store import Result, identity, read_study
from gil_lightning.store.tuning import Tuning
from gil_lightning.sweep.configs import open_configs
from gil_lightning.sweep.grid import Expander, as_grid
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.progress import Display


def played(curve, limit, others=(), pick=min):
    """The answer and the sizes run, when `pick` says which of the outstanding sizes ends next."""
    known, asked = {}, set()

    def holds(size):
        asked.add(size)
        return known.get(size)

    while (answer := sizes.smallest(holds, limit, others)) is None:
        size = pick(sorted(asked - known.keys()))
        known[size] = curve(size)
    return answer, asked


@pytest.mark.parametrize(("limit", "share"), [(1, 1), (2, 1), (7, 0.8), (24, 0.35), (50, 0.22), (64, 0.18)])
def test_on_a_monotone_curve_it_finds_the_full_grids_answer_with_few_runs(limit, share):
    counts = []
    for truth in [*range(1, limit + 1), math.inf]:
        answer, asked = played(lambda size, truth=truth: size >= truth, limit)
        assert answer == truth and max(asked) <= limit
        assert truth >= limit or max(asked) > truth  # confirmed
        counts.append(len(asked))
    assert np.mean(counts) <= share * limit


def test_on_any_curve_it_gives_the_reports_answer_whatever_ends_first():
    rng = random.Random(0)
    for _ in range(300):
        curve = {size: rng.random() < 0.3 + size / 40 for size in range(1, 41)}
        others = rng.sample(range(1, 41), rng.choice([0, 3]))
        answer, asked = played(curve.get, 40, others)
        assert (
            (answer, asked) == played(curve.get, 40, others, max) == played(curve.get, 40, others, rng.choice)
        )
        assert played(curve.get, 40, asked | {*others}) == (answer, asked)  # typed again
        last_miss = max((size for size in asked | {*others} if not curve[size]), default=0)
        assert answer == (math.inf if last_miss == 40 else last_miss + 1)


def test_two_sizes_are_under_way_from_the_start():
    asked = []
    assert sizes.smallest(asked.append, 64) is None and asked == [1, 2]


@pytest.mark.parametrize(("may_stop_early", "expected"), [(True, (5, 300)), (False, (5, 900))])
def test_halving_drops_bad_trials_and_finds_when_to_stop(may_stop_early, expected):
    asked = []

    def loss(trial, epochs):
        asked.append(epochs)
        return abs(trial - 5.1) + abs(epochs - 300) / 1000

    assert halving.best(loss, 16, 900, may_stop_early) == expected
    assert asked == [100] * 16 + [300] * 6 + [900] * 2


def points(*args):
    return Expander(open_configs()).points([as_grid(list(args))])


def recipes(*args, count=16):
    return Space.of(*points(*args)).recipes(count)


def test_every_model_gets_the_same_trials_and_its_own_settings_beside():
    mlp, gru, transformer = (recipes(f"model={name}") for name in ("mlp", "gru", "transformer"))
    for own, key in ((gru, "model.h0"), (transformer, "model.position")):
        assert [{k: v for k, v in one.items() if not k.startswith("model.")} for one in own] == mlp
        for pair in combinations({*own[1]} - {"lr", "input_noise"}, 2):
            assert len({(one[pair[0]], one[pair[1]]) for one in own[1:]}) == 4
        assert key in own[1]
    assert len(mlp) == 16 and mlp[0] == {} and recipes("model=gru", count=32)[:16] == gru
    assert {key for one in recipes("model=gp") for key in one} == {"model.delays"}
    assert recipes("model=nearest") == [{}]


def test_a_typed_setting_is_held_fixed_and_a_space_can_be_typed():
    typed = ("lr=0.002", "p_drop=0.2", "objective.forcing=0.7", "space.clip=[1,2]", "space.schedule=null")
    [point] = points("model=transformer", *typed)
    tried = [point.but(recipe).run().settings() for recipe in Space.of(point).recipes(16)]
    values = {key: {one.get(key) for one in tried} for key in ("lr", "p_drop", "objective.forcing", "clip")}
    assert values == {"lr": {0.002}, "p_drop": {0.2}, "objective.forcing": {None, 0.7}, "clip": {None, 1, 2}}
    assert {one["schedule"] for one in tried} == {"constant"}


def test_the_keys_of_a_search_are_no_part_of_a_run():
    assert planned("n_seq=auto", "tune=4", "max_n=9", "model.space.h0=[zero]") == planned()


class Pretended:
    """A session whose runs end at once, with a score that a formula gives."""

    def __init__(self, study, relative):
        self.planner, self.display, self.relative = Planner(study, 1, []), Display(), relative
        self.runs, self.results, self.is_busy = {}, {}, False

    def add(self, runs):
        for one in map(self.planner.planned, runs):
            self.runs[one.folder] = one.run
            scores = {"metrics": {"still_dtw": 1.0}, "dtw": [self.relative(one.run)]}
            self.results[one.folder] = Result(one.run, "done", 1, **scores)


def searched(study, relative, *args):
    session = Pretended(study, relative)
    Search(points(*args), session).run()
    trials = [run for run in session.runs.values() if run.scored_on == "validation"]
    [tuning] = map(Tuning.read, (study / "tuning").iterdir())
    return trials, [run for run in session.runs.values() if run.scored_on == "test"], tuning


def test_tuning_chooses_by_validation_alone_and_its_command_repeats_the_choice(tmp_path, capsys):
    def relative(run):
        is_good = (run.predict == "change") == (run.scored_on == "validation")
        return (0.25 if is_good else 0.55) / run.n_seq

    trials, scored, tuning = searched(tmp_path, relative, "n_seq=auto", "tune=6", "seed=0,1", "data.steps=10")
    assert {run.predict for run in scored} == {tuning.recipe["predict"]} == {"change"}
    assert "the goal holds from N = 6." in capsys.readouterr().out
    assert {run.seed for run in trials}.isdisjoint({0, 1}) and len(trials) == 3 * (6 + 2 + 1)
    assert (tuning.trials, tuning.examples, tuning.recipe["epochs"]) == (6, 2 + 4 + 8 + 3 * 10, 2800)
    again = planned(*shlex.split(tuning.command)[4:])
    assert {*map(identity, again)} == {identity(run) for run in scored if run.n_seq == 1}


@pytest.mark.parametrize(
    ("axes", "labels"),
    [
        ("model=gp,sindy", ["gp on point", "sindy on point"]),
        ("model=gp data.noise=0,0.05", ["gp on point (data.noise=0)", "gp on point (data.noise=0.05)"]),
        (
            "model=gp,mlp model.hidden=4,8",
            ["gp on point", *(f"mlp on point (model.hidden={n})" for n in "48")],
        ),
    ],
)
def test_each_answer_says_which_question_it_is_to(tmp_path, capsys, axes, labels):
    args = ("data=point", "data.steps=10", "n_seq=auto", "max_n=2", *axes.split())
    Search(points(*args), Pretended(tmp_path, lambda run: 0.01)).run()
    answers = [line for line in capsys.readouterr().out.splitlines() if "the goal" in line]
    assert sorted(answers) == [f"{label}: the goal holds from N = 1." for label in labels]


def test_with_recordings_no_seed_scores_what_trials_are_judged_by(tmp_path, capsys):
    np.save(path := tmp_path / "walks.npy", np.random.default_rng(0).normal(size=(9, 20, 2)).cumsum(1))
    args = ("data=csv", f"data.path={path}", "n_seq=auto", "tune=2", "seed=range(8)", "epochs=9")
    trials, scored, tuning = searched(tmp_path, lambda run: 0.5, *args)
    judged, tested = (
        {n for run in runs for n in run.data.dataset(run.sampling).held_out} for runs in (trials, scored)
    )
    assert judged and judged.isdisjoint(tested) and tuning.examples <= 9
    assert {run.epochs for run in scored} == {9} and "epochs" not in tuning.recipe
    assert "missed at N = 6, which is all that the recordings allow" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("n_seq=auto max_n=0", "max_n=0 is not allowed"),
        ("tune=-1", "tune=-1 is not allowed"),
        ("n_seq=auto data=figure_eight", "needs several trajectories"),
        ("tune=2 data=regression model=two_layer", "tune needs trajectories"),
        ("tune=2 space.lr=[0.1,-1]", "lr=-1 is not allowed"),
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


def test_a_whole_search_agrees_with_its_report_and_resumes(cli):
    args = ("model=sindy", "data=cyclic", "data.steps=12", "n_eval=2", "n_seq=auto", "max_n=6", "tune=2")
    printed, study = cli(*args), Path("multirun/default")
    needed = int(printed.split("the goal holds from N = ")[1][0])
    [record] = [record for record in needed_records(study) if record["threshold"] == 0.1]
    assert record["needed"] == needed
    before = files_of(study / "runs")
    (read_study(study)[0][-1].folder.path / "result.json").unlink()
    cli(*args)
    after = files_of(study / "runs")
    assert {path for path in before if "tfevents" not in path.name} <= after.keys()
    assert len({path.parent for path in after if after[path] != before.get(path)}) == 1
