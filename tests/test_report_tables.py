"""Which runs are averaged, and what the tables and the answer then say. Draws nothing."""

import math
import shutil

import fake_study
import pytest
from fake_study import CYCLIC, LORENZ, POINT, RECORDING, RNN, TRANSFORMER, add_grid, add_run, model, panels

from gil_lightning.report import View, needed_tables, regression, score_tables
from gil_lightning.report.build import run_counts
from gil_lightning.report.panel import DTW
from gil_lightning.report.paper import attractors
from gil_lightning.report.published import published
from gil_lightning.report.table import latex_text, markdown_text
from gil_lightning.report.verdict import verdict


def curve(study, one, values, data=POINT, **settings):
    for size, dtw in values.items():
        add_run(study, data, one, dtw=dtw, n_seq=size, **settings)


def test_only_the_seed_is_averaged_over(tmp_path):
    add_run(tmp_path, dtw=2)
    folder = add_run(tmp_path, dtw=4, seed=1)
    shutil.copytree(folder.path, folder.path.with_name("copy"))
    others = [{"lr": 0.01}, {"n_eval": 5}, {"model": model("rnn", h0="zero")}, {"data": POINT | {"dt": 0.2}}]
    others += [{"data": RECORDING | {"digest": digest}} for digest in ("aaa", "bbb")]
    others += [
        {"model": {"name": "mine", "_target_": "fake_study.Mine", "digest": digest}}
        for digest in ("ccc", "ddd")
    ]
    for settings in others:
        add_run(tmp_path, dtw=50, **settings)
    found = {(p.label, line.label): line.estimate(DTW, 1).mean for p in panels(tmp_path) for line in p.lines}
    variants = ["rnn, lr=0.01", "rnn, n_eval=5", "rnn, h0=zero", "mine, digest=ccc", "mine, digest=ddd"]
    assert found == {("point", "rnn"): 3} | {("point", label): 50 for label in variants} | {
        (data, "rnn"): 50 for data in ("point, dt=0.2", "e.npy, digest=aaa", "e.npy, digest=bbb")
    }


def test_a_setting_changed_throughout_is_said_once(tmp_path):
    add_grid(tmp_path, [POINT], [RNN, model("esn")], [1], epochs=5)
    assert [line.label for line in panels(tmp_path)[0].lines] == ["rnn", "esn"]
    assert run_counts(panels(tmp_path), View()) == "2 runs: 2 done. Changed from the defaults: epochs=5."


def test_the_answer_and_its_thresholds(tmp_path):
    curve(tmp_path, RNN, {1: 15, 2: 8, 5: 4})  # standing still scores 100
    curve(tmp_path, TRANSFORMER, {1: 90, 2: 30, 5: 11})
    add_run(tmp_path, model=TRANSFORMER, n_seq=9, status="missing")
    found = panels(tmp_path)
    first, second = verdict(found[0]).sentences
    assert first.startswith("rnn needs 2 trajectories") and second.startswith("transformer needs more than 5")
    assert verdict(found[0]).notes[-1] == "Provisional: 1 of 7 runs missing."
    rnn, transformer = needed_tables.needed_table(found).blocks[0].rows
    assert (rnn[:4], transformer[3]) == (["rnn", "5", "2", "1"], "5 (1 missing)")
    assert "One seed gives no interval" in verdict(found[0]).notes[0]
    assert score_tables.score_table(found, DTW).blocks[0].rows[-1] == ["9", "", "missing"]


@pytest.mark.parametrize("key", ["context", "n_eval"])
def test_a_setting_that_goes_with_the_data_makes_no_other_model(tmp_path, key):
    curve(tmp_path, RNN, {1: 9}, POINT)
    curve(tmp_path, RNN, {1: 9}, CYCLIC, **{key: 8})
    found = panels(tmp_path)
    assert [panel.label for panel in found] == ["point", f"cyclic, {key}=8"]
    assert needed_tables.league_table(found).blocks[0].rows == [["rnn", "1.0", "502", "1", "1"]]
    curve(tmp_path, RNN, {1: 9}, CYCLIC)
    assert [line.label for line in panels(tmp_path)[1].lines] == ["rnn", f"rnn, {key}=8"]


