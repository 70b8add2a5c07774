"""The Question, driven by made-up learning curves. Nothing here trains or touches a file."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from helpers import made_up, make_run

from gil_lightning.data.sampling import Sampling
from gil_lightning.question import halving
from gil_lightning.question.curves import amount_of
from gil_lightning.question.estimate import crossing
from gil_lightning.question.goal import Goal
from gil_lightning.question.question import Question
from gil_lightning.question.results import Results
from gil_lightning.question.search import Grid, next_amount
from gil_lightning.question.tuning import Candidate, Tuner
from gil_lightning.scores import score_named

GOAL = Goal(score_named("dtw"))
POINTS = Grid("points", 3, 12_000)


def searched(meets, grid, curve=()):
    curve = dict(curve)
    while (amount := next_amount(curve, grid)) is not None:
        assert amount not in curve and amount in grid.amounts
        curve[amount] = meets(amount)
    return curve


def answered(question, error, results=None, pick=None):
    """Trains until the question asks for nothing: all that it asks for at once, or the one run `pick`ed."""
    results, runs = results or Results(), []
    while wanted := question.next_runs(results):
        for run in [pick(wanted)] if pick else wanted:
            results.add(made_up(run, error(run)))
            runs.append(run)
    return results, runs


@pytest.mark.parametrize(("most", "mean_runs"), [(1, 1), (2, 2), (7, 4.7), (24, 7), (64, 9)])
def test_on_a_monotone_curve_it_finds_the_full_grids_answer_with_few_runs(most, mean_runs):
    counts = []
    for truth in [*range(1, most + 1), math.inf]:
        curve = searched(lambda amount, truth=truth: amount >= truth, Grid("trajectories", 1, most))
        assert crossing(curve).met == truth and max(curve) >= min(2 * truth, most)
        counts.append(len(curve))
    assert np.mean(counts) <= mean_runs


def test_points_are_found_to_a_tenth_on_a_grid_that_all_share():
    for truth in np.geomspace(40, 11_000, 60):
        curve = searched(lambda amount, truth=truth: amount >= truth, POINTS)
        found = crossing(curve)
        assert found.missed < truth <= found.met <= 1.11 * found.missed and len(curve) <= 10
    assert {*Grid("points", 12, 777).amounts} - {*POINTS.amounts} == {777}
    assert Grid("points", 40, 256, resolution=2).amounts == [40, 45, 64, 91, 128, 181, 256]
    assert crossing(searched(lambda amount: True, POINTS)).met == POINTS.least


def test_on_any_curve_the_crossing_is_confirmed_and_narrow_whatever_was_run_before():
    rng, grid = random.Random(0), Grid("trajectories", 1, 40)
    for _ in range(300):
        meets = {amount: rng.random() < 0.3 + amount / 40 for amount in grid.amounts}
        before = {amount: meets[amount] for amount in rng.sample(grid.amounts, rng.choice([0, 3]))}
        curve = searched(meets.get, grid, before)
        found = crossing(curve)
        assert found.missed == 40 or (found.met == found.missed + 1 and max(curve) >= min(2 * found.met, 40))


def test_a_lucky_run_is_not_taken_for_the_crossing():
    assert crossing(searched(lambda amount: amount == 64 or amount >= 1024, POINTS)).met == 1024


def test_a_seed_that_never_crosses_leaves_a_curve_to_extrapolate():
    assert sorted(searched(lambda amount: False, Grid("points", 3, 750))) == [64, 128, 256, 512, 750]


def needing(amounts):
    """The error of a model whose seeds need these amounts."""
    return lambda run: 0.1 * amounts[run.seed] / amount_of(run)


def test_the_answer_is_the_median_of_the_seeds_own_crossings():
    needs = [48, 66, 67, 69, 74, 80, 134, 150, math.inf]
    question = Question(make_run(), GOAL, "points", grid=POINTS, seeds=tuple(range(9)))
    results, runs = answered(question, needing(needs))
    need = question.answer(results).leader.need
    assert need.missed < 74 <= need.value < 81 and 60 < need.low <= 66 and 150 <= need.high < 165
    assert len(runs) <= 9 * 7 and max(run.n_points for run in runs if run.seed < 8) <= 512


def test_the_runs_depend_on_no_order_and_a_search_resumes():
    def error(run):
        return random.Random(f"{run.seed} {run.n_seq}").lognormvariate(0, 0.7) / run.n_seq

    question = Question(make_run(), GOAL, amounts=(3, 50), grid=Grid("trajectories", 1, 64), seeds=(0, 1, 2))
    results, runs = answered(question, error)
    for pick in (lambda wanted: wanted[-1], random.Random(0).choice):
        assert sorted(map(repr, answered(question, error, pick=pick)[1])) == sorted(map(repr, runs))
    half = Results(made_up(run, error(run)) for run in runs[:11])
    assert sorted(map(repr, answered(question, error, half)[1])) == sorted(map(repr, runs[11:]))
    assert not question.next_runs(results)


@pytest.mark.parametrize(
    ("needs", "max_seeds", "seeds"),
    [
        ([10] * 9, 33, 9),
        ([2, 2, 40, 40] + [10] * 40, 33, 17),
        ([2, 40] * 20, 20, 20),
        ([math.inf] * 9, 33, 9),
    ],
)
def test_seed_auto_adds_seeds_while_the_interval_is_wide(needs, max_seeds, seeds):
    question = Question(make_run(), GOAL, grid=Grid("trajectories", 1, 64), seeds=(), max_seeds=max_seeds)
    results, runs = answered(question, needing(needs))
    assert {run.seed for run in runs} == {*range(seeds)} == {*question.answer(results).models[0].errors}


def test_a_new_goal_is_searched_for_on_every_seed_that_the_answer_counts():
    first = Question(make_run(), GOAL, grid=Grid("trajectories", 1, 64), seeds=(0, 1, 2))
    results, _ = answered(first, needing([4, 5, 6]))
    second = replace(first, goal=Goal.parse(0.0251, GOAL.score), seeds=(0,))
    answered(second, needing([4, 5, 6]), results)
    assert [crossing(curve).met for curve in second.curves(results, first.run).values()] == [16, 20, 24]


@pytest.mark.parametrize(("may_stop_early", "expected"), [(True, (5, 300)), (False, (5, 900))])
def test_halving_drops_bad_trials_and_finds_when_to_stop(may_stop_early, expected):
    asked = []

    def loss(trial, epochs):
        asked.append(epochs)
        return abs(trial - 5.1) + abs(epochs - 300) / 1000

    assert halving.best(loss, 16, halving.rounds(900), may_stop_early) == expected
    assert asked == [100] * 16 + [300] * 6 + [900] * 2


@pytest.mark.parametrize("goal", ["10%", 0.001])
def test_under_fit_each_candidate_trains_once_and_a_failure_does_not_win(goal):
    def error(run):
        return {4: math.inf, 8: 0.2, 16: 0.3}[run.model.options["hidden"]]

    candidates = [Candidate({}, make_run(model={"hidden": n}, recipe="fit")) for n in (4, 8, 16)]
    tuner = Tuner(tuple(candidates), (Sampling(seed=77, n_seq=2), Sampling(seed=78, n_seq=4)))
    question = Question(candidates[0].run, Goal.parse(goal, GOAL.score), amounts=(3,), tuner=tuner)
    *trials, scored = answered(question, error)[1]
    assert [(run.scored_on, run.epochs) for run in trials] == [("validation", 25_000)] * 6
    assert scored == replace(candidates[1].run, n_seq=3)
