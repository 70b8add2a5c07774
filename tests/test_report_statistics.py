"""The report's statistics, on cases with known answers."""

import math

import interval_coverage
import numpy as np
import pytest
from gil_lightning.report.statistics import estimate, mean_interval, wins

from gil_lightning.report.needed import Needed
from gil_lightning.report.words import distinct, number, ranges

INF, NAN = math.inf, math.nan


def needed(sizes, rows):
    """Each row has the seeds' scores at one N, less the goal of 2."""
    rows = {size: np.array(row, float, ndmin=1) for size, row in zip(sizes, rows, strict=True)}
    known = {size: row[~np.isnan(row)] for size, row in rows.items() if not np.isnan(row).all()}
    return str(Needed(known, {size: row + 2 for size, row in known.items()}))


def test_one_seed_has_a_standard_error_and_no_interval():
    found = estimate([4.0], se=0.5)
    assert (str(found), found.bar) == ("4.00 ± 0.500", (3.5, 4.5))


@pytest.mark.parametrize("seeds", interval_coverage.SEEDS)
@pytest.mark.parametrize("family", [(1, 0, 1), (0.3, 0.1, 10), (0.5, 0.1, 10)])
def test_intervals_hold_the_truth_nine_times_in_ten(family, seeds):
    held, width = interval_coverage.of_scores(family, seeds, 400)
    assert held >= 0.9 and width < 20
    assert interval_coverage.of_needed(family, seeds, 80)[0] >= 0.9


def test_equal_shares_have_the_exact_binomial_interval():
    assert mean_interval(np.ones(5), share=True) == pytest.approx((0.025 ** (1 / 5), 1), abs=0.02)


def test_an_interval_follows_the_units_and_not_the_order():
    values = np.array([1.0, 2.0, 6.0])
    assert mean_interval(1e6 * values[::-1]) == pytest.approx(1e6 * np.array(mean_interval(values)))
    assert mean_interval(np.zeros(3)) == (0, 0)
    assert np.ptp(mean_interval(np.array([1.0, 1.01, 1.005]))) < 0.1


def test_many_seeds_give_the_normal_interval_and_always_the_same():
    values = np.random.default_rng(1).normal(10, 2, 900)
    found, half = estimate(values), 1.96 * values.std() / 30
    assert found.bar == pytest.approx((values.mean() - half, values.mean() + half), abs=half)
    assert estimate(values).bar == found.bar


def test_a_diverged_seed_is_never_averaged_away():
    found = estimate([1.0, INF, 3.0, NAN, NAN])
    assert (found.mean, found.median) == (INF, 3)
    assert str(found) == "diverged in 1 of 3, others 2.00 (2 missing)"
    assert [str(estimate([INF])), str(estimate([NAN])), str(estimate([]))] == [
        "diverged",
        "missing",
        "n/a",
    ]


@pytest.mark.parametrize(
    ("shortfalls", "expected"),
    [
        ([1, 1, -1, -1], "5"),
        ([-1, -1, -1, -1], "1"),
        ([-1, 1, -1, -1], "5"),  # it has to stay under
        ([-1, -1, -1, 1], "more than 10"),
        ([-1, -1, -1, 0], "more than 10"),
        ([-1, -1, INF, -1], "10"),
        ([1, 1, 1, NAN], "more than 5"),  # N = 10 was never run
        ([NAN, -1, -1, -1], "at most 2"),
    ],
)
def test_examples_needed_with_one_seed(shortfalls, expected):
    assert needed([1, 2, 5, 10], shortfalls) == expected


@pytest.mark.parametrize(
    ("shortfalls", "expected"),
    [
        ([[1, 1, 1], [-1, -1, -1], [-1, -1, -1]], "2 [2, 2]"),
        ([[-1, 1, 1], [-1, -1, 1], [-1.9, -1.8, -1.7]], "2 [1, 5]"),
        ([[1, 1, 1], [1, 1, 1], [-1, -1, INF]], "more than 5"),
        ([[1, 1, 1], [1, 1, 1], [-1, -1, 3]], "more than 5 [5, >5]"),
        ([[1, 1, 1], [-1, NAN, NAN], [-1, -1, -1]], "2 [2, 5]"),  # one seed settles little
        ([[NAN, NAN], [-1, -1], [-1, -1]], "at most 2"),
    ],
)
def test_examples_needed_over_seeds(shortfalls, expected):
    assert needed([1, 2, 5], shortfalls) == expected


def test_the_interval_of_a_search_reaches_into_the_n_that_it_skipped():
    assert needed([2, 6, 7, 16], [[9, 9], [-1, 2], [-1, 0], [-1, -1]]) == "7 [3, 16]"


def test_wins_pair_the_seeds():
    ours = {0: 1.0, 1: 5.0, 2: 2.0, 3: INF, 4: 1.0, 5: NAN, 6: 0.0}
    theirs = {0: 2.0, 1: 4.0, 2: INF, 3: INF, 4: 1.0, 5: 1.0, 7: 9.0}
    assert wins(ours, theirs) == (2, 5)


def test_words():
    assert [number(v) for v in (0, 0.04, 99.96, 1234.4, 3e12)] == ["0", "0.0400", "100", "1234", "3.00e+12"]
    assert ranges([1, 2, 3, 5, 6, 10]) == "1–3, 5, 6, 10"
    assert distinct(["a", "a (2)", "a"]) == ["a", "a (2)", "a (3)"]
