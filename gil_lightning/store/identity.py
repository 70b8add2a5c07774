"""What makes two runs the same run, and what a run's folder is called."""

import hashlib
import json
import re
from pathlib import PurePath

from gil_lightning.config import RecordingConfig, RegressionDataConfig, RunConfig


def identity(run: RunConfig) -> str:
    text = json.dumps(run.settings(changed_only=True), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def data_label(run: RunConfig) -> str:
    """What to call the data in a table: a recording goes by its file's name."""
    if isinstance(run.data, RecordingConfig) and run.data.name == "csv":
        return PurePath(run.data.path).name
    return run.data.name


def variant(run: RunConfig) -> dict[str, object]:
    """The model's and the training's settings that differ from their defaults."""
    hidden = ("data", "model", "model.kind", "model.module", "model.digest", "n_seq", "seed")
    changed = run.settings(changed_only=True)
    return {k: v for k, v in changed.items() if k not in hidden and not k.startswith("data.")}


def folder_name(run: RunConfig) -> str:
    """Readable, safe in any file system, and the same for the same identity."""
    size = f"q{run.data.n_train}" if isinstance(run.data, RegressionDataConfig) else f"n{run.n_seq}"
    extras = [f"{key.removeprefix('model.')}_{value}" for key, value in sorted(variant(run).items())]
    words = "-".join([run.data.name[:24], run.model.name[:24], size, f"seed{run.seed}", *extras])
    return f"{re.sub(r'[^A-Za-z0-9._-]+', '_', words).lstrip('.-')[:100]}-{identity(run)}"
