"""What figures show, read from the axes before they are saved."""

import matplotlib
import numpy as np
import pytest
from fake_study import RECORDING, add_run, panels
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gil_lightning.report.curves import curves_picture
from gil_lightning.report.fonts import fonts_for
from gil_lightning.report.panel import DTW
from gil_lightning.report.paths import paths_picture
from gil_lightning.report.style import house_style


@pytest.fixture
def drawn(monkeypatch):
    """Makes a picture, and gives its figure."""

    def draw(picture, *arguments):
        figures, clear = [], Figure.clear
        with monkeypatch.context() as patch, house_style():
            patch.setattr(Figure, "savefig", lambda self, *_, **__: figures.append(self))
            patch.setattr(Figure, "clear", lambda self: None if figures else clear(self))
            picture(*arguments)
            FigureCanvasAgg(figures[0]).draw()
        return figures[0]

    return draw


def test_values_off_the_scale_are_not_joined(tmp_path, drawn):
    for size, dtw in enumerate((1e9, 1e7, 50, 20), 1):
        add_run(tmp_path, dtw=dtw, n_seq=size)
    line, marks = drawn(curves_picture, panels(tmp_path), DTW).axes[0].lines[:2]
    np.testing.assert_allclose(line.get_ydata(), [np.nan, np.nan, 50, 20])
    assert (marks.get_marker(), marks.get_linestyle(), list(marks.get_xdata())) == ("^", "None", [1, 2])


def test_long_names_are_whole_and_inside_the_figure(tmp_path, drawn):
    name = "WIDE_" * 14 + "and a tail that tells two recordings apart"
    for size in (1, 2):
        add_run(
            tmp_path,
            RECORDING | {"path": name},
            {"name": name, "_target_": "fake_study.Mine"},
            columns=[name] * 2,
            n_seq=size,
        )
    (panel,) = panels(tmp_path)
    for figure in (drawn(curves_picture, [panel], DTW), drawn(paths_picture, panel)):
        boxes = [
            axes.get_tightbbox().union([axes.title.get_window_extent(), axes.get_tightbbox()])
            for axes in figure.axes
        ]
        boxes.append(figure.legends[0].get_window_extent())
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert not any(a.overlaps(b) for a in boxes for b in boxes if a is not b)
        assert all("".join(name.split()) in "".join(axes.get_title().split()) for axes in figure.axes)


def test_paths_show_the_median_and_the_worst_seed_and_the_long_run(tmp_path, drawn):
    for seed, dtw in enumerate((1, 9, 4)):
        add_run(tmp_path, dtw=dtw, seed=seed)
    titles = [axes.get_title().splitlines()[1] for axes in drawn(paths_picture, *panels(tmp_path)).axes]
    assert titles == ["N = 1, median, DTW 4.00", "N = 1, worst, DTW 9.00", "N = 1, median, long run"]


def test_seeds_are_ordered_by_the_score_shown_and_a_diverged_one_is_last(tmp_path):
    add_run(tmp_path, status="diverged", seed=0)
    add_run(tmp_path, dtw=9, metrics={"still_dtw": 1000}, seed=1)  # the better, as a share of standing still
    add_run(tmp_path, dtw=4, seed=2)
    add_run(tmp_path, status="missing", seed=3)
    (line,) = panels(tmp_path)[0].lines
    assert [run.config.seed for run in line.best_first(DTW, 1)] == [2, 1, 0]


def test_a_font_with_the_letters_is_found():

    with fonts_for(["\N{MATHEMATICAL SCRIPT CAPITAL A}"]) as warnings:  # in STIX, which matplotlib brings
        assert warnings == [] and len(matplotlib.rcParams["font.family"]) == 2


def test_letters_that_no_font_has_are_warned_of():
    with fonts_for(["plain", "rare \N{CJK UNIFIED IDEOGRAPH-2A6D6}"]) as warnings:
        assert "letters of rare \N{CJK UNIFIED IDEOGRAPH-2A6D6}, so" in warnings[0]
