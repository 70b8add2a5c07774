"""One run's folder."""

import io
import json
import math
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gil_lightning import __version__
from gil_lightning.config import RunConfig, parse_run
from gil_lightning.errors import UserError
from gil_lightning.store.files import write_atomically

FORMAT = 1
REQUIRED = {"format", "kind", "status", "data", "model", "seed", "n_params", "train_loss", "config"}


class DamagedFile(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is truncated or damaged.")


def check_format(found: Any, path: Path) -> None:
    if not isinstance(found, int):
        raise DamagedFile(path)
    if found > FORMAT:
        raise UserError(
            f"{path} has format {found}, and gil_lightning {__version__} reads up to format {FORMAT}. "
            "Upgrade gil_lightning, or choose another study. Nothing was changed."
        )


@cache
def _versions() -> dict[str, str]:
    packages = ("torch", "pytorch-lightning", "hydra-core", "tslearn", "numba", "numpy", "scipy")
    return {"gil_lightning": __version__} | {name: version(name) for name in packages}


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    def write_config(self, run: RunConfig) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        text = yaml.safe_dump(_strict({"format": FORMAT} | run.as_dict()), sort_keys=False)
        write_atomically(self.path / "config.yaml", text, durable=False)

    def read_config(self) -> RunConfig:
        path = self.path / "config.yaml"
        try:
            values = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            found = values.pop("format")
        except (yaml.YAMLError, AttributeError, KeyError, TypeError, FileNotFoundError):
            raise DamagedFile(path) from None
        check_format(found, path)
        return _parse_stored(values, path)

    def write_result(self, run: RunConfig, result: dict[str, Any]) -> None:
        """Call last: a run with a result is finished."""
        head = {"format": FORMAT, "kind": run.kind, "data": run.data.name, "model": run.model.name}
        tail = {"config": run.as_dict(), "versions": _versions()}
        text = json.dumps(_strict(head | {"seed": run.seed} | result | tail), indent=1, allow_nan=False)
        write_atomically(self.path / "result.json", text + "\n")

    def read_result(self) -> tuple[RunConfig, dict[str, Any]] | None:
        """None for a run that has not finished."""
        path = self.path / "result.json"
        try:
            result = json.loads(path.read_bytes())
            found = result["format"]
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise DamagedFile(path) from None
        check_format(found, path)
        if REQUIRED - result.keys():
            raise DamagedFile(path)
        return _parse_stored(result["config"], path), result

    def write_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        write_atomically(self.path / f"{name}.npz", buffer.getvalue())

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        path = self.path / f"{name}.npz"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except (ValueError, EOFError, zipfile.BadZipFile, FileNotFoundError):
            raise DamagedFile(path) from None


def _parse_stored(values: Any, path: Path) -> RunConfig:
    try:
        return parse_run(values)
    except (UserError, AttributeError):
        raise DamagedFile(path) from None
