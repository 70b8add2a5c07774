"""From axes to the points of a grid."""

import copy
import math
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import PurePath
from typing import Any

from hydra.core.override_parser.types import Glob, IntervalSweep
from omegaconf import DictConfig, OmegaConf

from gil_lightning.config import RunConfig
from gil_lightning.config.parts import model_kinds
from gil_lightning.config.schema import DATA_KINDS, TARGET_FIELDS
from gil_lightning.question.request import SWEEP_KEYS, SearchSettings
from gil_lightning.question.search import KEYS
from gil_lightning.question.space import IN_SPACES
from gil_lightning.sweep.configs import TARGETS, Configs, with_sections
from gil_lightning.sweep.hydra_settings import settings_of
from gil_lightning.sweep.overrides import MAX_RUNS, Axis, parse_axis, too_many
from gil_lightning.sweep.point import PART_RULES, Point, choosing, seeks_a_need
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import keys_of, unknown_key

Grid = dict[str, Axis]


def as_grid(arguments: list[str]) -> Grid:
    return {axis.key: axis for axis in map(parse_axis, arguments)}


def experiment_grids(typed: Grid, sweeper: DictConfig) -> list[Grid]:
    """An experiment's grids, where what was typed replaces the axis of the same key.

    A typed `data.path`, with every other typed `data` setting, goes to the recording grids alone.
    """
    typed = as_grid([f"{key}={values}" for key, values in sweeper.params.items()]) | typed
    replaced = {group for group in TARGETS if f"{group}._target_" in typed}

    if typed.keys() & {*KEYS.values()}:  # an amount in one unit also replaces one in the other
        replaced |= {*KEYS.values()}

    def applies(key: str) -> bool:
        return key not in replaced and not ("model" in replaced and key.startswith("model."))

    own, recorded = (
        [
            {
                key: replace(axis, optional=key.partition(".")[0] in typed)
                for key, axis in as_grid(shlex.split(f"{line} {each}")).items()
                if applies(key)
            }
            for line in lines
            for each in sweeper.each
        ]
        for lines in (sweeper.grids, sweeper.recording_grids)
    )
    for key in {*sweeper.params, *(key for grid in own + recorded for key in grid)}:
        if key in SWEEP_KEYS or key.startswith(("hydra.", "hydra/")):
            raise UserError(f"{key} cannot be swept: set it in the experiment's file, outside hydra.sweeper.")
    if not own and not recorded:
        return [typed]
    if recorded and "data.path" in typed:
        general = {key: axis for key, axis in typed.items() if key.split(".")[0] != "data"}
        return [g | general for g in own] + [g | as_grid(["data=csv"]) | typed for g in recorded]
    standing_in = [g | as_grid([f"data={sweeper.stand_in}"]) for g in recorded] if sweeper.stand_in else []
    fixed = {
        key: axis for key, axis in typed.items() if key not in (*KEYS.values(), "tune")
    }  # of one drawing
    return [g | typed for g in own] + [g | fixed for g in standing_in]


def is_group(configs: Configs, axis: Axis) -> bool:
    return axis.key in configs.groups or (axis.added and bool(configs.options(axis.key)))


def options(configs: Configs, axis: Axis) -> list[Any]:
    if isinstance(axis.values, IntervalSweep):
        raise UserError(
            f"{axis.key}=interval(...) is not allowed: list its values, or use hydra/sweeper=optuna."
        )
    if not is_group(configs, axis):
        if isinstance(axis.values, Glob):
            raise UserError(f"{axis.key}=glob(...) is not allowed: only data and model take a glob.")
        return axis.values
    known = configs.options(axis.key)
    if isinstance(chosen := axis.values, Glob):  # only a pattern with a slash looks into folders
        is_deep = any("/" in pattern for pattern in chosen.include)
        chosen = chosen.filter([name for name in known if is_deep or "/" not in name])
    for name in chosen or ["glob(...)"]:
        if name not in known:
            beside = [one for one in known if "/" not in one or "/" in str(name) or one.endswith(f"/{name}")]
            raise UserError(f"{axis.key}={name} is not allowed: use one of {', '.join(beside)}.")
    return chosen


