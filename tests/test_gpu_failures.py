"""The GPU path without a GPU: CUDA is mocked, and each way in which it can fail is injected."""

import gc
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from helpers import InProcess, folders, planned, trained
from packing import CPU, learners_of, ours

from gil_lightning.engines.packed import PackedEngine, engine
from gil_lightning.engines.packed.pack import Pack
from gil_lightning.engines.packed.replay import Replay
from gil_lightning.study.checkpoint import read_checkpoint
from gil_lightning.sweep.callbacks import Callbacks
from gil_lightning.utils import signals
from gil_lightning.utils.errors import Stopped, UserError
from gil_lightning.workers import cost, gpus, pool
from gil_lightning.workers.job import Job, execute
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.progress import Display
from gil_lightning.workers.session import Session

pytestmark = pytest.mark.slow
SMALL = "seed=0,1", "epochs=6", "data.steps=6", "n_eval=2", "validations=2", "checkpoint_seconds=1e-9"


class MockCuda:
    """Its graph replays by taking an eager step on the CPU."""

    def __init__(self, monkeypatch, fault=None):
        self.fault, self.events, self.replays = fault, [], 0
        stream = lambda device: SimpleNamespace(device=device, wait_stream=lambda other: None)  # noqa: E731
        graph = lambda: SimpleNamespace(replay=self.replay)  # noqa: E731
        mocks = {"Stream": stream, "current_stream": stream, "CUDAGraph": graph, "graph": self.capturing}
        for name, mock in (mocks | {"stream": nullcontext, "device": nullcontext}).items():
            monkeypatch.setattr(torch.cuda, name, mock)
        monkeypatch.setattr(engine, "Pack", self.packed)
        monkeypatch.setattr(gc, "collect", lambda: self.events.append("collect"))

    def packed(self, learners, device):
        self.pack = pack = Pack(learners, CPU)
        self.step = step = pack.eager_step
        pack.take_step = lambda: self.events.append("eager") or step()
        if device.type == "cuda" and self.fault == "operator":
            pack.replay = self.lack_an_operator
        if device.type == "cuda" and self.fault == "wrong":
            pack.replay = lambda inputs, real=pack.replay: [1.1 * x for x in Replay.__call__(real, inputs)]
        return pack

    def lack_an_operator(self, inputs):
        raise NotImplementedError("Could not run 'aten::tanh' with arguments from the 'CUDA' backend.")

    @contextmanager
    def capturing(self, graph, stream):
        self.events.append(f"capture on {stream.device}")
        if self.fault == "capture":
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        yield

    def replay(self):
        self.replays += 1
        if self.fault == "memory" and self.replays == 7:  # three to check, and three to train
            raise torch.OutOfMemoryError("CUDA out of memory.")
        if self.fault != "mismatch":
            self.step()


def finding(monkeypatch, free, fault=""):
    monkeypatch.setattr(gpus, "probe", lambda: gpus.Found(free, fault))
    monkeypatch.setattr(gpus, "_is_expected", lambda: True)


@pytest.fixture
def tempting(monkeypatch):
    """A GPU that `auto` takes, whatever the runs."""
    finding(monkeypatch, {0: 10**10})
    monkeypatch.setattr(cost, "CORE_RATE", 1.0)


def swept(study, *args):
    session = Session(Planner(study, 1, []), InProcess(), Display(), Callbacks())
    assert {job.gpu for job in session.add(planned(*SMALL, *args)).jobs} == {0}
    session.finish()
    return session


