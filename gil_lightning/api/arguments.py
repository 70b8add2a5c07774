"""From the arguments of `examples_needed` to requests."""

import io
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gil_lightning.api.estimators import settings_of
from gil_lightning.config import DataSource, RecordingConfig, RunConfig, parse_data
from gil_lightning.config.parts import model_kinds
from gil_lightning.config.schema import DATA_KINDS
from gil_lightning.data.arrays import named_paths
from gil_lightning.data.dataset import digest
from gil_lightning.data.summary import DataSummary
from gil_lightning.question.request import AXES, SWEEP_KEYS, Request, SearchSettings, asked_unit, run_of
from gil_lightning.question.search import KEYS
from gil_lightning.question.space import IN_SPACES, Changes
from gil_lightning.standings.joining import EXPERIMENTS
from gil_lightning.standings.systems import system_named
from gil_lightning.store.files import write_atomically
from gil_lightning.sweep.configs import CONF, open_configs
from gil_lightning.sweep.grid import experiment_grids, options
from gil_lightning.sweep.overrides import as_text, literal
from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.pickled import CopyOf, dotted_name
from gil_lightning.utils.rules import AUTO, POSITIVE, keys_of, optional, unknown_key

TIME, ID = "time of the point", "number of the path"  # columns of our copy of the arrays
Section = dict[str, Any]  # what a YAML file in conf/ holds


@dataclass(kw_only=True)
class CallRequest(Request):
    """A request that a call of `examples_needed` made."""

    code: Path  # the folder of the classes and functions that lie in no file of the user's

    def run_with(self, changes: Changes) -> RunConfig:
        return run_of(_resolved(self.config, changes), "fit")

    def arguments(self, changes: Changes) -> list[str]:
        """The command line's arguments, for recordings only: the report prints a command to train on all."""
        config, run = _updated(self.config, changes), self.run_with(changes)
        if run.data.kind != "recording":
            return []
        groups = {"data": "csv"} | ({"model": run.model.kind} if run.model.spec else {})
        settings = {"recipe": run.recipe} if run.trains_network else {}
        for group in ("data", "model"):
            given = _file(f"{group}/{groups[group]}") if group in groups else {}
            settings |= {f"{group}.{k}": v for k, v in config[group].items() if v != given.get(k)}
        unsaid = (*AXES, *keys_of(SearchSettings), "recipe")
        settings |= {k: config[k] for k in {**self.typed, **changes} if k in config and k not in unsaid}
        words = [f"{k}={as_text(v)}" for k, v in (groups | settings).items() if "space" not in k.split(".")]
        return ["--config-dir", str(self.code)] * self.code.is_dir() + words


def requests_of(
    models: Mapping[str, Any],
    data: Section,
    settings: Changes,
    code: Path,
    summary_of: Callable[[DataSource], DataSummary],
) -> list[Request]:
    """A request for each model. Classes and functions that lie in no file are written into `code`."""
    if not isinstance(models, Mapping) or not models:
        raise UserError('models must give each model a name, as in {"mine": MyNet, "gru": "gru"}.')
    own = {*data, *keys_of(DATA_KINDS[data.get("kind", "flow")])} - {"digest"}
    named = {f"data.{k}" if k in {*own, *keys_of(RecordingConfig)} else k: v for k, v in settings.items()}
    typed = {key: _plain(value, code, key) for key, value in named.items()}
    defaults = {k: v for k, v in _file("config").items() if k not in ("defaults", "hydra")}
    bases = [
        defaults | {"data": data, "model": _model_section(str(name), model, code)}
        for name, model in models.items()
    ]
    known = {*defaults, *keys_of(RunConfig), "objective", "model.space", *(f"data.{key}" for key in own)}
    known |= {f"objective.{key}" for spec in registry.objectives().values() for key in spec.settings}
    for key in typed.keys() - known.union(*map(_model_keys, bases)):
        if not key.startswith(IN_SPACES):
            raise unknown_key(key, known.union(*map(_model_keys, bases)))
    axes = {key: _values(key, typed.pop(key)) for key in AXES if typed.get(key) is not None}
    fixed = [{k: v for k, v in typed.items() if k in known | _model_keys(base)} for base in bases]
    if not axes.keys() & set(KEYS.values()):
        is_one = summary_of(parse_data(_resolved(bases[0], fixed[0])["data"])).is_one_record
        axes["n_points" if is_one else "n_seq"] = [AUTO]
    unit, seeds = asked_unit({key: values[0] for key, values in axes.items()}), axes.get("seed", [AUTO])
    return [
        CallRequest(_updated(base, own), typed, unit, axes[KEYS[unit]], seeds, code=code)
        for base, own in zip(bases, fixed, strict=True)
    ]


def asked_data(paths: Any, settings: Changes) -> list[tuple[Any, Changes]]:
    """Each data that `paths` stands for, with its settings. The league's have those of its experiment."""
    if not is_league(paths):
        return [(paths, settings)]
    configs = open_configs()
    config = configs.compose([f"experiment={paths if paths in EXPERIMENTS else EXPERIMENTS[0]}"])
    defaults, unsaid = _file("config"), (*configs.groups, *SWEEP_KEYS, "hydra", "space")
    changed = {str(k): config[k] for k in config if k not in unsaid and config[k] != defaults.get(str(k))}
    found: list[tuple[Any, Changes]] = []
    for grid in experiment_grids({}, config.hydra.sweeper):
        axes = {key: options(configs, axis) for key, axis in grid.items() if key != "model"}
        names = [name for name in axes.pop("data") if paths in (*EXPERIMENTS, name)]
        own = changed | {key: values if key in AXES else values[0] for key, values in axes.items()}
        if "n_seq" in settings:
            del own["n_points"]
        found += [(name, own | dict(settings)) for name in names]
    return found


