"""What is not a measurement, what is not one path, and what must not be interpolated along a line."""

import numpy as np
import pytest
from recording_helpers import assert_paths, curve, follow, hints, lines, read
from scipy.signal import lfilter

from gil_lightning.utils.errors import UserError

A, B = curve(0), curve(1)
K = np.arange(40)
T = K / 100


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


def test_two_marks_in_one_noisy_column_and_one_in_an_input(save):
    values = np.random.default_rng(0).normal(0, 10, (40, 2)).round(3)
    values[[5, 20], 0], values[30, 1] = [-9999, -99], 9999
    result = read(save("t,y,u\n" + lines(T, values)), "data.inputs=[u]")
    assert np.abs(result.paths[0]).max() < 40
    assert np.flatnonzero(~result.measured[0]).tolist() == [5, 20]


def test_a_fast_start_from_the_origin_is_no_mark(save):
    rise = np.round((1 - np.exp(-np.arange(400) / 3))[:, None] * [5, 7] + 1e-3 * np.arange(400)[:, None], 6)
    assert_paths(read(save("x,y\n" + lines(rise))), [rise])


def test_a_gap_names_what_made_it(save):
    path = save("x,y,score\n" + lines(A, np.where((K > 9) & (K < 25), 0.3, 1.02)))
    assert hints(path) == ["data.gaps=split", "data.gaps=bridge", "data.confidence=0"]


def test_a_flag_or_an_unnamed_confidence_rules_points_out(save):
    wild, seen = np.where((K == 7)[:, None], 900.0, A), K != 7
    assert read(save("x,y,valid\n" + lines(wild, seen))).measured[0].tolist() == seen.tolist()
    with pytest.raises(UserError, match="like confidences"):
        read(save(lines(wild, np.where(seen, 0.9, 0.1))))


@pytest.mark.parametrize("present", [1, 0.5, 0.15])
def test_two_paths_in_any_order_are_not_averaged(save, present):
    rng = np.random.default_rng(0)
    rows = np.vstack([np.c_[T, A], np.c_[T, B + 200][rng.uniform(size=40) < present]])
    rows = rows[np.lexsort([rng.uniform(size=len(rows)), rows[:, 0]])]
    with pytest.raises(UserError, match="data.id"):
        read(save("t,x,y\n" + lines(rows)))


@pytest.mark.parametrize("between", ["\n", "\n\n", ",\n", "# next\n", "NaN,NaN\n"])
def test_strokes_are_not_joined(save, between):
    strokes = [A, B + 500, A - 300]
    assert_paths(read(path := save(between.join(map(lines, strokes)))), strokes)
    assert len(follow(path).paths) == 1


def test_strokes_that_start_near_the_last_ones_end(save):
    strokes = [A, np.round(B - B[0] + A[-1] + [20, -20], 3)]
    assert_paths(read(save("\n".join(map(lines, strokes)))), strokes)


def test_timed_and_labelled_strokes_are_not_joined(save):
    assert_paths(read(save("t,x,y\n" + lines(K, A) + "\n" + lines(K + 40, B + 500))), [A, B + 500])
    path = save("letter,x,y\n" + lines(["a"] * 40 + ["b"] * 40, np.vstack([A, B + 500])))
    with pytest.raises(UserError, match="data.id=0"):
        read(path)


@pytest.mark.parametrize("noise", [0, 30])
@pytest.mark.parametrize("every", [1, 2, 7])
def test_stray_empty_rows_change_nothing(save, noise, every):
    path = np.round(A + np.random.default_rng(0).normal(0, noise, A.shape), 3)
    rows = lines(path).splitlines(keepends=True)
    result = read(save("".join(row + "\n" * (k % every == 0) for k, row in enumerate(rows))))
    assert_paths(result, [path])
    assert result.warnings == []


@pytest.mark.parametrize(
    "names", ["vx,vy", "x_dot,y_dot", "dx/dt,dy/dt", "u,v", "Vel X,Vel Y", "speed,theta"]
)
def test_velocities_beside_a_position_are_coordinates(save, names):
    result = read(save(f"t,x,y,{names},area\n" + lines(T, A, B[:, 0], 9.81 * T, B[:, 1])))
    assert result.columns == ["x", "y", *names.split(",")]


