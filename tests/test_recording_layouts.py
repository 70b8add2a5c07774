"""Tables as tools export them. The layouts follow real exports; the numbers are synthetic."""

import numpy as np
import pandas as pd
import pytest
from recording_helpers import assert_paths, curve, follow, hints, lines, read

from gil_lightning.utils.errors import UserError

A, B, C = (curve(k) for k in range(3))
A3, B3 = curve(0, dim=3), curve(1, dim=3)
K = np.arange(40)
T = K / 100
SURE = np.round(0.95 + 0.04 * np.sin(K**2), 3)
Q = np.round(np.column_stack([0.6 * np.sin(K / 20), 0 * K + 0.0, 0.8 * np.sin(K / 20), np.cos(K / 20)]), 6)
SHUFFLE = np.random.default_rng(0).permutation(120)


def tabs(text):
    return text.replace(",", "\t")


def holed(array, rows, value=np.nan, columns=slice(None)):
    array = array.copy()
    array[rows, columns] = value
    return array


def filled(array, rows, columns=slice(None)):
    return pd.DataFrame(holed(array, rows, columns=columns)).interpolate().to_numpy()


TRC = "PathFileType,4,(X/Y/Z),a.trc\nDataRate,CameraRate,NumFrames,NumMarkers,Units\n100,100,40,2,mm\n"
DLC = "scorer,n,n,n,n,n,n\nbodyparts,elbow,elbow,elbow,wrist,wrist,wrist\n"
DLC += "coords,x,y,likelihood,x,y,likelihood\n"
BOTH = pd.MultiIndex.from_product([["elbow", "wrist"], list("xyz")])
MARKERS = {
    "trc": tabs(
        TRC + "Frame#,Time,elbow,,,wrist,,,\n,,X1,Y1,Z1,X2,Y2,Z2,\n\n" + lines(K, T, A3, B3, [""] * 40)
    ),
    "trc, short rows": tabs(TRC + "Frame#,Time,elbow,,,wrist\n,,X1,Y1,Z1,X2,Y2,Z2\n" + lines(K, T, A3, B3)),
    "vicon": "Trajectories\n100\n,,Anna:elbow,,,Anna:wrist,,,\n"
    "Frame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n" + lines(K, 0 * K, A3, B3),
    "optitrack": "Format Version,1.23,Take Name,a,Capture Frame Rate,100.0,Total Frames,40\n\n"
    + ",Type"
    + ",Marker" * 6
    + "\n,Name"
    + ",elbow" * 3
    + ",wrist" * 3
    + "\n,ID,1,1,1,2,2,2\n,"
    + ",Position" * 6
    + "\nFrame,Time (Seconds),X,Y,Z,X,Y,Z\n"
    + lines(K, T, A3, B3),
    "centred": "time,,elbow,,,wrist,\n,X,Y,Z,X,Y,Z\n" + lines(T, A3, B3),
    "semicolons": ("Zeit,elbow,,,wrist,,\ns,x [mm],y [mm],z [mm],x [mm],y [mm],z [mm]\n" + lines(T, A3, B3))
    .replace(",", ";")
    .replace(".", ","),
    "no axes": "time,elbow,,,wrist,,\n" + lines(T, A3, B3),
    "angles": "Frame,Time,elbow,,,wrist,,\n,,flex,abd,rot,flex,abd,rot\n" + lines(K, T, A3, B3),
    "pandas": pd.DataFrame(np.hstack([A3, B3]), pd.Index(T, name="time"), BOTH).to_csv(),
    "pandas, unnamed index": pd.DataFrame(np.hstack([A3, B3]), columns=BOTH).to_csv(),
    "pandas, axis first": pd.DataFrame(np.hstack([A3, B3]), columns=BOTH.swaplevel()).to_csv(),
    "one row": tabs(
        "NO_OF_FRAMES,40\nFrame,Time,elbow X,elbow Y,elbow Z,wrist X,wrist Y,wrist Z\n" + lines(K, T, A3, B3)
    ),
}


