import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from recorded import copying_nearest, spirals, stored

from gil_lightning.data.arrays import from_paths, pool_of
from gil_lightning.data.sampling import Sampling
from gil_lightning.scores import SCORES, evaluate

FACTORS = st.lists(st.integers(-6, 6), min_size=3, max_size=3).map(lambda powers: 10.0 ** np.array(powers))
ORIGINS = st.lists(st.integers(-1000, 1000), min_size=3, max_size=3).map(np.array)
WITH_A_CONSTANT = [np.c_[path, np.full(len(path), 0.3)] for path in spirals(8, 30)]


def scored(paths, scale, n_seq=3):
    data = from_paths(paths, Sampling(n_seq=n_seq), scale)
    return evaluate(copying_nearest(data), data)


def verdicts(run):
    """For each score, the threshold at which the goal is just met."""
    return {name: score.relative(run) for name, score in SCORES.items() if not np.isnan(score.of(run))}


@settings(max_examples=12, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(FACTORS, ORIGINS, st.sampled_from(["shared", "per_axis"]))
def test_a_change_of_units_or_origin_changes_no_verdict(factors, origin, scale):
    factors = factors if scale == "per_axis" else factors[0]
    before, after = (
        scored(paths, scale) for paths in (WITH_A_CONSTANT, [(p + origin) * factors for p in WITH_A_CONSTANT])
    )
    assert len(verdicts(before)) == 6 and verdicts(after) == pytest.approx(verdicts(before), rel=1e-6)
    assert after.metrics["train_relative"] == pytest.approx(before.metrics["train_relative"], rel=1e-6)


def test_the_score_itself_stays_in_the_units_of_the_data():
    plain, tall = (scored([path * [1, factor] for path in spirals()], "per_axis") for factor in (1, 1e4))
    assert tall.dtw_mean > 1000 * plain.dtw_mean


def test_a_constant_column_shrinks_with_the_file():
    plain, small = (scored([path * k for path in WITH_A_CONSTANT], "per_axis") for k in (1, 1e-6))
    assert small.dtw_mean == pytest.approx(1e-6 * plain.dtw_mean)


@pytest.mark.parametrize(
    ("scale", "factor", "warned"), [("shared", 1e4, 1), ("per_axis", 1e4, 0), ("shared", 3, 0)]
)
def test_an_axis_that_drowns_the_others_is_pointed_out(tmp_path, scale, factor, warned):
    warnings = stored(tmp_path, [path * [1, factor] for path in spirals()], scale=scale).summary().warnings
    assert sum("y spans" in line and "data.scale=per_axis" in line for line in warnings) == warned


@pytest.mark.parametrize("columns", [["pressure (Pa)", "angle (rad)"], ["p", "angle"], ["x", "y"]])
def test_by_default_one_columns_unit_changes_no_verdict(columns):
    def shares(factor):
        data = from_paths([path * [factor, 1] for path in spirals()], Sampling(n_seq=3), columns=columns)
        return verdicts(evaluate(copying_nearest(data), data))

    assert shares(1e5) == pytest.approx(shares(1e-3), rel=1e-6)


def test_the_axes_of_one_position_share_a_scale():
    assert pool_of([path * [3, 1] for path in spirals()], columns=["hand_x", "hand_y"]).scale == "shared"


@pytest.mark.parametrize(("inputs", "level"), [(0, 0.0), (0, 2.5), (0, 1e5), (1, 2.5), (1, 1e5)])
def test_jitter_is_not_blown_up(inputs, level):
    rng = np.random.default_rng(0)
    paths = [np.c_[path, level + 1e-6 * rng.normal(size=len(path))] for path in spirals()]
    [path] = from_paths(paths, Sampling(), "per_axis", inputs=inputs).scaled()
    assert np.abs(path[:, 2]).max() < 0.01 and np.abs(path[:, 0]).max() == pytest.approx(1)
