"""Composing configs from our folder and the user's."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from gil_lightning.utils.errors import UserError

PACKAGE = Path(__file__).parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # a wheel, or a checkout
PRIMARY = "config"
TARGETS = ("data", "model")  # the groups that take a `_target_`


@dataclass(frozen=True)
class Configs:
    loader: ConfigLoader
    name: str = PRIMARY
    hydra_overrides: Sequence[str] = ()
    folder: Path | None = None
    _options: dict[str, list[str]] = field(default_factory=dict, init=False, repr=False, compare=False)
    _composed: dict[tuple[str, ...], DictConfig] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def compose(self, overrides: Sequence[str] = ()) -> DictConfig:
        """A config of the caller's own. Hydra takes several times as long as a copy does."""
        choices = dict(text.partition("=")[::2] for text in overrides)
        are_sections = choices and choices.keys() <= set(TARGETS) and self.are_plain(choices)
        if not (are_sections and self._is_as_shipped):
            return copy.deepcopy(self.shared(overrides))
        config = with_sections(self.shared(), choices)
        config.hydra.runtime.choices.update(choices)
        config.hydra.overrides.task = list(overrides)
        config.hydra.job.override_dirname = ",".join(sorted(overrides))
        return config

    @cached_property
    def _is_as_shipped(self) -> bool:
        """Whether the default data and model are their files' content, to which no other file adds."""
        config = self.shared()
        usual = {group: config.hydra.runtime.choices.get(group) for group in TARGETS}
        return self.is_stock and all(config.get(group) == _section(group, usual[group]) for group in usual)

    def are_plain(self, *choices: Mapping[str, Any]) -> bool:
        """Whether they are files in our folder, of which one alone gives the data, and one the model."""
        chosen = [(group, option) for each in choices for group, option in each.items()]
        return not self.flags and all(
            (CONF / group / f"{option}.yaml").is_file() and (group not in TARGETS or _section(group, option))
            for group, option in chosen
        )

    def shared(self, overrides: Sequence[str] = ()) -> DictConfig:
        """A config to read, and not to change."""
        if (key := tuple(overrides)) not in self._composed:
            self._composed[key] = self._load(overrides)
        return self._composed[key]

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        try:
            return self.loader.load_configuration(
                self.name, [*self.hydra_overrides, *overrides], RunMode.RUN, from_shell=False
            )
        except Exception as error:  # Hydra's own, OmegaConf's, or YAML's for a user's file
            text = (
                str(error) if isinstance(error, HydraException) else f"A config file cannot be read: {error}"
            )
            text = text or f"The configs do not fit together: {error.__cause__}"
            raise UserError(" ".join(text.split("Config search path")[0].split())) from None

    def options(self, group: str) -> list[str]:
        """A group's options, and then those in its folders, such as league/rossler."""

        def found(path: str, kind: ObjectType) -> list[str]:
            primary = None if self.is_stock else self.name  # which Hydra loads to find its hydra.searchpath
            return self.loader.get_group_options(path, kind, primary, list(self.hydra_overrides))

        if group not in self._options:
            folders = found(group, ObjectType.GROUP)
            nested = [
                f"{one}/{name}" for one in folders for name in found(f"{group}/{one}", ObjectType.CONFIG)
            ]
            self._options[group] = found(group, ObjectType.CONFIG) + nested
        return self._options[group]

    @property
    def is_stock(self) -> bool:
        """Whether they are ours alone, with Hydra's settings as we ship them."""
        return not (self.flags or self.hydra_overrides)

    @property
    def flags(self) -> list[str]:
        """What another command needs to find the same configs."""
        flags = ["--config-dir", os.path.relpath(self.folder)] if self.folder else []
        flags += ["--config-name", self.name] if self.name != PRIMARY else []
        return flags + [text for text in self.hydra_overrides if "hydra.searchpath=" in text]

    @cached_property
    def groups(self) -> set[str]:
        """The config groups in the defaults list."""
        return {group for group in self.shared().hydra.runtime.choices if not group.startswith("hydra/")}


@cache
def _section(group: str, option: str) -> Any:
    """What a file of ours holds. None if it reads others, or may set more than its group."""
    with suppress(Exception):  # Hydra then says what is wrong
        text = (CONF / group / f"{option}.yaml").read_text(encoding="utf-8")
        content = OmegaConf.to_container(OmegaConf.create(text))
        if isinstance(content, dict) and "defaults" not in content and "@package" not in text:
            return content
    return None


def with_sections(config: DictConfig, choices: Mapping[str, str]) -> DictConfig:
    """A copy with other data or another model, both from plain files."""
    config = copy.deepcopy(config)
    for group, option in choices.items():
        config[group] = _section(group, option)
    return config


def user_folders(config: DictConfig) -> list[str]:
    """The folders of --config-dir and hydra.searchpath, which also hold a user's Python files."""
    return [
        str(Path(source.path).absolute())
        for source in config.hydra.runtime.config_sources
        if source.schema == "file" and source.provider.startswith((UserFolder.PROVIDER, "hydra.searchpath"))
    ]


def default_folder() -> Path | None:
    """The default --config-dir: ./ or ./conf, if it has model/*.yaml and replaces no file of ours."""
    ours = [file.relative_to(CONF) for file in CONF.glob("*/*.yaml")]
    for folder in (Path(), Path("conf")):
        if any(folder.glob("model/*.yaml")) and not any((folder / file).exists() for file in ours):
            return folder
    return None


class UserFolder(SearchPathPlugin):
    """Puts --config-dir on the search path of the Hydra that starts inside `searched`."""

    PROVIDER = "config-dir"
    entry: ClassVar[tuple[Path, str] | None] = None  # the folder, and the provider that it goes before

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.entry is not None:
            folder, before = self.entry
            add = search_path.prepend if before else search_path.append
            add(self.PROVIDER, f"file://{folder}", SearchPathQuery(provider=before) if before else None)


@contextmanager
def searched(folder: Path | None, name: str | None) -> Iterator[None]:
    """Puts a folder on Hydra's search path: before ours, unless it has a config.yaml that was not named."""
    Plugins.instance().register(UserFolder)
    if folder is not None and not folder.samefile(CONF):
        first = name == PRIMARY or not (folder / f"{PRIMARY}.yaml").exists()
        UserFolder.entry = folder.absolute(), "main" if first else ""
        for ours in () if first else sorted(CONF.glob("*/*.yaml")):
            if (theirs := folder / ours.relative_to(CONF)).exists():
                print(f"Warning: {theirs} is hidden by the built-in file of that name. Rename it.")
    try:
        yield
    finally:
        UserFolder.entry = None


def open_configs(folder: Path | None = None, name: str | None = None, hydra: Sequence[str] = ()) -> Configs:
    """A loader for our configs and the user's. It restores Hydra, which a notebook may have started."""
    running, theirs = GlobalHydra.instance(), GlobalHydra.instance().hydra
    running.clear()
    try:
        with searched(folder, name), initialize_config_dir(str(CONF), "gil_lightning", version_base="1.3"):
            return Configs(GlobalHydra.instance().config_loader(), name or PRIMARY, tuple(hydra), folder)
    finally:
        if theirs is not None:
            GlobalHydra.instance().initialize(theirs)
