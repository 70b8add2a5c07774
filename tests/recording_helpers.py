"""Synthetic curves, ways to write them down, and a user who follows the reader's hints."""

import re
import shlex
from dataclasses import fields

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser

from gil_lightning.data.recordings.read import read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.utils.errors import UserError

RULES = {field.name: field.metadata["rule"] for field in fields(RecordingConfig)}
HINT = re.compile(r"'data\.\w+=(?:[^']|'\"'\"')+'|data\.\w+=[\w/.+-]*\w")


def curve(k=0, points=40, dim=2):
    """The k-th of some smooth paths, in pixels."""
    angle = 0.21 * np.arange(points)[:, None] + 2.3 * k**1.5
    return np.round(300 + 17 * k + 40 * np.sin(angle * [1, 1.4, 1.8][:dim] + [1.6, 0.3, 4][:dim]), 3)


def lines(*columns, separator=","):
    """Columns or blocks of columns side by side. What is NaN, or past a column's end, is empty."""
    blocks = [[row if isinstance(row, list) else [row] for row in np.asarray(c).tolist()] for c in columns]
    text = ""
    for i in range(max(map(len, blocks))):
        cells = [cell for block in blocks for cell in (block[i] if i < len(block) else [""] * len(block[0]))]
        text += separator.join("" if cell != cell else str(cell) for cell in cells) + "\n"
    return text


def read(path, *typed):
    """With settings as they are typed in a shell."""
    overrides = OverridesParser.create().parse_overrides([shlex.split(text)[0] for text in typed])
    options = {override.key_or_group.removeprefix("data."): override.value() for override in overrides}
    return read_recordings(
        RecordingConfig(path=str(path), **{k: RULES[k].check(k, v) for k, v in options.items()})
    )


def hints(path, *typed):
    try:
        said = " ".join(read(path, *typed).warnings)
    except UserError as error:
        said = str(error)
    return HINT.findall(said)


def follow(path, *typed, choice=0):
    """Reads again with a setting that the refusal or warning names."""
    return read(path, *typed, hints(path, *typed)[choice])


def assert_paths(result, expected, tolerance=0.0):
    assert [path.shape for path in result.paths] == [np.shape(path) for path in expected]
    np.testing.assert_allclose(np.concatenate(result.paths), np.concatenate(expected), rtol=0, atol=tolerance)
