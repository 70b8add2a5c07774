"""A digest of an object and of the user's code that it reaches, with the values which that code names."""

import hashlib
import io
import sys
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
from torch import Tensor, nn

TRUSTED = {"gil_lightning", "torch", "numpy", *sys.stdlib_module_names}  # whose globals do not change


class Signature(NamedTuple):
    digest: object  # for what cannot be pickled, an object that equals no other
    has_foreign_code: bool  # from outside TRUSTED


def _is_users(module: str | None) -> bool:
    """Whether the module of that name is neither trusted nor installed."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package not in TRUSTED and "-packages" not in file


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _contents(code: FunctionType | type | ModuleType) -> list[Any]:
    """What a function, class or module holds or names."""
    if not isinstance(code, FunctionType):
        held = {
            name: value
            for name, value in vars(code).items()
            if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        return [held, getattr(code, "__bases__", ())]
    names = list(_names(code.__code__)) if _is_users(code.__globals__.get("__name__")) else []
    named = {name: code.__globals__[name] for name in names if name in code.__globals__}
    imported = [sys.modules[name] for name in names if name in sys.modules and _is_users(name)]
    return [
        code.__code__,
        code.__defaults__,
        code.__kwdefaults__,
        code.__closure__,
        vars(code),
        named,
        imported,
    ]


class _Pickler(cloudpickle.Pickler):
    """Writes the user's functions, classes and modules by content. Its pickles are never loaded."""

    shapes: Mapping[int, Any] | None
    has_foreign_code = False

    def persistent_id(self, value: Any) -> Any:
        """Strings are written inline, or the pickle would tell whether equal ones are one object."""
        return value.encode(errors="replace") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            if self.shapes is None or id(value) in self.shapes or not value.is_leaf:
                content = (self.shapes or {}).get(id(value), tuple(value.shape))
            else:
                content = tuple(value.shape), value.numpy(force=True).tobytes()
            return tuple, ([content, str(value.dtype), value.requires_grad],)
        if isinstance(value, nn.Module):  # some refuse to be pickled
            held = {name: x for name, x in vars(value).items() if not isinstance(x, dict | set) or x}
            return tuple, ([type(value)],), held
        if isinstance(value, FunctionType | type | ModuleType):
            module = value.__name__ if isinstance(value, ModuleType) else value.__module__
            self.has_foreign_code |= (module or "").partition(".")[0] not in TRUSTED
            if _is_users(module):
                return tuple, ([value.__name__],), _contents(value)
        if isinstance(value, cached_property):
            return tuple, ([value.func],)
        return (tuple, ()) if isinstance(value, weakref.ref) else super().reducer_override(value)


def signature(value: Any, shapes: Mapping[int, Any] | None) -> Signature:
    """The digest of `value`. Tensors count by their entry in `shapes` if any, else by their values.

    With None for `shapes`, no tensor's values count.
    """
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.shapes = shapes
    try:
        pickler.dump(value)
    except Exception:  # from a user's objects
        return Signature(object(), True)
    return Signature(hashlib.sha256(buffer.getvalue()).digest(), pickler.has_foreign_code)
