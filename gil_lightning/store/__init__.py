"""A run's identity, folder and result. Imports no torch."""

from gil_lightning.store.files import write_atomically
from gil_lightning.store.identity import folder_name, identity
from gil_lightning.store.result import FORMAT, Result
from gil_lightning.store.run import DamagedFile, RunFolder
from gil_lightning.store.study import StoredRun, read_study, results_table, write_results
from gil_lightning.store.tuning import Tuning

__all__ = [
    "FORMAT",
    "DamagedFile",
    "Result",
    "RunFolder",
    "StoredRun",
    "Tuning",
    "folder_name",
    "identity",
    "read_study",
    "results_table",
    "write_atomically",
    "write_results",
]
