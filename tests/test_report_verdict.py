"""What the verdict says, how models rank, and what a reader can ask of a report. Draws nothing."""

import math
from itertools import product

import fake_study
import numpy as np
import pytest
from fake_study import CYCLIC, LORENZ, POINT, RECORDING, RNN, TRANSFORMER, add_run, model
from gil_lightning.report.ranking import compare, ranked

from gil_lightning import load_study
from gil_lightning.report import View, needed_records, trajectories
from gil_lightning.report.needed import examples_needed
from gil_lightning.report.needed_tables import league_table, recipes_table, verdict_table
from gil_lightning.report.verdict import verdict
from gil_lightning.store import Tuning, read_study
from gil_lightning.store.study import leading_scores
from gil_lightning.utils.errors import UserError

GRU = model("gru")


def curve(study, one, values, data=POINT, **settings):
    """Standing still scores 100. A list has a value for each seed."""
    for size, dtws in values.items():
        for seed, dtw in enumerate(dtws if isinstance(dtws, list) else [dtws]):
            add_run(study, data, one, dtw=dtw, n_seq=size, seed=seed, **settings)


def said(study, **asked):
    found = verdict(fake_study.panels(study, **asked)[0])
    return " ".join([found.text, *found.notes])


def order(study):
    return [(rank, line.label) for rank, line in ranked(fake_study.panels(study)[0])]


def test_a_bound_does_not_rank(tmp_path):
    curve(tmp_path, RNN, {25: 0.3})
    curve(tmp_path, GRU, {5: 20, 10: 9.5, 25: 9})
    curve(tmp_path, model("mlp"), {1: 40, 5: 11})  # more than 5, and ahead of gru there
    assert order(tmp_path) == [(1, "rnn"), (1, "mlp"), (3, "gru")]  # rnn and mlp share no N


def test_needing_fewer_outranks_a_better_score(tmp_path):
    curve(tmp_path, RNN, {1: 9, 8: 9})
    curve(tmp_path, GRU, {1: 20, 8: 1})
    assert order(tmp_path) == [(1, "rnn"), (2, "gru")]


def test_a_goal_met_and_lost_is_said(tmp_path):
    curve(tmp_path, RNN, {1: 5, 2: 6, 8: 30})
    assert "rnn needs more than 8 examples (the goal was met at N = 1, 2 and lost again)" in said(tmp_path)
    (row,) = league_table(fake_study.panels(tmp_path)).blocks[0].rows
    assert row[-1] == "more than 8 (reached 30.0; met at 1, 2, then lost)"


def test_one_bad_seed_shows_in_the_median_and_the_share(tmp_path):
    curve(tmp_path, RNN, dict.fromkeys((1, 3, 6), [2, 3, 2, 3, 90]))
    assert "needs more than 6 examples [1, >6] (the median seed needs 1)" in said(tmp_path)
    assert "rnn is unreliable: 4 of 5 seeds meet the goal at N = 6" in said(tmp_path)
    row = needed_records(tmp_path)[1]
    assert [row[key] for key in ("threshold", "needed", "median", "share")] == [0.1, math.inf, 1, 0.8]
    released = "data model score threshold needed low high largest_n seeds diverged missing"
    assert list(row)[:11] == released.split()


def test_a_blown_up_long_run_counts_against_a_model(tmp_path):
    for seed, distribution in enumerate([0.01, 0.01, None]):
        add_run(tmp_path, LORENZ, RNN, dtw=5, seed=seed, metrics={"distribution": distribution})
        add_run(tmp_path, LORENZ, GRU, dtw=5, seed=seed, metrics={"distribution": 0.1})
    assert order(tmp_path) == [(1, "gru"), (2, "rnn")]
    assert "rnn needs more than 1 example" in said(tmp_path)
    assert "1 run of rnn blew up in the long run, which counts against it" in said(tmp_path)


