from gil_lightning.workers.executor import Event  # noqa: F401