def test_diverging_loses_and_the_league_ranks_over_data(tmp_path):
    for seed in range(2):
        for data in (POINT, CYCLIC):
            curve(tmp_path, RNN, {1: 50, 3: 9}, data, seed=seed)
            curve(tmp_path, model("gru"), {1: 50, 3: 8}, data, seed=seed)
            curve(tmp_path, model("esn"), {1: 1, 3: 1}, data, seed=seed)
    add_run(tmp_path, CYCLIC, model("esn"), "diverged", n_seq=3, seed=1)
    found = panels(tmp_path)
    assert needed_tables.league_table(found).blocks[0].rows == [
        ["rnn", "1.5", "502", "3 [2, 3]", "3 [2, 3]"],
        ["gru", "1.5", "502", "3 [2, 3]", "3 [2, 3]"],
        ["esn", "2.0", "502", "1 [1, 1]", "diverged"],
    ]
    assert ["rnn", "esn", "0 of 2", "1 of 2"] in score_tables.wins_table(found).blocks[1].rows


@pytest.mark.parametrize(
    ("rank_by", "expected"),
    [
        (None, ["transformer"]),
        ("dtw", ["rnn"]),
        ("valid_time", []),
        ("right_attractor", ["transformer"]),
    ],
)
def test_lorenz_leads_with_the_distribution_unless_told(tmp_path, rank_by, expected):
    add_run(
        tmp_path, LORENZ, RNN, dtw=5, metrics={"distribution": 0.2, "valid_time": 0.6, "right_attractor": 0.8}
    )
    add_run(tmp_path, LORENZ, TRANSFORMER, dtw=80, metrics={"distribution": 0.1, "right_attractor": 0.9})
    assert [
        ln.label for ln in panels(tmp_path, rank_by=rank_by)[0].lines if ln.curves.state == "met"
    ] == expected


def test_the_baselines_stand_over_the_scores(tmp_path):
    add_run(tmp_path, RECORDING, dtw=30)
    found = panels(tmp_path)
    assert (
        score_tables.score_table(found, DTW).blocks[0].title
        == "e.npy; standing still 100; replay baseline 12.0"
    )


@pytest.mark.parametrize("change", [{"dt": 0.2}, {"noise": 0.1}, {"mu": 1}, {"steps": 100}, {"eval_box": 2}])
def test_published_values_apply_to_the_stated_data_only(tmp_path, change):
    add_run(tmp_path, CYCLIC | change)
    assert attractors(panels(tmp_path))[0].published(("rnn", 0)) == {}
    add_run(tmp_path, CYCLIC)
    assert attractors(panels(tmp_path))[0].published(("rnn", 0))[1] == (80.8, 8.7)


def test_a_users_equation_named_point_is_not_the_papers(tmp_path):
    add_run(tmp_path, POINT | {"_target_": "mine.point"})
    assert attractors(panels(tmp_path)) == []
    assert list(published("point", ("transformer", 0.01))) == list(fake_study.SIZES)


def test_the_regression_ratio_pairs_the_seeds(tmp_path):
    for size, seed, loss in [(50, 0, 0.4), (1000, 0, 0.002), (50, 1, 0.2), (1000, 1, 0.002), (50, 2, 9.0)]:
        data = {"name": "regression", "kind": "regression", "noise": 0, "n_train": size}
        add_run(tmp_path, data, model("two_layer"), seed=seed, metrics={"test_loss": loss})
    found = panels(tmp_path)
    half = 12.706 / 3  # Student's t with one degree of freedom, times the standard error of the logarithm
    expected = 150, 150 * math.exp(-half), 150 * math.exp(half), 2
    assert regression.loss_ratio(found[0].lines[0]) == pytest.approx(expected, rel=1e-3)
    assert (
        "times that at Q = 1000, over 2 seeds; the claim is at least 100"
        in regression.verdicts(found, None)[0].text
    )


def test_text_is_escaped():
    assert markdown_text("p_drop [1, 2] _a_ <b>|[x](y) $") == r"p_drop [1, 2] \_a\_ \<b\>\|[x]\(y) \$"
    assert latex_text(r"[5%] a_b \input{x} ±") == r"{[}5\%{]} a\_b \textbackslash{}input\{x\} $\pm$"
