"""The compiled CPU engine. docs/design.md explains how it fits together."""

from gil_lightning.engines.fused.engine import FusedEngine

__all__ = ["FusedEngine"]
