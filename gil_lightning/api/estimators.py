"""A library's regressor as the settings that a YAML file would give it, so that its runs need no pickle."""

import sys
from contextlib import suppress
from inspect import signature
from typing import Any

import numpy as np

from gil_lightning.utils.user_code import is_installed

OUR_KEYS = {"name", "kind", "space", "module", "digest"}  # of a model's section


class _NotPlain(Exception):
    """A part of it has no spelling in YAML."""


def settings_of(regressor: Any) -> dict[str, Any] | None:
    """Its `_target_` and the arguments that differ from their defaults. None where those are not plain."""
    with suppress(_NotPlain):
        if not OUR_KEYS & (section := _estimator(regressor)).keys():
            return section
    return None


def _estimator(value: Any) -> dict[str, Any]:
    kind = type(value)
    if not (hasattr(value, "get_params") and kind.__module__ != "__main__" and is_installed(kind.__module__)):
        raise _NotPlain
    arguments = signature(kind).parameters
    changed = {
        key: _plain(given)
        for key, given in value.get_params(deep=False).items()
        if key not in arguments or repr(given) != repr(arguments[key].default)
    }
    return {"_target_": _public_name(kind), **changed}


def _public_name(kind: type) -> str:
    """The shortest dotted name that leads to the class."""
    parts = kind.__module__.split(".")
    for module in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
        if getattr(sys.modules.get(module), kind.__name__, None) is kind:
            return f"{module}.{kind.__name__}"
    raise _NotPlain


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float | None):
        return value
    if type(value) is list:
        return [_plain(item) for item in value]
    if type(value) is tuple:
        return {"_target_": "builtins.tuple", "_args_": [_plain(list(value))]}
    return _estimator(value)
