"""An argument parser whose refusals are ours."""

import argparse
from pathlib import Path
from typing import NoReturn

from gil_lightning.utils.errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See --help.")

    def add_config_dir(self) -> None:
        help = "a folder with your own data/, model/ or experiment/ YAML files, and their Python files"
        self.add_argument("--config-dir", "-cd", metavar="DIR", type=_folder, help=help)

    def add_source_options(self) -> None:
        """For a command that loads a trained run."""
        self.add_config_dir()
        help = "use your model's present file, though it has changed since the run was trained"
        self.add_argument("--allow-changed-source", action="store_true", help=help)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is no folder")
    return Path(text).absolute()
