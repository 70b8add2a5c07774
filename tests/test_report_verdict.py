"""What the verdict says, how models rank, and what a reader can ask of a report. Draws nothing."""

import math
import shlex
from itertools import product

import fake_study
import numpy as np
import pytest
from fake_study import CYCLIC, LORENZ, POINT, RECORDING, RNN, TRANSFORMER, add_run, model
from hydra.core.override_parser.overrides_parser import OverridesParser

from gil_lightning import load_study
from gil_lightning.report import read_answers, trajectories
from gil_lightning.report.needed_tables import league_table, recipes_table, verdict_table
from gil_lightning.report.verdict import verdict
from gil_lightning.report.view import Stored
from gil_lightning.store import Tuning, read_study
from gil_lightning.store.asked import Curve, record_curves, record_goals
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
    return " ".join([*found.sentences, *found.notes])


def needed_records(study):
    return read_answers(study)[0]


def order(study):
    return [(rank, line.label) for line, rank in fake_study.panels(study)[0].ranked.items()]


def test_models_rank_by_need_and_where_that_says_nothing_by_error(tmp_path):
    curve(tmp_path, RNN, {1: 9, 8: 9})
    curve(tmp_path, GRU, {1: 20, 8: 1})
    curve(tmp_path, model("lstm"), {1: 30, 8: 2})
    curve(tmp_path, model("mlp"), {1: 40, 8: 30})
    curve(tmp_path, model("esn"), {1: 90, 8: 20})
    assert order(tmp_path) == [(1, "rnn"), (2, "gru"), (2, "lstm"), (4, "esn"), (5, "mlp")]


def test_one_bad_seed_widens_the_interval_and_leaves_the_need(tmp_path):
    curve(tmp_path, RNN, dict.fromkeys((1, 3, 6), [2, 3, 2, 3, 90]), metrics={"train_relative": 0.01})
    assert said(tmp_path) == (
        "rnn needs 1 trajectory [1, >6] to meet the goal. The brackets are 94% intervals, from 5 seeds."
    )
    row = needed_records(tmp_path)[1]
    released = "data model score threshold needed low high largest_n seeds diverged missing median share"
    assert list(row) == [*released.split(), "met_then_lost", "reached", "unit", "level", "fitted", "state"]
    expected = [0.1, 1, 1, math.inf, 6, 5, 0, 0, 1, 0.8, "", 3, "trajectories", 0.9375, 1, "open"]
    assert list(row.values())[3:] == pytest.approx(expected)


def test_seed_auto_is_allowed_for_in_the_level(tmp_path):
    curve(tmp_path, RNN, {1: [2] * 17})
    typed = needed_records(tmp_path)[1]["level"]
    record_curves(tmp_path, [Curve(read_study(tmp_path)[0][0].config, [], auto_seeds=True)])
    assert (typed, needed_records(tmp_path)[1]["level"]) == pytest.approx((0.9510, 0.9547), abs=1e-4)


def test_after_a_search_an_amount_that_few_seeds_ran_is_not_shown(tmp_path):
    curve(tmp_path, RNN, {1: [20, 20, 20], 2: [15, 5, 5], 4: [5]})
    assert fake_study.panels(tmp_path)[0].sizes == [1, 2, 4]
    record_curves(tmp_path, [Curve(read_study(tmp_path)[0][0].config, [], searched=True)])
    assert fake_study.panels(tmp_path)[0].sizes == [1, 2]


def test_a_blown_up_long_run_counts_against_a_model(tmp_path):
    for seed, distribution in enumerate([0.01, 0.01, None]):
        add_run(tmp_path, LORENZ, RNN, dtw=5, seed=seed, metrics={"distribution": distribution})
        add_run(tmp_path, LORENZ, GRU, dtw=5, seed=seed, metrics={"distribution": 0.1})
    assert "rnn needs 1 trajectory [1, >1]" in said(tmp_path)
    assert "1 run of rnn blew up in the long run, which counts against it" in said(tmp_path)


