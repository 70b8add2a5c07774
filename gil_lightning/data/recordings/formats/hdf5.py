"""HDF5 files. Only the chosen datasets are read, and nothing that the file links to elsewhere."""

import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gil_lightning.data.recordings.formats.assemble import assemble
from gil_lightning.data.recordings.formats.request import Request, library, parsing
from gil_lightning.data.recordings.formats.variables import Variable, Variables
from gil_lightning.data.recordings.names import step_power
from gil_lightning.data.recordings.table import Table
from gil_lightning.utils.errors import UserError


def is_inside(group: Any, name: str) -> bool:
    if type(group.get(name, getlink=True)).__name__ != "HardLink":
        return False
    node = group[name]
    return not (getattr(node, "external", None) or getattr(node, "is_virtual", False))


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _pickled_names(pickled: bytes) -> list[str]:
    """The items of a pickled list of names or of tuples of names, read off without running the pickle."""
    names: list[str] = []
    parts: list[str] = []
    memory: dict[Any, str] = {}
    last = ""
    for code, argument, _ in pickletools.genops(pickled):
        if code.name in ("UNICODE", "STRING", "INT", "LONG", "GET"):
            parts.append(last := memory.get(argument, "") if code.name == "GET" else str(argument))
        elif code.name == "PUT":
            memory[argument] = last
        elif code.name == "APPEND":
            names, parts = [*names, " ".join(parts[-2:] if len(parts) == 3 else parts[-3:])], []
    return names


def _axis(group: Any, name: str) -> list[str]:
    """The labels along one axis of a frame in pandas' fixed format."""
    if _text(group.attrs[f"{name}_variety"]) != "multi":
        return list(map(_text, group[name][()]))
    levels = range(group.attrs[f"{name}_nlevels"])
    parts = [group[f"{name}_level{i}"][()][group[f"{name}_label{i}"][()]] for i in levels]
    parts = [part for part in parts if len(set(part)) > 1] or parts[-1:]
    return [" ".join(map(_text, labels)) for labels in zip(*parts, strict=True)]


def _dated(values: np.ndarray, kind: Any) -> np.ndarray:
    """The values as dates or durations, if pandas' `kind` says that they are."""
    found = re.match(r"(datetime|timedelta)64(?:\[(\w+))?", _text(kind))
    return values.view(f"{found[1]}64[{found[2] or 'ns'}]") if found else values


def _frame(group: Any) -> np.ndarray:
    """A DataFrame as pandas stores it, as an array with named fields."""
    columns: dict[str, np.ndarray] = {}
    if "table" in group:
        table, attributes = group["table"][()], group["table"].attrs
        for field in table.dtype.names:
            names = [field] if table[field].ndim == 1 else _pickled_names(bytes(attributes[f"{field}_kind"]))
            values = _dated(table[field], attributes.get(f"{field}_dtype", attributes.get(f"{field}_kind")))
            columns |= dict(zip(names, values.reshape(len(table), -1).T, strict=True))
        order = list(columns)
    else:
        if "axis1" not in group:
            raise UserError(f"{group.file.filename}: call reset_index() on the DataFrame before saving it.")
        name = _text(group["axis1"].attrs.get("name", "N."))
        columns["index" if name == "N." else name] = _dated(
            group["axis1"][()], group["axis1"].attrs.get("kind")
        )
        order = [*columns, *_axis(group, "axis0")]
        for block in range(group.attrs["nblocks"]):
            values = group[f"block{block}_values"]
            if values.dtype.kind == "O":
                raise UserError(
                    f"{group.file.filename}: pandas has pickled its text columns, and pickles are never "
                    "loaded. Save it with to_parquet, or with to_hdf(format='table')."
                )
            values = _dated(values[()], values.attrs.get("value_type"))
            columns |= dict(zip(_axis(group, f"block{block}_items"), values.T, strict=True))
    return np.asarray(pd.DataFrame(columns)[order].to_records(index=False))


def _filled(node: Any) -> np.ndarray:
    """A dataset's values in their unit, with NaN for missing ones, by netCDF's and NWB's attributes."""
    array, attributes = node[()], node.attrs
    if array.dtype.kind in "iuf":
        for key in {"_FillValue", "missing_value"} & set(attributes):
            array = np.where(np.isin(array, attributes[key]), np.nan, array)
        if {"scale_factor", "add_offset"} & set(attributes):
            array = array * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0)
        elif "conversion" in attributes:
            array = array * np.float64(attributes["conversion"]) + attributes.get("offset", 0)
            if "channel_conversion" in node.parent and is_inside(node.parent, "channel_conversion"):
                offset = attributes.get("offset", 0)
                array = (array - offset) * node.parent["channel_conversion"][()] + offset
    return array


def _variables(root: Any) -> Variables:
    variables: Variables = {}
    frames: list[str] = []

    def visit(path: str, node: Any) -> None:
        if any(path.startswith(frame) for frame in frames):
            return
        stated = {f"{path}/{name}": node.attrs[name] for name in node.attrs if step_power(name)}
        if path.endswith("starting_time") and "rate" in node.attrs:  # of the NWB data beside it
            stated[path.removesuffix("starting_time") + "sampling_rate"] = node.attrs["rate"]
        for name, value in stated.items():
            if np.size(value) == 1:
                variables[name.lstrip("/")] = Variable.of(np.asarray(value))
        if hasattr(node, "keys") and _text(node.attrs.get("pandas_type", "")).startswith("frame"):
            frames.append(f"{path}/")
            parts = [node[name] for name in node if name == "table" or name.endswith("_values")]
            rows, size = max(len(part) for part in parts), sum(part.nbytes for part in parts)
            row = np.dtype([("row", f"V{size // max(rows, 1) + 1}")])
            variables[path] = Variable((rows,), row, lambda: _frame(node))
        elif getattr(node, "shape", None) is not None and not (node.external or node.is_virtual):
            text = node.dtype.kind in "SO" and node.ndim == 1 and "ref" not in (node.dtype.metadata or {})
            if node.dtype.kind in "biuf" or node.dtype.names or text:
                variables[path] = Variable(node.shape, node.dtype, lambda: _filled(node))

    visit("", root)
    root.visititems(visit)
    return variables


def read(file: Path, request: Request) -> list[Table]:
    h5py = library("h5py", "hdf5", file)
    with parsing(file, "an HDF5 file"), h5py.File(file, "r", locking=False) as root:
        return assemble(file, _variables(root), request)
