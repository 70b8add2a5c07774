"""One run's folder."""

import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gil_lightning import __version__
from gil_lightning.config import RunConfig, parse_run
from gil_lightning.config.revisions import REVISIONS
from gil_lightning.store.files import Write, write_atomically
from gil_lightning.store.migrations import migrated
from gil_lightning.store.result import FORMAT, Result, strict
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import digest_of

LOADER, DUMPER = getattr(yaml, "CSafeLoader", yaml.SafeLoader), getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class DamagedFile(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is truncated or damaged.")


def check_format(found: Any, path: Path) -> None:
    if not isinstance(found, int):
        raise DamagedFile(path)
    if found > FORMAT:
        raise UserError(
            f"{path} has format {found}, and gil_lightning {__version__} reads up to format {FORMAT}. "
            "Upgrade gil_lightning, or choose another study. Nothing was changed."
        )


def check_archive(path: Path, content: bytes) -> None:
    """Raises DamagedFile unless the content is an intact zip file, as checkpoints and .npz files are."""
    try:
        is_whole = zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # what a damaged archive raises is no short list
        is_whole = False
    if not is_whole:
        raise DamagedFile(path)


@lru_cache(maxsize=200_000)
def _parsed_result(content: bytes, _revisions: object) -> tuple[Any, Result | None]:
    """The format and the result, each None if it cannot be read. A config is parsed against `_revisions`.

    Cached, since one command reads each result several times.
    """
    found = None
    try:
        found = (stored := json.loads(content))["format"]
        return found, Result.from_dict(stored | {"config": migrated(stored["config"], found)})
    except (UserError, AttributeError, KeyError, TypeError, ValueError):
        return found, None


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of one run."""

    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    @property
    def has_result(self) -> bool:
        return (self.path / "result.json").exists()

    @property
    def source(self) -> Path:
        """A copy of the Python files of a user's model."""
        return self.path / "source"

    def write_config(self, run: RunConfig) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        text = yaml.dump(strict({"format": FORMAT} | run.as_dict()), Dumper=DUMPER, sort_keys=False)
        write_atomically(self.path / "config.yaml", text, durable=False)
        if digest_of(sources := run.model.sources()) == run.model.digest:
            for place, source in sources.items():
                (self.source / place).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self.source / place, source, durable=False)

    def read_config(self) -> RunConfig:
        path = self.path / "config.yaml"
        try:
            values = yaml.load(path.read_bytes(), LOADER)
            found = values.pop("format")
        except (yaml.YAMLError, AttributeError, KeyError, TypeError, FileNotFoundError):
            raise DamagedFile(path) from None
        check_format(found, path)
        try:
            return parse_run(migrated(values, found))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise DamagedFile(path) from None

    def write_result(self, result: Result) -> None:
        """Writes result.json, which marks the run as finished. Call it last."""
        text = json.dumps(result.as_dict(), indent=1, allow_nan=False)
        write_atomically(self.path / "result.json", text + "\n")

    def set_aside(self) -> None:
        """Renames the checkpoint and the result to *.outdated, so that the run trains afresh."""
        for path in (self.checkpoint, self.path / "result.json"):
            with suppress(FileNotFoundError):
                path.replace(path.with_name(f"{path.name}.outdated"))

    def forget_result(self) -> None:
        (self.path / "result.json").unlink(missing_ok=True)

    def read_result(self) -> Result | None:
        """The stored result, or None if the run has not finished."""
        path = self.path / "result.json"
        try:
            found, result = _parsed_result(path.read_bytes(), tuple(REVISIONS.items()))
        except FileNotFoundError:
            return None
        check_format(found, path)
        if result is None:
            raise DamagedFile(path)
        return result

    def write_arrays(self, name: str, arrays: dict[str, Any], write: Write = write_atomically) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        write(self.path / f"{name}.npz", buffer.getvalue())

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        path = self.path / f"{name}.npz"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except (ValueError, EOFError, zipfile.BadZipFile, FileNotFoundError):
            raise DamagedFile(path) from None
