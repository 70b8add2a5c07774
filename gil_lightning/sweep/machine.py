from gil_lightning.workers.machine import usable_bytes, usable_cores  # noqa: F401
