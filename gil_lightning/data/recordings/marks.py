"""The numbers that loggers write for a lost value, such as -9999. Imports nothing heavy."""

import re

import numpy as np

_MARK = re.compile(r"-?(9{3,}(\.9+)?|9+(\.9+)?e\+.*|1e\+.*|3276[78]|65535|214748364[78])|-99(\.9+)?")
_ROUND = re.compile(r"-?(99(\.9+)?|10{3,}|255|0)|-1")


def _spelled(value: float) -> str:
    return f"{value:.7g}" if value % 1 else f"{value:.10g}"


def is_usual_mark(value: float) -> bool:
    return bool(_MARK.fullmatch(_spelled(value)))


def is_round(value: float) -> bool:
    """Whether it is often a mark, and often a measurement."""
    return bool(_ROUND.fullmatch(_spelled(value)))


def beyond(values: np.ndarray, marked: np.ndarray) -> float:
    """How far the marked value lies outside the range of the others, in widths of that range."""
    rest, mark = values[~marked & ~np.isnan(values)], values[marked.argmax()]
    width = np.ptp(rest) if len(rest) else 0
    return float(max(rest.min() - mark, mark - rest.max()) / width) if width else 0.0


def far_mark(values: np.ndarray) -> float | None:
    """A usual mark that lies far outside the range of a column's other values, or None."""
    ends = (float(values.min()), float(values.max()))
    return next((end for end in ends if is_usual_mark(end) and beyond(values, values == end) > 1), None)
