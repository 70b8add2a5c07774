from gil_lightning.workers.plan import Planner  # noqa: F401
