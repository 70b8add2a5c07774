import pytest
from helpers import planned, trained

from gil_lightning.study import callbacks


@pytest.mark.slow
def test_a_fit_that_ends_by_itself_is_seen_to_get_on(tmp_path, monkeypatch):
    shares, end = [], callbacks.Pace.on_train_batch_end

    def always_reporting(pace, *args):
        pace.reported = 0
        end(pace, *args)

    monkeypatch.setattr(callbacks.Pace, "on_train_batch_end", always_reporting)
    runs = planned("recipe=fit", "model=gru", "model.hidden=4", "data.steps=20", "n_seq=3", "n_eval=2")
    [folder] = trained(tmp_path, runs, report=shares.append)
    assert folder.read_result().stopped == "converged"
    assert shares == sorted(shares) and 0.3 < shares[-1] < 1