FAULTS = {
    "capture": "stream is capturing",
    "memory": "out of memory",
    "operator": "aten::tanh",
    "mismatch": "differ from eager",
    "wrong": "differs from autograd's",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_under_auto_a_failure_moves_the_runs_to_the_cpu(tempting, monkeypatch, capsys, tmp_path, fault):
    MockCuda(monkeypatch, fault)
    session = swept(tmp_path, *["predict=next,change"] * (fault == "capture"))  # two packs, one warning
    [warning] = [line for line in capsys.readouterr().out.splitlines() if "Warning" in line]
    assert "GPU 0 failed" in warning and "continue on the CPU" in warning and FAULTS[fault] in warning
    assert not session.failures and {result.engine for result in session.results.values()} == {"fused"}
    assert session.display.finished == session.display.runs == len(session.results)
    assert ("from epoch 3 of 6 on the fused" in folders(tmp_path)[0].log.read_text()) == (fault == "memory")
    assert {job.gpu for job in session.planner.plan(planned(*SMALL, "seed=5,6")).jobs} == {None}


@pytest.mark.parametrize("fault", ["capture", "wrong", None])
def test_with_accelerator_gpu_a_failure_is_an_error(tempting, monkeypatch, tmp_path, fault):
    MockCuda(monkeypatch, fault)
    session = swept(tmp_path, "accelerator=gpu")
    assert [result.engine for result in session.results.values()] == ["packed"] * (0 if fault else 2)
    assert [FAULTS[fault] in reason for reason in session.failures.values()] == [True] * (2 if fault else 0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="here the GPU would work")
def test_a_command_finishes_though_its_gpu_does_not_exist(tempting, cli):
    printed = cli(*SMALL, "workers=1")
    assert "packed on GPU 0" in printed and printed.count("continue on the CPU") == 1


def test_capture_collects_first_has_a_stream_on_its_gpu_and_ends_the_eager_steps(monkeypatch):
    cuda = MockCuda(monkeypatch)
    for gpu in (0, 1):
        cuda.events.clear()
        PackedEngine(learners_of(ours("mlp")), torch.device("cuda", gpu)).advance(3)
        assert cuda.events == ["eager"] * 3 + ["collect", f"capture on cuda:{gpu}"]


def test_a_run_begun_in_a_pack_continues_as_planned(tmp_path, monkeypatch):
    runs = planned(*SMALL)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(signals, "_received", [15])
        trained(tmp_path, runs, "packed")
    assert read_checkpoint(folders(tmp_path)[0])["history"]["engine"] == "packed"
    for job in Planner(tmp_path, 1, []).plan(planned(*SMALL, "accelerator=cpu")).jobs:
        assert job.engine == "fused" and execute(job, wait=True) is None
    assert all("from epoch 1 of 6 on the fused" in folder.log.read_text() for folder in folders(tmp_path))


def jobs_of(settings, workers=2, launcher=None):
    plan = Planner(Path("absent"), workers, [], launcher).plan(planned(*settings.split()))
    count = {str(each.folder.path): each.run.n_seq for each in plan.runs}
    assert sorted(folder for job in plan.jobs for folder in job.folders) == sorted(count)
    return [(job.engine, job.gpu, sum(map(count.get, job.folders))) for job in plan.jobs]


def test_each_gpus_packs_are_sized_by_its_own_memory(monkeypatch):
    finding(monkeypatch, {0: 10**8, 2: 10**10})
    jobs = jobs_of("model=transformer n_seq=10,100 seed=range(20) accelerator=gpu")
    small, [large] = ([count for _, on, count in jobs if on == gpu] for gpu in (0, 2))
    assert small and max(small) < 100 and large >= 2000
    with pytest.raises(UserError, match=r"on the GPU, which has 10\.0 GB free"):
        jobs_of("model=transformer n_seq=50000 accelerator=gpu")


def test_auto_takes_a_gpu_for_much_work_only(monkeypatch):
    finding(monkeypatch, {0: 8 * 10**10})
    assert jobs_of("n_seq=50") == [("fused", None, 50)]
    tuning = "lr=0.001,0.01 clip=null,1 schedule=constant,cosine weight_decay=0,0.1 epochs=20000,25000"
    assert jobs_of(f"n_seq=50 seed=range(5) {tuning}") == [("packed", 0, 8000)]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            "raise RuntimeError('The NVIDIA driver is too old.\\nSee its site.')",
            "RuntimeError: The NVIDIA driver",
        ),
        ("import os; os.abort()", "ended with status -6"),
        ("import time; time.sleep(60)", "no answer"),
        *[(gpus.PROBE, "built without CUDA")] * (not torch.backends.cuda.is_built()),
    ],
    ids=lambda text: text[:12],
)
def test_a_failed_probe_says_why(monkeypatch, capsys, script, words):
    monkeypatch.setattr(gpus, "PROBE", script)
    monkeypatch.setattr(gpus, "PROBE_SECONDS", 0.1 if "sleep" in script else 120)
    monkeypatch.setattr(gpus, "_is_expected", lambda: True)
    asked = gpus.Gpus(None, print)
    assert asked.free_bytes(False, True) == asked.free_bytes(False, True) == {}
    [warning] = [line for line in capsys.readouterr().out.splitlines() if "Warning" in line]
    assert "No GPU is used" in warning and words in warning
    with pytest.raises(UserError, match=words):
        asked.free_bytes(True, True)


def test_accelerator_gpu_must_agree_with_what_slurm_is_asked_for(capsys):
    nothing = {"gpus_per_node": None, "gres": None, "additional_parameters": {}}
    for asked in ({}, {"gpus_per_node": 0}, {"gres": "tmp:9G,gpu:0"}):
        with pytest.raises(UserError, match="the jobs ask for no GPU"):
            jobs_of("accelerator=gpu", None, nothing | asked)
    for asked in ({"gpus_per_node": 1}, {"gres": "gpu:a100:1"}, {"additional_parameters": {"gpus": 1}}):
        assert jobs_of("accelerator=gpu", None, nothing | asked) == [("packed", 0, 1)]
    assert jobs_of("", None, nothing | {"gpus_per_task": 1}) == [("fused", None, 1)]
    assert "will use none without accelerator=gpu" in capsys.readouterr().out


def test_a_worker_serves_one_device_and_a_cpu_worker_sees_no_gpu():
    workers = pool.Pool(1, 1e12, {"CUDA_VISIBLE_DEVICES": "4,5"})
    seen = []
    try:
        for gpu in (None, None, 1):
            process = workers._worker_for(Job((), "torch", gpu, 1, 1)).process
            seen.append((process.pid, psutil.Process(process.pid).environ()["CUDA_VISIBLE_DEVICES"]))
    finally:
        workers._dismiss(workers.workers[0])
    assert seen[0] == seen[1] and [visible for _, visible in seen] == ["", "", "4,5"]
    assert not workers.workers and not psutil.pid_exists(seen[0][0])