@pytest.mark.parametrize("name", MARKERS)
def test_names_that_span_columns(save, name):
    path = save(MARKERS[name])
    assert_paths(whole := read(path), [np.hstack([A3, B3])])
    assert whole.warnings == [] and len(set(whole.columns)) == 6
    assert_paths(read(path, "data.columns=[wrist]"), [B3])
    assert_paths(read(path, "data.columns=[wrist]", "data.inputs=[Elbow]"), [np.hstack([B3, A3])])
    with pytest.raises(UserError, match="several columns: .*elbow, .*wrist"):
        read(path, "data.columns=[knee]")


def test_a_rigid_body_and_its_marker(save):
    path = save(
        ",Type" + ",Rigid Body" * 8 + ",Rigid Body Marker" * 4 + "\n,Name" + ",Cup" * 8 + ",Cup:M1" * 4
        + "\n,ID" + ",9DF3A1" * 12 + "\n," + ",Rotation" * 4 + ",Position" * 3 + ",Mean Marker Error"
        + ",Position" * 3 + ",Marker Quality\nFrame,Time (Seconds),X,Y,Z,W,X,Y,Z,,X,Y,Z,\n"
        + lines(K, T, Q, A3, SURE / 100, B3, SURE)
    )  # fmt: skip
    assert_paths(read(path), [np.hstack([Q, A3, B3])])
    assert_paths(read(path, "data.columns=[Cup]"), [np.hstack([Q, A3])])
    assert_paths(read(path, "'data.columns=[Cup Position]'"), [A3])
    assert_paths(read(path, "'data.columns=[M1 Position X,Cup Rotation W]'"), [np.c_[B3[:, 0], Q[:, 3]]])


def test_too_many_markers_are_listed(save):
    names = "".join(f",m{k},," for k in range(6))
    path = save(f"t{names}\n" + ",x,y,z" * 6 + "\n" + lines(T, *(curve(k, dim=3) for k in range(6))))
    assert_paths(follow(path), [A3])


def test_tables_one_below_the_other(save):
    for header in ("t,x,y\n", "t,a,b\n", "Trial\nt,x,y\ns,mm,mm\n"):
        assert_paths(read(save(header + lines(T, A) + header + lines(T, B))), [A, B])
    forces = "Devices\n1000\n,,Plate\nFrame,Sub Frame,Fx,Fy\n,,N,N\n" + lines(K, 0 * K, C) + "\n"
    path = save(forces + MARKERS["vicon"])
    assert hints(path) == ["data.variable=Devices", "data.variable=Trajectories"]
    assert_paths(follow(path), [C])
    assert_paths(follow(path, "data.columns=[wrist]", choice=1), [B3])
    with pytest.raises(UserError, match="line 92: 'oops2'"):
        read(save(forces + MARKERS["vicon"] + "40,0,1,2,3,4,5,oops2"), "data.variable=Trajectories")


def test_titles_do_not_rename_columns(tmp_path):
    for name, title in (("a", "Anna,left hand,"), ("b", "Ben,right hand,")):
        (tmp_path / f"{name}.csv").write_text(f"{title}\nt,x,y\n" + lines(T, A))
    assert read(tmp_path).columns == ["x", "y"]


