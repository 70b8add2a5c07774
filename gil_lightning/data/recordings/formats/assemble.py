"""The chosen arrays of a file as Tables: turned so that points come first, and joined with their times."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gil_lightning.data.recordings.axes import arranged
from gil_lightning.data.recordings.files import check_size
from gil_lightning.data.recordings.formats import tabulate
from gil_lightning.data.recordings.formats.request import Request
from gil_lightning.data.recordings.formats.variables import Variables, choose, is_clock, leaf, stated_steps
from gil_lightning.data.recordings.names import role
from gil_lightning.data.recordings.table import Table, hint, shown, some
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_COORDINATES


def _with_clocks(variables: Variables, paths: list[str], request: Request) -> list[list[str]]:
    """Adds the times that lie beside each array, unless the recordings were stretched to one length."""
    clocks: dict[str, list[str]] = {}
    for path in (path for path, v in variables.items() if is_clock(path) and v.is_vector and v.size > 2):
        clocks.setdefault(path.rpartition("/")[0], []).append(path)
    beside = []
    for path in paths:
        near = clocks.get(path.rpartition("/")[0], []) or clocks.get("", [])
        near = [c for c in near if c != path and variables[c].size in variables[path].shape]
        if not near or variables[path].dtype.names or request.config.time == "none":
            return [paths]
        beside.append(near[0])
    if len(set(beside)) > 1 and len({variables[c].size for c in beside}) == 1:
        check_size(request.config.path, 8 * variables[beside[0]].size * len(beside))
        steps = np.diff(
            [variables[c].load().ravel() for c in beside if variables[c].dtype.kind in "iuf"]
            or [np.arange(2)]
        )
        usual = steps.mean(axis=1)
        if (np.ptp(steps, axis=1) <= 0.05 * usual).all() and usual.max() > 1.01 * usual.min():
            request.remarks.note(
                f"The recordings have equally many points, at time steps from {usual.min():.4g} to "
                f"{usual.max():.4g}, and are taken point by point. List their times in data.variable as "
                "well to put them on one time step."
            )
            return [paths]
    return [paths, beside]


def _turned(array: np.ndarray, length: int | None, member: bool) -> np.ndarray:
    """The array with a point in each row. MATLAB's users often keep one in each column."""
    if array.ndim != 2 or array.dtype.names:
        return array
    rows, columns = array.shape
    if 1 in array.shape:
        return array.ravel()
    if length is not None and length in array.shape:
        return array if rows == length else array.T
    wide = rows <= 3 < columns or (member and rows <= MAX_COORDINATES < columns)
    return array.T if wide else array


def _names(paths: list[str], member: bool, lone: bool) -> list[str]:
    """The arrays' column names. A `lone` array holds coordinates whatever it is called."""
    names = [leaf(path) for path in paths]
    names = [name.rstrip("0123456789_") or name for name in names] if member else names
    if lone and role(names[0]) not in (None, "axis"):
        names[0] = "x"
    return names if len(set(names)) == len(names) else [path.replace("/", " ") for path in paths]


def _table(source: str, arrays: dict[str, np.ndarray], member: bool, lone: bool, request: Request) -> Table:
    axes, remarks = request.config.axes, request.remarks
    if len(arrays) == 1:
        [array] = arrays.values()
        return tabulate.of_array(
            source, array if axes else _turned(array, None, member), request.config, remarks
        )
    length = next((a.size for a in arrays.values() if a.size in a.shape and a.ndim <= 2), None)
    turned = [
        arranged(source, a, axes, remarks, chosen=not lone)
        if a.ndim > 2 or (axes and a.size not in a.shape and a.ndim == len(axes))
        else _turned(a, length, member)
        for a in arrays.values()
    ]
    columns = dict(zip(_names(list(arrays), member, lone), turned, strict=True))
    stack = next((array.shape[:2] for array in columns.values() if array.ndim == 3), None)
    if stack:
        columns = {
            name: a if a.ndim == 3 else a[:, :, None] if a.shape == stack else a.reshape(1, len(a), -1)
            for name, a in columns.items()
        }
    lengths = {a.shape[1] if stack else len(a) for a in columns.values()}
    if len(lengths) > 1 or (stack and {len(a) for a in columns.values()} - {1, stack[0]}):
        shapes = ", ".join(f"{shown(path)} {array.shape}" for path, array in arrays.items())
        raise UserError(f"{source}: these are not equally long: {shapes}. Check data.variable and data.axes.")
    if stack and any(array.dtype.kind not in "biuf" for array in columns.values()):
        raise UserError(f"{source}: only numbers can go with a 3-D array. Check data.variable.")
    return tabulate.of_stacks(source, columns) if stack else tabulate.of_columns(source, columns)


def _keys(paths: list[str]) -> list[str]:
    """What tells each path from the others."""
    parts = [path.split("/") for path in paths]
    common = {i for i in range(min(map(len, parts))) if len({own[i] for own in parts}) == 1}
    return ["/".join(part for i, part in enumerate(own) if i not in common) for own in parts]


def _groups(path: str) -> list[str]:
    """The path itself and the groups above it, the nearest first."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts), -1, -1)]


def assemble(file: Path, variables: Variables, request: Request) -> list[Table]:
    wanted = request.config.variable
    chosen = choose(file, variables, wanted)
    if lone := len(chosen) == 1:
        chosen = _with_clocks(variables, chosen[0], request)
    members = max(chosen, key=len)
    if any(len(paths) not in (1, len(members)) for paths in chosen):
        counts = ", ".join(f"{len(paths):,} like {shown(paths[0])}" for paths in chosen)
        raise UserError(
            f"{file}: {hint('variable', wanted or ())} picks unequal numbers of arrays: {counts}."
        )
    used = list(dict.fromkeys(path for paths in chosen for path in paths))
    request.unpack(sum(max(8, variables[path].dtype.itemsize) * variables[path].size for path in used))
    request.remarks.note(f"Arrays read: {some(used, 5)}.")
    loaded = {path: variables[path].load() for path in used}
    timed = any(is_clock(path) and v.size > 2 for path, v in variables.items())
    steps = {} if timed else stated_steps(variables)
    tables = []
    for index, (member, key) in enumerate(zip(members, _keys(members), strict=True)):
        arrays = {path: loaded[path] for path in (paths[index % len(paths)] for paths in chosen)}
        source = f"{file}[{shown(member, 80)}]" if len(members) > 1 or len(arrays) == 1 else str(file)
        tables.append(
            replace(
                _table(source, arrays, len(members) > 1, lone, request),
                key=key,
                step=next((steps[group] for group in _groups(member) if group in steps), None),
                picked=lone or len(wanted or ()) > 1,
            )
        )
    return tables
