"""What the server of warm.py imports, once."""

from importlib import import_module

from gil_lightning.workers import forking

forking.allow()
import_module("gil_lightning.workers.worker").preload()
for name in ("cli.train", "report"):
    import_module(f"gil_lightning.{name}")
