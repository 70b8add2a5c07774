import math
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import planned
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import spirals, stored

from gil_lightning.data.arrays import from_paths
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.settings import FlowConfig
from gil_lightning.scores import SCORES, check_scores, evaluate, score_named
from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.distribution import distribution_distance
from gil_lightning.scores.dtw import dtw
from gil_lightning.scores.frechet import frechet
from gil_lightning.scores.geometry import curve_distance
from gil_lightning.scores.memo import memoised
from gil_lightning.scores.valid_time import valid_time
from gil_lightning.utils.errors import UserError


def circle(radius=1.0, phase=0.0):
    angle = np.linspace(0, 8 * np.pi, 1600, endpoint=False) + phase
    return radius * np.c_[np.cos(angle), np.sin(angle)]


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 3))
def test_dtw_sums_distances_along_the_best_alignment(n, m, dim):
    a, b = np.split(np.random.default_rng(n * m).normal(size=(n + m, dim)), [n])
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(n, m):
        cost[i + 1, j + 1] = np.linalg.norm(a[i] - b[j]) + min(cost[i, j], cost[i + 1, j], cost[i, j + 1])
    assert dtw(a, b) == pytest.approx(cost[n, m])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_path_that_blew_up_has_no_dtw(bad):
    assert math.isnan(dtw(np.r_[circle()[:20], [[bad, bad]]], circle()[:21]))


@pytest.mark.parametrize("points", [30, 600])
def test_curve_distance_is_the_same_by_trees_and_by_all_pairs(points):
    path, curve = np.random.default_rng(0).normal(size=(2, points, 3))
    pairs = np.linalg.norm(path[:, None] - curve, axis=2)
    assert curve_distance(path, curve) == pytest.approx((pairs.min(0).mean() + pairs.min(1).mean()) / 2)


def test_curve_distance_ignores_phase_and_looks_both_ways():
    assert curve_distance(circle(1.25, phase=np.pi), circle()) == pytest.approx(0.25)
    assert curve_distance(circle()[:1], circle()) == pytest.approx(2 / np.pi, rel=1e-3)


def test_valid_time_ends_at_the_first_miss():
    path = np.zeros((11, 2))
    path[4] = 1
    assert valid_time(path, np.zeros((11, 2)), 0.5) == pytest.approx(0.3)


def test_distribution_distance_has_its_known_values():
    assert distribution_distance(circle(phase=np.pi), circle()) < 1e-9
    assert distribution_distance(circle(2), circle()) == pytest.approx(2 / np.pi, rel=1e-3)
    assert distribution_distance(circle()[:, :1] + 3, circle()[:, :1]) == pytest.approx(3)
    many = np.tile(circle(), (20, 1))  # too many to keep sorted
    assert distribution_distance(2 * many, many) == pytest.approx(distribution_distance(circle(2), circle()))


class Oracle:
    """Follows the true flow, as `change` alters it."""

    def __init__(self, name, change):
        [self.run] = planned(f"data={name}", "data.scale=none")
        self.change, self.data = change, self.run.data.dataset(Sampling())

    def generate(self, given, context):
        def flow(starts):
            return np.array([self.run.data.equation().follow(at, given.shape[1] - 1, None) for at in starts])

        return self.change(flow, given[:, 0])

    def scores(self):
        scores = evaluate(self.generate, self.data)
        return scores.metrics | {"dtw": np.mean(scores.dtw)}


def test_the_true_flow_scores_perfectly():
    scores = Oracle("duffing", lambda flow, starts: flow(starts)).scores()
    assert [scores[k] for k in ("dtw", "distribution", "valid_time", "right_attractor")] == [0, 0, 1, 1]


def test_knowing_one_well_is_right_for_its_starts_only():
    oracle = Oracle("duffing", lambda flow, starts: np.abs(flow(starts)))
    assert 0 < oracle.scores()["right_attractor"] == np.mean(oracle.data.long_run[:, -1, 0] > 0) < 1


def test_standing_still_scores_the_reference():
    scores = Oracle("point", lambda flow, starts: 0 * flow(starts) + starts[:, None]).scores()
    assert scores["dtw"] == pytest.approx(scores["still_dtw"])
    assert scores["distribution"] == pytest.approx(scores["still_distribution"])


@pytest.mark.parametrize("size", [1e21, np.nan])
def test_a_path_that_runs_away_counts_against_the_model(size):
    data = Oracle("point", None).data

    def from_step(step):
        paths = data.long_run.copy()
        paths[0, step:] = size
        return evaluate(lambda given, _: paths[: len(given), : given.shape[1]], data)

    late = from_step(250)
    assert (late.status, late.metrics["runaway"], late.metrics["right_attractor"]) == ("done", 0.1, 0.9)
    assert SCORES["distribution"].shortfall(late) == math.inf
    assert from_step(50).status == "diverged" and from_step(50).metrics["train_relative"] == math.inf


def rossler(state, c):
    x, y, z = state.tolist()
    return [-y - z, x + 0.2 * y, 0.2 + z * (x - c)]


def following(source, change=lambda paths: paths, moved=0.0):
    system = replace(source.equation(), accuracy=1e-7)
    return lambda given, _: change(
        np.array([system.follow(start + moved, given.shape[1] - 1, None) for start in given[:, 0]])
    )


