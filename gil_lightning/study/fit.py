"""Fitting runs, from their folders to their results."""

import copy
import logging
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException

from gil_lightning.config import RunConfig
from gil_lightning.engines.base import announcing_to
from gil_lightning.engines.fused.front.task import undisturbed
from gil_lightning.store import RunFolder
from gil_lightning.study.callbacks import KeepFolders, Pace
from gil_lightning.study.open_run import OpenRun
from gil_lightning.study.regression_run import RegressionRun
from gil_lightning.study.trajectory_run import TrajectoryRun
from gil_lightning.training.group import ForecasterGroup
from gil_lightning.utils import signals

KINDS: dict[str, type[OpenRun]] = {"trajectory": TrajectoryRun, "regression": RegressionRun}
SHARING = ("fused", "packed")  # the engines that gain by training runs together


@contextmanager
def _quietly_on_one_thread() -> Iterator[None]:
    with ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings())
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        for backend in (torch.backends.cuda.matmul, torch.backends.cudnn):
            undo.callback(setattr, backend, "allow_tf32", backend.allow_tf32)
            backend.allow_tf32 = False  # type: ignore[union-attr]
        for name in ("pytorch_lightning", "lightning_fabric", "pytorch_lightning.utilities.rank_zero"):
            undo.callback(logging.getLogger(name).setLevel, logging.getLogger(name).level)
            logging.getLogger(name).setLevel(logging.ERROR)
            warnings.filterwarnings("ignore", module=name)
        yield


@cache
def _unused_trainer(gpu: int | None) -> Trainer:
    return Trainer(
        accelerator="cpu" if gpu is None else "cuda",
        devices=1 if gpu is None else [gpu],
        max_epochs=-1,
        limit_val_batches=0,
        inference_mode=False,
        plugins=[LightningEnvironment()],  # or, in a Slurm job, Lightning takes over signals and ranks
        barebones=True,
    )


def _trainer(callbacks: list[Callback], gpu: int | None = None) -> Trainer:
    """A new Trainer. It is a copy, since the constructor searches every installed package for callbacks."""
    trainer: Any = copy.deepcopy(_unused_trainer(gpu))
    trainer.callbacks[:0] = callbacks
    return trainer


def _train(runs: Sequence[OpenRun], gpu: int | None, report: Callable[[float], None]) -> None:
    first, modules = runs[0], list[Any](run.module for run in runs)
    for run in runs:
        run.folder.forget_result()
        steps = f"epoch {run.module.history.step} of {run.module.total_steps}"
        run.note(f"Training from {steps} on the {run.engine} engine.")
    callbacks = [Pace(runs, report), *first.callbacks(), KeepFolders(runs)]
    try:
        if len(runs) > 1 or first.engine == "packed":
            device = torch.device("cpu" if gpu is None or first.engine != "packed" else f"cuda:{gpu}")
            _trainer(callbacks).fit(ForecasterGroup(modules, device))
        else:
            _trainer(callbacks, gpu if first.engine == "torch" else None).fit(first.module, first.data)
    except SIGTERMException:  # raised between epochs, by Lightning's own handler
        if not signals.received():
            raise
    for run in runs:
        run.show_curves()
        run.save()


def fit(
    runs: list[tuple[RunConfig, RunFolder]],
    engine: str,
    gpu: int | None = None,
    report: Callable[[float], None] = lambda share: None,
    warn: Callable[[str], None] = print,
    status: Callable[[str], None] = lambda text: None,
) -> None:
    """Trains the runs from their checkpoints, if any, and writes their results. A signal raises Stopped.

    Runs that are given together differ in seed, N and optimiser settings at most.
    """
    with _quietly_on_one_thread(), announcing_to(status), undisturbed(), ExitStack() as open_runs:
        groups: dict[object, list[OpenRun]] = defaultdict(list)
        for run, folder in runs:
            opened = open_runs.enter_context(closing(KINDS[run.kind](run, folder, engine, warn)))
            opened.resume()
            groups[opened.engine if opened.engine in SHARING else opened].append(opened)
        for together in groups.values():
            if untrained := [each for each in together if not each.module.is_trained]:
                _train(untrained, gpu, report)
            for each in together:
                signals.raise_if_received()
                each.finish()
