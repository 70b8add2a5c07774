"""What makes two runs the same run, and what a run's folder is called."""

import hashlib
import json
import re
from dataclasses import replace

from gil_lightning.config import RunConfig
from gil_lightning.config.revisions import FIRST


def identity(run: RunConfig) -> str:
    """A hash of the settings that differ from their defaults, and of each revision but the first."""
    revised = {f"{role}.revision": number for role, number in run.revisions.items() if number != FIRST}
    settings = replace(run, old_revisions={}).settings(changed_only=True)
    text = json.dumps(settings | revised, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def variant(run: RunConfig) -> dict[str, object]:
    """The model's and the training's settings that differ from their defaults."""
    hidden = ("data", "model", "model.kind", "model.module", "model.digest", "n_seq", "n_points", "seed")
    changed = run.settings(changed_only=True)
    return {k: v for k, v in changed.items() if k not in hidden and not k.startswith(("data.", "loss."))}


def folder_name(run: RunConfig) -> str:
    """A readable name that is safe in any file system, and ends in the identity."""
    size = f"p{run.n_points}" if run.n_points else run.data.size_label(run.n_seq)
    changed = variant(replace(run, old_revisions={}))
    extras = [f"{key.removeprefix('model.')}_{value}" for key, value in sorted(changed.items())]
    words = "-".join([run.data.name[:24], run.model.name[:24], size, f"seed{run.seed}", *extras])
    return f"{re.sub(r'[^A-Za-z0-9._-]+', '_', words).lstrip('.-')[:100]}-{identity(run)}"
