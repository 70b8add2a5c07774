"""The report's statistics, on cases with known answers."""

import math

import numpy as np
import pytest

from gil_lightning.report.statistics import estimate, examples_needed, wins
from gil_lightning.report.words import distinct, number, ranges

INF, NAN = math.inf, math.nan


def test_one_seed_has_a_standard_error_and_no_interval():
    found = estimate([4.0], se=0.5)
    assert (str(found), found.bar) == ("4.00 ± 0.500", (3.5, 4.5))


def test_three_seeds_give_their_range():
    # All three draws are the smallest with probability 1/27, which is above 2.5%.
    assert str(estimate([1.0, 2.0, 6.0], se=9.0)) == "3.00 [1.00, 6.00]"


def test_many_seeds_give_the_normal_interval_and_always_the_same():
    values = np.random.default_rng(1).normal(10, 2, 400)
    found, half = estimate(values), 1.96 * values.std() / 20
    assert found.bar == pytest.approx((values.mean() - half, values.mean() + half), abs=0.1 * half)
    assert estimate(values).bar == found.bar


def test_a_diverged_seed_is_never_averaged_away():
    found = estimate([1.0, INF, 3.0], missing=2)
    assert found.mean == INF
    assert str(found) == "diverged in 1 of 3, others 2.00 (2 missing)"
    assert [str(estimate([INF])), str(estimate([], missing=1)), str(estimate([NAN]))] == [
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
    assert str(examples_needed([1, 2, 5, 10], np.array(shortfalls, float)[:, None])) == expected


@pytest.mark.parametrize(
    ("shortfalls", "expected"),
    [
        ([[1, 1, 1], [-1, -1, -1], [-1, -1, -1]], "2"),
        ([[-1, 3, 3], [-3, -3, 1], [-1, -1, -1]], "2 [1, 5]"),  # each seed alone sets one end
        ([[1, 1, 1], [1, 1, 1], [-1, -1, INF]], "more than 5 [5, >5]"),
        ([[1, 1, 1], [-1, NAN, NAN], [-1, -1, -1]], "2"),
    ],
)
def test_examples_needed_over_seeds(shortfalls, expected):
    assert str(examples_needed([1, 2, 5], np.array(shortfalls, float))) == expected


def test_nothing_is_needed_of_no_results():
    assert examples_needed([1, 2], np.full((2, 1), NAN)) is None
    assert examples_needed([1, 2], np.empty((2, 0))) is None


def test_wins_pair_the_seeds():
    ours = {0: 1.0, 1: 5.0, 2: 2.0, 3: INF, 4: 1.0, 5: NAN, 6: 0.0}
    theirs = {0: 2.0, 1: 4.0, 2: INF, 3: INF, 4: 1.0, 5: 1.0, 7: 9.0}
    assert wins(ours, theirs) == (2, 5)


def test_words():
    assert [number(v) for v in (0, 0.04, 99.96, 1234.4, 3e12)] == ["0", "0.0400", "100", "1234", "3.00e+12"]
    assert ranges([1, 2, 3, 5, 6, 10]) == "1–3, 5, 6, 10"
    assert distinct(["a", "a (2)", "a"]) == ["a", "a (2)", "a (3)"]
