"""Reading the settings that an earlier format stored. The files themselves stay as they are."""

from collections.abc import Mapping
from typing import Any

from gil_lightning.config.revisions import FIRST
from gil_lightning.config.schema import TARGET_FIELDS
from gil_lightning.config.validate import parse_run


def migrated(config: Mapping[str, Any], format: int) -> Mapping[str, Any]:
    """A run's stored settings, as `RunConfig.as_dict` gives them today."""
    return config if format >= 3 else _from_format_2(config)


def _from_format_2(old: Mapping[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 had no revisions, and named code by `model.module` and `data.function`."""
    new = dict(old)
    for group, key in TARGET_FIELDS.items():
        new[group] = {"_target_" if name == key else name: value for name, value in old[group].items()}
    revisions = dict.fromkeys(parse_run(new).revisions, FIRST)
    if old["model"]["kind"] == "ssm" and "conv" not in old["model"]:  # a bare layer, not yet a Mamba block
        revisions["model"] = 0
    return new | {"revisions": revisions}
