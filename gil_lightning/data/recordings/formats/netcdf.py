"""Classic netCDF files. Those of netCDF-4 are HDF5."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gil_lightning.data.recordings.formats.assemble import assemble
from gil_lightning.data.recordings.formats.request import Request, parsing
from gil_lightning.data.recordings.formats.variables import Variable
from gil_lightning.data.recordings.table import Table


def _values(variable: Any) -> np.ndarray:
    return np.ma.filled(variable[...].astype(np.float64), np.nan)


def read(file: Path, request: Request) -> list[Table]:
    from scipy.io import netcdf_file  # which takes long to import

    with parsing(file, "a netCDF file"), netcdf_file(file, mmap=False, maskandscale=True) as source:
        variables = {
            name: Variable(variable.shape, np.dtype(np.float64), partial(_values, variable))
            for name, variable in source.variables.items()
            if variable.typecode() != "c"
        }
        return assemble(file, variables, request)
