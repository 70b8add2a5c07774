"""The real TensorBoard server, in a browser."""

import re
import subprocess
import sys

import pytest
from browser import chromium
from helpers import folders, outcome, planned, trained, wait_for

from gil_lightning.report import write_report

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = tmp_path_factory.mktemp("board")
    for run in planned(
        "model=rnn,transformer,sindy", "n_seq=1,3", "epochs=100", "data.steps=20", "validations=2"
    ):
        trained(study, [run], "torch" if run.model.by_gradient else "direct")
    write_report(study)
    return study


@pytest.fixture(scope="module")
def address(study):
    line = [sys.executable, "-m", "tensorboard.main", f"--logdir={study}", "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for text in server.stderr if (found := re.search(r"http://127\S+", text)))
        finally:
            server.terminate()


# TensorBoard's older tabs live in shadow roots.
FIND = """
const all = root => root ? [...root.querySelectorAll('*')].flatMap(e => [e, ...all(e.shadowRoot)]) : [];
return all(document).filter(e => e.matches(arguments[0]));
"""


def test_curves_images_and_hparams_are_there(study, address, tmp_path):
    with chromium(2600, 1400) as page:

        def shown(selector, count):
            return wait_for(lambda: len(found := page.execute_script(FIND, selector)) >= count and found, 90)

        page.get(f"{address}?tagFilter=dtw|loss|paths#timeseries")
        cards = shown("scalar-card:has(line-chart path[d^='M']) tb-truncated-path", 3)
        titles = {card.get_property("textContent").strip() for card in cards}
        assert {"train/loss", "eval/dtw", "summary/dtw"} <= titles
        assert "point-transformer-n3-seed0" in page.page_source
        picture = shown("image-card img", 1)[0]
        assert wait_for(lambda: picture.get_property("naturalWidth"), 30) == 400
        page.save_screenshot(tmp_path / "curves.png")

        page.get(f"{address}#hparams")
        runs = {folder.path.name: outcome(folder)["dtw_mean"] for folder in folders(study)}

        def table():
            cells = [c.get_property("textContent").strip() for c in shown("vaadin-grid-cell-content", 1)]
            return runs.keys() <= set(cells) and cells

        cells = wait_for(table, 90)
        page.save_screenshot(tmp_path / "hparams.png")
    assert {"model", "n_seq"} <= set(cells)
    for name, dtw in runs.items():
        column = cells.index("eval/dtw") - cells.index("Trial ID")
        assert float(cells[cells.index(name) + column]) == pytest.approx(dtw, rel=1e-3)
