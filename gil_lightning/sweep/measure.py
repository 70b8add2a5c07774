from gil_lightning.workers.measure import check_size  # noqa: F401
