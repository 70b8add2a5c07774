"""Each kind of file as Tables. A library that is an optional extra is imported only when a file needs it."""

from pathlib import Path

from gil_lightning.data.recordings.files import format_of
from gil_lightning.data.recordings.formats import arrays, hdf5, matlab, netcdf, parquet, text, workbook
from gil_lightning.data.recordings.formats.request import Request
from gil_lightning.data.recordings.table import Table

_READERS = {
    "text": text.read,
    "numpy": arrays.read,
    "matlab": matlab.read,
    "hdf5": hdf5.read,
    "netcdf": netcdf.read,
    "parquet": parquet.read,
    "workbook": workbook.read,
}


def read_tables(file: Path, request: Request) -> list[Table]:
    return _READERS[format_of(file)](file, request)
