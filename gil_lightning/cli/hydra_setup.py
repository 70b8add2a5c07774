"""Starting Hydra on our config folder and the user's."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra

from gil_lightning.errors import UserError

PACKAGE = Path(__file__).parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # a wheel, or a checkout


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See --help.")

    def add_config_dir(self) -> None:
        help = "a folder with your own data/, model/ or experiment/ YAML files, and their Python files"
        self.add_argument("--config-dir", "-cd", metavar="DIR", type=_folder, help=help)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is no folder")
    return Path(text).absolute()


@contextmanager
def config_loader(config_dir: Path | None) -> Iterator[ConfigLoader]:
    with initialize_config_dir(str(CONF), job_name="gil_lightning", version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        if config_dir is not None:
            loader.get_search_path().append("command-line", f"file://{config_dir}")
            loader.repository.initialize_sources(loader.get_search_path())  # type: ignore[attr-defined]
        yield loader
