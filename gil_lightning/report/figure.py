"""A figure's layout, and its files."""

import io
import textwrap
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from gil_lightning.workers import forking, machine

LINE = 0.165  # inches a line of text
FORMATS: dict[str, Any] = {
    "png": {"dpi": 160, "pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
}
Item = TypeVar("Item")
_saved = ContextVar("saved", default=tuple(FORMATS))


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


@lru_cache(4096)
def _line_width(line: str, families: tuple[str, ...]) -> float:
    font = FontProperties(family=list(families), size=9.5)
    return RendererAgg(1, 1, 160).get_text_width_height_descent(line, font, False)[0] / 160


def text_width(text: str) -> float:
    """The width of a text in inches, at the size of a title."""
    return max(_line_width(line, tuple(matplotlib.rcParams["font.family"])) for line in text.split("\n"))


def wrapped(text: str, inches: float) -> str:
    """The text, broken into lines that are no wider than `inches`."""
    letters, lines = len(text), text
    while letters > 1 and (width := text_width(lines)) > inches:
        letters = max(1, min(letters - 1, int(max(map(len, lines.split("\n"))) * inches / width)))
        lines = textwrap.fill(text, letters)
    return lines


class AxesGrid:
    """Axes over a legend, laid out in inches: a layout engine would triple the cost.

    The margins grow with the lines of the titles and labels.
    """

    LEFT, RIGHT, TOP, BOTTOM = 0.78, 0.25, 0.14, 0.5

    def __init__(
        self, count: int, columns: int, size: tuple[float, float], gap: tuple[float, float] = (0.85, 0.62)
    ) -> None:
        self.columns = min(columns, count)
        self.rows = -(-count // self.columns)
        self.size, self.gap, self.left = size, gap, self.LEFT
        self.figure = Figure()
        self.axes = [self.figure.add_axes((0, 0, 1, 1)) for _ in range(count)]
        self.legend: dict[str, Artist] = {}

    def title(self, axes: Axes, *lines: str) -> None:
        room = self.size[0] + min(self.gap[0], 2 * self.RIGHT) - 0.08
        axes.set_title("\n".join(wrapped(line, room) for line in lines))

    def label(self, axes: Axes, x: str, y: str) -> None:
        axes.set(xlabel=wrapped(x, self.size[0]), ylabel=wrapped(y, self.size[1] + 0.2))

    def finish(self, name: str, title: str, caption: str) -> Picture:
        titles = [len(axes.get_title().splitlines()) for axes in self.axes]
        above, between = LINE * max(titles), LINE * max(titles[self.columns :], default=0)
        below = LINE * max(axes.get_xlabel().count("\n") for axes in self.axes)
        beside = LINE * max(axes.get_ylabel().count("\n") for axes in self.axes)
        wide, high = self.size
        across, down = self.gap[0] + beside, self.gap[1] + between + below
        grid = self.left + beside + self.columns * (wide + across) - across + self.RIGHT
        labels = [wrapped(text, 4.5) for text in self.legend]
        entry = 0.75 + max(map(text_width, labels), default=0)
        width = max(grid, entry)
        per_row = int(width // entry)
        tallest = sorted((text.count("\n") for text in labels), reverse=True)[: -(-len(labels) // per_row)]
        foot = 0.1 + 0.19 * len(tallest) + LINE * sum(tallest)
        height = self.TOP + above + self.rows * (high + down) - down + below + self.BOTTOM + foot
        self.figure.set_size_inches(width, height)
        for index, axes in enumerate(self.axes):
            row, column = divmod(index, self.columns)
            left = (width - grid) / 2 + self.left + beside + column * (wide + across)
            bottom = height - self.TOP - above - high - row * (high + down)
            axes.set_position((left / width, bottom / height, wide / width, high / height))
        if labels:
            self.figure.legend(list(self.legend.values()), labels, loc="lower center", ncols=per_row)
        return picture_of(self.figure, name, title, caption)


def picture_of(figure: Figure, name: str, title: str, caption: str) -> Picture:
    files = {suffix: io.BytesIO() for suffix in FORMATS}
    for suffix in _saved.get():
        figure.savefig(files[suffix], format=suffix, **FORMATS[suffix])
    figure.clear()
    png, pdf = (file.getvalue() for file in files.values())
    return Picture(name, title, caption, png, pdf, round(figure.get_figwidth() * 110))


def on_two_cores(draw: Callable[[], list[Item]]) -> list[Item | Picture]:
    """What `draw` makes. Where that is safe, a fork of this process draws too, and saves the PDF files."""

    def only(suffix: str) -> list[Item]:
        context = copy_context()
        context.run(_saved.set, (suffix,))
        return context.run(draw)

    if not (forking.is_safe() and machine.usable_cores() > 1):
        return [*draw()]
    made, pdfs = forking.beside(lambda: only("png"), lambda: [getattr(x, "pdf", b"") for x in only("pdf")])
    return [replace(x, pdf=pdf) if isinstance(x, Picture) else x for x, pdf in zip(made, pdfs, strict=True)]