def is_league(paths: Any) -> bool:
    """Whether it names the league, the short league or one of their data."""
    return isinstance(paths, str) and (paths in EXPERIMENTS or bool(system_named(paths)))


def data_section(paths: Any, settings: Changes, folder: Path) -> tuple[Section, dict[str, Any]]:
    """The data's settings, and the other settings. Arrays and DataFrames are saved in `folder`."""
    rest = dict(settings)
    if isinstance(paths, str | os.PathLike):
        if paths in _options("data") and (system_named(str(paths)) or not Path(paths).exists()):
            return _file(f"data/{paths}"), rest
        return _file("data/csv") | {"path": literal(os.fspath(paths))}, rest
    dt, columns, inputs = (
        rest.pop(key, rest.pop(f"data.{key}", None)) for key in ("dt", "columns", "inputs")
    )
    dt = optional(POSITIVE).check("dt", dt)
    arrays, columns, inputs = named_paths(paths, columns, 0 if inputs is None else inputs)
    names = [ID, TIME, *columns, *inputs]
    rows = [np.c_[np.full(len(one), i), np.arange(len(one)) * (dt or 1), one] for i, one in enumerate(arrays)]
    table = np.rec.fromarrays(np.concatenate(rows).T, dtype=[(name, float) for name in names])
    np.save(content := io.BytesIO(), table)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{digest([np.concatenate(rows), np.frombuffer(repr(names).encode(), np.uint8)])}.npy"
    write_atomically(file, content.getvalue())
    described: Section = {"name": "paths", "path": str(file), "id": ID, "time": TIME if dt else "none"}
    described |= {"columns": columns, "inputs": inputs or None}
    return _file("data/csv") | _plain(described, folder, "paths"), rest


def _file(name: str) -> Section:
    return yaml.safe_load((CONF / f"{name}.yaml").read_bytes())


def _options(group: str) -> list[str]:
    files = (CONF / group).rglob("*.yaml")
    return sorted(file.relative_to(CONF / group).with_suffix("").as_posix() for file in files)


def _values(key: str, value: Any) -> list[Any]:
    if value == []:
        raise UserError(f"{key} holds no value.")
    return value if isinstance(value, list) else [value]


def _plain(value: Any, code: Path, label: str) -> Any:
    """A value as a YAML file would hold it. A function becomes its dotted name."""
    if isinstance(value, Mapping):
        return {key: _plain(item, code, label) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item, code, label) for item in value]
    if callable(value):
        return dotted_name(value, code, label)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | os.PathLike):
        return literal(os.fspath(value))
    if not isinstance(value, int | float | None):
        raise UserError(f"{label} holds a {type(value).__name__}, which is no plain value.")
    return value


def _model_section(name: str, model: Any, code: Path) -> Section:
    options = dict(model) if isinstance(model, Mapping) else {"_target_": model}
    target = options.pop("_target_", None)
    if any(map(callable, options.values())):
        raise UserError(f"{name} has a setting that is no plain value. Use functools.partial.")
    section = _plain(options | {"name": name}, code, name)
    if not isinstance(target, str | type) and (settings := settings_of(target)):
        return _plain(settings, code, name) | section
    if not isinstance(target, str):
        return section | {"_target_": dotted_name(_builder(name, target), code, name)}
    if target not in _options("model"):
        raise UserError(f"There is no model {target}: use a class, or one of {', '.join(_options('model'))}.")
    return _file(f"model/{target}") | section


def _builder(name: str, target: Any) -> Callable[..., Any]:
    """What a run calls to get its own model."""
    from torch import nn

    from gil_lightning.models.regressor import is_regressor

    if is_regressor(target):
        return CopyOf(target)
    if not callable(target) or isinstance(target, nn.Module):
        raise UserError(
            f"{name} must be a class, since each run builds its own network: MyNet, and not MyNet(2). "
            "For its arguments, use functools.partial."
        )
    return target


def _model_keys(config: Section) -> set[str]:
    spec = model_kinds().get(config["model"].get("kind"))
    return {f"model.{key}" for key in (*config["model"], *(spec.settings if spec else ()))} - {"model.name"}


def _updated(config: Section, changes: Changes) -> Section:
    """A copy with these settings. Those of an objective wait under their dotted keys until one is chosen."""
    updated = config | {group: dict(config[group]) for group in ("data", "model")}
    for key, value in changes.items():
        group, _, name = key.partition(".")
        if name and group in ("data", "model"):
            updated[group][name] = value
        else:
            updated[key] = value
    return updated


def _resolved(config: Section, changes: Changes) -> Any:
    """The config with these settings, the objective's in their section, and interpolations filled in."""
    config = _updated(config, changes)
    options = {
        key.removeprefix("objective."): config.pop(key) for key in [*config] if key.startswith("objective.")
    }
    if isinstance(kind := config.setdefault("objective", RunConfig.objective.kind), str):
        spec = registry.objectives().get(kind)
        config["objective"] = {"kind": kind} | {
            k: v for k, v in options.items() if spec and k in spec.settings
        }
    try:
        return OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None
