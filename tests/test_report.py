"""Whole reports of synthetic studies: the files, the terminal and the page."""

import csv
import subprocess
import sys

import fake_study
import pytest
from browser import chromium
from fake_study import CYCLIC, EIGHT, POINT, RECORDING, RNN, TRANSFORMER, add_grid, add_run, model
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from gil_lightning.cli.report import main
from gil_lightning.report import write_report
from gil_lightning.report.published import published
from gil_lightning.utils.errors import UserError

pytestmark = pytest.mark.slow
ODD = r"=<i id=odd>$\frac$ [bold]_a|b%&{.csv"


def rows(report, name):
    with (report.folder / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def unsaved(monkeypatch):
    """Figures are made and not rendered, which takes most of a report's time."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    study = tmp_path_factory.mktemp("paper")
    fake_study.paper(study, sizes=(1, 3))
    fake_study.add_flow(add_run(study, POINT, RNN, dtw=7.0, n_seq=3), memory=False)
    add_run(study, CYCLIC, TRANSFORMER, "diverged")
    add_run(study, CYCLIC, RNN, "missing", n_seq=9)
    add_run(
        study,
        RECORDING | {"path": ODD},
        {"name": ODD, "_target_": "fake_study.Mine"},
        columns=[ODD, "\N{CJK UNIFIED IDEOGRAPH-2A6D6}"],
    )
    return write_report(study)


def test_the_papers_artifacts_are_written(paper):
    figures = [f"figure{index}.{suffix}" for index in range(1, 6) for suffix in ("png", "pdf")]
    tables = [f"table{index}.{suffix}" for index in (1, 2) for suffix in ("md", "csv", "tex")]
    figures += ["verdict.png", "coordinates_point.png", "flow_point.png"]
    assert {*figures, *tables, "index.html"} <= {path.name for path in paper.folder.iterdir()}
    assert "audit.png" not in paper.files
    assert "| 3 | 7.00 ± 0.700 | 4.2 ± 0.9 |" in (paper.folder / "table1.md").read_text("utf-8")
    cells = {(row["model"], row["n"]): row for row in rows(paper, "table2")}
    assert [cells["transformer", "1"][key] for key in ("mean", "diverged", "published_mean")] == [
        "inf",
        "1",
        "567.0",
    ]
    assert [cells["rnn", "9"][key] for key in ("mean", "missing")] == ["", "1"]
    assert sorted(row["status"] for row in rows(paper, "unfinished")) == ["diverged", "missing"]


def test_a_users_text_stays_text(paper, capsys):
    paper.show()
    assert f"  {ODD} needs" in capsys.readouterr().out
    assert f"'{ODD}" in [row["model"] for row in rows(paper, "dtw")]
    assert r"\frac" not in (paper.folder / "dtw.tex").read_text("utf-8")
    assert "paths_i_id_odd_frac_bold_a_b_.csv.png" in paper.files


def test_letters_that_no_font_has_are_warned_of_once(paper):
    assert sum("boxes" in warning for warning in paper.warnings) == 1


def test_the_page_in_a_browser(paper, tmp_path):
    alone = tmp_path / "index.html"  # away from the other files
    alone.write_bytes(paper.page.read_bytes())
    with chromium() as browser:
        browser.get(alone.as_uri())
        answer = browser.find_element("id", "answer")
        assert answer.location["y"] < 200
        assert "rnn needs 3 trajectories" in answer.text
        assert ODD in answer.text
        assert not browser.find_elements("id", "odd")
        widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
        assert len(widths) == sum(name.endswith(".png") for name in paper.files)
        assert min(widths) > 300
        assert len(browser.find_elements("css selector", "#table1 tbody tr")) == 2
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        links = browser.execute_script("return [...document.links].map(link => link.getAttribute('href'))")
        assert {link for link in links if not link.startswith("#")} == set(paper.files) - {"index.html"}
        assert browser.get_log("browser") == []


def test_tensorboard_reads_dtw_against_n(paper):
    events = EventAccumulator(str(paper.folder.parent / "summary" / "point-rnn"), {"tensors": 0}).Reload()
    points = {event.step: make_ndarray(event.tensor_proto).item() for event in events.Tensors("summary/dtw")}
    assert (list(points), points[3]) == ([1, 3], 7.0)


def test_the_audit_gives_the_median_ratio(tmp_path, unsaved):
    for size, factor in {1: 0.5, 2: 2.0, 3: 9.0}.items():
        dtw = factor * published("point", ("rnn", 0))[size][0]
        add_run(tmp_path, POINT, model("rnn", h0="zero"), dtw=dtw, n_seq=size)
    add_run(tmp_path, POINT | {"dt": 0.2}, RNN)
    report = write_report(tmp_path)
    (row,) = rows(report, "audit")
    assert (row["model"], float(row["median_ratio"])) == ("rnn, h0=zero", pytest.approx(2))
    assert "audit.pdf" in report.files


def test_regression_gets_its_figures(tmp_path, capsys, unsaved):
    fake_study.regression(tmp_path, seeds=1)
    data = {"name": "regression", "kind": "regression", "n_train": 50}
    add_run(tmp_path, data, model("two_layer"), "diverged")
    report = write_report(tmp_path)
    report.show()
    assert {"regression_q50.png", "regression_q1000.pdf", "regression_ratio.md"} <= set(report.files)
    assert report.plot.name == "regression_test_loss.png"
    shown = capsys.readouterr().out
    assert "the claim is at least 100" in shown
    assert "at Q = 50 diverged" in shown


def test_only_limits_the_terminal_and_stale_files_go(tmp_path, capsys, unsaved):
    old, new = add_run(tmp_path, CYCLIC, model("gru")), add_run(tmp_path, POINT, RNN)
    report = write_report(tmp_path, only=[new.path.name])
    report.show()
    shown = capsys.readouterr().out.replace(str(tmp_path), "")
    assert "rnn" in shown and "gru" not in shown and "cyclic" not in shown
    assert {row["model"] for row in rows(report, "dtw")} == {"rnn", "gru"}
    (report.folder / "notes.md").write_text("mine")
    old.path.rename(tmp_path / "aside")
    assert main([str(tmp_path)]) == 0
    assert not (report.folder / "paths_cyclic.png").exists() and (report.folder / "notes.md").exists()
    assert [path.parent.name for path in (tmp_path / "summary").glob("*/*")] == ["point-rnn"]
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize("status", ["missing", "diverged"])
def test_a_study_without_one_score_is_reported(tmp_path, status, capsys, unsaved):
    for one in (RNN, TRANSFORMER):
        add_run(tmp_path, POINT, one, status)
        add_run(tmp_path, EIGHT, one, status)
    add_run(tmp_path, {"name": "regression", "kind": "regression"}, model("two_layer"), status)
    report = write_report(tmp_path)
    report.show()
    assert f"5 runs: 5 {status}" in capsys.readouterr().out
    assert report.plot.exists()


def test_a_run_on_every_recording_is_not_scored(tmp_path, capsys, unsaved):
    folder = add_run(tmp_path, RECORDING, dtw=1.234, n_seq=8, scored_on="train")
    write_report(tmp_path).show()
    shown = capsys.readouterr().out
    assert "so it has no score" in shown and f"export {folder.path} " in shown and "1.23" not in shown
    add_run(tmp_path, RECORDING, dtw=7.0, n_seq=4)
    assert [row["n"] for row in rows(write_report(tmp_path), "dtw")] == ["4"]


def test_damage_is_reported_and_survived(tmp_path, unsaved):
    add_grid(tmp_path, [POINT], [RNN], (1, 2))
    first, second = sorted((tmp_path / "runs").iterdir())
    (first / "rollouts.npz").write_bytes(b"PK")
    (second / "result.json").write_text('{"format": 1')
    report = write_report(tmp_path)
    assert "result.json is truncated or damaged" in report.page.read_text("utf-8")
    assert [row["missing"] for row in rows(report, "dtw")] == ["0", "1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "STUDY_FOLDER"),
        (["nowhere"], "no study"),
        (["empty"], "holds no runs"),
        (["study", "--rank-by", "luck"], "use dtw, .*valid_time"),
        (["study", "--rank-by", "curve_distance"], "has the score curve_distance. Use one of dtw"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty" / "runs").mkdir(parents=True)
    add_run(tmp_path / "study")
    with pytest.raises(UserError, match=message):
        main(arguments)
    assert not (tmp_path / "study" / "report").exists()


def test_nothing_heavy_is_imported(tmp_path):
    add_run(tmp_path)
    heavy = {"torch", "pytorch_lightning", "tslearn", "numba", "matplotlib.pyplot", "scipy.stats"}
    code = "import sys; from gil_lightning.cli.report import main; main(sys.argv[1:]); "
    code += f"print({heavy} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", code, str(tmp_path)], capture_output=True, text=True, check=True
    )
    assert (done.stdout.splitlines()[-1], done.stderr) == ("set()", "")


def test_rank_by_typed_again_with_a_finished_sweep(cli, unsaved):
    assert "the goal is DTW under" in cli("model=nearest", "data.steps=10")
    again = cli("model=nearest", "data.steps=10", "data.rank_by=valid_time")
    assert "nothing to train" in again and "the goal is valid time of" in again
