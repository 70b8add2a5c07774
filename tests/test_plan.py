"""What a sweep's runs cost, which engine and device each gets, and which share a job."""

import sys
from pathlib import Path

import psutil
import pytest
import yaml
from helpers import folders, make_run, planned

from gil_lightning.engines.fused import FusedEngine
from gil_lightning.sweep.configs import CONF
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import search_in
from gil_lightning.workers import machine, measure
from gil_lightning.workers.inputs import Shape
from gil_lightning.workers.plan import Planner

MODELS = """
import torch

class Wide(torch.nn.Module):
    def __init__(self, dim, width):
        super().__init__()
        self.layers = torch.nn.Sequential(*map(torch.nn.Linear, (dim, width, width), (width, width, dim)))

    def forward(self, x):
        return self.layers(x)
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "wide.yaml").write_text("name: wide\n_target_: planned_models.Wide\nwidth: 4")
    (tmp_path / "planned_models.py").write_text(MODELS)
    monkeypatch.setattr(sys, "path", list(sys.path))
    search_in([tmp_path])
    return tmp_path


def answering(monkeypatch, **answers):
    for name, answer in ({"refusal": None, "is_faster": True, "lanes": 16} | answers).items():
        monkeypatch.setattr(FusedEngine, name, staticmethod(lambda learner, answer=answer: answer))


def jobs_of(settings, workers=2, config_dir=None):
    runs = planned(*settings.split(), config_dir=config_dir)
    plan = Planner(Path("absent"), workers, []).plan(runs)
    run_in = {str(each.folder.path): each.run for each in plan.runs}
    assert sorted(folder for job in plan.jobs for folder in job.folders) == sorted(run_in)
    return [(job, [run_in[folder] for folder in job.folders]) for job in plan.jobs]


def test_the_count_of_a_few_steps_gives_that_of_many():
    def work(kind, steps):
        return measure.measure(make_run(kind), Shape(2, steps), 0)

    products = 2 * 20 + 20 * 20 + 20 * 2
    for kind, times in (("rnn", 1), ("mlp", 1), ("lstm", 4)):
        assert 0.9 < work(kind, 50_000).multiply_adds / (50_000 * times * products) < 1.3
    assert work("mlp", 50_000).operators == pytest.approx(work("mlp", 8).operators)
    assert work("transformer", 50_000).scores == pytest.approx(4 * 50_000**2)


@pytest.mark.parametrize(
    "settings",
    [
        "model=wide model.width=300000",
        "model=lstm model.hidden=1024 model.layers=64",
        "model=esn model.units=4096 data.steps=20000",
        "model=mlp model.hidden=1024 n_seq=10000 engine=torch",
    ],
)
def test_an_oversized_run_is_refused_without_allocating_it(mine, monkeypatch, settings):
    monkeypatch.setattr(machine, "usable_bytes", lambda: 2 * 10**9)
    before = psutil.Process().memory_info().rss
    with pytest.raises(UserError, match=r"2\.0 GB is free") as held:
        jobs_of(settings, config_dir=mine)
    assert held.traceback and psutil.Process().memory_info().rss - before < 3e8


@pytest.mark.slow
def test_a_users_model_goes_where_the_fused_engine_says(mine, monkeypatch, capsys):
    def engines(settings="", **answers):
        answering(monkeypatch, **answers)
        return {job.engine for job, _ in jobs_of(f"model=wide seed=0,1 model.width=3,4 {settings}", 2, mine)}

    assert engines() == engines("engine=fused", is_faster=False) == {"fused"}
    assert engines(is_faster=False) == {"torch"} and not capsys.readouterr().out
    assert engines(refusal="it calls sort (mine.py, line 3)") == {"torch"}
    [line] = capsys.readouterr().out.splitlines()
    assert "model=wide" in line and line.endswith("because it calls sort (mine.py, line 3).")
    with pytest.raises(UserError, match="engine=fused cannot train model=wide, because it calls sort"):
        engines("engine=fused", refusal="it calls sort")


def test_runs_share_a_vector_while_every_worker_has_work(monkeypatch):
    def sizes(settings, workers):
        return sorted(len(runs) for _, runs in jobs_of(settings, workers))

    answering(monkeypatch)
    tuning = "lr=0.01,0.001 schedule=constant,cosine epochs=20000,25000 clip=null,1"
    assert (sizes(tuning, 1), sizes(tuning, 2), sizes(tuning, 16)) == ([16], [8, 8], [1] * 16)
    assert sizes("seed=0,1", None) == sizes("model.hidden=8,9", 1) == sizes("n_seq=9,16", 1) == [1, 1]
    for _, runs in jobs_of("n_seq=1,...,20 seed=0,1"):
        assert len(runs) == 1 or sum(run.n_seq for run in runs) <= 16


@pytest.mark.parametrize(
    ("model", "key", "plain", "hidden"),
    [("node", "latent", 0, 2), ("plrnn", "latent", 0, 2), ("gp", "delays", 1, 4)],
)
def test_a_model_that_can_have_a_memory_has_one_where_the_state_is_hidden(model, key, plain, hidden):
    def folder(*settings):
        return (
            Planner(Path("absent"), 1, [])
            .planned(*planned(f"model={model}", "data=cyclic", *settings))
            .folder
        )

    assert folder() == folder(f"model.{key}={plain}")
    assert folder("data.observe=[0]") == folder("data.observe=[0]", f"model.{key}={hidden}")
    assert folder("data.observe=[0]") != folder("data.observe=[0]", f"model.{key}={plain}")


def test_a_model_is_measured_once(monkeypatch):
    calls, planner = [], Planner(Path("absent"), 2, [])
    monkeypatch.setattr(
        measure, "measure", lambda *args, real=measure.measure: calls.append(1) or real(*args)
    )
    for n in (1, 2, 4):
        planner.plan([make_run(n_seq=n, seed=n, lr=n / 100)])
    assert len(calls) == 1


def test_one_runs_failure_does_not_lose_those_that_share_its_job(cli, tmp_path):
    args = ("model=mlp", "seed=0,1,2", "epochs=3", "data.steps=10", "engine=packed", "workers=1")
    plan = Planner(tmp_path / "multirun" / "default", 1, []).plan(planned(*args[:-1]))
    assert len(plan.jobs) == 1
    (plan.runs[1].folder.checkpoint / "in the way").mkdir(parents=True)
    assert "1 of 3 runs failed" in cli(*args, status=1)
    finished = [folder.read_result() is not None for folder in folders(tmp_path / "multirun" / "default")]
    assert finished == [True, False, True]


def test_pairs_of_data_and_model_are_as_if_each_were_composed_alone():
    data, models = ["point", "league/hopf"], ["rnn", "transformer"]
    rest = ("p_drop=0.1", "data.steps=12")
    together = planned(f"data={','.join(data)}", f"model={','.join(models)}", *rest)
    assert together == [
        run for d in data for m in models for run in planned(f"data={d}", f"model={m}", *rest)
    ]


def test_among_our_configs_one_file_alone_gives_the_data_and_one_the_model():
    for file in CONF.rglob("*.yaml"):
        keys = yaml.safe_load(text := file.read_text()).keys()
        if file.relative_to(CONF).parts[0] in ("data", "model"):
            assert "defaults" not in keys and "@package" not in text, file
        else:
            assert not keys & {"data", "model"}, file


def test_a_users_experiment_sets_each_model(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "thin.yaml").write_text("# @package _global_\nmodel:\n  hidden: 3\n")
    runs = planned("experiment=thin", "model=rnn,gru", "data=point,cyclic", config_dir=tmp_path)
    assert [run.model.options["hidden"] for run in runs] == [3] * 4