def test_the_goal_and_the_rank_go_by_axes_weighed_alike(tmp_path):
    for one, dtw, balanced in ((RNN, 1, 0.5), (GRU, 50, 0.05)):
        add_run(
            tmp_path, RECORDING, one, dtw=dtw, metrics={"balanced_dtw": balanced, "balanced_still_dtw": 1}
        )
    assert said(tmp_path).startswith("gru needs 1 example; rnn needs more than 1 example.")
    assert "axes weighed alike" in verdict_table(fake_study.panels(tmp_path)).blocks[0].title
    add_run(tmp_path, POINT, RNN, dtw=1)
    league = league_table(fake_study.panels(tmp_path))
    assert ["(goal about " in title for title in league.blocks[0].header[3:]] == [False, True]
    assert "axes weighed alike" in league.caption


def test_pairing_tells_apart_what_the_spread_over_seeds_hides(tmp_path):
    seeds = np.array([4, 12, 6, 9, 15])
    curve(tmp_path, RNN, {2: list(seeds * 1.0)})
    curve(tmp_path, GRU, {2: list(seeds * [1.3, 1.25, 1.2, 1.3, 1.35])})
    assert "Seed by seed, rnn beats gru" in said(tmp_path)


def test_close_models_cannot_be_told_apart_and_more_seeds_might(tmp_path):
    curve(tmp_path, RNN, {2: [9, 9, 9]})
    curve(tmp_path, GRU, {2: list(9 * np.exp([-0.1, 0.2, 0.5]))})
    # A paired t test with an effect of 2/3 of a standard deviation has 80% power at 20 pairs.
    assert "rnn and gru cannot be told apart with 3 seeds; about 20 might settle it" in said(tmp_path)


def test_one_seed_tells_nothing_apart(tmp_path):
    curve(tmp_path, RNN, {1: 1})
    curve(tmp_path, GRU, {1: 90})
    assert "cannot be told apart with 1 seed; run five seeds or more" in said(tmp_path)


def test_equal_models_are_seldom_told_apart(tmp_path):
    fake_study.add_grid(tmp_path, [POINT], [RNN, GRU], (1, 2, 4, 8, 16), seeds=5)
    runs, rng, apart = read_study(tmp_path)[0], np.random.default_rng(0), 0
    for _ in range(200):
        noisy = [fake_study.rescored(run, 40 / run.config.n_seq * rng.lognormal(0, 0.5)) for run in runs]
        (panel,) = trajectories.panels(noisy, View(), {})
        apart += compare(panel, *(line for _, line in ranked(panel))).apart
    assert apart <= 16


@pytest.mark.parametrize(
    ("rnn", "gru", "expected"),
    [
        ({1: 3, 4: 1}, {1: 1, 4: 0.5}, "at N = 1; the stricter --goal 2% separates them (gru 1, rnn 4)."),
        (
            {1: 90, 4: 40},
            {1: 80, 4: 25},
            "No model meets the goal; the looser --goal 30% separates them (gru 4,",
        ),
        ({1: 500}, {1: 400}, "No model meets the goal, and no looser one separates them at these N."),
    ],
)
def test_a_goal_that_separates_is_offered(tmp_path, rnn, gru, expected):
    curve(tmp_path, RNN, rnn)
    curve(tmp_path, GRU, gru)
    assert expected in said(tmp_path)


@pytest.mark.parametrize(
    ("values", "fit", "expected"),
    [
        ({4: 30}, {"train_relative": 0.02}, "rnn is short of data: it fits its training set (2% of"),
        ({4: 30}, {"train_relative": 0.28}, "rnn never fitted its training set (28% of"),
        ({4: 30}, {"train_relative": None}, "rnn never fitted its training set (it runs away there)"),
        ({2: 60, 4: 30}, {}, "rnn may be short of data"),
        ({2: 31, 4: 30}, {}, "rnn does not seem short of data"),
    ],
)
def test_why_a_model_fails(tmp_path, values, fit, expected):
    curve(tmp_path, RNN, values, metrics=fit)
    assert expected in said(tmp_path)


@pytest.mark.parametrize(
    ("goal", "needed"),
    [(None, 2), ("5%", 4), ("0.2", 1), ("dtw=7", 4), ("dtw=2.5%", 8), ("valid_time=0.95", 8)],
)
def test_a_report_takes_a_goal(tmp_path, goal, needed):
    curve(tmp_path, RNN, {1: 15, 2: 8, 4: 4, 8: 2})
    assert said(tmp_path, goal=goal).startswith(f"rnn needs {needed} example")


