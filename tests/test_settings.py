"""From what is typed to the runs that it stands for, or to a refusal."""

import subprocess
import sys

import pytest
from helpers import ROOT, environment, planned

from gil_lightning.store import identity


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("1,2,...,50", range(1, 51)),
        ("5,10,...,50", range(5, 51, 5)),
        ("1,2,...,10,25,50", [*range(1, 11), 25, 50]),
        ("1,…,5", range(1, 6)),
        ("9,7,...,3", [9, 7, 5, 3]),
        ("range(1,4)", [1, 2, 3]),
    ],
)
def test_ranges(typed, values):
    assert [run.n_seq for run in planned(f"n_seq={typed}")] == list(values)


def test_a_range_of_fractions_is_exact():
    assert [run.p_drop for run in planned("model=transformer", "p_drop=0,0.1,...,0.4")] == [
        0,
        0.1,
        0.2,
        0.3,
        0.4,
    ]


def distinct(*args):
    return set(map(identity, planned(*args)))


def test_identity_holds_what_can_change_the_numbers():
    assert len(distinct("p_drop=0,0.1", "model.position=time,none", "validations=1,5", "lr=0.001,1e-3")) == 1
    assert len(distinct("model=sindy", "epochs=1,2", "engine=auto,torch")) == 1
    assert len(distinct("seed=0,1", "data.dt=0.1,0.2", "model.h0=zero,learned", "engine=auto,fused")) == 16


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count"),
    [("paper", 122), ("masks", 32), ("audit", 380), ("regression", 30)],
)
def test_experiments_have_their_size(name, count):
    assert len(distinct(f"experiment={name}")) == count


@pytest.mark.slow
def test_each_artifact_shares_the_papers_runs():
    paper = distinct("experiment=paper")
    for name in [*(f"figure{i}" for i in range(1, 6)), "table1", "table2"]:
        assert set() < distinct(f"experiment={name}") < paper, name


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("n_seq=1,0", "n_seq=0 is not allowed: use a whole number from 1"),
        ("p_drop=0,1.5", "p_drop=1.5 is not allowed: use a number from 0 to below 1"),
        ("model=rnn,gru2", "model=gru2 is not allowed: use one of "),
        ("n_sec=3", "Did you mean n_seq?"),
        ("model.hiden=3", "Did you mean model.hidden?"),
        ("model.position=never", "use time, none or trajectory"),
        ("model=transformer model.heads=3", "a divisor of model.hidden=20"),
        ("lr=nan", "lr=nan is not allowed"),
        ("seed=true", "seed=True is not allowed"),
        ("epochs=", "epochs= is not allowed"),
        ("workers=0", "workers=0 is not allowed"),
        ("study=../elsewhere", "study=../elsewhere is not allowed"),
        ("data=csv", "needs data.path"),
        ("data=csv data.path=absent.csv", "No file or folder matches data.path=absent.csv"),
        ("data.path=absent.csv", "data.path needs data=csv"),
        ("data=figure_eight n_seq=1,2", "the data has 1 recording"),
        ("data.alpha=9", "blows up"),
        ("data=regression", "go with each other only"),
        ("n_seq=1,3,...,10", "is no range"),
        ("n_seq=1,2,...,1000000000", "more than 20,000 runs"),
        ("n_seq=range(1,1000000000)", "more than 20,000 runs"),
        ("n_seq=1,...,1000 seed=1,...,1000", "more than 20,000 runs"),
        ("model=transformer model.layers=64 data.steps=100000", "lower data.steps"),
        ("engine=fused accelerator=gpu", "CPU only"),
        ("model=transformer model.hidden=128 model.heads=1 engine=fused", "engine=fused cannot train"),
        ("hydra/launcher=absent", "hydra/launcher/absent"),
        ("reprot", "neither a command nor a key=value"),
        ("--frobnicate", "See --help"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(cli, tmp_path, args, words):
    printed = cli("-m", *args.split(), status=2)
    assert words in printed and len(printed.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("args", [["--help"], ["n_seq=0"], ["preview", "data=cyclic"]])
def test_help_refusals_and_preview_import_no_torch(args, tmp_path):
    line = [sys.executable, "-X", "importtime", "-m", "gil_lightning", *args]
    imported = subprocess.run(line, cwd=tmp_path, env=environment(), capture_output=True, text=True).stderr
    assert " hydra" in imported and " torch" not in imported and " numba" not in imported


def test_make_passes_on_seeds_and_any_file_name(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "bin" / "python").chmod(0o755)
    (tmp_path / ".run").touch()
    name = 'it\'s $(x) `y` "z".csv'
    line = ["make", "-s", "figure5", f"VENV={tmp_path}", "SEEDS=5", f"DRAWING={name}", "ARGS="]
    given = subprocess.check_output(line, cwd=ROOT, text=True).splitlines()
    assert given[-3:] == ["experiment=figure5", "seed=range(5)", f"data.path={name}"]
