"""`make scoreboards`, on synthetic files with the published names."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from benchmarks import scoreboards, studies

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 30014\n"


def tanks(rows=1024):
    u = np.random.default_rng(0).normal(size=(2, rows))
    y = lfilter([0, 0.5], [1, -1.2, 0.4], u) + np.random.default_rng(1).normal(0, 0.01, u.shape)
    return pd.DataFrame({"uEst": u[0], "uVal": u[1], "yEst": y[0], "yVal": y[1]}).to_csv(index=False)


def run(monkeypatch, folder, *arguments):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["scoreboards", str(folder), "tanks", *arguments])
    scoreboards.main()


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "missing"), (POINTER, "LFS"), (tanks(700), "truncated")], ids=range(3)
)
def test_a_bad_download_is_named_with_the_place_to_get_it(monkeypatch, tmp_path, text, cause):
    if text:
        (tmp_path / "dataBenchmark.csv").write_text(text)
    with pytest.raises(SystemExit, match=f"(?s){cause}.*nonlinearbenchmark.org"):
        run(monkeypatch, tmp_path)
    assert not (tmp_path / "multirun").exists()


def test_only_the_model_chosen_on_the_training_record_is_scored(monkeypatch, tmp_path, capsys, cli):
    (tmp_path / "dataBenchmark.csv").write_text(tanks())
    monkeypatch.setattr(scoreboards, "CANDIDATES", ["model=arx model.lags=1", "model=arx"])
    monkeypatch.setattr(studies, "run_command", cli)
    run(monkeypatch, tmp_path, "--seeds", "3")
    assert [path.name for path in tmp_path.glob("multirun/*_test_*")] == ["tanks_test_1"]
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    assert 0.009 < next(float(row[1]) for row in rows if row[0] == "| 1,024") < 0.013  # the noise
    assert next(row[2] for row in rows if row[0] == "| GRU") == "128 [1, 128] |"


def test_a_candidate_whose_fits_disagree_is_not_chosen_and_a_near_tie_goes_to_the_smaller(
    monkeypatch, tmp_path
):
    (tmp_path / "dataBenchmark.csv").write_text(tanks())
    errors, disagreements, weights = [0.5, 1.0, 1.03, 1.2], [9, 0.1, 0.1, 0], [1, 30, 20, 10]
    results = ([SimpleNamespace(error=e, n_params=n)] for e, n in zip(errors, weights, strict=True))
    monkeypatch.setattr(scoreboards, "CANDIDATES", list("abcd"))
    monkeypatch.setattr(scoreboards, "RMSE", SimpleNamespace(of=lambda result: result.error))
    monkeypatch.setattr(scoreboards, "results_of", lambda *_: next(results))
    monkeypatch.setattr(scoreboards, "_disagreement", lambda *_: disagreements.pop(0))
    assert scoreboards.chosen("tanks", scoreboards.BENCHMARKS["tanks"], tmp_path) == "c"
