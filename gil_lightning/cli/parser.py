"""The commands' argument parser, which raises UserError, and the options that they share."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from gil_lightning.utils.errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See --help.")

    def add_config_dir(self) -> None:
        help = "a folder with your own data/, model/ or experiment/ YAML files, and their Python files"
        self.add_argument("--config-dir", "-cd", metavar="DIR", type=_folder, help=help)

    def add_overwrite(self) -> None:
        self.add_argument("--overwrite", action="store_true", help="replace the --out file if it exists")

    def add_source_options(self) -> None:
        """Adds the options of a command that loads a trained run."""
        self.add_config_dir()
        help = "use the model's present code, though it has changed since the run was trained"
        self.add_argument("--allow-changed-source", action="store_true", help=help)


def check_output(file: Path, overwrite: bool) -> None:
    """Refuses to replace a file unasked. Call it before the work, and again before writing."""
    if file.is_dir():
        raise UserError(f"{file} is a folder. Name a file.")
    if os.path.lexists(file) and not overwrite:
        raise UserError(f"{file} exists. Choose another name, or add --overwrite to replace it.")


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is no folder")
    return Path(text).absolute()
