from gil_lightning.workers.session import Session  # noqa: F401
