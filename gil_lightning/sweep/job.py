from gil_lightning.workers.job import Job, execute, is_finished, note_failure  # noqa: F401