def test_the_goal_and_the_rank_go_by_axes_weighed_alike(tmp_path):
    for one, dtw, balanced in ((RNN, 1, 0.5), (GRU, 50, 0.05)):
        add_run(
            tmp_path, RECORDING, one, dtw=dtw, metrics={"balanced_dtw": balanced, "balanced_still_dtw": 1}
        )
    assert said(tmp_path).startswith(
        "gru needs 1 trajectory to meet the goal. rnn needs more than 1 trajectory."
    )
    assert "axes weighed alike" in verdict_table(fake_study.panels(tmp_path)).blocks[0].title
    add_run(tmp_path, POINT, RNN, dtw=1)
    league = league_table(fake_study.panels(tmp_path))
    assert ["(goal about " in title for title in league.blocks[0].header[3:]] == [False, True]
    assert "axes weighed alike" in league.caption


def test_pairing_tells_apart_what_the_spread_over_seeds_hides(tmp_path):
    seeds = np.array([40.0, 120, 60, 90, 150])
    curve(tmp_path, RNN, {2: list(seeds)})
    curve(tmp_path, GRU, {2: list(seeds * [1.3, 1.25, 1.2, 1.3, 1.35])})
    assert "With 2 trajectories, the error of gru is 1.3 [1.2, 1.4] times that of rnn. " in said(tmp_path)


def test_needs_are_compared_as_a_ratio(tmp_path):
    for one, needs in ((RNN, np.array([2, 2, 3, 2, 2])), (GRU, np.array([5, 6, 6, 4, 5]))):
        curve(tmp_path, one, {n: list(9.9 * needs / n) for n in range(1, 7)})
    assert "gru needs 2.5 [1.9, 3.0] times as much as rnn. " in said(tmp_path)
    assert "cannot be told apart" in said(tmp_path, filters=["seed=0,3"])
    assert "times" not in said(tmp_path, filters=["seed=0"])


def test_a_goal_that_separates_is_offered(tmp_path):
    curve(tmp_path, RNN, {1: 3, 4: 1})
    curve(tmp_path, GRU, {1: 1, 4: 0.5})
    assert "Every model meets the goal at once. The stricter goal=2% separates them." in said(tmp_path)


@pytest.mark.parametrize(
    ("values", "fit", "expected"),
    [
        ({4: 30}, 0.02, "rnn needs more than 4 trajectories."),
        ({2: 62, 4: 31}, 0.02, "than 4 trajectories; by its learning curve, about 13 trajectories ["),
        (
            {1: 90, 4: 31, 8: 30},
            0.02,
            "rnn has levelled off above the goal (DTW 30% of standing still with 8",
        ),
        ({1: 80, 4: 80, 8: 80}, 0.02, "its curve does not yet show whether more would help"),
        ({1: 90, 2: 80, 4: 70}, 0.02, "rnn needs more than 4 trajectories. "),
        ({2: 31, 4: 30}, 0.02, "its curve does not yet show whether more would help"),
        ({1: 5, 2: 6, 8: 30}, 0.02, "does worse with 8 trajectories than with 1 trajectory"),
        ({2: 60, 4: 30}, 0.28, "rnn did not fit its own training data (DTW 28% of standing still there)"),
        ({4: 30}, None, "rnn did not fit its own training data (it runs away there)"),
    ],
)
def test_why_a_model_misses_the_goal(tmp_path, values, fit, expected):
    curve(tmp_path, RNN, values, metrics={"train_relative": fit})
    assert expected in (text := said(tmp_path))
    assert ("needs" in text) == ("than 4" in expected)
    assert ("try recipe=fit" in text) == math.isnan(needed_records(tmp_path)[1]["needed"]) == (fit != 0.02)


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"noise_dtw": 25}, "The goal is below the noise, which alone gives DTW 25% of standing still."),
        ({"replay_dtw": 4}, "Replaying a recording already meets the goal (DTW 4% of standing still)"),
    ],
)
def test_a_goal_that_says_nothing_is_pointed_out(tmp_path, metrics, expected):
    add_run(tmp_path, RECORDING, dtw=30, metrics=metrics)
    assert expected in said(tmp_path) and expected[:20] not in said(
        tmp_path, goal="30%" if "noise" in expected else "1%"
    )