RAGGED = [A, B[:12], C[:31]]
TIMED = [part for k, path in enumerate(RAGGED) for part in (T[: len(path)] + k, path)]
SIDE_BY_SIDE = {
    "digitiser": "Default Dataset,,Dataset 1,,Dataset 2,\nX,Y,X,Y,X,Y\n" + lines(*RAGGED),
    "free names": "control,,drug,,washout,\nX,Y,X,Y,X,Y\n" + lines(*RAGGED),
    "repeated names": "x,y,x,y,x,y\n" + lines(*RAGGED),
    "saved again": "x,y,x.1,y.1,x.2,y.2\n" + lines(*RAGGED),
    "own times": "mass A,,,mass B,,,mass C,,\nt,x,y,t,x,y,t,x,y\n" + lines(*TIMED),
    "numbered times": "t1,x1,y1,t2,x2,y2,t3,x3,y3\n" + lines(*TIMED),
    "named times": "a_time,a_x,a_y,b_time,b_x,b_y,c_time,c_x,c_y\n" + lines(*TIMED),
    "shared time": "t,trial1_x,trial1_y,trial2_x,trial2_y,trial3_x,trial3_y\n" + lines(T, *RAGGED),
    "spaced": "Run 1,,,Run 2,,,Run 3,\nx,y,,x,y,,x,y\n" + lines(A, [""], B[:12], [""], C[:31]),
}


@pytest.mark.parametrize("name", SIDE_BY_SIDE)
def test_curves_side_by_side(save, name):
    path = save(SIDE_BY_SIDE[name])
    assert_paths(read(path), RAGGED)
    assert_paths(read(path, "data.columns=[y]"), [path[:, 1:] for path in RAGGED])
    assert_paths(read(path, "data.rows=[2,10]"), [path[2:10] for path in RAGGED])


def test_curves_whose_rows_grow_shorter(save):
    text = "\n".join(line.rstrip(",") for line in lines(A, B[:9], C[:5]).splitlines())
    assert_paths(read(save("a,,b,,c,\nX,Y,X,Y,X,Y\n" + text)), [A, B[:9], C[:5]])


def test_one_curve_of_several(save):
    path = save(SIDE_BY_SIDE["own times"])
    assert_paths(read(path, "'data.columns=[mass B]'"), [B[:12]])
    assert read(path).names == ["mass A", "mass B", "mass C"]
    assert_paths(read(save(SIDE_BY_SIDE["digitiser"]), "data.curves=1"), [np.hstack([A, B, C])[:12]])


def test_a_column_for_each_trial(save):
    path = save("t,trial1,trial2,trial3\n" + lines(T, A[:, 0], B[:, 0], C[:, 0]))
    assert_paths(read(path), [A[:, :1], B[:, :1], C[:, :1]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x1,y1,x2,y2,x3,y3\n" + lines(A, B, C), [A, B, C]),
        ("a,,b,,c,\nX,Y,X,Y,X,Y\n" + lines(A, B, C), [A, B, C]),
        ("t,x,y,t,x,y\n" + lines(T, A, T, B), [A, B]),
        ("t,x1,y1,x2,y2,x3,y3\n" + lines(T, *RAGGED), RAGGED),
        (lines(*RAGGED), RAGGED),
    ],
    ids=lambda value: str(value)[:16],
)
def test_what_may_be_markers_stays_one_path_with_a_hint(save, text, expected):
    assert len(read(save(text)).paths) == 1
    assert_paths(follow(save(text)), expected)


DOUBTED = holed(SURE[:, None], [7, 8], 0.05)
WILD = holed(B, [7, 8], 5.0)
CONFIDENCES = {
    "deeplabcut": DLC + lines(K, A, SURE, WILD, DOUBTED),
    "several animals": DLC.replace("bodyparts", "individuals,a,a,a,a,a,a\nbodyparts")
    + lines(K, A, SURE, WILD, DOUBTED),
    "scores": "frame_idx,instance.score,elbow.x,elbow.y,elbow.score,wrist.x,wrist.y,wrist.score\n"
    + lines(K, SURE, A, SURE, WILD, DOUBTED),
    "errors too": "elbow_x,elbow_y,elbow_error,wrist_x,wrist_y,wrist_error,wrist_conf,fnum\n"
    + lines(A, 9 * SURE, WILD, 9 * SURE, DOUBTED, K),
    "initials": "t,x0,y0,c0,x1,y1,c1\n" + lines(T, A, SURE, WILD, DOUBTED),
    "per cent": "t,a_x,a_y,b_x,b_y,b_confidence\n" + lines(T, A, WILD, 100 * DOUBTED),
}


