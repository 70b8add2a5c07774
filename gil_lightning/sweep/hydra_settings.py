"""Hydra's own settings: each is honoured, or refused by name."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from shutil import which
from typing import Any

from hydra.core.utils import configure_log
from omegaconf import DictConfig, OmegaConf

from gil_lightning.sweep.configs import Configs, open_configs
from gil_lightning.utils.errors import UserError, installing

OURS = "hydra_plugins.gil_lightning_plugin."
EXTRAS = {  # what is typed, what must then be installed, and the extra that has it
    "hydra/launcher=submitit_slurm": ("submitit_slurm", "slurm"),
    "hydra/launcher=submitit_local": ("submitit_local", "slurm"),
    "hydra/launcher=cluster": ("submitit_slurm", "slurm"),
    "hydra/sweeper=optuna": ("optuna", "optuna"),
}
PLACE = "results go to <out>/<study>/, so use out=... and study=..."
LOGS = "the workers write a run.log for each run. It works with another hydra/launcher, such as basic."
NEVER = {
    "run": PLACE,
    "job.chdir": "runs share a process, and relative paths start where the command was typed.",
    "help": "--help is not Hydra's.",
    "hydra_help": "--help is not Hydra's.",
}
ON_WORKERS = {
    "sweep.subdir": PLACE,
    "sweep.mode": PLACE,
    "output_subdir": "a run's folder holds its config.yaml.",
    "job.config": "a run's folder is named by its identity.",
    "job_logging": LOGS,
    "verbose": LOGS,
}


def is_ours(plugin: DictConfig) -> bool:
    return str(plugin.get("_target_")).startswith(OURS)


def require_extras(configs: Configs) -> None:
    for typed in EXTRAS.keys() & set(configs.hydra_overrides):
        option, extra = EXTRAS[typed]
        if option not in configs.options(typed.partition("=")[0]):
            raise UserError(f"{typed} needs the {extra} extra: {installing(extra)}.")


def _leaves(node: Any, key: str = "") -> dict[str, Any]:
    if not isinstance(node, dict) or not node:
        return {key: node}
    prefix = f"{key}." if key else ""
    return {k: v for name, item in node.items() for k, v in _leaves(item, f"{prefix}{name}").items()}


def settings_of(config: DictConfig) -> dict[str, Any]:
    """The settings under `hydra.`, unresolved, and without what Hydra fills in."""
    filled = ("runtime.", "overrides.", "job.override_dirname", "job.config_name")
    leaves = _leaves(OmegaConf.to_container(config.hydra))
    return {key: value for key, value in leaves.items() if not key.startswith(filled)}


@cache
def _stock_configs() -> Configs:
    return open_configs()


def _stock(configs: Configs) -> dict[str, Any]:
    """Hydra's settings as we ship them."""
    return settings_of((configs if configs.is_stock else _stock_configs()).shared())


def refuse_ignored(configs: Configs, config: DictConfig) -> None:
    hydra, reasons = config.hydra, dict(NEVER)
    given, stock = settings_of(config), _stock(configs)
    if is_ours(hydra.launcher):
        reasons |= ON_WORKERS | {"launcher": "hydra/launcher=workers has no such setting. Use workers=N."}
        reasons |= {"sweep.dir": PLACE} if is_ours(hydra.sweeper) else {}
    elif hydra.launcher._target_.endswith("SlurmLauncher") and not which("srun"):
        raise UserError("That launcher needs Slurm, and srun is not on the PATH. Run this on the cluster.")
    for key in hydra.sweeper if is_ours(hydra.sweeper) else ():
        if f"sweeper.{key}" not in stock:
            raise UserError(f"hydra.sweeper.{key} is no setting of hydra/sweeper=study. See docs/sweeps.md.")
    harmless = [("job.chdir", None), ("output_subdir", None)]
    for key in [*given, *stock]:
        is_changed = given.get(key) != stock.get(key) and (key, given.get(key) or None) not in harmless
        for refused, reason in reasons.items() if is_changed else ():
            if f"{key}.".startswith(f"{refused}."):
                raise UserError(f"hydra.{key if key in given else refused} cannot be honoured: {reason}")


@contextmanager
def logging_for(configs: Configs, config: DictConfig) -> Iterator[None]:
    """Hydra's logging, if anything could want it. It ends before the report, whose libraries chatter."""
    root, hydra = logging.getLogger(), config.hydra
    level, handlers = root.level, list(root.handlers)
    given, stock = (
        {k: v for k, v in own.items() if k.startswith("hydra_logging")}
        for own in (settings_of(config), _stock(configs))
    )
    if hydra.callbacks or hydra.verbose or not is_ours(hydra.sweeper) or given != stock:
        configure_log(hydra.hydra_logging, hydra.verbose)
    try:
        yield
    finally:
        root.setLevel(level)
        root.handlers = handlers
