"""Arrays, MATLAB files, workbooks, Parquet and HDF5, all synthetic."""

import datetime
import pickle
import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from recording_helpers import assert_paths, curve, follow, hints, lines, read
from scipy.io import netcdf_file, savemat

from gil_lightning.data.recordings import files
from gil_lightning.utils.errors import UserError

A, B, C = (curve(k) / 7 for k in range(3))  # with all their digits
T = np.arange(40) / 100
STACK = np.stack([curve(k) for k in range(7)])


def cell(*items):
    array = np.empty((1, len(items)), object)
    for i, item in enumerate(items):
        array[0, i] = item
    return array


def save_v73(path, content):
    """As MATLAB lays out its version 7.3: transposed, with the members of cells under #refs#."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, item in value.items():
                put(node, field, item)
        elif isinstance(value, str):
            node, kind = group.create_dataset(name, data=np.array([list(value.encode())], "u2").T), "char"
        elif np.asarray(value).dtype.names:
            node, kind = group.create_group(name), "struct"
            for field in value.dtype.names:
                del put(node, field, value[field]).attrs["MATLAB_class"]
        elif np.asarray(value).dtype == object:
            refs = group.file.require_group("#refs#")
            members = [[put(refs, f"r{len(refs)}", item).ref] for item in value.ravel()]
            node, kind = group.create_dataset(name, data=members, dtype=h5py.ref_dtype), "cell"
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip"), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as root:
        for name, value in content.items():
            put(root, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.fixture(params=["5", "7", "7.3"])
def mat(request, tmp_path):
    def mat(**content):
        path = tmp_path / "a.mat"
        if request.param == "7.3":
            save_v73(path, content)
        else:
            savemat(path, content, do_compression=request.param == "7")
        return path

    return mat


def hdf5(path, **content):
    with h5py.File(path, "w") as root:
        for name, array in content.items():
            root.create_dataset(name.replace("__", "/"), data=array, compression="gzip")
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


def test_demonstrations_in_a_cell_of_structs(mat):
    demos = [
        {"pos": p.T, "t": T * (1 + k / 9), "vel": np.gradient(p, axis=0).T, "acc": p.T**2, "dt": 0.01}
        for k, p in enumerate(STACK)
    ]
    path = mat(demos=cell(*demos), dt=0.01, name="Angle")
    with pytest.raises(UserError, match=r"(?s)demos/\*/pos.*7 arrays such as \(2, 40\).*acc.*vel"):
        read(path)
    assert_paths(result := follow(path), STACK)
    assert result.names == list("1234567") and result.warnings == []
    for spelling in ("pos", "demos.pos", "demos/pos", "'demos.*.pos'"):
        assert_paths(read(path, f"data.variable={spelling}"), STACK)
    assert_paths(read(path, "data.variable=demos/2/pos"), STACK[1:2])
    assert_paths(read(path, "data.variable=[pos,acc]"), np.dstack([STACK, STACK**2]))
    assert len({len(p) for p in read(path, "data.variable=[t,pos]").paths}) == 7
    with pytest.raises(UserError, match="(?s)no array speed.*vel"):
        read(path, "data.variable=speed")


def test_matlab_shapes(mat):
    structs = np.array([(A, "a"), (B[:9], "b")], [("xy", object), ("who", object)])[None]
    assert_paths(read(mat(trials=structs)), [A, B[:9]])
    assert_paths(read(mat(data=cell(A.T, B.T[:, :9]))), [A, B[:9]])
    assert_paths(read(mat(X=A.T, rate=100)), [A])
    assert_paths(read(mat(t=T, x=A[:, 0], y=A[:, 1:])), [A])
    assert_paths(read(mat(t=T, theta1=A[:, 0], theta2=A[:, 1])), [A])
    assert_paths(read(mat(t=T, trial1=A, trial2=B)), [A, B])
    assert_paths(read(mat(t=T, run1=A[:, 0], run2=B[:, 0])), [A[:, :1], B[:, :1]])
    assert_paths(read(mat(out={"time": T, "signals": {"values": A}})), [A], 1e-9)
    assert_paths(follow(mat(hare=A[:, 0], lynx=A[:, 1], p=[1.0, 2, 3])), [A])
    assert_paths(follow(mat(t=T, X=STACK.transpose(2, 1, 0))), STACK)


def test_a_solvers_uneven_times_are_used(mat):
    times = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 40))
    path = read(mat(t=times, y=np.column_stack([times, -times]))).paths[0]
    assert np.diff(path[:, 0]) == pytest.approx(np.diff(path[:, 0]).mean())


def test_text_that_is_called_mat(tmp_path):
    (path := tmp_path / "a.mat").write_text(lines(STACK[0], separator="   "))
    assert_paths(read(path), STACK[:1])


def test_hdf5(tmp_path):
    path = tmp_path / "a.h5"
    assert_paths(read(hdf5(path, data=STACK)), STACK)
    assert_paths(read(hdf5(path, t=T, data=STACK)), STACK)
    assert_paths(read(hdf5(path, log=np.rec.fromarrays([T, *A.T], names="t,x,y"))), [A])
    assert_paths(read(hdf5(path, trial=[b"a"] * 20 + [b"b"] * 20, pos=A)), [A[:20], A[20:]])
    demos = {
        f"data__demo_{k}__{n}": a for k, p in ((2, A), (10, B)) for n, a in (("obs__pos", p), ("act", -p))
    }
    assert_paths(result := follow(hdf5(path, **demos)), [A, B])
    assert result.names == ["demo_2", "demo_10"]
    result = read(path, "data.variable=[pos,act]", "data.inputs=[act]")
    assert_paths(result, [np.hstack([A, -A]), np.hstack([B, -B])])
    assert_paths(follow(hdf5(path, anna__pos=A, ben__pos=B), "data.variable=pos"), [A, B])
    hdf5(path, x=STACK[..., 0], y=STACK[..., 1])
    assert_paths(read(path, "data.variable=[x,y]", "data.axes=[trajectory,point]"), STACK)


def test_hdf5_reads_nothing_outside_its_file(tmp_path):
    other, path = hdf5(tmp_path / "other.h5", pos=B), hdf5(tmp_path / "a.h5", own=A)
    with h5py.File(path, "a") as root:
        root["linked"] = h5py.ExternalLink(other, "pos")
        root.create_dataset("raw", (40, 2), "u1", external=[(str(other), 0, 80)])
    assert_paths(read(path), [A])


def test_a_frame_as_pandas_stores_it(tmp_path):
    names = [("net", part, axis) for part in ("nose", "tail") for axis in ("x", "y", "likelihood")]
    sure = np.full((40, 1), 0.9)
    rows = np.zeros(40, [("index", "i8"), ("values_block_0", "f8", 6)])
    rows["index"], rows["values_block_0"] = np.arange(40), np.hstack([A, sure, B, sure])
    with h5py.File(path := hdf5(tmp_path / "a.h5", df__table=rows, df___i_table__sorted=T), "a") as root:
        root["df"].attrs["pandas_type"] = np.bytes_("frame_table")
        root["df/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(names, 0))
    assert_paths(read(path), [np.hstack([A, B])])
    assert_paths(read(path, "data.columns=[tail]"), [B])


def test_a_sheet_is_read_like_text(tmp_path):
    start = datetime.datetime(2024, 3, 4, 23, 59, 50)
    for times in (
        T.tolist(),
        [start + datetime.timedelta(seconds=k / 2) for k in range(40)],
        [(start + datetime.timedelta(seconds=k)).time() for k in range(40)],
        [datetime.timedelta(hours=k) for k in range(40)],
        [datetime.date(2001 + k // 12, k % 12 + 1, 1) for k in range(40)],
    ):
        top = [[None, 'My "loop"'], [], [None, "time", "hand", None], [None, None, "x\n(mm)", "y\n(mm)"]]
        rows = [[None, t, *point] for t, point in zip(times, STACK[0].tolist(), strict=True)]
        path = workbook(
            tmp_path / "a.xlsx", notes=[["Recorded on Monday"]], data=[*top, *rows, [None, "Total", 1, 2]]
        )
        assert_paths(read(path), STACK[:1])
    rows[5][2] = "#DIV/0!"
    with pytest.raises(UserError, match=r"a.xlsx\[data\], line 10: '#DIV/0!'"):
        read(workbook(path, data=top + rows))


def test_every_sheet_is_listed_as_it_can_be_typed(tmp_path):
    titles = ["Trial 1", "2024", "手", "it's ${x}", "null", "a,b"]
    path = workbook(tmp_path / "a.xlsx", **{title: STACK[k].tolist() for k, title in enumerate(titles)})
    for k in range(len(titles)):
        assert_paths(follow(path, choice=k), STACK[k : k + 1])
    assert_paths(result := follow(path, choice=-1), STACK[:6])
    assert result.names == titles
    assert hints(path, "data.variable=absent") == hints(path)[:-1]


FRAME = pd.DataFrame({"trial": ["a"] * 20 + ["b"] * 20, "x": A[:, 0], "y": A[:, 1]})
STAMPS = pd.date_range("2024-03-31 01:59:50", periods=40, freq="s", tz="Europe/Berlin", name="when")
POINTS = pd.MultiIndex.from_product([["net"], ["nose"], ["x", "y"]])
PARQUET = {
    "plain": FRAME.assign(t=T),
    "dates as the index": FRAME.set_axis(STAMPS),
    "clock times": FRAME.assign(time=STAMPS.tz_convert("UTC").time),
    "days": FRAME.assign(day=pd.date_range("2024-01-01", periods=40).date),
    "categories": FRAME.astype({"trial": "category", "x": "Float64"}).assign(raw=b"\xff"),
    "a list for each point": pd.DataFrame({"episode_index": np.arange(40) // 20, "state": list(A)}),
    "structs": pd.DataFrame({"trial": FRAME.trial, "pose": FRAME[["x", "y"]].to_dict("records")}),
    "a row for each recording": FRAME.groupby("trial").agg(list).reset_index(),
    "a header of several rows": pd.DataFrame(A, pd.Index(FRAME.trial), POINTS),
}


@pytest.mark.parametrize("name", PARQUET)
def test_parquet(tmp_path, name):
    PARQUET[name].to_parquet(path := tmp_path / "a.parquet")
    assert_paths(result := read(path), [A[:20], A[20:]])
    assert result.warnings == []


WRITERS = {
    "a.mat": lambda path, array: savemat(path, {"a": cell(array)}, do_compression=True),
    "b.mat": lambda path, array: save_v73(path, {"a": array}),
    "a.h5": lambda path, array: hdf5(path, a=array),
    "a.parquet": lambda path, array: pq.write_table(pa.table(list(array.T), ["x", "y"]), path),
    "a.xlsx": lambda path, array: workbook(path, a=array.tolist()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_folder_the_limit_and_damage(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / name, STACK[0])
    assert_paths(read(tmp_path), STACK[:1])
    (tmp_path / "plain.csv").write_text(lines(STACK[1]))
    assert_paths(result := read(tmp_path), STACK[1:2])
    assert f"Not read: {name}" in result.warnings[0]
    content = path.read_bytes()
    for size in (0, 10, 140, len(content) - 30):
        path.write_bytes(content[:size])
        with pytest.raises(UserError, match=name):
            read(path)
    WRITERS[name](path, np.ones((4000, 2)))
    monkeypatch.setattr(files, "MAX_BYTES", 50_000)
    assert path.stat().st_size < 50_000
    with pytest.raises(UserError, match="over the limit"):
        read(path)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("b.mat", "h5py", "hdf5"),
        ("a.h5", "h5py", "hdf5"),
        ("a.parquet", "pyarrow", "parquet"),
        ("a.xlsx", "openpyxl", "excel"),
    ],
)
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    WRITERS[name](tmp_path / name, A)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=rf"needs {module}.*install \"\.\[{extra}\]"):
        read(tmp_path / name)


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)])
@pytest.mark.parametrize("shape", [(7, 40, 2), (5, 12, 2), (30, 50, 3), (1, 40, 2)])
def test_axes_in_another_order(tmp_path, order, shape):
    stack = np.stack([curve(k, *shape[1:]) for k in range(shape[0])]) * [1, 2, 3][: shape[2]]
    np.save(path := tmp_path / "a.npy", stack.transpose(order))
    if (shape[0], order) != (1, (2, 1, 0)):  # which is as likely two recordings of one coordinate
        assert_paths(follow(path), stack)
    np.save(path, stack)
    assert read(path).warnings == []


def test_other_axes(tmp_path):
    np.save(path := tmp_path / "a.npy", STACK[0].T)
    assert_paths(follow(path), STACK[:1])
    many = np.stack([curve(k, 50, 1) for k in range(20)])
    for array in (many[..., 0], many[..., 0].T):
        np.save(path, array)
        assert_paths(follow(path), many)
    np.save(path, STACK[:6].reshape(2, 3, 40, 2))
    assert_paths(read(path, "data.axes=[trajectory,trajectory,point,coordinate]"), STACK[:6])
    np.save(path, STACK[:3].transpose(1, 0, 2))
    assert_paths(read(path, "data.axes=[point,coordinate,coordinate]"), [np.hstack(STACK[:3])])
    assert_paths(follow(path, "data.axes=[point,coordinate]"), STACK[:3])
    (path := tmp_path / "a.csv").write_text(lines(STACK[0].T))
    assert_paths(follow(path), STACK[:1])


def test_a_variable_of_an_archive(tmp_path):
    np.savez(path := tmp_path / "a.npz", pos=A, vel=B)
    assert_paths(read(path, "data.variable=vel"), [B])
    np.savez(path, t=T, data=STACK)
    assert_paths(read(path), STACK)


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".mat", ".h5", ".xlsx", ".parquet"])
def test_a_stand_in_for_the_data_is_named(tmp_path, suffix):
    for text, named in (
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0a1b\nsize 482113\n", "Git LFS pointer"),
        ("\n<!DOCTYPE html>\n<html>", "web page"),
    ):
        (path := tmp_path / f"a{suffix}").write_text(text)
        with pytest.raises(UserError, match=named):
            read(path)


def test_a_digit_in_a_name_is_no_members_number(tmp_path):
    arrays = {
        f"data__demo_{k}__{when}__robot{arm}_pos": STACK[k] + arm + len(when)
        for k in range(3)
        for when in ("obs", "next_obs")
        for arm in (0, 1)
    }
    assert_paths(read(hdf5(tmp_path / "a.hdf5", **arrays), "data.variable=obs/robot1_pos"), STACK[:3] + 1 + 3)


def test_a_time_step_beside_the_arrays(tmp_path, mat):
    assert read(mat(u=A[:, 0], y=A[:, 1], Ts=0.02), "data.inputs=[u]").dt == 0.02
    np.savez(path := tmp_path / "a.npz", pos=A, fs=50)
    assert read(path).dt == 0.02
    with h5py.File(path := hdf5(tmp_path / "a.h5", pos=A), "a") as root:
        root.attrs["dt"] = 0.02
    assert read(path).dt == 0.02


def test_nwb_counts_come_in_their_unit(tmp_path):
    counts = np.round(A * 10).astype("i2")
    with h5py.File(path := hdf5(tmp_path / "a.nwb", head__data=counts), "a") as root:
        root["head/data"].attrs.update(conversion=0.002, offset=0.5)
        root.create_dataset("head/starting_time", data=0.0).attrs["rate"] = 25.0
    assert_paths(result := read(path), [0.002 * counts + 0.5])
    assert result.dt == 0.04


def test_classic_netcdf(tmp_path):
    counts = np.where(np.arange(40) == 5, -7, np.arange(40) % 20)
    with netcdf_file(path := tmp_path / "a.nc", "w") as target:
        target.createDimension("time", 40)
        target.createVariable("time", "d", ["time"])[:] = T
        (level := target.createVariable("level", "h", ["time"]))[:] = counts
        level.scale_factor, level._FillValue = 0.5, -7
    assert_paths(read(path, "data.columns=[level]"), [np.arange(40)[:, None] % 20 / 2], 1e-9)


def test_formulas_without_saved_values_are_named(tmp_path):
    rows = [[*point, f"=A{k}+B{k}"] for k, point in enumerate(STACK[0].tolist(), 2)]
    path = workbook(tmp_path / "a.xlsx", data=[["a", "b", "sum"], *rows])
    with pytest.raises(UserError, match="C2: column sum holds formulas"):
        read(path)
    assert_paths(read(path, "data.columns=[a,b]"), STACK[:1])


def test_parquet_ranges_and_short_lists(tmp_path):
    pd.DataFrame(A, pd.RangeIndex(0, 200, 5, name="time"), ["x", "y"]).to_parquet(path := tmp_path / "a.pq")
    assert read(path).dt == 5
    pd.DataFrame({"x": list(STACK[:, :6, 0]), "y": list(STACK[:, :6, 1])}).to_parquet(path)
    assert_paths(read(path), STACK[:, :6])
