"""The estimate, comparisons and extrapolation, on made-up numbers and with no files."""

import math
from itertools import product

import interval_coverage
import numpy as np
import pytest
from interval_coverage import GOAL, made_up

from benchmarks import extrapolation
from gil_lightning.question.answer import Answer
from gil_lightning.question.estimate import (
    Crossing,
    crossing,
    estimate_need,
    folds,
    order_statistic,
    seeds_wanted,
)
from gil_lightning.question.goal import Goal
from gil_lightning.question.rows import ranges
from gil_lightning.question.statistics import summarise, t_interval, wins
from gil_lightning.report.verdict import need_text
from gil_lightning.report.words import distinct, number, rounded, summary_text
from gil_lightning.scores import SCORES
from gil_lightning.utils.errors import UserError

INF, NAN = math.inf, math.nan


def exact(*needs):
    return [Crossing(need - 1, need) for need in needs]


def needing(needs, most=16, scored=None):
    """A model whose seeds have these crossings."""
    errors = [{n: (need - 0.5) / n for n in range(1, most + 1)} for need in needs]
    return made_up(errors, scored or [()] * len(needs))


def test_a_goal_is_a_share_or_a_number():
    assert Goal.parse("7%", SCORES["dtw"]) == Goal(SCORES["dtw"], 0.07)
    assert Goal.parse(0.002, SCORES["dtw"]) == Goal(SCORES["dtw"], 0.002, in_units=True)
    assert [Goal.parse(text, SCORES["valid_time"]).limit for text in ("20%", "0.8")] == pytest.approx(
        [0.2] * 2
    )
    assert [str(Goal.parse(text, SCORES["dtw"])) for text in ("7%", "2e-3")] == ["7%", "0.002"]


@pytest.mark.parametrize("text", ["0", "-1", "100%", "nan", "inf", "", "%", "2mV", True, None])
def test_a_bad_goal_is_refused(text):
    with pytest.raises(UserError, match="such as 10%"):
        Goal.parse(text, SCORES["dtw"])


def test_a_success_before_a_later_miss_is_no_crossing():
    assert crossing({1: False, 2: True, 4: False, 8: True, 16: True}) == Crossing(4, 8)
    assert crossing({2: True, 4: False}) == Crossing(4, INF)
    assert crossing({2: True, 4: True}) == Crossing(0, 2)


def test_the_level_is_what_the_seeds_allow():
    expected = [(1, 0), (1, 0.75), (1, 0.9375), (2, 1 - 20 / 512)]
    assert [order_statistic(seeds) for seeds in (1, 3, 5, 9)] == expected


def test_the_level_of_repeated_looks_is_exact():
    """Against every way in which 17 values can lie about their median."""
    below = (np.arange(2**17)[:, None] >> np.arange(17) & 1).cumsum(1)
    (first, _), (second, level) = order_statistic(9, True), order_statistic(17, True)
    holds = (abs(below[:, 8] - 4.5) <= 4.5 - first) & (abs(below[:, 16] - 8.5) <= 8.5 - second)
    assert level == pytest.approx(holds.mean())
    assert min(order_statistic(seeds, True)[1] for seeds in range(9, 130)) >= 0.95


def test_seed_auto_goes_on_while_the_interval_is_wide():
    wide = estimate_need(exact(1, 2, 3, 4, 5, 6, 7, 8, 9))
    assert (wide.value, wide.low, wide.high) == (5, 2, 8)
    assert [seeds_wanted(None, 33), seeds_wanted(wide, 33), seeds_wanted(wide, 12)] == [9, 17, 12]
    assert seeds_wanted(estimate_need(exact(1, 4, 4, 4, 5, 6, 7, 8, 99)), 33) == 9
    assert seeds_wanted(estimate_need([Crossing(8, INF)] * 9), 33) == 9


@pytest.mark.parametrize(
    ("curves", "expected"),
    [
        ([{1: 2, 2: 0.5}], "2"),
        ([{1: 2, 2: 0.5}] * 3, "2 [2, 2]"),
        ([{2: 2, 8: 0.5}] * 3, "8 [3, 8]"),  # the truth may be an amount that was skipped
        ([{1: 0.5, 5: 0.5}, {1: 2, 5: 0.5}, {1: 2, 5: INF}], "5 [1, >5]"),
        ([{1: 2, 5: 0.5}, {1: 2, 5: 2}, {1: 2, 5: 2}], "more than 5 [2, >5]"),
        ([{1: 2, 5: 2}] * 3, "more than 5"),
        ([{2: 0.5}] * 3, "at most 2"),
    ],
)
def test_a_need_in_words(curves, expected):
    assert need_text(made_up(curves, [()] * len(curves))) == expected


def test_on_recordings_the_recordings_are_the_sample():
    assert folds(["ab", "cd", "ab", "bc", "e"]) == [[0, 2], [1], [4]]
    assert folds(["ab"] * 3) == folds([""] * 3) == [[0], [1], [2]]
    need = estimate_need(exact(*[2, 3, 4, 9] * 5), interval_coverage.held_out(20, 8))
    assert (need.low, need.high, need.level, need.samples) == (2, 9, 0.875, 4)


