"""What figures show, read from the axes before they are saved."""

from itertools import product

import numpy as np
import pytest
from fake_study import POINT, RECORDING, add_flow, add_run, model, panels
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gil_lightning.report.curves import curves_picture
from gil_lightning.report.flow import flow_picture
from gil_lightning.report.panel import DTW
from gil_lightning.report.paths import paths_picture
from gil_lightning.report.style import figure_style
from gil_lightning.report.verdict_figure import swept_pictures, verdict_picture


@pytest.fixture
def drawn(monkeypatch):
    """Makes a picture, and gives its figure."""

    def draw(picture, *arguments):
        figures, clear = [], Figure.clear
        with monkeypatch.context() as patch, figure_style():
            patch.setattr(Figure, "savefig", lambda self, *_, **__: figures.append(self))
            patch.setattr(Figure, "clear", lambda self: None if figures else clear(self))
            picture(*arguments)
        return figures[0]

    return draw


def test_values_off_the_scale_are_not_joined(tmp_path, drawn):
    for size, dtw in enumerate((1e9, 1e7, 50, 20), 1):
        add_run(tmp_path, dtw=dtw, n_seq=size)
    line, marks = drawn(curves_picture, panels(tmp_path), DTW).axes[0].lines[:2]
    np.testing.assert_allclose(line.get_ydata(), [np.nan, np.nan, 50, 20])
    assert (marks.get_marker(), marks.get_linestyle(), list(marks.get_xdata())) == ("^", "None", [1, 2])


@pytest.mark.slow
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
        FigureCanvasAgg(figure).draw()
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


def test_the_verdict_marks_the_goal_and_each_crossing(tmp_path, drawn):
    for seed, size in product(range(3), (1, 2, 4, 8)):
        add_run(tmp_path, dtw=9 * 2 ** (seed + 1) / size, n_seq=size, seed=seed)
    (axes,) = drawn(verdict_picture, panels(tmp_path)).axes
    marks = {line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert list(axes.lines[0].get_ydata()) == [0.1, 0.1] and [x for x, _ in marks["|"]] == [2, 4, 8]
    assert [[4, 0.1]] in [line.get_xydata().tolist() for line in axes.lines]
    assert [text.get_text() for text in axes.texts] == ["4 [2, 8]"]


def test_the_need_is_drawn_against_a_swept_setting(tmp_path, drawn):
    for (noise, need), size in product({0.1: 4, 0: 1, 0.02: 2}.items(), (1, 2, 4)):
        add_run(tmp_path, POINT | {"noise": noise}, dtw=9 * need / size, n_seq=size)
    (axes,) = drawn(list, swept_pictures(panels(tmp_path))).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "0.02", "0.1"]
    assert (axes.get_xlabel(), list(axes.lines[0].get_ydata())) == ("data.noise", [1, 2, 4])


def test_a_model_with_a_memory_has_no_flow(tmp_path, drawn):
    add_flow(add_run(tmp_path, model=model("gru")))
    add_flow(add_run(tmp_path, model=model("esn")), memory=True)
    assert flow_picture(*panels(tmp_path)) is None
    add_flow(add_run(tmp_path, model=model("nvar")), memory=False)
    assert [axes.get_title().split()[0] for axes in drawn(flow_picture, *panels(tmp_path)).axes] == ["nvar"]
