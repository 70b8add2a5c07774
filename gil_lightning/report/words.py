"""Numbers, lists and names as a reader sees them."""

import math
import re
from collections.abc import Iterable, Mapping

from gil_lightning.question.statistics import Summary


def number(value: float) -> str:
    """Three significant digits, and every digit of a whole part under a million."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "diverged"
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e6 else f"{value:#.3g}" if value else "0"


def rounded(value: float, digits: int = 2) -> str:
    """So many significant digits, with no exponent for a large number."""
    short = float(f"{value:.{digits}g}")
    return f"{short:.0f}" if short >= 10 ** (digits - 1) else f"{short:#.{digits}g}"


def summary_text(summary: Summary) -> str:
    """A score over seeds, such as `4.20 [3.10, 5.60]`, or of one seed `4.20 ± 0.900`."""
    if not summary.seeds:
        return "missing" if summary.missing else "n/a"
    text, remarks = number(summary.median), [f"{summary.missing} missing"] * bool(summary.missing)
    if summary.seeds > 1:
        text += f" [{number(summary.low)}, {number(summary.high)}]" * math.isfinite(summary.median)
        remarks += [f"{summary.diverged} of {summary.seeds} diverged"] * bool(summary.diverged)
    elif math.isfinite(summary.median + summary.se):
        text += f" ± {number(summary.se)}"
    return text + f" ({', '.join(remarks)})" * bool(remarks)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def span(values: Iterable[int]) -> str:
    known = sorted(set(values))
    return " to ".join(f"{value:,}" for value in dict.fromkeys(known[:1] + known[-1:])) or "n/a"


def ordinal(place: int) -> str:
    return f"{place}{'th' if place // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(place % 10, 'th')}"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def assignments(settings: Mapping[str, object]) -> list[str]:
    def shown(key: str, value: object) -> str:
        return str(value)[:6] if key.endswith(".digest") else str(value).removesuffix(".0")

    return [f"{re.sub(r'^(data|model)[.]', '', key)}={shown(key, value)}" for key, value in settings.items()]


def slug(text: str) -> str:
    """Part of a file's name, safe in any file system."""
    return re.sub(r"[^a-z0-9.-]+", "_", text.lower())[:80].strip("._-") or "unnamed"


def distinct(names: Iterable[str], pattern: str = "{} ({})") -> list[str]:
    """The names, with a number added to each repeat."""
    taken: dict[str, None] = {}
    for name in names:
        free, count = name, 1
        while free in taken:
            count += 1
            free = pattern.format(name, count)
        taken[free] = None
    return list(taken)


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return "n/a"
    amount, unit = (seconds / 60, "min") if seconds >= 120 else (seconds, "s")
    return f"{float(f'{amount:.2g}'):g} {unit}" if seconds >= 0.01 else "under 0.01 s"
