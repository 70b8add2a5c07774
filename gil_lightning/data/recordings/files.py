"""Which files `data.path` means, and how large they may be."""

import glob
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from gil_lightning.data.recordings.table import Remarks, some
from gil_lightning.utils.errors import UserError

MAX_BYTES = 512 * 2**20  # of all files together, on disk and once unpacked
_FORMATS = {
    "numpy": (".npy", ".npz"),
    "matlab": (".mat",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".nwb", ".nc"),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm"),
}
PLAIN = (".csv", ".tsv", ".txt", ".dat", ".tab", ".xy", *_FORMATS["numpy"])
# Beside plain files these are mostly notes or results, so a folder is searched for them only if it has none.
OTHERS = (
    ".trc",
    ".mot",
    ".sto",
    *(s for kind, suffixes in _FORMATS.items() if kind != "numpy" for s in suffixes),
)
_STAND_INS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data itself. Run git lfs pull",
    rb"(/|[./]*\.git/)annex/objects/": "a git-annex pointer, not the data itself. Run git annex get",
    rb"\s*<(!doctype html|html)": "a web page, not the data itself. Download the raw file",
}
_NOT_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|copying|notice|changelog|citation)(?![a-z])", re.I)


def natural_order(name: object) -> tuple[list[str | int], str]:
    """A sort key that puts trial2 before trial10."""
    parts = re.split(r"([0-9]{1,30})", str(name).casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], str(name)


def format_of(file: Path) -> str:
    kind = next((kind for kind, suffixes in _FORMATS.items() if file.suffix.lower() in suffixes), "text")
    with file.open("rb") as stream:
        start = stream.read(512)
    for pattern, what in _STAND_INS.items():
        if re.match(pattern, start, re.I):
            raise UserError(f"{file} is {what}.")
    if kind in ("text", "numpy"):
        return kind
    if start.startswith(b"CDF"):
        return "netcdf"
    return kind if b"\0" in start or len(start) < 20 else "text"  # as from MATLAB's save -ascii


def check_size(pattern: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{pattern} holds {size / 2**20:,.0f} MiB of data, over the limit of {MAX_BYTES // 2**20} MiB: "
            "save a part of it, or fewer samples a second."
        )


def _size(file: Path) -> int:
    if file.suffix.lower() in _FORMATS["numpy"] + _FORMATS["workbook"]:
        with suppress(zipfile.BadZipFile, NotImplementedError), zipfile.ZipFile(file) as archive:
            return max(file.stat().st_size, sum(member.file_size for member in archive.infolist()))
    return file.stat().st_size


def find_files(pattern: str, remarks: Remarks) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_file():
        files = [path]
    elif path.exists() and not path.is_dir():
        raise UserError(f"{pattern} is not a regular file: save the recording to one first.")
    else:
        found = list(path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True)))
        if not found and not path.is_dir():
            raise UserError(f"No file or folder matches data.path={pattern}.")
        found.sort(key=natural_order)
        usable = [f for f in found if f.is_file() and not _NOT_DATA.match(f.name)]
        plain = PLAIN if path.is_dir() else (*PLAIN, path.suffix.lower() or ".csv")
        others = [f for f in usable if f.suffix.lower() in OTHERS and f.suffix.lower() not in plain]
        files = [f for f in usable if f.suffix.lower() in plain] or others
        if not files:
            raise UserError(f"{pattern} holds no recordings: looked for {', '.join(PLAIN + OTHERS)} files.")
        remarks.note(f"Files read: {_some(files)}.")
        if others and files != others:
            remarks.warn(
                f"Not read: {_some(others)}. A glob such as *{others[0].suffix} in data.path reads them."
            )
        if passed := sorted(set(found) - set(files) - set(others), key=natural_order):
            remarks.note(f"Passed over: {_some(passed)}.")
    check_size(pattern, sum(map(_size, files)))
    return files


def _some(files: list[Path]) -> str:
    return some((file.name for file in files), 5)
