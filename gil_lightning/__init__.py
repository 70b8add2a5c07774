"""How many examples does an architecture need to learn a dynamical pattern?"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gil_lightning.api import load_run, load_study

__version__ = "0.1.0"
__all__ = ["load_run", "load_study"]


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and Hydra's plugin scan import nothing heavy.
    if name in __all__:
        from gil_lightning import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