@pytest.mark.parametrize("name", CONFIDENCES)
def test_confidence_is_no_coordinate_and_rules_points_out(save, name):
    path = save(CONFIDENCES[name])
    assert_paths(result := read(path), [np.hstack([A, filled(B, [7, 8])])], 1e-9)
    assert "taken as missing" in result.warnings[0] and ": 2 (first" in result.warnings[0]
    assert_paths(follow(path), [np.hstack([A, WILD])])


def test_only_the_chosen_points_confidence_counts(save):
    assert read(save(CONFIDENCES["deeplabcut"]), "data.columns=[elbow]").warnings == []
    assert read(save(CONFIDENCES["initials"]), "data.columns=[x0,c0]").columns == ["x0", "c0"]


def test_quality_beside_a_position_and_alone(save):
    assert_paths(read(save("time,lat,lon,hdop,satellites\n" + lines(T, A, 3 * SURE, 7 + K % 3))), [A])
    assert read(path := save("t,error,score\n" + lines(T, A))).columns == ["error", "score"]
    with pytest.raises(UserError, match="leave data.confidence out"):
        read(path, "data.confidence=0.5")
    assert_paths(follow(save(lines(A, SURE, B, SURE))), [np.hstack([A, B])])


LONG = np.column_stack([np.repeat([0, 1, 2], 40), np.tile(K, 3), np.vstack([A, B, C])])
JITTERED = LONG + np.random.default_rng(1).uniform(-0.01, 0.01, (120, 1)) * [0, 1, 0, 0]
SPOTS = "ID,TRACK_ID,POSITION_T,POSITION_X,POSITION_Y\nSpot ID,Track ID,T,X,Y\n,,(sec),(pixel),(pixel)\n"
LATE = np.r_[0:10, 11, 10, 12:40]
BY_TEXT = np.argsort(K.astype(str))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SPOTS + lines(SHUFFLE, LONG[SHUFFLE]), [A, B, C]),
        ("track,t,x,y\n" + lines(JITTERED[SHUFFLE]), [A, B, C]),
        ("t,x,y\n" + lines(T[::-1], A[::-1]), [A]),
        ("t,x,y\n" + lines(T[LATE], A[LATE]), [A]),
        ("frame,x,y\n" + lines(BY_TEXT, A[BY_TEXT]), [A]),
        ("t,x,y\n" + lines(np.roll(T, 15), np.roll(A, 15, axis=0)), [A]),
    ],
    ids=["spots", "jitter", "newest first", "late", "sorted as text", "files joined in the wrong order"],
)
def test_rows_are_sorted_by_time(save, text, expected):
    assert_paths(result := read(save(text)), expected)
    assert "sorted by time" in result.warnings[0]


def test_any_row_of_a_header_names_a_column(save):
    path = save(SPOTS + lines(SHUFFLE, LONG[SHUFFLE]))
    assert_paths(read(path, "data.columns=[X,POSITION_Y]", "data.id=TRACK_ID"), [A, B, C])
    assert "not in the order of" in read(path, "data.time=none").warnings[0]


@pytest.mark.parametrize("table", [LONG, JITTERED])
def test_recordings_that_start_again_are_never_sorted_into_one(save, table):
    assert_paths(follow(save("t,x,y\n" + lines(table[:, 1:]))), [A, B, C])
    assert_paths(follow(save("animal,t,x,y\n" + lines(table))), [A, B, C])


def test_shuffled_recordings_need_their_id(save):
    with pytest.raises(UserError, match="cannot be sorted.*data.id"):
        read(save("t,x,y\n" + lines(LONG[SHUFFLE, 1:])))
    assert_paths(follow(save("cell,t,a,b\n" + lines(LONG[SHUFFLE]))), [A, B, C])


