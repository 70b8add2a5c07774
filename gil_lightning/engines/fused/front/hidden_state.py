"""What a model remembers in Python from one call to the next, which compiled code would not."""

import pickle
import random
import sys
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gil_lightning.engines.fused.front.proxies import Untraceable, has_proxies
from gil_lightning.engines.fused.front.signature import signature

PLAIN = (bool, int, float, str, type(None), np.number)


def _code_digest(code: Any) -> bytes | None:
    digest = signature(code, {}).digest
    return digest if isinstance(digest, bytes) else None


def _digest(value: Any, depth: int = 0) -> Any:
    if isinstance(value, PLAIN):
        return repr(value)
    if isinstance(value, nn.Parameter):  # as in the lists of nn.GRU. Weights are watched apart
        return None
    if isinstance(value, Tensor):
        if has_proxies(value):
            return "traced"
        return hash(value.detach().to_dense().resolve_conj().numpy().tobytes())
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if isinstance(value, torch.Generator):
        return _digest(value.get_state())
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return hash(repr(value.__reduce__()[2] or value.bit_generator.state))  # type: ignore[union-attr]
    if isinstance(value, FunctionType):
        return _code_digest(value)
    if depth > 3 or isinstance(value, nn.Module | ModuleType | type):
        return None
    if isinstance(value, list | tuple | deque | set):
        return tuple(_digest(each, depth + 1) for each in value)
    held = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    if held is None:
        return repr(value) if isinstance(value, Iterator) else None
    return tuple(_digest(each, depth + 1) for each in held.values())


def snapshot(model: nn.Module, ignored: Collection[str] = ()) -> dict[str, Any]:
    """Digests, by name, of the model's attributes and buffers and of the variables that its code names."""
    found: dict[str, Any] = {}
    for path, module in model.named_modules():
        names = {name: value for name, value in vars(module).items() if name not in vars(_BARE)}
        names |= {"training": module.training, **dict(module.named_buffers(recurse=False))}
        found |= {f"{path}.{name}": _digest(value) for name, value in names.items()}
    for kind in {type(module) for module in model.modules()}:
        if not kind.__module__.startswith(("torch.", "gil_lightning.")):
            for scope in (vars(kind), getattr(sys.modules.get(kind.__module__), "__dict__", {})):
                plain = {name: value for name, value in scope.items() if isinstance(value, PLAIN)}
                found |= {name: repr(value) for name, value in plain.items() if not name.startswith("__")}
    found["a global or class variable"] = _code_digest([type(module) for module in model.modules()])
    return {name: value for name, value in found.items() if name.lstrip(".") not in ignored}


_BARE = nn.Module()


def changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """The names that differ between two snapshots."""
    return [name.removeprefix("network.") for name, value in after.items() if before.get(name, ...) != value]


@contextmanager
def no_python_randomness() -> Iterator[None]:
    """Refuses code that draws from the global generator of Python or NumPy, and restores both."""
    before = random.getstate(), pickle.dumps(numpy := np.random.get_state())
    try:
        yield
        if (random.getstate(), pickle.dumps(np.random.get_state())) != before:
            raise Untraceable("draws random numbers from Python or NumPy")
    finally:
        random.setstate(before[0])
        np.random.set_state(numpy)
