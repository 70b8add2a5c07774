"""Starting Hydra on our config folder and the user's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra

PACKAGE = Path(__file__).parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # a wheel, or a checkout


@contextmanager
def config_loader(config_dir: Path | None) -> Iterator[ConfigLoader]:
    with initialize_config_dir(str(CONF), job_name="gil_lightning", version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        if config_dir is not None:
            before = SearchPathQuery(provider="schema")
            loader.get_search_path().prepend("command-line", f"file://{config_dir}", before)
            loader.repository.initialize_sources(loader.get_search_path())  # type: ignore[attr-defined]
        yield loader