def test_steps_do_not_stretch_time_unnoticed(save):
    rows = lines([0] * 40, T, A, K % 7) + lines([1] * 21, T[:21], B[:21], K[:21] % 7)
    path = save("id,t,x,y,u\n" + rows)
    assert "another time step" in read(path, "data.steps=10").warnings[0]
    assert hints(path, "data.steps=10") == ["data.resample=0.02"]
    assert_paths(result := read(path, "data.resample=0.02", "data.columns=[x,y]"), [A[::2], B[:21:2]], 1e-9)
    assert result.dt == 0.02
    with pytest.raises(UserError, match="another time step"):
        read(path, "data.steps=10", "data.inputs=[u]")


def test_a_driven_record_is_not_thinned(save):
    slow = np.sin(np.arange(3000) / 500)
    path = save("y,u\n" + lines(slow, slow**2))
    assert "Oversampled" in read(path).warnings[0]
    assert read(path, "data.inputs=[u]").warnings == []


@pytest.mark.parametrize("name", ["theta", "a"])
@pytest.mark.parametrize(("low", "period"), [(-np.pi, 2 * np.pi), (0, 2 * np.pi), (-180, 360), (0, 360)])
def test_an_angle_is_interpolated_around_the_circle(save, name, low, period):
    angle = low + period * (0.33 + 0.12 * K)
    wrapped = np.where(K == 6, np.nan, (angle - low) % period + low)
    path = save(f"t,{name},y\n" + lines(T, wrapped, A[:, 1]))
    assert_paths(read(path, "data.columns=[1]"), [angle[:, None]], 1e-9)
    driven = read(path, "data.inputs=[1]").paths[0][:, 1]
    assert driven == pytest.approx((angle - low) % period + low)


def test_noise_and_square_waves_are_no_angles(save):
    values = np.c_[np.random.default_rng(0).uniform(-3, 3, 40), np.where(K // 5 % 2, 3.0, -3.0)].round(3)
    assert_paths(read(save("t,theta,phase\n" + lines(T, values))), [values])


def test_an_input_that_steps_is_held(save):
    steps, kept = np.repeat([0.0, 5, -3, 2], 10), ~np.isin(K, [8, 9])
    holed = np.where(np.isin(K, [18, 19]), np.nan, steps)
    path = save("t,y,u,ramp\n" + lines(np.c_[T, A[:, 0], holed, K / 2][kept]))
    assert read(path, "data.inputs=[u,ramp]").paths[0][:, 1:] == pytest.approx(np.c_[steps, K / 2])
    assert set(read(path, "data.inputs=[u,ramp]", "data.steps=100").paths[0][:, 1]) == set(steps)


def test_inputs_that_are_logged_a_row_late(save):
    u = np.random.default_rng(0).normal(size=80)
    y = lfilter([0.5], [1, -0.9], u)
    path = save("y,u\n" + lines(y, u))
    assert_paths(follow(path, "data.inputs=[u]"), [np.c_[y, np.r_[u[1:], u[-1]]]], 1e-9)
    assert_paths(follow(path, "data.inputs=[u]", choice=1), [np.c_[y, u]], 1e-9)
    for sound in (np.c_[y[:-1], u[1:]], np.c_[y, -0.4 * y]):  # in their place; under feedback
        assert_paths(read(save("y,u\n" + lines(sound)), "data.inputs=[u]"), [sound], 1e-9)


def test_what_follows_an_action_is_no_coordinate(save):
    rows = lines(A[:-1], K[:-1] % 3, A[1:], T[:-1], 0 * K[:-1])
    result = read(
        save("obs_0,obs_1,action,next_obs_0,next_obs_1,reward,done\n" + rows), "data.inputs=[action]"
    )
    assert result.columns == ["obs_0", "obs_1"]


@pytest.mark.parametrize(("name", "cells"), [("Ts", [4]), ("dt", [4] * 40), ("Sampling rate (Hz)", [0.25])])
def test_a_time_step_that_is_stated_once(save, name, cells):
    result = read(save(f"a,b,{name},gain\n" + lines(A, cells, [7])), "data.rows=[0,30]")
    assert_paths(result, [A[:30]])
    assert result.dt == 4


def test_a_year_of_months_is_not_twelve_days(save):
    for form in ("01/{:02}/2021", "{:02}/01/2021"):
        result = read(save("date,a,b\n" + lines([form.format(k) for k in range(1, 13)], A[:12])))
        assert result.dt == pytest.approx(365.25 * 86400 / 12, rel=1e-3) and "ambiguous" in result.warnings[0]


def test_text_that_is_cut_short(save):
    result = read(save(("t,x,y\n" + lines(T, A))[:-12]))
    assert_paths(result, [A[:-1]])
    assert "truncated" in result.warnings[0]
    with pytest.raises(UserError, match="has one point"):
        read(save("1,2\n"))
