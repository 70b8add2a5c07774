"""How figures look."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

# From the palettes of Okabe and Ito, and of Paul Tol. Markers tell the models apart in grey too.
MODELS = {
    "rnn": ("#0072B2", "o"),
    "transformer": ("#D55E00", "s"),
    "gru": ("#56B4E9", "p"),
    "lstm": ("#332288", "h"),
    "mlp": ("#999933", "P"),
    "universal": ("#CC79A7", "D"),
    "nearest": ("#882255", "<"),
    "esn": ("#009E73", ">"),
    "sindy": ("#E69F00", "*"),
    "node": ("#117733", "d"),
    "plrnn": ("#44AA99", "H"),
    "ssm": ("#6699CC", "8"),
    "nvar": ("#997700", "X"),
    "gp": ("#000000", "o"),
    "arx": ("#661100", "v"),
    "narx": ("#EE7733", "^"),
    "nlss": ("#AA4499", "s"),
    "stable": ("#004488", "D"),
    "two_layer": ("#0072B2", "o"),
}
OTHER_MODELS = (("#AA4499", "d"), ("#225522", "X"), ("#555555", "8"), ("#EE3377", "H"), ("#CC6677", "o"))
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))
SHADES = (0.0, 0.0, -0.35, 0.3, -0.6, 0.15, -0.2)  # towards white, or below zero towards black
GREY = "#666666"
FONTS = [  # matplotlib takes each letter from the first installed font that has it
    *("DejaVu Sans", "STIXGeneral"),  # its own; the rest have Chinese, Japanese and Korean
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei"),
    *("Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
]
RC: Any = {
    "font.family": FONTS,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # a fixed place spares measuring every tick label
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "text.parse_math": False,  # a $ in a user's name is a $
}


@dataclass(frozen=True)
class LineStyle:
    colour: str  # the model's own
    marker: str
    variant: int = 0

    @property
    def keywords(self) -> dict[str, Any]:
        shade = SHADES[self.variant % len(SHADES)]
        colour = to_hex([c + shade * (1 - c if shade > 0 else c) for c in to_rgb(self.colour)])  # type: ignore[arg-type]
        fill = "white" if self.variant % 2 else colour
        return {"color": colour, "ls": DASHES[self.variant % len(DASHES)], "marker": self.marker, "mfc": fill}


def line_styles(models: Sequence[str]) -> list[LineStyle]:
    """A style for each model's name. A name that comes again is a variant."""
    others = sorted(set(models) - MODELS.keys())
    own: dict[str, tuple[str, str]] = MODELS | {
        name: OTHER_MODELS[i % len(OTHER_MODELS)] for i, name in enumerate(others)
    }
    seen: Counter[str] = Counter()
    found = []
    for name in models:
        found.append(LineStyle(own[name][0], own[name][1], seen[name]))
        seen[name] += 1
    return found


@contextmanager
def figure_style() -> Iterator[None]:
    """Applies our matplotlib settings in place of the user's. Make and save figures inside it."""
    logger = logging.getLogger("matplotlib.font_manager")
    level = logger.level
    logger.setLevel(logging.ERROR)  # or each text would warn of each font that is not installed
    try:
        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(RC)
            yield
    finally:
        logger.setLevel(level)


def log_y(axes: Axes, low: float, high: float) -> None:
    axes.set_yscale("log")
    axes.set_ylim(low, high)
    steps = (
        (1,)
        if high > 1000 * low
        else (1, 3)
        if high > 30 * low
        else (1, 2, 5)
        if high > 8 * low
        else range(1, 10)
    )
    axes.yaxis.set_major_locator(LogLocator(subs=tuple(steps), numticks=10))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.6)
    axes.set_axisbelow(True)