def test_things_that_take_turns_need_their_id(save):
    turns = JITTERED[np.argsort(JITTERED[:, 1])]
    result = follow(save("animal,t,x,y\n" + lines(turns)))
    assert sorted(path.tobytes() for path in result.paths) == sorted(path.tobytes() for path in (A, B, C))
    turns = LONG[np.argsort(LONG[:, 1], kind="stable")]
    with pytest.raises(UserError, match="several paths took turns.*data.id"):
        read(save("t,x,y\n" + lines(turns[:, 1:])))
    assert_paths(read(save("particle,t,x,y\n" + lines(turns))), [A, B, C])
    assert_paths(read(save("particle,x,y\n" + lines(turns[:, [0, 2, 3]]))), [A, B, C])


def test_a_counter_is_no_id(save):
    count = np.arange(120)
    for name in ("sequence", "track_seg_point_id", "wp_id"):
        assert_paths(read(save(f"id,time,track_id,{name},x,y\n" + lines(count, count, LONG))), [A, B, C])
    assert_paths(read(save("trial,sequence,x,y\n" + lines(LONG[SHUFFLE]))), [A, B, C])
    assert_paths(follow(save("sequence,x,y\n" + lines(LONG[:, 1:]))), [A, B, C])
    assert_paths(follow(save("fid,time,lon,lat\n" + lines(K, T, A))), [A])
    with pytest.raises(UserError, match="split into 20 recordings by run: .*data.id"):
        read(save("run,x,y\n" + lines(K // 2, A)))


GAP = slice(12, 27)
GAPS = {
    "empty": "frame,x,y\n" + lines(K, holed(A, GAP)),
    "no times": "x,y\n" + lines(holed(A, GAP)).replace("\n,", "\nNaN,NaN"),
    "no rows": "t,x,y\n" + lines(np.delete(T, GAP), np.delete(A, GAP, axis=0)),
}


@pytest.mark.parametrize("name", GAPS)
def test_a_long_gap_is_split_or_bridged(save, name):
    path = save(GAPS[name])
    assert_paths(follow(path), [A[:12], A[27:]])
    assert_paths(follow(path, choice=1), [filled(A, GAP)], 1e-9)


def test_splitting_keeps_short_gaps_and_drops_scraps(save):
    long = curve(0, 90)
    holes = holed(holed(long, [5, *range(20, 35)], columns=0), slice(37, 60))
    result = read(save("id,t,x,y\n" + lines(["a"] * 90, np.arange(90), holes)), "data.gaps=split")
    assert_paths(result, [filled(long, 5, 0)[:20], long[60:]], 1e-9)


def test_a_bridge_has_a_limit(save):
    with pytest.raises(UserError, match="would take .* points"):
        read(save("t,x,y\n" + lines(np.r_[K[:-1], 1e12], A)), "data.gaps=bridge")


@pytest.mark.parametrize(
    ("mark", "columns"),
    [(0, slice(None)), (-1, slice(None)), (-9999, 0), (-99, 0), (999.9, 1), (65535, 0), (-32768, 1)],
)
def test_a_usual_mark_is_a_lost_point(save, mark, columns):
    marked = holed(A, lost := [9, 20, 21], mark, columns)
    assert_paths(read(path := save("t,x,y\n" + lines(T, marked))), [filled(A, lost, columns)], 1e-9)
    assert_paths(follow(path), [marked])


@pytest.mark.parametrize(("mark", "columns"), [(0, 1), (-123, 0), (1000, 0), (3.4028235e38, 0)])
def test_what_may_be_a_mark_must_be_named(save, mark, columns):
    path = save("t,x,y\n" + lines(T, holed(A, lost := [9, 20, 21], mark, columns)))
    with pytest.raises(UserError, match="data.missing"):
        read(path)
    assert_paths(follow(path), [filled(A, lost, columns)], 1e-9)


def test_other_marks(save):
    text = lines(T, holed(A, [9], 77777)).replace("77777.0", "?")
    assert_paths(follow(save("t,x,y\n" + text)), [filled(A, [9])], 1e-9)
    two = np.hstack([holed(A, [0, 9], 0), holed(B, [20], -9999)])
    path = save("t,a_x,a_y,b_x,b_y\n" + lines(T, two))
    assert_paths(read(path), [np.hstack([filled(A, [9]), filled(B, [20])])[1:]], 1e-9)


def test_a_path_may_pass_through_zero(save):
    whole = np.round(A - A[15])
    steps = np.column_stack([np.maximum(np.round(A[:, 0] - 300), 0), K // 10 % 2])
    for path in (whole, steps):
        assert read(save("t,x,y\n" + lines(T, path))).warnings == []
    crossing = np.column_stack([K - 20.0, A[:, 1]])
    result = read(save("t,x,y\n" + lines(T, holed(crossing, [5], 0))), "data.missing=0")
    assert_paths(result, [filled(crossing, [5])], 1e-9)
    assert "interpolated: 2 " in result.warnings[1]


def dated(frequency, form, start="2001-01-01"):
    return "date,x,y\n" + lines(list(pd.date_range(start, periods=40, freq=frequency).strftime(form)), A)


HOURS = pd.date_range("2020-02-28 13:00", periods=40, freq="h")
CALENDARS = {
    **{
        form: dated("MS", form)
        for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d")
    },
    **{form: dated("MS", form) for form in ("%Y-%m", "%YM%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%Y%m")},
    "month ends": dated("ME", "%Y-%m-%d"),
    "last business days": dated("BME", "%d/%m/%Y"),
    "quarters, day first": dated("QS", "%d/%m/%Y"),
    "years": dated("YS", "%d/%m/%Y", "1700-01-01"),
    "weeks": dated("W", "%G-W%V", "2004-09-01"),
    "every 30 days": dated("30D", "%Y-%m-%d"),
    "compact days": dated("D", "%Y%m%d"),
    "quarters": "period,x,y\n" + lines([f"{2001 + k // 4}Q{k % 4 + 1}" for k in K], A),
    "quarter first": "period,x,y\n" + lines([f"Q{k % 4 + 1} {2001 + k // 4}" for k in K], A),
    "year": "Year,hare,lynx\n" + lines(1900 + K, A),
    "day": "Day,prey,predator\n" + lines(K, A),
    "year and month": "Year,Month,a,b\n" + lines(1990 + K // 12, K % 12 + 1, A),
    "month names": "Year,Month,a,b\n"
    + lines(1990 + K // 12, [f"{pd.Timestamp(2000, k % 12 + 1, 1):%b}" for k in K], A),
    "year and quarter": "year,quarter,a,b\n" + lines(1990 + K // 4, K % 4 + 1, A),
    "year and week": "year,week,a,b\n" + lines(2004 + (K + 30) // 53, (K + 30) % 53 + 1, A),
    "year and day": "year,doy,a,b\n" + lines(2004 + (K + 350) // 366, (K + 350) % 366 + 1, A),
    "down to hours": "year,month,day,hour,a,b\n" + lines(HOURS.year, HOURS.month, HOURS.day, HOURS.hour, A),
    "date and time": "Date,Time,a,b\n"
    + lines(list(HOURS.strftime("%d/%m/%Y")), list(HOURS.strftime("%H:%M")), A),
    "date and hour": "date,hour,a,b\n" + lines(list(HOURS.strftime("%Y-%m-%d")), HOURS.hour, A),
    "seconds and nanoseconds": "secs,nsecs,a,b\n" + lines(1_600_000_000 + K // 8, K % 8 * 125_000_000, A),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_calendar_time_is_even(save, name):
    assert_paths(result := read(save(CALENDARS[name])), [A])
    assert result.warnings == [] and any("time: " in note for note in result.notes)


def test_a_missing_month_is_filled_in(save):
    rows = dated("MS", "%d/%m/%Y").splitlines(keepends=True)
    assert_paths(read(save("".join(rows[:8] + rows[9:]))), [filled(A, [7])], 1e-9)


def test_a_day_that_many_rows_share_is_no_clock(save):
    assert_paths(read(save("day,x,y\n" + lines(np.repeat([1, 2, 9], [5, 25, 10]), A))), [A])
    assert_paths(
        follow(save("Year,site,a,b\n" + lines(1900 + K // 2, ["n", "s"] * 20, A))), [A[::2], A[1::2]]
    )


def test_trading_days(save):
    assert_paths(follow(save(dated("B", "%Y-%m-%d"))), [A])


@pytest.mark.parametrize(("rate", "phase"), [(30, 0), (30, 0.6), (29.97, 0.2), (2.5, 0), (1.5, 0), (100, 0)])
def test_a_clock_coarser_than_the_samples(save, rate, phase):
    path, seconds = curve(0, 150), np.floor(phase + np.arange(150) / rate).astype(int)
    result = read(save("timestamp,x,y\n" + lines(1_600_000_000 + seconds, path)))
    assert_paths(result, [path])
    assert result.dt == pytest.approx(1 / rate, rel=0.03)


def test_a_coarse_clock_with_a_pause_or_a_counter(save):
    path, count = curve(0, 150), np.arange(150)
    seconds = (count + 7 + 200 * (count >= 80)) // 10
    assert_paths(follow(save("t,x,y\n" + lines(seconds, path))), [path[:80], path[80:]])
    assert_paths(read(save("Frame,Sub Frame,x,y\n" + lines(count // 10, count % 10, path))), [path])
    assert_paths(read(save("t,x,y\n" + lines(T.repeat(2), A.repeat(2, axis=0)))), [A])


@pytest.mark.parametrize("header", ["# timestamp tx ty tz qx qy qz qw\n", ""])
def test_a_quaternion_keeps_its_sign(save, header):
    signs = np.where((K > 10) & (K < 30), -1, 1)[:, None]
    path = save(header + lines(T, A3, signs * Q, separator=" "))
    assert_paths(result := read(path), [np.hstack([A3, Q])])
    assert any("q to -q" in warning and ": 2 " in warning for warning in result.warnings)
    assert_paths(read(path, "data.columns=[7,1]"), [np.c_[Q[:, 3], A3[:, 0]]])


def test_a_header_longer_than_its_rows(save):
    path = save("Time,z,y,x,Volume\n" + lines(K, A[:, ::-1], SURE))
    assert "5 names and the rows have 4 cells, so names may be shifted" in read(path).warnings[0]
    assert_paths(read(path, "data.columns=[2,1]"), [A])
    assert "not used" in read(save("# t x y z\n" + lines(T, A, separator=" "))).warnings[0]


@pytest.mark.parametrize("steps", [100, 101, 130, 300])
def test_too_few_steps_for_the_motion(tmp_path, steps):
    angle = np.linspace(0, 200 * np.pi, 5001)
    np.save(path := tmp_path / "a.npy", np.column_stack([np.cos(angle), np.sin(angle)]))
    result = follow(path, f"data.steps={steps}")
    turns = np.unwrap(np.arctan2(*result.paths[0].T[::-1]))[-1] / (2 * np.pi)
    assert turns == pytest.approx(100) and result.warnings == []


def test_noise_is_not_taken_for_lost_motion(tmp_path):
    slow = np.sin(np.linspace(0, 6, 3000))
    noise = np.random.default_rng(0).normal(size=(3000, 2))
    np.save(path := tmp_path / "a.npy", np.column_stack([slow, 0 * slow]) + [0.2, 0.01] * noise)
    assert hints(path, "data.steps=100") == []