@pytest.mark.slow
@pytest.mark.parametrize("family", interval_coverage.FAMILIES)
def test_the_interval_holds_as_often_as_it_says(family):
    for seeds, recordings in [(3, 0), (9, 0), ("auto", 0), ("auto", 8), ("auto", "record")]:
        held, level = interval_coverage.coverage(family, seeds, 250, recordings)
        assert held >= level - 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    ["4 models", "8 recordings, 20 seeds, one amount", "one record, all of it, luck in training too"],
)
def test_equal_models_are_seldom_told_apart_and_others_often(design):
    settings = {"sizes": [1, 2, 3, 4, 6, 8, 12, 16, 24]} | interval_coverage.DESIGNS[design]
    assert interval_coverage.told_apart(200, **settings) <= 0.07
    assert interval_coverage.told_apart(20, factor=4, **settings) >= 0.7


def test_seeds_do_not_stand_in_for_a_named_test_set():
    def apart(by_recording):
        first = made_up([{1: 2.0}] * 9, ["abcd"] * 9, np.ones(4))
        second = made_up([{1: 2.6 + seed / 100} for seed in range(9)], ["abcd"] * 9, np.array(by_recording))
        return Answer(GOAL, [first, second]).comparisons[first, second].apart

    assert apart([1, 1.02, 0.98, 1]) and not apart([2.5, 0.5, 0.5, 0.5])


def test_one_bad_seed_does_not_hide_a_difference():
    first, second = needing([2, 3, 2, 3, 2, 3, 2, 3, 99]), needing([6, 8, 7, 9, 6, 8, 7, 9, 7])
    found = Answer(GOAL, [second, first]).comparisons[first, second]
    assert found.apart and 1 < found.low <= found.ratio == 7 / 3 < found.high < 6


def test_ranks_and_ratios_agree():
    rng = np.random.default_rng(0)
    for seeds in [2, 3, 4, 9] * 5:
        models = [needing(rng.lognormal(rng.uniform(-1, 3), 0.4, seeds) + 0.6, 8) for _ in range(4)]
        answer = Answer(GOAL, models)
        for (first, second), found in answer.comparisons.items():
            assert answer.ranks[first] + found.apart <= answer.ranks[second]
            assert 1 <= found.ratio <= found.high and found.low <= found.ratio
            assert found.apart == (found.low > 1)


def test_a_score_is_its_median_with_the_same_interval():
    found = summarise([9, 1, 2, 3, INF, 5, 6, 7, 4, NAN])
    assert (found.median, found.low, found.high, found.mean, found.others) == (5, 2, 9, INF, 37 / 8)
    assert summary_text(found) == "5.00 [2.00, 9.00] (1 missing, 1 of 9 diverged)"
    assert summary_text(summarise([4.2], se=0.9)) == "4.20 ± 0.900"
    assert [summary_text(summarise(values)) for values in ([], [NAN], [INF])] == [
        "n/a",
        "missing",
        "diverged",
    ]


@pytest.mark.slow
def test_the_trimmed_interval_is_scipys():
    from scipy.stats import mstats, ttest_1samp

    values = np.random.default_rng(0).normal(size=12)
    assert t_interval(values[:5]) == pytest.approx(tuple(ttest_1samp(values[:5], 0).confidence_interval()))
    ours, theirs = t_interval(values), mstats.trimmed_mean_ci(values, (1 / 6, 1 / 6))
    assert np.mean(ours) == pytest.approx(theirs.mean())
    assert np.ptp(ours) == pytest.approx(
        np.ptp(theirs), rel=0.03
    )  # they scale the variance a little differently


def test_a_power_law_is_extrapolated_and_a_floor_is_seen():
    falling = made_up([{n: 40 / n for n in (1, 2, 4, 8)}] * 3, [()] * 3)
    assert falling.state == "short" and falling.extrapolation.low < 40 < falling.extrapolation.high
    assert falling.extrapolation.value == pytest.approx(40, abs=1)
    assert made_up([{n: 3 + 4 / n**2 for n in (1, 2, 4, 8)}] * 3, [()] * 3).state == "levelled"


def test_the_check_of_the_extrapolation_counts_hits_and_misses():
    sizes = (1, 2, 4, 8, 16, 32)
    straight, cliff = ({n: 20 / n for n in sizes}, {n: 5.0 if n < 32 else 0.5 for n in sizes})
    rates = extrapolation.hit_rates(made_up([curve] * 3, [()] * 3) for curve in (straight, cliff))
    assert (rates[extrapolation.MET], rates[extrapolation.LEVELLED]) == ((4, 4), (0, 2))


def test_no_curve_that_ends_higher_is_short_of_data():
    for errors in product((2, 2.2, 4, INF), repeat=3):
        model = made_up([dict(zip((1, 2, 4), errors, strict=True))], [()])
        assert model.state != "short" or errors[2] < min(errors[:2])


def test_wins_pair_the_seeds():
    ours = {0: 1.0, 1: 5.0, 2: 2.0, 3: INF, 4: 1.0, 5: NAN, 6: 0.0}
    theirs = {0: 2.0, 1: 4.0, 2: INF, 3: INF, 4: 1.0, 5: 1.0, 7: 9.0}
    assert wins(ours, theirs) == (2, 5)


def test_words():
    assert [number(v) for v in (0, 0.04, 99.96, 1234.4, 3e12)] == ["0", "0.0400", "100", "1234", "3.00e+12"]
    assert [rounded(v) for v in (0.0412, 4, 9.97, 1234)] == ["0.041", "4.0", "10", "1200"]
    assert ranges([1, 2, 3, 5, 6, 10]) == "1–3, 5, 6, 10"
    assert distinct(["a", "a (2)", "a"]) == ["a", "a (2)", "a (3)"]
