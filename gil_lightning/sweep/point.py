"""A point of a grid: what was typed for it, and the run that this stands for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gil_lightning.config import RunConfig
from gil_lightning.config.parts import model_kinds
from gil_lightning.data.sampling import ALL
from gil_lightning.question.request import AXES, FIRST_VALUES, SearchSettings, asked_unit, run_of
from gil_lightning.question.space import IN_SPACES, SPACES
from gil_lightning.sweep.configs import Configs
from gil_lightning.sweep.overrides import as_text
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import AUTO

if TYPE_CHECKING:
    from gil_lightning.sweep.grid import Expander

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


def seeks_a_need(settings: Mapping[str, Any]) -> bool:
    """Whether these settings search, tune or make a final model, so that `recipe` defaults to fit."""
    amounts = settings.get("n_seq"), settings.get("n_points")
    return AUTO in amounts or ALL in amounts or bool(settings.get("tune"))


@dataclass(frozen=True)
class Point:
    """One value of each axis."""

    expander: "Expander"
    choices: Mapping[str, str]  # of config groups
    settings: Mapping[str, Any]  # those that apply to these choices, or to an objective that tuning may pick
    in_search: bool = False  # its grid searches or tunes, as with n_seq=auto,50

    def but(self, changes: Mapping[str, Any]) -> "Point":
        """The same point with these settings, or options of config groups, changed."""
        groups = {key: value for key, value in changes.items() if key in self.expander.configs.groups}
        others = {key: value for key, value in changes.items() if key not in groups}
        return Point(self.expander, {**self.choices, **groups}, {**self.settings, **others}, self.in_search)

    @cached_property
    def applied(self) -> dict[str, Any]:
        """The settings that go into its config."""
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
    def search(self) -> SearchSettings:
        return SearchSettings.of(self.values)

    @property
    def unit(self) -> str:
        """What its amount of data is counted in."""
        return asked_unit(self.values)

    @property
    def chooses_runs(self) -> bool:
        """Whether it stands for a question, and not for one run."""
        return self.search.tune > 0 or any(self.values.get(key) == AUTO for key in AXES)

    def run(self) -> RunConfig:
        """Its run. Where a setting is auto, the run has that setting's first value."""
        in_search = self.in_search or seeks_a_need(self.values)
        if firsts := {key: value for key, value in FIRST_VALUES.items() if self.values.get(key) == AUTO}:
            return replace(self.but(firsts), in_search=in_search).run()
        return run_of(self.values, "fit" if in_search else "paper")

    def overrides(self, without: Collection[str] = ()) -> list[str]:
        """What to type for this point alone, less the keys in `without`."""
        run, alone = (
            self.run(),
            replace(self, choices={k: v for k, v in self.choices.items() if k != "experiment"}),
        )
        if "experiment" in self.choices and alone.run() == run:
            return alone.overrides(without)
        settable = self.expander.settable(self.choices)
        settings = {k: v for k, v in self.applied.items() if k not in (*without, *SPACES)}
        if "tune" in without and replace(self, settings=settings).search.tune:
            settings["tune"] = 0  # a file sets it
        if run.trains_network and run.recipe == "fit":
            settings["recipe"] = run.recipe  # without the search, the default would be another
        return [
            *choosing(self.expander.configs, self.choices),
            *(NO_GRIDS if "experiment" in self.choices else ()),
            *(f"{'+' * (key not in settable)}{key}={as_text(value)}" for key, value in settings.items()),
        ]