def measured(name, generate, data):
    long_paths = list(generate(data.long_run, 1))
    return SCORES[name].measure(
        Attempt(data, generate, [p[: data.steps + 1] for p in long_paths], long_paths)
    )


@pytest.fixture(scope="module")
def chaos():
    box = ((-8, 8), (-8, 8), (0, 1))
    source = FlowConfig(function="test_scores.rossler", dt=0.25, steps=200, box=box, options={"c": 5.7})
    source = replace(source, horizon=5)
    return source, source.dataset(Sampling(n_eval=5))


@pytest.mark.parametrize(
    ("c", "stretch", "share"),
    [(5.7, 1, 1), (3.5, 1, 0), (4, 1, 0), (5.3, 1, 0), (5.7, 1.25, 0), (5.7, 0.75, 0)],
)
def test_on_rossler_a_cycle_or_wider_loops_are_not_the_attractor(chaos, c, stretch, share):
    source, data = chaos
    generate = following(replace(source, options={"c": c}), lambda paths: paths * stretch, moved=0.3)
    assert measured("right_attractor", generate, data) == share


def test_distant_starts_do_not_make_a_point_pass_for_a_cycle():
    data = planned("data=cyclic", "data.box=[[-30,30],[-30,30]]", "data.mu=3", "data.horizon=20")[0].data
    data = data.dataset(Sampling(n_eval=3))
    assert measured("right_attractor", lambda given, _: 0 * given, data) == 0


def test_the_spectrum_tells_a_wrong_tempo_that_the_distribution_misses(chaos):
    source, data = chaos
    right, fast = following(source, moved=0.3), following(replace(source, dt=0.35))
    assert measured("spectrum", right, data) < 0.05 and measured("spectrum", fast, data) > 0.5
    assert measured("distribution", fast, data) < 0.3


@pytest.mark.slow
def test_on_lorenz_paths_part_while_the_scores_of_chaos_hold():
    [run] = planned("data=lorenz", "data.horizon=12")
    data = run.data.dataset(Sampling())
    scores = evaluate(following(run.data, moved=0.5), data)
    assert data.exponent() == pytest.approx(0.906, abs=0.1) and scores.metrics["valid_time"] < 0.6
    assert all(
        SCORES[name].relative(scores) < 0.15 for name in ("distribution", "spectrum", "lyapunov_error")
    )


def test_the_error_in_the_exponent_is_per_unit_of_time():
    slow, true = (
        planned(f"data.alpha={alpha}", "data.scores=[lyapunov_error]")[0].data for alpha in (-0.1, -0.3)
    )
    scores = evaluate(following(slow), true.dataset(Sampling(n_eval=2))).metrics
    assert [scores["lyapunov_error"], scores["still_lyapunov_error"]] == pytest.approx([0.2, 0.3], abs=0.04)


def test_the_frechet_distance_is_the_longest_leash():
    line = np.c_[np.arange(9.0), np.zeros(9)]
    detour = np.r_[line[:5], line[4:5] + [0, 3], line[4:]]
    assert frechet(detour, line) == pytest.approx(3) and frechet(line[[0, 0, *range(9)]], line) == 0


def test_a_demonstration_has_an_end_point_and_a_drift():
    lines = [np.c_[np.arange(11.0 + k), np.full(11 + k, k)] for k in range(8)]
    data = from_paths(lines, Sampling())
    steps = np.mean([len(true) - 1 for true in data.truth])
    scores = evaluate(lambda given, _: given + np.arange(given.shape[1])[:, None] * [1.1, 0], data).metrics
    assert [scores["end_point"], scores["drift"]] == pytest.approx([0.1 * steps, 4.5 * steps])
    assert scores["still_end_point"] == scores["still_drift"] == steps


def test_a_score_of_ones_own_is_one_function(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def worst(path, true): return abs(path - true).max()\nbad = abs\n")
    monkeypatch.syspath_prepend(tmp_path)
    config = stored(tmp_path, spirals(4), rank_by="mine.worst")
    data = config.summary().config.dataset(Sampling())
    scores = evaluate(lambda given, _: given, data)
    assert score_named("mine.worst").of(scores) == np.abs(data.truth[0] - data.truth[0][0]).max()
    assert score_named("mine.worst").relative(scores) == 1
    for name, words in [("mine.bad", "The score mine.bad raised"), ("spectrum", "no score of recordings")]:
        with pytest.raises(UserError, match=words):
            check_scores(replace(config, scores=(name,)).summary().sample)
    del sys.modules["mine"]


def test_a_remembered_value_goes_by_the_numbers_and_the_shape():
    calls = []
    total = memoised(2)(lambda paths: calls.append(1) or [path.sum(0).tolist() for path in paths])
    path = np.arange(4.0).reshape(2, 2)
    assert total([path]) == total([path.copy()]) == [[2, 4]] and len(calls) == 1
    assert total([path.T]) == [[1, 5]] and total([path.reshape(4, 1)]) == [[6]]
    assert total([path]) == [[2, 4]] and len(calls) == 4  # only the last two were kept
    path[0, 0] = 1
    assert total([path]) == [[3, 4]]