def test_filters_and_labels(tmp_path):
    for data, one, lr in product((POINT, RECORDING), (RNN, TRANSFORMER, model("esn")), (0.001, 0.01)):
        add_run(tmp_path, data, one, lr=lr)
    filters, labels = ["model=rnn,esn", "data=e.npy", "lr=1e-2"], {"rnn": "Ours", "e.npy": "Letter"}
    (panel,) = fake_study.panels(tmp_path, filters=filters, labels=labels)
    assert [panel.label, *(line.label for line in panel.lines)] == ["Letter", "Ours", "esn"]
    assert panel.lines[0].config.lr == 0.01


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"filters": ["model=gru"]}, "No run has model=gru. The study has rnn"),
        ({"filters": ["modle=rnn"]}, "No run has the setting modle"),
        ({"filters": ["rnn"]}, "KEY=VALUE"),
        ({"filters": ["data.rank_by=valid_time"], "rank_by": "dtw"}, "one score"),
        ({"labels": {"gru": "x"}}, "Nothing in the report is called gru"),
        *(({"goal": goal}, "as 5% or 0.05") for goal in ("5", "0", "nan", "", "dtw=-1", "valid_time=2")),
    ],
)
def test_a_bad_view_is_refused(tmp_path, asked, message):
    add_run(tmp_path)
    with pytest.raises(UserError, match=message):
        fake_study.panels(tmp_path, **asked)


def test_a_retyped_rank_by_leads_from_then_on(tmp_path):
    add_run(tmp_path)
    runs = read_study(tmp_path)[0]
    retyped = add_run(tmp_path / "other", POINT | {"rank_by": "valid_time"}).read_config()
    assert leading_scores(tmp_path, runs, [runs[0].config]) and not (tmp_path / "rank_by.json").exists()
    leading_scores(tmp_path, runs, [retyped])
    assert needed_records(tmp_path)[0]["score"] == "valid_time"
    leading_scores(tmp_path, runs, [runs[0].config])
    assert needed_records(tmp_path)[0]["score"] == "dtw"


def test_two_files_of_one_name_are_told_apart(tmp_path):
    for place, held_out in (("a", ["t1", "t2"]), ("b", ["t3"])):
        add_run(tmp_path, RECORDING | {"path": f"{place}/e.npy", "digest": place}, held_out=held_out)
    table = load_study(tmp_path)
    assert dict(zip(table["data.path"], table.held_out, strict=True)) == {
        "a/e.npy": "t1; t2",
        "b/e.npy": "t3",
    }
    assert [panel.label for panel in fake_study.panels(tmp_path)] == ["a/e.npy", "b/e.npy"]


def test_a_tuned_model_is_one_line_whatever_its_recipes(tmp_path):
    for data, lr in ((POINT, 0.01), (CYCLIC, 0.02)):
        config = add_run(tmp_path, data, GRU, dtw=5, lr=lr).read_config()
        Tuning(config, {"lr": lr, "predict": "next"}, 16, 14, f"repeat lr={lr}").write(tmp_path)
    found = fake_study.panels(tmp_path)
    assert [row[0] for row in league_table(found).blocks[0].rows] == ["gru"]
    assert recipes_table(found).blocks[1].rows == [
        ["gru", "16", "14", "lr=0.02 predict=next", "repeat lr=0.02"]
    ]
    assert "Tuning took 14 examples" in said(tmp_path)
    add_run(tmp_path, POINT, GRU, lr=0.5)
    assert [line.label for line in fake_study.panels(tmp_path)[0].lines] == ["gru, lr=0.5", "gru, tune=16"]


def test_the_search_and_the_report_share_one_answer(tmp_path):
    curve(tmp_path, RNN, {1: [50, 60], 2: [5, 20], 3: [8, 11], 8: [1, 2]})
    needed = examples_needed(run.result for run in read_study(tmp_path)[0])
    assert needed.met == {1: False, 2: False, 3: True, 8: True}
    row = needed_records(tmp_path)[1]
    assert (row["needed"], (row["low"], row["high"])) == (3, needed.bounds)
