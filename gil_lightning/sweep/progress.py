from gil_lightning.workers.progress import Display  # noqa: F401
