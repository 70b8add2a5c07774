"""What is not a measurement, what is not one path, and what must not be interpolated along a line."""

import numpy as np
import pytest
from recording_helpers import curve, lines, read

A, B = curve(0), curve(1)
K = np.arange(40)
T = K / 100


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize(
    ("typed", "filled"), [((), [9, 10, 11]), (("data.steps=78",), range(17, 24)), (("data.steps=13",), [3])]
)
def test_filled_points_are_not_measured(save, dropped, typed, filled):
    lost = np.isin(K, [9, 10, 11])
    rows = lines(T[~lost], A[~lost]) if dropped else lines(T, np.where(lost, np.nan, A[:, 0]), A[:, 1])
    result = read(save("t,x,y\n" + rows), *typed)
    assert [len(m) for m in result.measured] == [len(path) for path in result.paths]
    assert np.flatnonzero(~result.measured[0]).tolist() == list(filled)


def test_uneven_times_and_a_lost_input_leave_points_measured(save):
    times = T + np.random.default_rng(0).uniform(-0.002, 0.002, 40)
    path = save("t,x,y,u\n" + lines(times, A, np.where(K == 5, np.nan, B[:, 0])))
    assert read(path, "data.inputs=[u]").measured[0].all()
