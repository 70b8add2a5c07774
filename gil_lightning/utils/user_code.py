"""Finding a user's function or class, and telling when its source has changed."""

import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from gil_lightning.utils import exiting
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.imports import locate, with_imports


def search_in(folders: Iterable[str | Path]) -> None:
    """Makes the Python files in `folders` importable, as `--config-dir` does."""
    for folder in folders:
        if (path := str(Path(folder).resolve())) not in sys.path:
            sys.path.insert(0, path)


@contextmanager
def blamed_on(setting: str) -> Iterator[None]:
    """Turns what a user's code raises into a message that says where."""
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
        places = [f" ({f.filename}, line {f.lineno})" for f in frames if not f.filename.startswith(ours)]
        raise UserError(f"{setting} raised {type(error).__name__}: {error}{''.join(places[-1:])}") from error


def _missing(key: str, name: str) -> UserError:
    return UserError(
        f"{key}={name} was not found: use FILE.NAME, for a Python file in the folder given as --config-dir."
    )


def _imported(key: str, name: str) -> ModuleType:
    module = name.rpartition(".")[0]
    if module not in sys.modules and not module.startswith("gil_lightning.") and not locate(module):
        raise _missing(key, name)
    if not module.startswith("gil_lightning."):
        exiting.in_full()
    with blamed_on(f"{key}={name}"):
        return importlib.import_module(module)


def find(key: str, name: str) -> Any:
    """The object that `name`, the value of the setting `key`, stands for."""
    module = _imported(key, name)
    with blamed_on(f"{key}={name}"):
        return getattr(module, name.rpartition(".")[2])


def is_installed(name: str) -> bool:
    """Whether a dotted name belongs to an installed library, and not to the user's own files."""
    return any(source.is_library for source in locate(name.partition(".")[0]))


def source_files(key: str, name: str, arguments: Iterable[str] = (), run: bool = True) -> dict[Path, bytes]:
    """The file that defines `name` and all the user's files that it imports, by their importable places.

    `arguments` are the texts among its settings, which may name a module that it imports.
    Without `run` the file is not imported, so those that it finds by a library's help may be missed.
    """
    module = name.rpartition(".")[0]
    if module.startswith("gil_lightning."):
        return {}
    if not (own := locate(module)):
        raise _missing(key, name)
    if run:
        _imported(key, name)  # first, since it may add folders to sys.path
    with blamed_on(f"{key}={name}"):
        return {source.place: text for source, text in with_imports(own, tuple(arguments), run).items()}


def digest_of(sources: Mapping[Path, bytes]) -> str | None:
    """A short hash of the files' contents, or None if there are none."""
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:16] if sources else None


def source_digest(key: str, name: str) -> str | None:
    return digest_of(source_files(key, name))
