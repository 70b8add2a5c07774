"""The default command: one run, or a sweep."""

import argparse
import sys
from contextlib import suppress
from typing import Any

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gil_lightning.cli.parser import Parser
from gil_lightning.question.request import AXES, SWEEP_KEYS
from gil_lightning.store.result import strict
from gil_lightning.sweep.configs import CONF, Configs, default_folder, open_configs, searched, user_folders
from gil_lightning.sweep.grid import Expander, Grid, as_grid, experiment_grids, is_group, options
from gil_lightning.sweep.hydra_settings import is_ours, refuse_ignored, require_extras
from gil_lightning.sweep.overrides import literal
from gil_lightning.sweep.point import choosing
from gil_lightning.sweep.sweeper import Sweep, sweep_settings
from gil_lightning.utils import exiting
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import AUTO
from gil_lightning.utils.user_code import search_in

INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
EXAMPLES = """\
How many examples does an architecture need to learn a dynamical pattern?

  python -m gil_lightning model=transformer data=cyclic n_seq=3
  python -m gil_lightning -m n_seq=1,2,...,50 model=rnn,transformer
  python -m gil_lightning data=cyclic model=gru,transformer n_points=auto seed=auto
  python -m gil_lightning data=csv data.path=rig.csv model=gru data.rank_by=rmse goal=0.002 n_points=auto
  python -m gil_lightning -m experiment=paper
  python -m gil_lightning data=csv data.path=drawing.csv

Other commands, each with its own --help:

  report STUDY_FOLDER             write a study's tables, figures and page
  rescore STUDY_FOLDER            add a score to finished runs, without training
  preview data=csv data.path=...  show how a file is understood
  draw FILE.csv                   record strokes of the mouse or a pen
  generate RUN_FOLDER             write paths from a trained run
  export RUN_FOLDER               write one step of a trained run as ONNX
"""


def _parser() -> Parser:
    groups = [
        f"{group}: {', '.join(sorted(path.stem for path in (CONF / group).glob('*.yaml')))}"
        for group in ("data", "model", "experiment")
    ]
    defaults = (CONF / "config.yaml").read_text(encoding="utf-8").split("\n\n", 1)[1].split("\nhydra:")[0]
    parser = Parser(
        prog="python -m gil_lightning",
        description=EXAMPLES,
        epilog="\n".join([*groups, "", defaults]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="a setting, or a list to sweep")
    parser.add_argument("--multirun", "-m", action="store_true", help="sweep; a list of values implies it")
    parser.add_argument(
        "--cfg", "-c", choices=["job", "hydra", "all"], help="print the first run's or Hydra's settings"
    )
    parser.add_argument(
        "--resolve", action="store_true", help="with --cfg, fill in Hydra's interpolations too"
    )
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=INFO, help="print how Hydra composes")
    parser.add_argument("--config-name", "-cn", metavar="NAME", help="a primary config in --config-dir")
    parser.add_config_dir()
    return parser


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    if args.resolve and not args.cfg:
        raise UserError("--resolve goes with --cfg. See --help.")
    hydras = [text for text in args.overrides if text.lstrip("+~").startswith(("hydra.", "hydra/"))]
    ours = [text for text in args.overrides if text not in hydras]
    configs = open_configs(args.config_dir or default_folder(), args.config_name, hydras)
    require_extras(configs)
    typed = as_grid(ours)
    choices = _first_choices(configs, typed)
    config = _primary(configs, choices, typed, ours)
    if args.info:
        return _show_info(args, [*hydras, *choices])
    settings, before = sweep_settings(config, typed), HydraConfig.instance().cfg
    search_in(user_folders(config))
    grids = experiment_grids(typed, config.hydra.sweeper) if is_ours(config.hydra.sweeper) else [typed]
    multirun = _is_multirun(args.multirun, config, grids)
    config.hydra.mode = RunMode.MULTIRUN if multirun else RunMode.RUN
    HydraConfig.instance().set_config(config)  # for ${hydra:...}
    try:
        if args.cfg:
            return _show_config(args, config, Expander(configs), grids)
        refuse_ignored(configs, config)
        if config.hydra.callbacks or not (is_ours(config.hydra.sweeper) and is_ours(config.hydra.launcher)):
            exiting.in_full()
        return Sweep(configs, config, settings, choices).run(ours, multirun)
    finally:
        HydraConfig.instance().cfg = before


def _first_choices(configs: Configs, typed: Grid) -> list[str]:
    chosen = {key: options(configs, axis) for key, axis in typed.items() if is_group(configs, axis)}
    if len(chosen.get("experiment", ())) > 1:
        raise UserError("experiment takes one value, and cannot be swept.")
    return choosing(configs, {key: names[0] for key, names in chosen.items()})


def _primary(configs: Configs, choices: list[str], typed: Grid, arguments: list[str]) -> DictConfig:
    """What the sweeper and the callbacks get: the config with each setting that has one value."""
    config = configs.compose(choices)
    if any(key not in config for key in SWEEP_KEYS):
        raise UserError(
            f"--config-name {configs.name} lacks our settings. Begin it with defaults: [config, _self_]."
        )
    for key, axis in typed.items():
        if isinstance(axis.values, list) and len(axis.values) == 1 and not is_group(configs, axis):
            with suppress(OmegaConfBaseException):  # other runs' setting, or one that will be refused
                OmegaConf.update(config, key, axis.values[0], merge=False)
    config.hydra.overrides.task = list(map(literal, arguments))
    return config


def _is_multirun(flag: bool, config: DictConfig, grids: list[Grid]) -> bool:
    lists = any(not isinstance(a.values, list) or len(a.values) > 1 for grid in grids for a in grid.values())
    searches = any(config.get(key) == AUTO for key in AXES) or bool(config.get("tune"))
    several = lists or searches or len(grids) > 1 or not is_ours(config.hydra.sweeper)
    if config.hydra.mode == RunMode.RUN and (flag or several):
        raise UserError("hydra.mode=RUN cannot be honoured: this is a sweep.")
    return flag or several or config.hydra.mode == RunMode.MULTIRUN


def _show_config(args: argparse.Namespace, config: DictConfig, expander: Expander, grids: list[Grid]) -> int:
    shown: dict[str, Any] = {} if args.cfg == "hydra" else strict(expander.points(grids)[0].run().as_dict())
    if args.cfg != "job":
        settings = _resolved(config.hydra) if args.resolve else OmegaConf.to_container(config.hydra)
        shown = settings if args.cfg == "hydra" else {"hydra": settings} | shown  # type: ignore[assignment]
        settings["mode"] = config.hydra.mode.name  # type: ignore[index, call-overload]
    print(yaml.safe_dump(shown, sort_keys=False), end="")
    return 0


def _resolved(node: DictConfig) -> dict[Any, Any]:
    """What depends on a job, or on Hydra's help, stays as it is."""
    values: Any = OmegaConf.to_container(node)
    for key in values:
        with suppress(OmegaConfBaseException):
            value = node[key]
            if OmegaConf.is_list(value):
                value = OmegaConf.to_container(value, resolve=True)
            values[key] = _resolved(value) if OmegaConf.is_dict(value) else value
    return values


def _show_info(args: argparse.Namespace, overrides: list[str]) -> int:
    """Prints --info through `hydra.main`, which is Hydra's only way to it."""
    argv, sys.argv = sys.argv, [sys.argv[0], *overrides, "--info", args.info]
    try:
        with searched(args.config_dir or default_folder(), args.config_name):
            hydra.main(str(CONF), args.config_name or "config", version_base="1.3")(main)()
    finally:
        sys.argv = argv
    return 0