@pytest.mark.parametrize(
    ("goal", "needed"),
    [(None, 2), ("5%", 4), ("20", 1), ("dtw=7", 4), ("dtw=2.5%", 8), ("valid_time=0.95", 8)],
)
def test_a_report_takes_a_goal(tmp_path, goal, needed):
    curve(tmp_path, RNN, {1: 15, 2: 8, 4: 4, 8: 2})
    assert said(tmp_path, goal=goal).startswith(f"rnn needs {needed} traject")


def test_a_users_own_score_leads_with_the_stored_goal(tmp_path):
    for size, value in ((1, 3.0), (2, 0.4), (4, 0.2)):
        metrics = {"mine.gap": value, "still_mine.gap": 3, "train_mine.gap": 0.1, "train_still_mine.gap": 3}
        folder = add_run(tmp_path, POINT | {"rank_by": "mine.gap"}, dtw=50, n_seq=size, metrics=metrics)
    assert said(tmp_path).startswith("rnn needs 4 traj")
    record_goals(tmp_path, [(folder.read_config(), "0.5")])
    assert said(tmp_path) == said(tmp_path, rank_by="mine.gap") and said(tmp_path).startswith(
        "rnn needs 2 traj"
    )
    assert [score.name for score in fake_study.panels(tmp_path)[0].scores if "." in score.name] == [
        "mine.gap"
    ]


def test_on_recordings_what_tuning_looked_at_counts(tmp_path):
    for size in (1, 8):
        config = add_run(tmp_path, RECORDING, GRU, dtw=5, n_seq=size).read_config()
    Tuning(config, {"lr": config.lr}, 16, 7, "").write(tmp_path)
    assert (
        said(tmp_path).startswith("gru needs 7 trajectories") and needed_records(tmp_path)[1]["needed"] == 7
    )


def test_a_miss_without_a_sign_of_its_cause_asks_for_no_data(tmp_path):
    add_run(tmp_path, LORENZ, dtw=80)
    assert said(tmp_path).startswith("rnn misses the goal with 1 trajectory (")


@pytest.mark.parametrize(("stopped", "recipe"), [(None, "paper"), ("epochs", "fit")])
def test_a_falling_curve_asks_for_no_data_unless_the_model_is_known_to_have_fitted(tmp_path, stopped, recipe):
    curve(tmp_path, RNN, {1: 90, 2: 70, 4: 50}, LORENZ, epochs=20, recipe=recipe, told={"stopped": stopped})
    assert "needs" not in said(tmp_path) and ("more epochs" if stopped else "try recipe=fit") in said(
        tmp_path
    )


def test_a_need_from_runs_that_were_cut_short_says_so(tmp_path):
    curve(tmp_path, RNN, {1: 90, 2: 5}, recipe="fit", told={"stopped": "epochs"})
    assert "1 run of rnn reached the limit of epochs before converging" in said(tmp_path)


def test_a_crossing_that_epochs_decided_is_no_need(tmp_path):
    capped = {"recipe": "fit", "told": {"stopped": "epochs"}}
    curve(tmp_path, RNN, {1: 90}, metrics={"train_relative": 0.8}, **capped)
    curve(tmp_path, RNN, {2: 5}, **capped)
    assert "rnn did not fit" in said(tmp_path) and "more epochs" in said(tmp_path)
    assert "needs" not in said(tmp_path)


