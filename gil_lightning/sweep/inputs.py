"""Moved to workers/inputs.py."""

from gil_lightning.workers.inputs import Inputs, Shape  # noqa: F401
