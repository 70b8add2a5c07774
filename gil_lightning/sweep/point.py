"""A point of a grid: what was typed for it, and the run that this stands for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gil_lightning.config import RunConfig, parse_run
from gil_lightning.config.parts import model_kinds
from gil_lightning.sweep.configs import Configs
from gil_lightning.sweep.overrides import as_text
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import MAX_TRAJECTORIES, checked, keys_of, setting, whole

if TYPE_CHECKING:
    from gil_lightning.sweep.grid import Expander

SWEEP_KEYS = ("out", "study", "workers")  # one value a sweep, and no part of a run
AUTO = "auto"
IN_SPACES = ("space.", "model.space.")
NO_GRIDS = ("hydra.sweeper.grids=[]", "hydra.sweeper.recording_grids=[]")
PART_RULES = {
    f"{group}.{key}": setting.rule
    for group, kinds in (("model", model_kinds()), ("objective", registry.objectives()))
    for spec in kinds.values()
    for key, setting in spec.settings.items()
}


def choosing(configs: Configs, choices: Mapping[str, str]) -> list[str]:
    """The overrides that select these options of config groups."""
    return [f"{'+' * (group not in configs.groups)}{group}={name}" for group, name in choices.items()]


@dataclass(frozen=True)
class Searching:
    """The keys that say which runs to make."""

    max_n: int = setting(64, whole(1, MAX_TRAJECTORIES))
    tune: int = setting(0, whole(0, 1000))
    is_auto: bool = False

    @property
    def is_wanted(self) -> bool:
        return self.is_auto or self.tune > 0


@dataclass(frozen=True)
class Point:
    """One value of each axis."""

    expander: "Expander"
    choices: Mapping[str, str]  # of config groups
    settings: Mapping[str, Any]  # those that apply to these choices, or to an objective that tuning may pick

    def but(self, changes: Mapping[str, Any]) -> "Point":
        groups = {key: value for key, value in changes.items() if key in self.expander.configs.groups}
        others = {key: value for key, value in changes.items() if key not in groups}
        return Point(self.expander, {**self.choices, **groups}, {**self.settings, **others})

    @cached_property
    def applied(self) -> dict[str, Any]:
        settable = self.expander.settable(self.choices)
        lacking = {key for key in PART_RULES if key.startswith("objective.") and key not in settable}
        return {k: v for k, v in self.settings.items() if k not in lacking and not k.startswith(IN_SPACES)}

    @cached_property
    def values(self) -> Any:
        """The resolved config, as plain values."""
        try:
            config = self.expander.template(self.choices, tuple(self.applied))
            for key, value in self.applied.items():
                OmegaConf.update(config, key, value, merge=False)
            return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        except OmegaConfBaseException as error:
            raise UserError(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None

    @cached_property
    def search(self) -> Searching:
        given = {key: self.values[key] for key in keys_of(Searching) if key in self.values}
        return Searching(**checked(Searching, given), is_auto=self.values.get("n_seq") == AUTO)

    def spaces(self) -> dict[str, Any]:
        """Under `space` and `model.space`, with what was typed into them."""
        spaces = {
            "space": self.values.get("space") or {},
            "model.space": self.values["model"].get("space") or {},
        }
        for key, value in self.settings.items():
            for name in (
                name for name in spaces if key.startswith(f"{name}.") and isinstance(spaces[name], dict)
            ):
                spaces[name] = spaces[name] | {key.removeprefix(f"{name}."): value}
        return spaces

    def run(self) -> RunConfig:
        """Under n_seq=auto, the first."""
        if self.search.is_auto:
            return self.but({"n_seq": 1}).run()
        values = {
            k: v for k, v in self.values.items() if k not in (*SWEEP_KEYS, *keys_of(Searching), "space")
        }
        return parse_run(values | {"model": {k: v for k, v in values["model"].items() if k != "space"}})

    def overrides(self, without: Collection[str] = ()) -> list[str]:
        """What to type for this point alone."""
        alone = replace(self, choices={k: v for k, v in self.choices.items() if k != "experiment"})
        if "experiment" in self.choices and (alone.run(), alone.search.max_n) == (
            self.run(),
            self.search.max_n,
        ):
            return alone.overrides(without)
        settable = self.expander.settable(self.choices)
        settings = {k: v for k, v in self.applied.items() if k not in (*without, "space", "model.space")}
        if "tune" in without and replace(self, settings=settings).search.tune:
            settings["tune"] = 0  # a file sets it
        return [
            *choosing(self.expander.configs, self.choices),
            *(NO_GRIDS if "experiment" in self.choices else ()),
            *(f"{'+' * (key not in settable)}{key}={as_text(value)}" for key, value in settings.items()),
        ]
