"""A run's identity, folder and result. Imports no torch."""

from gil_lightning.store.files import write_atomically
from gil_lightning.store.identity import data_label, folder_name, identity
from gil_lightning.store.run import FORMAT, DamagedFile, RunFolder
from gil_lightning.store.study import StoredRun, read_study, results_table, write_results

__all__ = [
    "FORMAT",
    "DamagedFile",
    "RunFolder",
    "StoredRun",
    "data_label",
    "folder_name",
    "identity",
    "read_study",
    "results_table",
    "write_atomically",
    "write_results",
]
