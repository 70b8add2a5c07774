"""Finding a user's function or class, and telling when its source has changed."""

import ast
import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from gil_lightning.utils.errors import UserError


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


def _source_file(module: str, folders: list[str] | None) -> Path | None:
    """Where a module lies, without running it."""
    spec = None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders = list(spec.submodule_search_locations or [])
    return Path(spec.origin) if spec and spec.origin else None


def _missing(key: str, name: str) -> UserError:
    return UserError(
        f"{key}={name} was not found: use FILE.NAME, for a Python file in the folder given as --config-dir."
    )


def find(key: str, name: str) -> Any:
    """The object that `name`, the value of the setting `key`, stands for."""
    module, _, attribute = name.rpartition(".")
    if not module.startswith("gil_lightning.") and _source_file(module, None) is None:
        raise _missing(key, name)
    with blamed_on(f"{key}={name}"):
        return getattr(importlib.import_module(module), attribute)


def is_installed(name: str) -> bool:
    file = _source_file(name.partition(".")[0], None)
    return file is not None and file.is_relative_to(sys.prefix)


def source_files(key: str, name: str) -> dict[Path, bytes]:
    """The file that defines `name` and the files beside it that it imports, by their places in its folder."""
    module = name.rpartition(".")[0]
    if module.startswith("gil_lightning."):
        return {}
    if (first := _source_file(module, None)) is None:
        raise _missing(key, name)
    root = first.parents[module.count(".") + (first.name == "__init__.py")]
    files, sources = [first], {}
    for file in files:  # grows as imports are found
        source = sources[file.relative_to(root)] = file.read_bytes().replace(b"\r\n", b"\n")
        with blamed_on(f"{key}={name}"):
            imported = list(_imports(ast.parse(source, str(file)), file.relative_to(root).parts))
        for other in imported:
            installed = root.name.endswith("-packages") and other.split(".")[0] != module.split(".")[0]
            found = (
                None if installed or other.startswith("gil_lightning") else _source_file(other, [str(root)])
            )
            if found and found.suffix == ".py" and found not in files:
                files.append(found)
    return sources


def digest_of(sources: Mapping[Path, bytes]) -> str | None:
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:16] if sources else None


def source_digest(key: str, name: str) -> str | None:
    return digest_of(source_files(key, name))


def _imports(tree: ast.AST, place: tuple[str, ...]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = [*(place[: -node.level] if node.level else ()), *([node.module] if node.module else [])]
            yield ".".join(package)
            yield from (".".join([*package, alias.name]) for alias in node.names)
