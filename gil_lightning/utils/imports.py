"""Which of a user's Python files a module depends on, found without running them."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# Functions of importlib, runpy, pkgutil, pydoc and Hydra that run a module which an argument names.
LOADERS = {
    *("__import__", "import_module", "spec_from_file_location", "SourceFileLoader", "exec"),
    *("run_module", "run_path", "resolve_name", "locate", "get_class", "get_method", "instantiate"),
}


@dataclass(frozen=True)
class Source:
    """A Python file."""

    root: Path  # the folder that it is imported from
    place: Path  # within that folder

    @property
    def is_library(self) -> bool:
        is_installed = self.root.name in ("site-packages", "dist-packages")
        return is_installed or self.root == STANDARD_LIBRARY or self.place.parts[0] == "gil_lightning"


def locate(module: str, folder: Path | None = None) -> list[Source]:
    """The files that importing `module` runs: its own, then each package's `__init__.py`.

    It is sought in `folder`, or else wherever Python would. Empty if there is no such module.
    """
    first, *rest = parts = module.split(".")
    if not all(parts):
        return []
    finders, path = ([PathFinder], [str(folder)]) if folder else (sys.meta_path, None)
    specs = [next(filter(None, (finder.find_spec(first, path) for finder in finders)), None)]
    for part in rest:
        within = specs[-1].submodule_search_locations if specs[-1] else None
        specs.append(PathFinder.find_spec(part, list(within or [])))
    found = []
    for depth, spec in enumerate(specs if specs[-1] else []):
        if spec and spec.has_location and (file := Path(str(spec.origin))).is_file():
            root = file.parents[depth + (file.name == "__init__.py")]
            found.append(Source(root, file.relative_to(root)))
    return found[::-1]


def with_imports(own: list[Source], arguments: tuple[str, ...], has_run: bool) -> dict[Source, bytes]:
    """The contents of `own` and of all that they import, directly or not, apart from other libraries.

    Unless they have run, and so made their changes to `sys.path`, the answer is not remembered.
    """
    sources, contents, imported_by = list(own), {}, _imported_by if has_run else _imported_by.__wrapped__
    for source in sources:  # grows as imports are found
        contents[source] = (source.root / source.place).read_bytes().replace(b"\r\n", b"\n")
        for other in imported_by(source, contents[source], arguments) if source.place.suffix == ".py" else ():
            is_own = not other.is_library or other.place.parts[0] == own[0].place.parts[0]
            if is_own and other not in sources and (other.root / other.place).is_file():
                sources.append(other)
    return contents


@cache  # also so that the answer stays the same when a function of the file later changes sys.path
def _imported_by(source: Source, content: bytes, arguments: tuple[str, ...]) -> list[Source]:
    """What a file imports, at its top or in a function.

    If it computes a module's name, that is each file that it could mean: any that one of its texts or
    `arguments` names, and those beside it. If it changes `sys.path`, the folders that it names are searched.
    """
    file = source.root / source.place
    nodes = list(ast.walk(ast.parse(content, str(file))))
    modules = [name for node in nodes for name in _named_in(node, source.place.parts)]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    texts = [text for text in (*texts, *arguments) if text.isprintable() and 0 < len(text) < 256]
    paths = [Path(os.path.abspath(base / text)) for text in texts for base in (*file.parents[:2], Path())]
    changes_path = any(isinstance(node, ast.Attribute) and ast.unparse(node) == "sys.path" for node in nodes)
    folders = [*file.parents[:2], *filter(os.path.isdir, paths)] if changes_path else []
    files = []
    if any(_is_computed_import(node) for node in nodes):
        dotted = [text.replace(":", ".").strip(".") for text in texts]
        modules += [name for text in dotted for name in (text, text.rpartition(".")[0])]
        files = [Source(p.parent, Path(p.name)) for p in paths if p.suffix == ".py" and os.path.isfile(p)]
        nearby = _python_files(file.parent, {text.replace("/", ".").partition(".")[0] for text in dotted})
        files += [Source(source.root, each.relative_to(source.root)) for each in nearby]
    for module in modules:
        places = (locate(module, folder) for folder in (source.root, None, *folders))
        files += next(filter(None, places), [])
    return files


def _loader(node: ast.AST) -> str | None:
    """The name of the function of `LOADERS` that the node calls, if any."""
    name = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None
    return name if name in LOADERS else None


def _literal_import(node: ast.AST) -> str | None:
    """The "name" of `import_module("name")`."""
    match node:
        case ast.Call(args=[ast.Constant(str(name))], keywords=[]) if _loader(node) in (
            "import_module",
            "__import__",
        ):
            return name
    return None


def _is_computed_import(node: ast.AST) -> bool:
    return _loader(node) is not None and _literal_import(node) is None


def _named_in(node: ast.AST, place: tuple[str, ...]) -> Iterator[str]:
    """The modules that one statement or call may import."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        package = [*(place[: -node.level] if node.level else ()), *([node.module] if node.module else [])]
        yield ".".join(package)
        yield from (".".join([*package, alias.name]) for alias in node.names)
    elif name := _literal_import(node):
        yield name


def _python_files(folder: Path, named: set[str]) -> Iterator[Path]:
    """Those in `folder`, in its packages, and in its subfolders that are `named`."""
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py":
            yield path
        elif path.is_dir() and (path.name in named or (path / "__init__.py").is_file()):
            yield from _python_files(path, named)
