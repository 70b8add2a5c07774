"""Recordings as people save them, read into evenly timed trajectories. Imports no torch.

files -> text or arrays (a Table) -> columns (what each is for) -> tracks -> timing
"""

from gil_lightning.data.recordings.read import Recordings, read_recordings

__all__ = ["Recordings", "read_recordings"]
