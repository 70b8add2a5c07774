"""MATLAB files. Cells and structs become paths that count from 1, as demos/3/pos for demos{3}.pos."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gil_lightning.data.recordings.files import check_size
from gil_lightning.data.recordings.formats.assemble import assemble
from gil_lightning.data.recordings.formats.hdf5 import is_inside
from gil_lightning.data.recordings.formats.request import Request, library, parsing
from gil_lightning.data.recordings.formats.variables import Variable, listing
from gil_lightning.data.recordings.table import Table, some
from gil_lightning.utils.errors import UserError

_COMPRESSED = 15  # the type of an element of a version 5 file
Found = Iterator[tuple[str, Variable | None]]  # None for an object, such as a table, which only MATLAB reads


def _unpacked_size(file: Path) -> int:
    """The bytes of a version 5 file once unpacked, from the tag at the start of each variable."""
    total = 0
    with file.open("rb") as stream:
        tag = "<II" if stream.read(128)[126:] == b"IM" else ">II"
        while len(start := stream.read(8)) == 8:
            kind, size = struct.unpack(tag, start)
            end = stream.tell() + size
            if kind == _COMPRESSED:
                _, size = struct.unpack(tag, zlib.decompressobj().decompress(stream.read(min(size, 4096)), 8))
            total += size
            stream.seek(end)
    return total


def _member(path: str, index: int, count: int) -> str:
    return path if count == 1 else f"{path}/{index + 1}"


def _walk(path: str, value: Any) -> Found:
    if not isinstance(value, np.ndarray):  # sparse
        return
    if type(value) is not np.ndarray:
        yield path, None
    elif value.dtype.names:
        for index, item in enumerate(value.ravel("F")):
            for name in value.dtype.names:
                yield from _walk(f"{_member(path, index, value.size)}/{name}", item[name])
    elif value.dtype.kind == "O":
        for index, item in enumerate(value.ravel("F")):
            yield from _walk(_member(path, index, value.size), item)
    elif value.dtype.kind in "biufc":
        yield path, Variable.of(value)


def _walk_hdf5(path: str, node: Any, seen: set[Any]) -> Found:
    """The arrays of a version 7.3 file, which is HDF5 with every array transposed."""
    kind = bytes(node.attrs.get("MATLAB_class", b""))

    def members(references: Any, name: str) -> Found:
        for index, reference in enumerate(references[()].ravel()):
            if reference:
                yield from _walk_hdf5(
                    _member(path, index, references.size) + name, node.file[reference], seen
                )

    if node.id in seen or {"MATLAB_empty", "MATLAB_sparse"} & set(node.attrs) or kind == b"char":
        return
    seen.add(node.id)
    if "MATLAB_object_decode" in node.attrs:
        yield path, None
    elif hasattr(node, "keys"):
        for name, child in ((name, node[name]) for name in node if is_inside(node, name)):
            if (
                getattr(child, "dtype", None) == "O" and "MATLAB_class" not in child.attrs
            ):  # of a struct array
                yield from members(child, f"/{name}")
            elif not name.startswith("#"):
                yield from _walk_hdf5(f"{path}/{name}".lstrip("/"), child, seen)
    elif node.dtype == "O":
        yield from members(node, "")
    elif node.dtype.kind in "biuf":
        yield path, Variable(node.shape[::-1], node.dtype, lambda: node[()].T)


def _tables(file: Path, found: Found, request: Request) -> list[Table]:
    everything = dict(found)
    variables = {path: variable for path, variable in everything.items() if variable}
    advice = "MATLAB objects such as tables cannot be read: save them with writetable, or as plain arrays."
    if objects := [path for path in everything if path not in variables]:
        if not request.config.variable or any(name in objects for name in request.config.variable):
            arrays = {path: variable for path, variable in variables.items() if variable.size > 1}
            others = f" Or choose an array:{listing(arrays)}" if arrays else ""
            raise UserError(f"{file} holds an object. {advice}{others}")
        request.remarks.note(f"Objects passed over: {some(objects, 5)}.")
    return assemble(file, variables, request)


def read(file: Path, request: Request) -> list[Table]:
    from scipy.io import matlab  # which takes long to import

    with parsing(file, "a MATLAB file"):
        version, _ = matlab.matfile_version(file)
        if version == 2:
            with library("h5py", "hdf5", file).File(file, "r", locking=False) as root:
                return _tables(file, _walk_hdf5("", root, set()), request)
        if version == 1:
            check_size(request.config.path, request.unpacked + _unpacked_size(file))
        content = matlab.loadmat(file, appendmat=False)
        found = (item for name in content if not name.startswith("__") for item in _walk(name, content[name]))
        return _tables(file, found, request)
