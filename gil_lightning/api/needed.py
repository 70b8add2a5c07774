"""The search and the tuning of the command line, in one call."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
import yaml

from gil_lightning.data.dataset import as_paths, pad
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.search.driver import Search
from gil_lightning.sweep.callbacks import Callbacks
from gil_lightning.sweep.configs import CONF, open_configs
from gil_lightning.sweep.grid import Expander, Grid
from gil_lightning.sweep.overrides import Axis, literal
from gil_lightning.sweep.point import AUTO
from gil_lightning.sweep.sweeper import place_of
from gil_lightning.utils.errors import Stopped, UserError, describe
from gil_lightning.utils.rules import keys_of
from gil_lightning.workers import machine
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.pool import Pool
from gil_lightning.workers.progress import Display
from gil_lightning.workers.session import Session

if TYPE_CHECKING:
    import pandas as pd

DEFAULTS = {"n_seq": AUTO, "seed": range(3)}  # one seed would give no interval


def examples_needed(models: Mapping[str, Any], paths: Any, **settings: Any) -> "pd.DataFrame":
    """How many of `paths` each model needs: a DataFrame with the columns of examples_needed.csv.

    A model is a class, built as `Class(dim)`, the name of a built-in one, or a mapping like a model's YAML
    file, whose `_target_` is one of those two. `paths` is an array (trajectory, point, coordinate), a list of
    arrays, a file's path, or the name of built-in data. `settings` are those of the command line, such as
    `tune=16`, `seed=range(5)` or `max_n=20`; a recording's, such as `scale`, need no `data.` before them.

    The runs lie in a temporary folder, which is removed.
    """
    import pandas as pd

    from gil_lightning.report import needed_records

    if not isinstance(models, Mapping) or not models:
        raise UserError('models must give each model a name, as in {"mine": MyNet, "gru": "gru"}.')
    for key in settings.keys() & {"out", "study", "model", "data", "experiment"}:
        raise UserError(f"{key} is no setting of examples_needed. It works on the command line.")
    with (
        TemporaryDirectory(prefix="gil_lightning_") as temporary,
        _as_files(models, Path(temporary)) as names,
    ):
        folder = Path(temporary)
        data = _data(paths, folder)
        grid = _grid({"model": names} | data | DEFAULTS | settings | {"out": temporary})
        configs = open_configs(folder)
        place = place_of(configs.compose(), grid)
        planner = Planner(place.study, place.workers, [temporary])
        planner.inputs.say = _warn if "data.name" in data else print  # how a file was read is worth telling
        pool = Pool(place.workers, machine.usable_bytes(), {})
        try:
            with closing(Session(planner, pool, Display(), Callbacks())) as session:
                (search := Search(Expander(configs).points([grid]), session)).run()
        except Stopped as stop:
            signal.raise_signal(stop.signal)
            raise
        for failed, reason in session.failures.items():
            raise RuntimeError(f"The run {failed.path.name} failed: {reason}\n{failed.log.read_text()}")
        table, tunings = pd.DataFrame(needed_records(place.study)), search.tunings.values()
        names = sorted(map(str, models), key=len, reverse=True)  # a report's label adds a model's settings
        table["model"] = [
            next((n for n in names if f"{m}, ".startswith(f"{n}, ")), m) for m in table["model"]
        ]
        table.attrs["recipes"] = {tuning.config.model.name: dict(tuning.recipe) for tuning in tunings}
        return table


def _warn(line: str) -> None:
    if line.startswith("Warning: "):
        warnings.warn(line.removeprefix("Warning: "), stacklevel=2)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return literal(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def _grid(settings: dict[str, Any]) -> Grid:
    """Only seeds, sizes and models are lists to sweep. Any other list is one value."""
    grid = {}
    for name, value in _plain(settings).items():
        key = f"data.{name}" if name in keys_of(RecordingConfig) else name
        is_swept = key in ("seed", "n_seq", "model") and isinstance(value, list)
        if is_swept and not value:
            raise UserError(f"{key} holds no value.")
        grid[key] = Axis(key, value if is_swept else [value])
    return grid


def _data(paths: Any, folder: Path) -> dict[str, Any]:
    if isinstance(paths, str | os.PathLike):
        is_built_in = not Path(paths).exists() and paths in {file.stem for file in (CONF / "data").iterdir()}
        return {"data": paths} if is_built_in else {"data": "csv", "data.path": paths}
    np.save(file := folder / "paths.npy", pad(as_paths(paths)))
    return {"data": "csv", "data.name": "paths", "data.path": file, "data.time": "none", "data.id": "none"}


@contextmanager
def _as_files(models: Mapping[str, Any], folder: Path) -> Iterator[list[str]]:
    """Makes `folder` a --config-dir with these models, and gives their names there.

    The workers import a module that unpickles the classes. This process gets the classes themselves.
    """
    module, source = ModuleType(folder.name), ["from pickle import loads"]
    (folder / "model").mkdir()
    for i, (name, model) in enumerate(models.items()):
        section = dict(model) if isinstance(model, Mapping) else {"_target_": model}
        target = section.pop("_target_", None)
        if isinstance(target, str):
            section = _built_in(target) | _plain(section)
        else:
            source.append(f"model{i} = loads({_pickled(name, target)!r})")
            setattr(module, f"model{i}", target)
            section = _plain(section) | {"_target_": f"{module.__name__}.model{i}"}
        try:
            text = yaml.safe_dump(section | {"name": literal(str(name))}, sort_keys=False)
        except yaml.YAMLError:
            raise UserError(f"{name} has a setting that is no plain value. Use functools.partial.") from None
        (folder / "model" / f"model{i}.yaml").write_text(text)
    (folder / f"{module.__name__}.py").write_text("\n".join(source))
    sys.modules[module.__name__] = module
    sys.path.append(str(folder))
    try:
        yield [f"model{i}" for i in range(len(models))]
    finally:
        sys.path.remove(str(folder))
        del sys.modules[module.__name__]


def _built_in(name: str) -> Any:
    files = {file.stem: file for file in sorted((CONF / "model").glob("*.yaml"))}
    if name not in files:
        raise UserError(f"There is no model {name}: use a class, or one of {', '.join(files)}.")
    return yaml.safe_load(files[name].read_bytes())


def _pickled(name: str, target: Callable[..., Any] | None) -> bytes:
    from torch import nn

    if not callable(target) or isinstance(target, nn.Module):
        raise UserError(
            f"{name} must be a class, since each run builds its own network: MyNet, and not MyNet(2). "
            "For its arguments, use functools.partial."
        )
    try:
        return cloudpickle.dumps(target)
    except Exception as error:
        raise UserError(f"{name} cannot be sent to the workers: {describe(error)}") from None
