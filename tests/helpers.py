import hashlib
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from warm import Command

from gil_lightning import DTWCallback
from gil_lightning.config import parse_run
from gil_lightning.engines.base import Learner
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch
from gil_lightning.scores import mean_dtw
from gil_lightning.store import Result, RunFolder, folder_name
from gil_lightning.study.checkpoint import read_checkpoint
from gil_lightning.study.fit import fit
from gil_lightning.sweep.configs import open_configs
from gil_lightning.sweep.grid import Expander, as_grid, experiment_grids
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils import registry
from gil_lightning.workers.executor import Event
from gil_lightning.workers.forking import ONE_THREAD
from gil_lightning.workers.job import execute

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"
POINT = {"name": "point", "_target_": "gil_lightning.data.flows.point", "alpha": -1.0}


def make_run(kind="rnn", model=None, data=None, **settings):
    model = {"kind": kind, "name": kind} | (model or {})
    return parse_run({"data": POINT | (data or {}), "model": model} | settings)


def made_up(run, error):
    """A result whose DTW is `error`, where standing still scores 1."""
    return Result(run, "done", 1, dtw=[error], metrics={"still_dtw": 1.0})


def random_walks(lengths, dim=2, seed=0):
    rng = np.random.default_rng(seed)
    walks = [rng.normal(size=dim) + rng.normal(0, 0.2, (n + 1, dim)).cumsum(0) for n in lengths]
    return [walk.astype(np.float32) for walk in walks]


def dataset_of(run):
    return run.data.dataset(run.sampling)


def predictor_of(run, dim=2, inputs=0):
    predictor = Predictor(run.model.network(dim + inputs, run.seed), dim, run.predict)
    predictor.set_trajectories(run.n_seq)
    return predictor


def fitted(run, data):
    """A baseline, without a Trainer or a folder."""
    predictor, layout = (
        Predictor(run.model.network(len(data.scaling.size), run.seed), data.dim),
        Layout.of(data),
    )
    predictor.network.set_units(layout.size)
    predictor.network.fit(
        [torch.tensor(data.scaling.to_model(p)) for p in data.train], data.dim, data.context
    )
    return TrainedModel(predictor, layout)


def trainer(*callbacks, scored=True, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "max_epochs": 3}
    quiet["enable_checkpointing"] = any(isinstance(each, ModelCheckpoint) for each in callbacks)
    return pl.Trainer(accelerator="cpu", callbacks=[*[DTWCallback()] * scored, *callbacks], **quiet | options)


def stepping(step):
    """A `generate` from a peer's step."""

    def generate(given, context):
        path = [given[:, 0]]
        for _ in range(given.shape[1] - 1):
            path.append(step(path[-1]))
        return np.stack(path, 1)

    return generate


def share_of_still(generate, data):
    """Held-out DTW, as a share of standing still."""
    return mean_dtw(generate, data, data.truth) / mean_dtw(stepping(lambda x: x), data, data.truth)


def learner_of(run, paths, inputs=0):
    objective = registry.objectives()[run.objective.kind].load()(**run.objective.options)
    predictor, batch = predictor_of(run, paths[0].shape[1] - inputs, inputs), Batch.of(paths, run.context)
    return Learner(predictor, batch, run.plan(run.epochs), objective, run.seed, run.input_noise)


class InProcess(list):
    """In place of the workers, each of which takes seconds to import torch."""

    add, close = list.extend, list.clear

    def expect(self, runs):
        pass

    def poll(self):
        yield Event(job := self.pop(0), "started")
        yield Event(job, "ended", execute(job, wait=True, warn=lambda text: print(f"Warning: {text}")))


ONE_PROCESS = "hydra/launcher=basic"


def command(*args):
    return [sys.executable, "-m", "gil_lightning", *map(str, args)]


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "200"} | extra


def gil(*args, cwd, status=0, **env):
    """Runs the command line in a process of its own, and returns all that it printed.

    With `env` other than PATH, that is a new interpreter, which takes seconds longer.
    """
    if env.keys() - {"PATH"}:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command(*args), cwd=cwd, env=environment(**env), timeout=900, **pipes)
        printed = done.stdout
    else:
        with started(*args, cwd=cwd, **env) as done:
            printed = done.communicate(timeout=900)[0]
    assert done.returncode == status, printed
    assert "Traceback" not in printed
    return printed


def planned(*args, config_dir=None):
    """The runs that a command line stands for. No data is opened, so a hidden state's context stays None."""
    configs, chosen = open_configs(config_dir), [text for text in args if text.startswith("experiment=")]
    points = Expander(configs).points(
        experiment_grids(as_grid(list(args)), configs.compose(chosen).hydra.sweeper)
    )
    runs = [point.run() for point in points]
    runs = [run if getattr(run.data, "observe", None) else replace(run, context=run.warm_up) for run in runs]
    return [run.sized for run in runs]


def trained(study, runs, engine="fused", **options):
    """Fits in this process, and returns the folders."""
    runs = [(run if run.context else run.data.summary().resolved(run)).sized for run in runs]
    pairs = [(run, RunFolder(study / "runs" / folder_name(run))) for run in runs]
    for run, folder in pairs:
        folder.write_config(run)
    fit(pairs, engine, **options)
    return [folder for _, folder in pairs]


def moments(saved):
    """Adam's two, flat, from a checkpoint."""
    states = [*saved["optimizer_states"][0]["state"].values()]
    return [torch.cat([s[key].flatten() for s in states]) for key in ("exp_avg", "exp_avg_sq") if states]


def outcome(folder):
    """All that must be equal between two trainings of a run, bit for bit."""
    result, saved = folder.read_result().as_dict(), read_checkpoint(folder)
    tensors = [*saved["state_dict"].values(), *moments(saved)]
    arrays = [array for path in folder.path.glob("*.npz") for array in folder.read_arrays(path.stem).values()]
    digest = hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in [*tensors, *arrays])).hexdigest()
    return {key: result[key] for key in result.keys() - {"train_seconds", "config"}} | {"digest": digest}


def folders(study):
    return [RunFolder(path) for path in sorted((study / "runs").iterdir())]


def outcomes(study):
    return {folder.path.name: outcome(folder) for folder in folders(study)}


def curves(folder):
    """What TensorBoard reads: for each tag, (step, value) pairs."""
    events = EventAccumulator(str(folder.path), purge_orphaned_data=False).Reload()
    return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def started(*args, cwd, **env):
    """A sweep in a process group of its own, as a shell starts it."""
    process = Command([*map(str, args)], cwd, environment(**ONE_THREAD, **env))
    try:
        wait_for(lambda: process.poll() is not None or _leads_a_group(process.pid))
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.output.close()


def _leads_a_group(pid):
    with suppress(ProcessLookupError):
        return os.getpgid(pid) == pid
