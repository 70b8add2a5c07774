"""From typed overrides to the axes of a grid."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, QuotedString
from hydra.errors import HydraException

from gil_lightning.utils.errors import UserError

MAX_RUNS = 20_000
PATH_KEYS = ("data.path", "data.export", "out", "study")
RESERVED_WORDS = ("null", "true", "false", "inf", "nan")
NAME_KEYS = ("data.columns", "data.time", "data.id")


@dataclass(frozen=True)
class Axis:
    key: str
    values: list[Any] | Glob | IntervalSweep  # options of a config group, or what another sweeper draws from
    added: bool = False  # typed with a +
    optional: bool = False  # an experiment's setting of a model or data that a typed one has replaced


def too_many(what: str) -> UserError:
    return UserError(f"{what} is more than {MAX_RUNS:,} runs, the limit for one sweep. Split it.")


def quote(text: str) -> str:
    """`text` as one Hydra value, whatever it holds."""
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + ("\\'" if m[2] else ""), text) + "'"


def literal(text: str) -> str:
    """The text, escaped so that OmegaConf does not read `${` as an interpolation."""
    return re.sub(r"(\\*)\$\{", lambda m: m[1] * 2 + "\\${", text)


def expand_ellipses(key: str, text: str) -> str:
    """Writes out a range such as `1,2,...,10`. The two values before the dots set the step, or it is 1."""
    items = [item.strip() for item in text.replace("…", "...").split(",")]
    if "..." not in items:
        return text
    wrong = UserError(f"{key}={text} is no range: write it like 1,2,...,50 or 5,10,...,50, ending on a step.")
    expanded: list[str] = []
    for item, following in zip(items, [*items[1:], ""], strict=True):
        if item != "...":
            expanded.append(item)
            continue
        try:
            last = Decimal(expanded[-1])
            step = last - Decimal(expanded[-2]) if len(expanded) > 1 else Decimal(1)
            count = (Decimal(following) - last) / step
            if count < 1 or count != int(count):
                raise wrong
        except (IndexError, InvalidOperation, ArithmeticError):
            raise wrong from None
        if len(expanded) + count > MAX_RUNS:
            raise too_many(f"{key}={text}")
        expanded += [f"{last + i * step:f}" for i in range(1, int(count))]
    return ",".join(expanded)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _quote_names(text: str) -> str:
    """Quotes column names, which may hold characters that Hydra's grammar lacks."""
    return re.sub(
        r"[^\[\],]+", lambda m: m[0] if re.fullmatch(r" *\d+ *|null", m[0]) else quote(m[0].strip()), text
    )


def for_hydra(argument: str) -> str:
    """An argument in Hydra's own grammar, which has no `...` and needs quotes around odd characters."""
    typed, equals, text = argument.partition("=")
    key, is_quoted = typed.lstrip("+"), text.lstrip("[").startswith(("'", '"'))
    if not equals or typed.startswith("~"):
        raise UserError(f"{argument} is neither a command nor a key=value setting. See --help.")
    if key in PATH_KEYS and not is_quoted and text != "null":
        whole = key != "data.path" or Path(text).expanduser().exists()
        text = ",".join(quote(literal(path)) for path in ([text] if whole else text.split(",")))
    else:
        text = _quote_names(text) if key in NAME_KEYS and not is_quoted else expand_ellipses(key, text)
    return f"{typed}={text}"


def as_text(value: Any) -> str:
    """What to type for a value."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_text(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    is_word = re.fullmatch(r"[A-Za-z_/][\w./-]*", value, re.ASCII) and value.lower() not in RESERVED_WORDS
    return value if is_word else quote(value)


def parse_axis(argument: str) -> Axis:
    text, typed = for_hydra(argument), argument.partition("=")[0]
    key = typed.lstrip("+")
    try:
        override = OverridesParser.create().parse_overrides([text])[0]
        if isinstance(unlisted := override.value(), Glob | IntervalSweep):
            return Axis(key, unlisted, typed != key)
        values = islice(override.sweep_iterator(), MAX_RUNS + 1) if override.is_sweep_override() else None
        axis = Axis(key, _plain([override.value()] if values is None else list(values)), typed != key)
    except HydraException:
        raise UserError(
            f"{argument} cannot be read. Write key=value, key=a,b,c or key=1,2,...,10, and put unusual "
            "characters in quotes: \"key='a (b)'\"."
        ) from None
    assert isinstance(axis.values, list)
    if len(axis.values) > MAX_RUNS:
        raise too_many(argument)
    if not axis.values:
        raise UserError(f"{argument} holds no value.")
    return axis
