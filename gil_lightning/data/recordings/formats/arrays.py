"""NumPy files as Tables. Nothing is ever unpickled."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from gil_lightning.data.recordings.files import natural_order
from gil_lightning.data.recordings.formats import tabulate
from gil_lightning.data.recordings.formats.assemble import assemble
from gil_lightning.data.recordings.formats.request import Request
from gil_lightning.data.recordings.formats.variables import Variable, stated_steps
from gil_lightning.data.recordings.names import role
from gil_lightning.data.recordings.table import Table, shown
from gil_lightning.utils.errors import UserError

_DAMAGED = (ValueError, EOFError, MemoryError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


def _load(file: Path) -> dict[str, np.ndarray]:
    try:
        with file.open("rb") as stream:
            loaded = np.load(stream, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"": loaded}
            return {key: np.asarray(loaded[key]) for key in sorted(loaded, key=natural_order)}
    except _DAMAGED:
        raise UserError(
            f"{file} is damaged or truncated, or holds Python objects, which are never loaded. Save "
            "plain arrays with numpy.save, or several with numpy.savez(file, *recordings)."
        ) from None


def read(file: Path, request: Request) -> list[Table]:
    arrays, config, remarks = _load(file), request.config, request.remarks
    if "" in arrays:
        return [tabulate.of_array(str(file), arrays[""], config, remarks)]
    variables = {key: Variable.of(array) for key, array in arrays.items()}
    if config.variable:
        return assemble(file, variables, request)
    if single := [key for key, array in arrays.items() if array.size <= 1]:
        remarks.note(f"Single values passed over: {shown(', '.join(single), 80)}.")
    arrays = {key: array for key, array in arrays.items() if key not in single}
    aligned = len({len(a) for a in arrays.values()}) == 1 and all(a.ndim < 3 for a in arrays.values())
    named = [key for key, array in arrays.items() if role(key) and array.size == len(array)]
    clocks = [key for key in arrays if role(key) == "time" or (role(key) == "frame" and key in named)]
    if not arrays or (clocks and not (aligned and named)):
        return assemble(file, variables, request)
    remarks.note(f"Arrays read: {shown(', '.join(arrays), 80)}; data.variable chooses among them.")
    step = stated_steps(variables).get("")
    if aligned and named:
        return [replace(tabulate.of_columns(str(file), arrays), step=step)]
    return [
        replace(tabulate.of_array(f"{file}[{shown(key)}]", array, config, remarks), key=shown(key), step=step)
        for key, array in arrays.items()
    ]