@pytest.mark.parametrize(
    ("held_out", "pool", "expected"),
    [
        (
            lambda seed: f"rig[{seed % 4}]",
            750,
            ("88% intervals, from 6 seeds scored on 4 stretches", "this record"),
        ),
        (
            lambda seed: "test",
            1000,
            ("from 6 seeds that share their test data", "as rnn on this test record."),
        ),
        (lambda seed: f"{seed % 3}.csv", 2000, ("75% intervals, from 6 seeds scored on 3 separate sets",)),
    ],
)
def test_the_verdict_says_what_an_interval_covers(tmp_path, held_out, pool, expected):
    for (one, need), seed in product(((RNN, 100), (GRU, 400)), range(6)):
        for size, dtw in ((need - 9, 20), (need, 5)):
            told = {"train_points": size, "pool_points": pool, "trajectory_points": 1000}
            add_run(
                tmp_path,
                RECORDING,
                one,
                dtw=dtw,
                told=told,
                held_out=[held_out(seed)],
                n_points=size,
                seed=seed,
            )
    assert all(words in said(tmp_path) for words in expected)
    assert ("(10% of the record)" in said(tmp_path)) == (pool < 2000)


def test_the_need_comes_in_time_points_and_trajectories(tmp_path):
    for seed, need in enumerate((400, 410, 550)):
        for size, rmse in ((need - 80, 0.003), (need, 0.001)):
            told = {"dt": 0.01, "time_unit": "s", "trajectory_points": 1000}
            data, metrics = RECORDING | {"rank_by": "rmse"}, {"rmse": rmse}
            add_run(
                tmp_path, data, metrics=metrics, told=told, held_out=[str(seed)], n_points=size, seed=seed
            )
    expected = (
        "rnn needs 4.1 s [3.2, 5.5] of this data (410 points, 0.41 trajectories) to predict within 0.002."
    )
    assert said(tmp_path, goal="0.002").startswith(expected)
    add_run(tmp_path, data, metrics=metrics)
    assert [row["unit"] for row in needed_records(tmp_path)[::3]] == ["trajectories", "points"]


def test_on_recordings_the_model_to_use_comes_with_its_commands(tmp_path):
    study = tmp_path / "my study, 2"
    curve(study, RNN, {1: 50, 4: 9}, RECORDING)
    curve(study, GRU, {1: 9, 4: 3}, RECORDING)
    words, runs = ["--config-dir", "my models", "data=csv", "model=gru"], read_study(study)[0]
    record_curves(study, [Curve(run.config, [*words, "lr=0.01", "epochs=9"]) for run in runs])
    (found,) = trajectories.verdicts(fake_study.panels(study), Stored.read(study, runs))
    assert found.advice.startswith(
        "Use gru. On new data expect about DTW 3.00 ± 0.300, its held-out score with 4"
    )
    train, export = (shlex.split(command)[3:] for command in found.commands)
    typed = {one.key_or_group: one.value() for one in OverridesParser.create().parse_overrides(train[2:])}
    assert train[:6] == [*words, "recipe=fit", "n_seq=all"] and typed["out"] == str(study / "final")
    assert export == ["export", f"{typed['out']}/{typed['study']}", *words[:2], "--out", "gru.onnx"]


def test_a_label_holds_only_what_differs(tmp_path):
    for one in (model("gru", hidden=7), model("mlp", hidden=8), model("mlp", hidden=9)):
        add_run(tmp_path, POINT, one)
    assert [line.label for line in fake_study.panels(tmp_path)[0].lines] == [
        "gru",
        "mlp, hidden=8",
        "mlp, hidden=9",
    ]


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
        *(({"goal": goal}, "such as 10%") for goal in ("500%", "0", "nan", "", "dtw=-1", "valid_time=2")),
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
    assert "Tuning used 14 other synthetic trajectories" in said(tmp_path)
    add_run(tmp_path, POINT, GRU, lr=0.5)
    assert [line.label for line in fake_study.panels(tmp_path)[0].lines] == ["gru, lr=0.5", "gru, tune=16"]
