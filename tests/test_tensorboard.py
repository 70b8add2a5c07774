"""The real TensorBoard server, in a browser."""

import re
import subprocess
import sys

import pytest
from browser import chromium
from helpers import planned, trained, wait_for

from gil_lightning.report import write_report


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    study = tmp_path_factory.mktemp("board")
    for run in planned("model=rnn,transformer,sindy", "n_seq=1,3", "epochs=100"):
        trained(study, [run], "fused" if run.model.by_gradient else "direct")
    write_report(study)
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


def test_curves_images_and_hparams_are_there(address, tmp_path):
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
        shown("tf-hparams-table-view", 1)
        import time; time.sleep(5); page.save_screenshot(tmp_path / "hparams.png"); print([c.get_property("textContent").strip() for c in page.execute_script(FIND, CELLS)][:150]); assert 0
        table = wait_for(lambda: (t := rows(page)) and len(t["eval/dtw"]) >= 6 and t, 90)
        page.save_screenshot(tmp_path / "hparams.png")
    assert sorted(filter(None, table["model"])) == [
        "rnn",
        "rnn",
        "sindy",
        "sindy",
        "transformer",
        "transformer",
    ]
    assert sum(float(cell) > 0 for cell in table["eval/dtw"] if cell) == 6


def rows(page):
    """The HParams table, by column."""
    cells = [cell.get_property("textContent").strip() for cell in page.execute_script(FIND, CELLS)]
    if "eval/dtw" not in cells:
        return None
    width = next((i for i, cell in enumerate(cells) if cell.startswith(("point-", "summary"))), len(cells))
    return {name: cells[width + i :: width] for i, name in enumerate(cells[:width])}


CELLS = "vaadin-grid-cell-content"
