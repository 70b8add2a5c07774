"""Giving a class or function that exists only in this process a dotted name that workers can import.

The object is pickled into a small module. That module is named by the object's fingerprint, so the same
definition has the same name in a later process, and an edited one has another.
"""

import dis
import hashlib
import importlib
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from gil_lightning.utils.errors import UserError, describe
from gil_lightning.utils.user_code import is_installed, source_digest

PREFIX = "gil_object_"
# What Python adds to a class by itself, at any time, or from where in its file the class stands.
INCIDENTAL = {"__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__firstlineno__", "__module__"}


class CopyOf:
    """Stands for an instance where a class is expected: each call returns a new copy, with these settings."""

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def __call__(self, *_: Any, **settings: Any) -> Any:
        return deepcopy(self.instance).set_params(**settings) if settings else deepcopy(self.instance)


def dotted_name(target: Callable[..., Any], folder: Path, label: str) -> str:
    """A `_target_` for it. Unless it lies in a file of the user's, its module is written into `folder`."""
    if _is_importable(target) and "." not in target.__qualname__ and not is_installed(target.__module__):
        return f"{target.__module__}.{target.__qualname__}"
    try:
        content, module = cloudpickle.dumps(target), PREFIX + fingerprint(target)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{label} cannot be sent to the workers: {describe(error)}") from None
    name, file = _name_of(target), folder / f"{module}.py"
    if not file.exists():  # pickles of one definition differ, and a run's identity holds this file's digest
        folder.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".part").write_text(
            f"import pickle\n\n{name} = pickle.loads({content!r})\n", "utf-8"
        )
        file.with_suffix(".part").replace(file)
        importlib.invalidate_caches()
    _register(module, name, target)
    return f"{module}.{name}"


def is_defined_here(name: str | None) -> bool:
    """Whether this process holds the object that `dotted_name` gave this name. If so, `find` gets it."""
    module, _, attribute = (name or "").rpartition(".")
    if not module.startswith(PREFIX):
        return False
    for found in [] if module in sys.modules else list(vars(sys.modules["__main__"]).values()):
        for target in (one for one in (found, CopyOf(found)) if callable(one) and _name_of(one) == attribute):
            with suppress(Exception):  # a namesake that cannot be pickled is not the object
                if PREFIX + fingerprint(target) == module:
                    _register(module, attribute, target)
    return module in sys.modules


def fingerprint(target: Any) -> str:
    """A hash of its code, its settings and the globals that it uses. Line numbers and files play no part."""
    text = repr([sys.version_info[:2], *_parts(target, {})])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _name_of(target: Any) -> str:
    named = type(target.instance) if isinstance(target, CopyOf) else target
    name = getattr(named, "__name__", None)
    return name if isinstance(name, str) and name.isidentifier() else "target"


def _register(module: str, name: str, target: Any) -> None:
    setattr(sys.modules.setdefault(module, types.ModuleType(module)), name, target)


def _is_importable(target: Any) -> bool:
    """Whether another process gets this very object by its module and name, as pickle would."""
    if not isinstance(target, type | types.FunctionType) or target.__module__ == "__main__":
        return False
    found: Any = sys.modules.get(target.__module__)
    if getattr(found, "__spec__", None) is None:
        return False
    for part in target.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is target


def _module(name: str) -> str:
    """A library counts by its name, and a file of the user's by its source too."""
    is_library = name.partition(".")[0] in {"gil_lightning", *sys.stdlib_module_names} or is_installed(name)
    return name if is_library else f"{name} {source_digest('A module', f'{name}.*')}"


def _parts(value: Any, seen: dict[int, tuple[int, Any]]) -> Iterator[Any]:
    """Plain values that describe it, and are the same in every process."""
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        yield value
    elif isinstance(value, types.ModuleType):
        yield _module(value.__name__)
    elif _is_importable(value):
        yield _module(value.__module__), value.__qualname__
    elif type(value) in (set, frozenset):
        yield sorted(repr([*_parts(item, dict(seen))]) for item in value)
    elif type(value) is tuple:
        yield [[*_parts(item, seen)] for item in value]
    elif id(value) in seen:
        yield "again", seen[id(value)][0]
    else:
        seen[id(value)] = len(seen), value  # held, so that no other object gets its id
        yield from _parts(_contents(value), seen)


def _contents(value: Any) -> Any:
    if isinstance(value, types.CodeType):
        arguments = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_varnames
        return value.co_code, value.co_consts, value.co_names, arguments
    if isinstance(value, types.FunctionType):
        used = {
            name: value.__globals__[name] for name in _globals(value.__code__) if name in value.__globals__
        }
        return value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, used
    if isinstance(value, type):
        return value.__name__, value.__bases__, {k: v for k, v in vars(value).items() if k not in INCIDENTAL}
    if type(value) in (list, dict):
        return tuple(value.items() if isinstance(value, dict) else value)
    if hasattr(value, "detach") and hasattr(value, "numpy"):  # a tensor, whose pickle holds an address
        return np.asarray(value.detach().cpu().tolist()), str(value.dtype), value.requires_grad
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):  # a global's name
        return reduced
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced)


def _globals(code: types.CodeType) -> list[str]:
    """The global names that this code, or code within it, reads."""
    names = [one.argval for one in dis.get_instructions(code) if one.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return names + [name for c in code.co_consts if isinstance(c, types.CodeType) for name in _globals(c)]
