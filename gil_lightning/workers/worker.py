"""A long-lived process that trains one job after another on one thread."""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

import numpy as np

from gil_lightning.scores.dtw import dtw
from gil_lightning.store.lock import Busy
from gil_lightning.utils import exiting
from gil_lightning.utils.errors import Stopped
from gil_lightning.workers.job import execute

SECONDS_BETWEEN_FULL_COLLECTIONS = 10


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


@cache
def preload() -> None:
    """Imports all that training and scoring need, and has Numba load tslearn's DTW."""
    gc.disable()  # importing torch and Lightning makes a million objects, and no garbage
    try:
        import gil_lightning.engines.fused
        import gil_lightning.study.fit  # noqa: F401

        dtw(np.zeros((2, 1)), np.zeros((2, 1)))
        exiting.flush()
        gc.freeze()
    finally:
        gc.enable()


def serve(connection: Connection) -> None:
    """Answers each job with any "progress", "status" and "warning", and then "busy" or "ended"."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes Ctrl-C on as SIGTERM
    threading.Thread(target=_end_with_parent, daemon=True).start()
    preload()
    gc.set_threshold(100_000)
    collected = time.monotonic()
    with suppress(Stopped, EOFError, ConnectionError):
        while job := connection.recv():
            try:
                failure = execute(
                    job,
                    wait=False,
                    report=lambda share: connection.send(("progress", share)),
                    warn=lambda text: connection.send(("warning", text)),
                    status=lambda text: connection.send(("status", text)),
                )
                exiting.flush()  # once idle, it may be killed at any time
                connection.send(("ended", failure))
            except Busy:
                connection.send(("busy", None))
            # A Trainer's cycles hold the run's memory. Those of a short run are still in a young generation.
            is_due = time.monotonic() - collected > SECONDS_BETWEEN_FULL_COLLECTIONS
            gc.collect(2 if is_due else 1)
            collected = time.monotonic() if is_due else collected
    exiting.flush()
    os._exit(0)  # unloading torch would take a second


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