class Expander:
    """Expands grids into points, and composes a config only once for each choice of config groups.

    A setting that a run's model or data lacks drops out, provided that it means something elsewhere.
    """

    def __init__(self, configs: Configs) -> None:
        self.configs = configs
        self._known: set[str] = set(configs.groups)
        self._composed: dict[str, DictConfig] = {}
        self._firsts: dict[str, Mapping[str, str]] = {}  # of the choices that differ in data and model alone
        self._templates: dict[str, DictConfig] = {}
        self._settable: dict[str, set[str]] = {}
        self._hydra: dict[str | None, dict[str, Any]] = {}  # by experiment

    def runs(self, grids: list[Grid]) -> list[RunConfig]:
        return [point.run() for point in self.points(grids)]

    def points(self, grids: list[Grid]) -> list[Point]:
        values = [{key: options(self.configs, axis) for key, axis in grid.items()} for grid in grids]
        if (count := sum(math.prod(map(len, grid.values())) for grid in values)) > MAX_RUNS:
            raise too_many(f"A grid of {count:,} points")
        points = [point for pair in zip(grids, values, strict=True) for point in self._expand(*pair)]
        unknown = {key for grid in grids for key, axis in grid.items() if not axis.optional} - self._known
        for key, dropped in (axis for grid in values for axis in grid.items() if axis[0] in unknown):
            if key in PART_RULES and key != "model.digest":
                for value in dropped:
                    PART_RULES[key].check(key, value)
            elif key == "data.path":
                raise UserError("data.path needs data=csv.")
            else:
                group = key.rpartition(".")[0]
                known = self._known - {f"{name}.{field}" for name, field in TARGET_FIELDS.items()}
                beside = [one for one in known if one.rpartition(".")[0] == group]
                raise unknown_key(key, known if f"model.{key}" in known else beside or known)
        return points

    def settable(self, choices: Mapping[str, str]) -> set[str]:
        if (name := repr(choices)) in self._settable:
            return self._settable[name]
        config = self._compose(choices)
        keys = {str(key) for key in config if key not in self.configs.groups} | {*keys_of(RunConfig)}
        data, model = (
            DATA_KINDS.get(config.data.get("kind", "flow")),
            model_kinds().get(config.model.get("kind")),
        )
        keys |= {f"data.{key}" for key in (*config.data, *(keys_of(data) if data else ()))}
        keys |= {
            f"model.{key}" for key in ("name", *config.model, *(model.settings if model else ["module"]))
        }
        keys |= {f"objective.{key}" for key in config.get("objective", ())}
        keys |= {"space", "model.space", *keys_of(SearchSettings)}
        return self._settable.setdefault(name, keys - {"data.digest", "model.digest"})

    def template(self, choices: Mapping[str, str], keys: tuple[str, ...]) -> DictConfig:
        """A config to write values into. Points that set the same keys share one, since copying is slow."""
        if (name := repr((choices, keys))) not in self._templates:
            config = self._templates[name] = copy.deepcopy(self._compose(choices))
            for group in (group for group in TARGETS if f"{group}._target_" in keys):
                if _is_built_in(config[group]):
                    config[group] = {}
        return self._templates[name]

    def _compose(self, choices: Mapping[str, str]) -> DictConfig:
        if (name := repr(choices)) in self._composed:
            return self._composed[name]
        others = {group: option for group, option in choices.items() if group not in TARGETS}
        first = self._firsts.setdefault(repr((others, list(choices))), choices)
        if choices != first and self.configs.are_plain(first, choices):
            # A league has hundreds of pairs, and Hydra takes a tenth of a second for each.
            changed = {group: option for group, option in choices.items() if option != first[group]}
            config = self._composed[name] = with_sections(self._compose(first), changed)
            for group, option in changed.items():
                config[group].setdefault("name", PurePath(option).name)
            return config
        overrides = choosing(self.configs, choices)
        config = self._composed[name] = self.configs.compose(overrides)
        hydra = settings_of(config)
        usual = self._hydra.setdefault(choices.get("experiment"), hydra)
        for key in (key for key in hydra | usual if hydra.get(key) != usual.get(key)):
            raise UserError(
                f"hydra.{key} cannot be honoured: {' '.join(overrides)} sets it for some runs only."
            )
        OmegaConf.set_struct(config, False)
        for group in TARGETS:
            if not OmegaConf.is_dict(config.get(group)):
                raise UserError(f"{group} must be a YAML mapping; see docs/extending.md.")
            if "_target_" in config[group] and config[group].get("kind") not in (None, "flow", "custom"):
                raise UserError(
                    f"{group}._target_ is merged into the built-in {group}={config[group].get('name')}. "
                    f"Give it a file of its own, {group}/NAME.yaml, and choose that."
                )
            if (file := config.hydra.runtime.choices.get(group)) and "name" not in config[group]:
                config[group].name = PurePath(file).name.removesuffix(".yaml")
        del config["hydra"]
        return config

    def _expand(self, grid: Grid, values: dict[str, list[Any]]) -> Iterator[Point]:
        groups = [key for key, axis in grid.items() if is_group(self.configs, axis)]
        in_search = any(seeks_a_need({key: value}) for key in grid for value in values[key])
        for choice in product(*(values[key] for key in groups)):
            choices = dict(zip(groups, choice, strict=True))
            settable = self.settable(choices) | {key for key, axis in grid.items() if axis.added}
            for group in (group for group in TARGETS if f"{group}._target_" in grid):
                if group in choices and _is_built_in(self._compose(choices)[group]):
                    raise UserError(f"{group}={choices[group]} is built in, and takes no {group}._target_.")
                settable |= {key for key in grid if key.startswith(f"{group}.")}
            self._known |= (settable := settable | {key for key in grid if key.startswith(IN_SPACES)})
            kept = settable | {key for key in PART_RULES if key.startswith("objective.")}
            keys = [key for key in grid if key in kept and key not in (*groups, *SWEEP_KEYS)]
            for point in product(*(values[key] for key in keys)):
                yield Point(self, choices, dict(zip(keys, point, strict=True)), in_search)


def _is_built_in(section: DictConfig) -> bool:
    """Whether a model or data is built in. A typed `_target_` replaces such a section whole."""
    is_ours = str(section.get("_target_")).startswith("gil_lightning.data.")
    return is_ours or section.get("kind") not in (None, "flow", "custom")
