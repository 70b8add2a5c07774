"""Validation of settings: each rule is a test, and the words that a refusal uses."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from gil_lightning.utils.errors import UserError


def plain(value: Any) -> Any:
    """The value, with NumPy's and torch's scalars and arrays turned into Python's numbers and lists."""
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    if type(value) is dict:
        return {plain(key): plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(type(value), "tolist") else value


@dataclass(frozen=True)
class Rule:
    """The values that one setting allows."""

    allowed: str
    accepts: Callable[[Any], bool]
    normalise: Callable[[Any], Any] = lambda value: value  # so that 0 and 0.0 are one run

    def check(self, key: str, value: Any) -> Any:
        """The value in its normal form. Raises UserError, naming `key`, if it is not allowed."""
        if not self.accepts(value := plain(value)):
            raise UserError(f"{key}={'null' if value is None else value} is not allowed: use {self.allowed}.")
        return self.normalise(value)


@dataclass(frozen=True)
class Relation:
    """What a setting may hold, given another of its group."""

    allowed: str
    other: str
    holds: Callable[[Any, Any], bool]

    def check(self, group: str, key: str, values: Mapping[str, Any]) -> None:
        if not self.holds(values[key], values[self.other]):
            raise UserError(
                f"{group}.{key}={values[key]} is not allowed: "
                f"use {self.allowed} {group}.{self.other}={values[self.other]}."
            )


def divisor_of(other: str) -> Relation:
    return Relation("a divisor of", other, lambda value, whole: whole % value == 0)


def setting(default: Any, rule: Rule, identity: bool = True) -> Any:
    """A dataclass field with a rule. `identity=False` marks one that cannot change a run's numbers."""
    return field(default=default, metadata={"rule": rule, "identity": identity})


def keys_of(schema: Any) -> list[str]:
    return [f.name for f in fields(schema) if "rule" in f.metadata]


def values_of(config: Any, schema: type | None = None) -> dict[str, Any]:
    """The settings of `config` by name, or only those that `schema` declares."""
    return {key: getattr(config, key) for key in keys_of(schema or config)}


def identity_of(config: Any, changed_only: bool, schema: type | None = None) -> dict[str, Any]:
    """The settings that can change a run's numbers; with `changed_only`, those off their defaults."""
    found = ((f, getattr(config, f.name)) for f in fields(schema or config) if f.metadata.get("identity"))
    return {f.name: value for f, value in found if not (changed_only and value == f.default)}


def unknown_key(key: str, known: Iterable[str]) -> UserError:
    names = sorted(set(known))
    close = get_close_matches(key, names, n=1, cutoff=0.8)
    hint = f"Did you mean {close[0]}?" if close else f"Use one of {', '.join(names)}."
    return UserError(f"There is no setting {key}. {hint}")


def checked(schema: Any, values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The values in their normal forms. Raises UserError for an unknown key or a value not allowed."""
    known = {f.name: f.metadata["rule"] for f in fields(schema) if "rule" in f.metadata}
    for key in values:
        if key not in known:
            raise unknown_key(f"{prefix}{key}", (prefix + name for name in known))
    return {key: known[key].check(prefix + key, value) for key, value in values.items()}


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_list(value: Any, accepts: Callable[[Any], bool], least: int, most: int) -> bool:
    return isinstance(value, list | tuple) and least <= len(value) <= most and all(map(accepts, value))


def whole(low: int, high: int) -> Rule:
    return Rule(
        f"a whole number from {low} to {high:,}",
        lambda v: is_number(v) and v == int(v) and low <= v <= high,
        int,
    )


def at_least(low: float, below: float = math.inf) -> Rule:
    words = f"a number from {low:g}" + (f" to below {below:g}" if below < math.inf else " up")
    return Rule(words, lambda v: is_number(v) and low <= v < below, float)


def one_of(*choices: str) -> Rule:
    return Rule(f"{', '.join(choices[:-1])} or {choices[-1]}", lambda v: v in choices)


def optional(rule: Rule) -> Rule:
    return Rule(
        f"{rule.allowed}, or null",
        lambda v: v is None or rule.accepts(v),
        lambda v: None if v is None else rule.normalise(v),
    )


def or_auto(rule: Rule) -> Rule:
    return Rule(
        f"{rule.allowed}, or {AUTO}",
        lambda v: v == AUTO or rule.accepts(v),
        lambda v: v if v == AUTO else rule.normalise(v),
    )


AUTO = "auto"
MAX_COORDINATES = 16
FLAG = Rule("true or false", lambda v: isinstance(v, bool))
NUMBER = Rule("a finite number", is_number, float)
POSITIVE = Rule("a number above 0", lambda v: is_number(v) and v > 0, float)
PROBABILITY = at_least(0, below=1)
SHARE = Rule("a number from 0 to 1", lambda v: is_number(v) and 0 <= v <= 1, float)
TEXT = Rule("some text", lambda v: type(v) in (str, int, float) and v != "", str)
COLUMN = Rule(
    "a column's name or its number from 0", lambda v: isinstance(v, str) or (type(v) is int and v >= 0)
)
COLUMNS = Rule(
    f"a list of 1 to {MAX_COORDINATES} column names or numbers from 0, as in [x,y]",
    lambda v: _is_list(v, COLUMN.accepts, 1, MAX_COORDINATES),
    tuple,
)
ROWS = Rule(
    "[first,end], counted from 0 with the end left out, as in [0,312]",
    lambda v: _is_list(v, lambda row: type(row) is int, 2, 2) and 0 <= v[0] < v[1],
    tuple,
)
BOX = Rule(
    f"a [low,high] pair for each of 1 to {MAX_COORDINATES} coordinates, as in [[-3,3],[-3,3]]",
    lambda v: _is_list(v, lambda p: _is_list(p, is_number, 2, 2) and p[0] < p[1], 1, MAX_COORDINATES),
    lambda v: tuple((float(low), float(high)) for low, high in v),
)
MAX_STEPS = 100_000
MAX_TRAJECTORIES = 100_000
STEPS = whole(2, MAX_STEPS)
SCALE = one_of("shared", "per_axis", "none")
SEED = whole(0, 2**31 - 1)
WIDTH = whole(1, 1024)
DEPTH = whole(1, 64)
