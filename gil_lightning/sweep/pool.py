from gil_lightning.workers.pool import Pool  # noqa: F401
