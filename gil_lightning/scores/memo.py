"""Remembering what a pure function gave for equal arrays. The runs of a seed are scored on the same data."""

import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def _key(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
    return tuple(map(_key, value)) if isinstance(value, list) else value


def memoised(size: int) -> Callable[[Function], Function]:
    """As `functools.lru_cache`, for a function whose arguments may be arrays and lists of them."""

    def decorate(function: Function) -> Any:
        known: dict[object, Any] = {}  # the latest used last

        @wraps(function)
        def remembered(*arguments: Any) -> Any:
            key = _key(list(arguments))
            known[key] = found = known.pop(key) if key in known else function(*arguments)
            if len(known) > size:
                del known[next(iter(known))]
            return found

        return remembered

    return decorate
