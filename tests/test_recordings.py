"""The reader: one synthetic loop, saved in many ways."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gil_lightning.data.recordings import files
from gil_lightning.data.recordings.read import read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.utils.errors import UserError

REAL = Path(__file__).parents[2] / "shared" / "data"
LOOP = np.round(1500 * np.column_stack([np.sin(np.arange(40) / 3), np.cos(np.arange(40) / 3)]), 2)
QUICK = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def rows(pattern):
    """`pattern` for each point of LOOP, with its count k, a time t, and its half and place in that half."""
    return "".join(
        pattern.format(k=k, t=k / 50, x=x, y=y, half=k // 20, j=k % 20) + "\n"
        for k, (x, y) in enumerate(LOOP.tolist())
    )


XY, TXY = rows("{x},{y}"), rows("{t},{x},{y}")


def read(path, **options):
    return read_recordings(RecordingConfig(path=str(path), **options))


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "a.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return load


def with_line(text, line, replacement):
    lines = text.splitlines()
    lines[line - 1] = replacement
    return "\n".join(lines)


SPELLINGS = {
    "bare": XY,
    "bare with time": TXY,
    "header": "t,x,y\n" + TXY,
    "reversed": "Y,X,T\n" + rows("{y},{x},{t}"),
    "prefixed and reversed": "hand_y,hand_x\n" + rows("{y},{x}"),
    "tabs": ("Time [ms],x,y\n" + TXY).replace(",", "\t"),
    "aligned": "time (s)  x (mm)  y (mm)\n" + rows("  {t:6} {x:9} {y:9}"),
    "decimal commas": ("Zeit,x,y\n" + TXY).replace(",", ";").replace(".", ","),
    "decimal commas and spaces": TXY.replace(",", " ").replace(".", ","),
    "thousands": "x,y\n" + rows('"{x:,}","{y:,}"'),
    "thousands points": rows("{x:,};{y:,}").translate(str.maketrans(",.", ".,")),
    "thousands spaces": rows("{x:,};{y:,}").translate(str.maketrans(",.", "\u202f,")),
    "bars": TXY.replace(",", "|").replace(".", ","),
    "spaces and tabs": rows("{t} {x}\t{y}"),
    "tabs and dates with spaces": rows("4 March 2024 10:00:{k:02}\t{x}\t{y}"),
    "three decimals after commas": rows("{x:.3f} {y:.3f}0").replace(".", ","),
    "past midnight": pd.DataFrame(LOOP, pd.date_range("2024-01-01 23:30", periods=40, freq="min")).to_csv(
        date_format="%I:%M %p", header=False
    ),
    "padded with zero bytes": XY + "\0" * 512,
    "utf-16 without a mark": ("t,x,y\n" + TXY).encode("utf-16-le"),
    "minus signs": XY.replace("-", "−"),
    "title and units": "My loop,,\n\nRate,100,\nt,x,y\ns,mm,mm\n" + TXY,
    "title with a comma": "Trial 3, left hand\n" + TXY,
    "numbers above the header": "1920,1080\nx,y\n" + XY,
    "comments": "# sample run\n" + XY.replace(",", " ").replace("\n", "\n% note\n\n", 1),
    "header in a comment": "# x y t\n" + rows("{x} {y} {t}"),
    "excel": "sep=;\r\nx;y;\r\n" + rows("{x};{y};\r") + ";;\r\n",
    "old mac": XY.replace("\n", "\r"),
    "line break in a name": '"x\n(mm)","y\n(mm)"\n' + XY,
    "tracker": "Frame,Time,TrackId,x,y,Seen\n" + rows("{k},{t},8,{x},{y},TRUE"),
    "frame only": "FrameNo,a,b\n" + rows("{k},{x},{y}"),
    "row number called id": "id,a,b\n" + rows("{k},{x},{y}"),
    "pandas": pd.DataFrame(LOOP).to_csv(),
    "R": '"x" "y"\n' + rows('"{k}" {x} {y}'),
    "clock": rows("10:00:{t:05.2f},{x},{y}"),
    "iso": rows("2024-03-04T10:00:{t:05.2f}Z,{x},{y}"),
    "us dates": "when,x,y\n" + rows("3/4/2024 1:00:{k:02} PM,{x},{y}"),
    "days": pd.DataFrame(LOOP, pd.date_range("2024-01-01", periods=40), ["x", "y"]).to_csv(
        date_format="%d/%m/%Y"
    ),
    "one date": "date,x,y\n" + rows("2024-03-04,{x},{y}"),
    "rounded 30 fps": "t,x,y\n" + "".join(f"{k / 30:.3f},{x},{y}\n" for k, (x, y) in enumerate(LOOP)),
    **{code: ("t,x (µm),y (µm)\n" + TXY).encode(code) for code in ("utf-8-sig", "utf-16", "cp1252")},
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_bits(load, name):
    result = load(SPELLINGS[name])
    assert [path.tobytes() for path in result.paths] == [LOOP.tobytes()]
    assert result.warnings == []


def test_names(load):
    assert load(SPELLINGS["cp1252"]).columns == ["x (µm)", "y (µm)"]
    assert load(rows("{x},{y},{y},{x}")).columns == ["x1", "x2", "x3", "x4"]
    assert any("column 0 for time" in note for note in load(TXY).notes)


def test_other_numbers_beside_x_and_y_are_left_out_aloud(load):
    text = "x,y,pressure\n" + rows("{x},{y},{y}")
    assert "pressure" in load(text).warnings[0]
    assert load(text, columns=("Pressure", 0)).columns == ["pressure", "x"]


AMBIGUOUS = {
    "time last": (rows("{x},{y},{t}"), {"time": 2}),
    "frame and time": (rows("{k},{t},{x},{y}"), {"columns": (2, 3)}),
    "unknown word for time": ("aika,a,b\n" + TXY, {"time": "aika"}),
    "id and time": (rows("{half},{j},{x},{y}"), {"id": 0}),
    "time restarts": ("t,hand,x,y\n" + rows("{j},h{half},{x},{y}"), {"id": "hand"}),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_file_names_the_setting_that_settles_it(load, name):
    text, options = AMBIGUOUS[name]
    with pytest.raises(UserError, match=f"data.{next(iter(options))}"):
        load(text)
    assert np.array_equal(np.concatenate(load(text, **options).paths), LOOP)


def test_time_none(load):
    assert load(TXY, time="none").paths[0].shape == (40, 3)
    assert load("t,a,b\n" + TXY, time="none").columns == ["a", "b"]


def test_interleaved_recordings(load):
    body = "".join(f"{k // 2},{k % 2},{x},{y}\n" for k, (x, y) in enumerate(LOOP))
    assert np.array_equal(load("t,track,x,y\n" + body).paths, [LOOP[::2], LOOP[1::2]])
    with pytest.raises(UserError, match="data.id=1"):
        load("t,animal,x,y\n" + body)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line("Title\n\nt,x,y\n" + TXY, 9, "0.1,oops,2"), "line 9: 'oops' in column x"),
        (with_line(XY, 1, "#DIV/0!,2"), "line 1: '#DIV/0!'"),
        (with_line(XY, 7, "inf,2"), "line 7"),
        (with_line(XY, 7, "1,2,3,4"), "line 7 has 4 cells"),
        (with_line(XY, 7, '1,"2'), "line 7: a quote"),
        (with_line(TXY.replace(",", " "), 7, "0.12 5"), "line 7 lacks a cell"),
        ("x,y\n" + XY + "nan,1\n" * 11 + XY, "line 42: 11 values are missing"),
        ("t,x,y\n" + TXY + "9,1,1\n", "line 42: time jumps"),
        ("t,x,y\n" + TXY + TXY, "line 42: time goes back"),
        ("id,x,y\n" + with_line(rows("a,{x},{y}"), 5, ",1,2"), "line 6: column id"),
        ("x,y\n" + XY.replace(".", ","), "4 cells under a header of 2"),
        ("x\ty\n950\t1\n1,050\t2\n990\t1\n", "line 3: the comma in '1,050'"),
        (rows(",".join(["{x}"] * 17)), "17 columns.*data.columns"),
        ("x,y\n1,2\n3,4\n", "at least 3"),
        ("x,y\n" + "1,2\n" * 5, "Nothing moves"),
        ("t,x,y\n", "no rows of numbers"),
        ("", "empty"),
        (bytes(range(256)) * 4, "not a text file"),
        ("1," * 20_000, "line 1 has over"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_file_and_cause(load, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        load(text)
    assert "a.csv" in str(refusal.value)


def test_a_setting_that_names_no_column_lists_them(load):
    with pytest.raises(UserError, match="data.columns use one of t, x, y"):
        load("t,x,y\n" + TXY, columns=("z",))


def test_short_gaps_are_filled_and_counted(load):
    result = load("t,x,y\n0,,\n1,1,2\n2,NaN,4\n3,3,n/a\n4,4,8\n6,6,12\n7,7,14\n7,7,14\n8,8,16\n")
    assert np.allclose(result.paths[0], np.arange(1, 9)[:, None] * [1, 2])
    counts = dict(re.match(r"(\w+).*?: (\d+)", warning).groups() for warning in result.warnings)
    assert counts == {"Incomplete": "1", "Missing": "2", "Repeated": "1", "Dropped": "1", "Trajectories": "1"}


def test_a_hole_in_the_first_row_does_not_make_it_a_header(load):
    assert np.array_equal(load(with_line(XY, 1, ",1500")).paths[0], LOOP[1:])


def test_a_jump_across_a_blank_line_is_reported(load):
    assert "line 42" in load(XY + "\n9000,9000\n9100,9100\n").warnings[0]


@pytest.mark.slow
@QUICK
@given(st.lists(st.floats(0.5, 1.5), min_size=5, max_size=30))
def test_uneven_times_become_even(tmp_path_factory, steps):
    times = np.cumsum(steps)
    path = tmp_path_factory.getbasetemp() / "uneven.npy"
    np.save(path, np.column_stack([times, np.zeros_like(times), -2 * times]))
    y = read(path).paths[0][:, 1]
    assert y[[0, -1]] == pytest.approx(-2 * times[[0, -1]])
    assert np.diff(y) == pytest.approx(np.diff(y).mean(), rel=0.101)


@pytest.mark.slow
@QUICK
@given(
    st.sampled_from([text[:260] for text in SPELLINGS.values() if isinstance(text, str)]),
    st.lists(st.tuples(st.integers(0, 260), st.integers(0, 9), st.text('019,;.-: \t\n"#ex\0é', max_size=4))),
)
def test_damaged_text_gives_finite_points_or_a_user_error(tmp_path_factory, text, edits):
    for at, cut, new in edits:
        text = text[:at] + new + text[at + cut :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(text.encode())
    try:
        result = read(path)
    except UserError as error:
        assert "damaged.csv" in str(error)
    else:
        assert all(np.isfinite(p).all() and len(p) >= 3 for p in result.paths)


def test_rows_and_steps(load):
    assert np.array_equal(load("t,x,y\n" + TXY + "oops,1,1\n", rows=(2, 12)).paths[0], LOOP[2:12])
    assert np.allclose(load(TXY, rows=(0, 11), steps=20).paths[0][::2], LOOP[:11])
    with pytest.raises(UserError, match="has 40 rows"):
        load(XY, rows=(40, 50))


def test_folder_and_glob(tmp_path):
    (tmp_path / "trial10.csv").write_text("b,a\n" + XY)
    (tmp_path / "trial2.CSV").write_text("A,B\n" + XY)
    for other in ("README.txt", "LICENSE", ".trial1.csv", "plot.png"):
        (tmp_path / other).write_text("1,2\n")
    for pattern in (tmp_path, tmp_path / "*"):
        assert np.array_equal(read(pattern).paths, [LOOP, LOOP[:, ::-1]])
    (tmp_path / "trial3.csv").write_text("x,y\n" + XY)
    with pytest.raises(UserError, match="Coordinates differ.*trial3"):
        read(tmp_path)
    with pytest.raises(UserError, match="No file"):
        read(tmp_path / "absent*")


def test_recordings_share_one_time_step(tmp_path):
    for name, step in (("a", 1), ("b", 1), ("c", 0.5)):
        (tmp_path / f"{name}.csv").write_text(
            "t,x\n" + "".join(f"{k * step},{k * step}\n" for k in range(12))
        )
    assert [path[:, 0].tolist() for path in read(tmp_path).paths][1:] == [list(range(12)), list(range(6))]
    (tmp_path / "d.csv").write_text("t,x\n0,1\n1000,2\n2000,1\n")
    with pytest.raises(UserError, match="one unit of time"):
        read(tmp_path)


def test_arrays(tmp_path):
    t = np.arange(40)
    np.save(tmp_path / "timed.npy", np.column_stack([t, LOOP]))
    np.save(tmp_path / "fields.npy", np.rec.fromarrays([*LOOP.T, t], names="x,y,time"))
    np.savez(tmp_path / "columns.npz", t=t, pos=LOOP, rate=50)
    np.savez(tmp_path / "parts.npz", *np.split(LOOP, range(3, 36, 3)))
    for path in tmp_path.iterdir():
        assert np.array_equal(
            np.concatenate(read(path, time="none" if "parts" in path.name else None).paths), LOOP
        )


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([LOOP, LOOP[:5]], dtype=object), "Python objects"),
        (LOOP.T, "transpose"),
        (LOOP.astype(complex), "real numbers"),
        (np.zeros((2, 2, 5, 2)), "shape"),
        (np.stack([LOOP, np.where(LOOP[4, 0] == LOOP, np.inf, LOOP)]), "trajectory 1, row 4"),
    ],
)
def test_bad_arrays(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_truncated_array_file(tmp_path, save):
    path = tmp_path / "a.npz"
    with path.open("wb") as file:
        save(file, LOOP)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match="damaged"):
        read(path)


def test_the_size_limit_counts_what_an_archive_expands_to(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", bytes(2**21))
    (tmp_path / "a.csv").write_bytes(bytes(2**21))
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="2 MiB of data, over the limit of 1 MiB"):
            read(path)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_suggested_steps_end_the_oversampling(tmp_path, noise):
    angle = np.linspace(0, 2 * np.pi, 3000)
    points = np.column_stack([np.cos(angle), np.sin(angle)]) + np.random.default_rng(0).normal(
        0, noise, (3000, 2)
    )
    np.save(tmp_path / "a.npy", points)
    steps = int(re.search(r"data.steps=(\d+)", read(tmp_path / "a.npy").warnings[0])[1])
    assert 70 <= steps <= 200
    assert read(tmp_path / "a.npy", steps=steps).warnings == []


@pytest.mark.skipif(not REAL.is_dir(), reason="the real recordings are absent")
@pytest.mark.parametrize(
    ("name", "count", "points"),
    [
        ("tablet/figure_eight.txt", 1, 2415),
        ("tablet/ellipse.txt", 1, 2445),
        ("tablet/flower3.txt", 1, 2440),
        ("robot_loops", 2, 203),
        ("letters", 16, 1000),
        ("trackers/3527.csv", 1, 115),
        ("trackers/096xypts.csv", 1, 2030),
        ("trackers/short.csv", 1, 5),
    ],
)
def test_real_recordings_need_only_a_path(name, count, points):
    paths = read(REAL / name).paths
    assert (len(paths), paths[0].shape) == (count, (points, 2))


def test_one_column_with_decimal_commas_is_not_taken_for_two(tmp_path):
    (path := tmp_path / "a.csv").write_text("3,95\n4,05\n4,25\n4,10\n")
    with pytest.raises(UserError, match="may mark decimals or separate columns"):
        read_recordings(RecordingConfig(path=str(path)))
    path.write_text("sep=;\n" + path.read_text())
    assert read_recordings(RecordingConfig(path=str(path))).paths[0].tolist() == [
        [3.95],
        [4.05],
        [4.25],
        [4.1],
    ]


def test_inputs_come_last_and_may_be_constant(load):
    result = load("u,t,trial,x,y\n" + rows("{half},{t},{half},{x},{y}"), inputs=("u",))
    assert (result.columns, result.inputs, result.names) == (["x", "y"], ["u"], ["0", "1"])
    assert np.array_equal(np.concatenate(result.paths), np.column_stack([LOOP, np.arange(40) // 20]))
    assert (result.dt, result.warnings) == (pytest.approx(0.02), [])


@pytest.mark.parametrize(
    ("name", "cell", "unit"),
    [
        ("t", "{t}", None),
        ("t (s)", "{t}", "s"),
        ("time_ms", "{k}", "ms"),
        ("Year", "19{k:02}", "years"),
        ("time (h)", "10:00:{k:02}", "s"),
    ],
)
def test_the_unit_of_time_is_the_one_that_the_file_states(load, name, cell, unit):
    result = load(f"{name},x,y\n" + rows(cell + ",{x},{y}"))
    assert (result.timed, result.time_unit) == (True, unit)
    assert not load(XY).timed


@pytest.mark.skipif(not REAL.is_dir(), reason="the real recordings are absent")
@pytest.mark.parametrize(
    ("name", "options", "points", "dt"),
    [
        ("silverbox/SNLS80mV.csv", {"inputs": ("V1",), "rows": (40650, 105712)}, 65062, 1),
        ("tanks/dataBenchmark.csv", {"inputs": ("uEst",), "columns": ("yEst",)}, 1024, 4),
        ("emps/DATA_EMPS.mat", {"inputs": ("vir",), "variable": ("t", "qm", "vir")}, 24841, 0.001),
    ],
)
def test_the_benchmarks_are_read_as_they_are(name, options, points, dt):
    result = read(REAL / "benchmarks" / name, **options)
    assert (result.paths[0].shape, result.dt, result.warnings) == ((points, 2), pytest.approx(dt), [])
