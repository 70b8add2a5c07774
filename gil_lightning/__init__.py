"""How many examples does an architecture need to learn a dynamical pattern?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gil_lightning.api.league import league as league
    from gil_lightning.api.needed import examples_needed as examples_needed
    from gil_lightning.api.runs import load_run as load_run
    from gil_lightning.api.runs import load_study as load_study
    from gil_lightning.training.data import TrajectoryDataModule as TrajectoryDataModule
    from gil_lightning.training.dtw import DTWCallback as DTWCallback
    from gil_lightning.training.forecaster import Forecaster as Forecaster

__version__ = "0.2.0"
_MODULES = {
    "examples_needed": "api.needed",
    "league": "api.league",
    "load_run": "api.runs",
    "load_study": "api.runs",
    "Forecaster": "training.forecaster",
    "TrajectoryDataModule": "training.data",
    "DTWCallback": "training.dtw",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and Hydra's plugin scan import nothing heavy.
    if name in __all__:
        return getattr(import_module(f"gil_lightning.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
