"""How figures look, and how one becomes files."""

import io
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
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
    "two_layer": ("#0072B2", "o"),
}
OTHER_MODELS = (("#AA4499", "d"), ("#117733", "X"), ("#333333", "8"), ("#44AA99", "H"), ("#CC6677", "o"))
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))
SHADES = (0.0, 0.0, -0.35, 0.3, -0.6, 0.15, -0.2)  # towards white, or below zero towards black
GREY = "#666666"
RC: Any = {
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
class Look:
    colour: str  # the model's own
    marker: str
    variant: int = 0

    @property
    def line(self) -> dict[str, Any]:
        shade = SHADES[self.variant % len(SHADES)]
        colour = to_hex([c + shade * (1 - c if shade > 0 else c) for c in to_rgb(self.colour)])  # type: ignore[arg-type]
        fill = "white" if self.variant % 2 else colour
        return {"color": colour, "ls": DASHES[self.variant % len(DASHES)], "marker": self.marker, "mfc": fill}


def looks(models: Sequence[str]) -> list[Look]:
    """A look for each model's name. A name that comes again is a variant."""
    others = sorted(set(models) - MODELS.keys())
    own: dict[str, tuple[str, str]] = MODELS | {
        name: OTHER_MODELS[i % len(OTHER_MODELS)] for i, name in enumerate(others)
    }
    seen: Counter[str] = Counter()
    found = []
    for name in models:
        found.append(Look(own[name][0], own[name][1], seen[name]))
        seen[name] += 1
    return found


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes
    width: int  # on a page, in CSS pixels

    def files(self) -> dict[str, bytes | str]:
        return {f"{self.name}.png": self.png, f"{self.name}.pdf": self.pdf}


@contextmanager
def house_style() -> Iterator[None]:
    """Figures are made and saved inside this, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(RC)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class Sheet:
    """A grid of axes over a legend, laid out in inches: a layout engine would triple the cost."""

    LEFT, RIGHT, TOP, BOTTOM = 0.78, 0.25, 0.46, 0.5

    def __init__(
        self, count: int, columns: int, size: tuple[float, float], gap: tuple[float, float] = (0.85, 0.9)
    ) -> None:
        self.columns = min(columns, count)
        self.rows = -(-count // self.columns)
        self.size, self.gap = size, gap
        self.figure = Figure()
        self.axes = [self.figure.add_axes((0, 0, 1, 1)) for _ in range(count)]
        self.legend: dict[str, Artist] = {}

    def title(self, axes: Axes, *lines: str) -> None:
        """At most two lines, so that it fits."""
        width = int((self.size[0] + self.gap[0]) * 12.5)
        most = 2 // len(lines)
        axes.set_title(
            "\n".join(textwrap.fill(line, width, max_lines=most, placeholder="…") for line in lines)
        )

    def finish(self, name: str, title: str, caption: str) -> Picture:
        (wide, high), (across, down) = self.size, self.gap
        labels = [text if len(text) <= 70 else text[:69] + "…" for text in self.legend]
        entry = 0.75 + 0.068 * max(map(len, labels), default=0)
        grid = self.LEFT + self.columns * (wide + across) - across + self.RIGHT
        width = max(grid, entry)
        per_row = int(width // entry)
        foot = 0.1 + 0.19 * -(-len(labels) // per_row)
        height = self.TOP + self.rows * (high + down) - down + self.BOTTOM + foot
        self.figure.set_size_inches(width, height)
        for index, axes in enumerate(self.axes):
            row, column = divmod(index, self.columns)
            left = (width - grid) / 2 + self.LEFT + column * (wide + across)
            bottom = height - self.TOP - high - row * (high + down)
            axes.set_position((left / width, bottom / height, wide / width, high / height))
        if labels:
            self.figure.legend(list(self.legend.values()), labels, loc="lower center", ncols=per_row)
        png, pdf = io.BytesIO(), io.BytesIO()
        self.figure.savefig(png, format="png", dpi=160, pil_kwargs={"compress_level": 3})
        self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        self.figure.clear()
        return Picture(name, title, caption, png.getvalue(), pdf.getvalue(), round(width * 110))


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
