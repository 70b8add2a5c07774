"""The fonts of figures. Matplotlib takes each letter from the first that has it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from matplotlib import font_manager, rc_context

FAMILIES = (
    *("DejaVu Sans", "STIXGeneral"),  # matplotlib's own; the rest have Chinese, Japanese and Korean
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei"),
    *("Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)


def font_families() -> list[str]:
    """The value for matplotlib's `font.family`."""
    installed = font_manager.get_font_names()
    return [family for family in FAMILIES if family in installed]


@contextmanager
def fonts_for(texts: Iterable[str]) -> Iterator[list[str]]:
    """For cli/picture.py."""
    with rc_context({"font.family": font_families()}):
        yield []
