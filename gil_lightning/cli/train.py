"""The default command: one run, or a sweep. Both go through our Hydra sweeper."""

import argparse
from shutil import which
from typing import Any

import yaml
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import OmegaConf

from gil_lightning.cli.hydra_setup import CONF, config_loader
from gil_lightning.cli.parser import Parser
from gil_lightning.errors import UserError
from gil_lightning.sweep.grid import Expander, as_grid, compose, options
from gil_lightning.sweep.job import run_task

EXAMPLES = """\
How many examples does an architecture need to learn a dynamical pattern?

  python -m gil_lightning model=transformer data=cyclic n_seq=3
  python -m gil_lightning -m n_seq=1,2,...,50 model=rnn,transformer
  python -m gil_lightning -m experiment=paper
  python -m gil_lightning data=csv data.path=drawing.csv

Other commands, each with its own --help:

  report STUDY_FOLDER             write a study's tables, figures and page
  preview data=csv data.path=...  show how a file is understood
  draw FILE.csv                   record strokes of the mouse or a pen
  generate RUN_FOLDER             write paths from a trained run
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
        "--cfg", "-c", choices=["job", "hydra"], help="print the first run's or Hydra's settings"
    )
    parser.add_config_dir()
    return parser


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    hydras = [text for text in args.overrides if text.lstrip("+~").startswith(("hydra.", "hydra/"))]
    ours = [text for text in args.overrides if text not in hydras]
    with config_loader(args.config_dir) as loader:
        typed = as_grid(ours)
        experiments = options(loader, typed["experiment"]) if "experiment" in typed else []
        if len(experiments) > 1:
            raise UserError("experiment takes one value, and cannot be swept.")
        _require_submitit(hydras, loader.get_group_options("hydra/launcher"))
        config = compose(loader, [*hydras, *(f"experiment={name}" for name in experiments)])
        if config.hydra.launcher._target_.endswith("SlurmLauncher") and not (args.cfg or which("srun")):
            raise UserError(
                "That launcher needs Slurm, and srun is not on the PATH. Run this on the cluster."
            )
        if args.cfg:
            shown: Any = Expander(loader).runs([typed])[0].as_dict() if args.cfg == "job" else config.hydra
            print(yaml.safe_dump(OmegaConf.to_container(OmegaConf.create(shown)), sort_keys=False), end="")
            return 0
        if config.hydra.runtime.choices["hydra/sweeper"] != "study":
            raise UserError("hydra/sweeper cannot be changed: use hydra/launcher to run jobs elsewhere.")
        context = HydraContext(loader, Callbacks(config))
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=context, task_function=run_task, config=config
        )
        return int(sweeper.sweep(ours))


def _require_submitit(overrides: list[str], launchers: list[str]) -> None:
    wanted = any(text.endswith(("=submitit_slurm", "=submitit_local", "=cluster")) for text in overrides)
    if wanted and "submitit_slurm" not in launchers:
        raise UserError('That launcher needs the slurm extra: pip install ".[slurm]" in the checkout.')
