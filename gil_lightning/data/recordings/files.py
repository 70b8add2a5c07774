"""Which files `data.path` means, and how large they may be."""

import glob
import re
from pathlib import Path

from gil_lightning.data.recordings.table import Account, shown
from gil_lightning.errors import UserError

MAX_BYTES = 512 * 2**20  # of all files together, and of what an .npz expands to
ARRAY_SUFFIXES = (".npy", ".npz")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".xy", *ARRAY_SUFFIXES)
_NOT_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|copying|notice|changelog|citation)(?![a-z])", re.I)


def natural_order(name: object) -> tuple[list[str | int], str]:
    """trial2 before trial10."""
    parts = re.split(r"([0-9]{1,30})", str(name).casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], str(name)


def check_size(what: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{what} holds {size / 2**20:,.0f} MiB, over the limit of {MAX_BYTES // 2**20} MiB: "
            "save a part of it, or fewer samples a second."
        )


def find_files(pattern: str, account: Account) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_file():
        files = [path]
    elif path.exists() and not path.is_dir():
        raise UserError(f"{pattern} is not a regular file: save the recording to one first.")
    else:
        found = list(path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True)))
        if not found and not path.is_dir():
            raise UserError(f"No file or folder matches data.path={pattern}.")
        suffixes = SUFFIXES if path.is_dir() else (*SUFFIXES, path.suffix.lower() or ".csv")
        found.sort(key=natural_order)
        files = [f for f in found if f.is_file() and f.suffix.lower() in suffixes]
        files = [f for f in files if not _NOT_DATA.match(f.name)]
        if not files:
            raise UserError(f"{pattern} holds no recordings: looked for {', '.join(SUFFIXES)} files.")
        account.note(f"Files read: {_some(files)}.")
        if others := sorted(set(found) - set(files), key=natural_order):
            account.note(f"Passed over: {_some(others)}.")
    check_size(pattern, sum(file.stat().st_size for file in files))
    return files


def _some(files: list[Path]) -> str:
    more = f" and {len(files) - 5:,} more" if len(files) > 5 else ""
    return ", ".join(shown(file.name) for file in files[:5]) + more
