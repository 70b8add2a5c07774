"""A run's curves, settings and picture, for TensorBoard."""

import io
import os
import struct
import time
import zlib
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

import google_crc32c
import numpy as np
from PIL import Image, ImageDraw
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

SIDE = 400  # pixels
PALETTE = bytes.fromhex("ffffff bbbbbb 0072b2")  # the ground, true paths and generated ones
_files = count()  # a running TensorBoard reads a file anew only under a new name


def _picture(generated: np.ndarray, truth: np.ndarray) -> bytes:
    """A PNG file. With Matplotlib and `add_image` it would take as long as all the rest of a short run."""
    if truth.shape[2] == 1:
        truth, generated = (np.dstack([np.indices(a.shape[:2])[1], a]) for a in (truth, generated))
    low, high = (np.array([end(truth[..., i]) for i in range(2)]) for end in (np.nanmin, np.nanmax))
    span = np.where(high > low, high - low, 1) * (1.2, -1.2)
    image, file = Image.new("P", (SIDE, SIDE)), io.BytesIO()
    image.putpalette(PALETTE)
    for colour, paths in enumerate((truth, generated), 1):
        with np.errstate(all="ignore"):
            pixels = SIDE * (0.5 + (paths[..., :2] - (low + high) / 2) / span).clip(-10, 10)
        for path in pixels:
            ImageDraw.Draw(image).line(path[np.isfinite(path).all(1)].ravel().tolist(), colour)
    image.save(file, "png", compress_type=zlib.Z_RLE, bits=8)  # a third of the defaults' time, and as small
    return file.getvalue()


def _checked(part: bytes) -> bytes:
    """A part of a TFRecord with its checksum, which TensorBoard's own writer works out in plain Python."""
    crc = google_crc32c.value(part)
    return part + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _event(step: int, **value: object) -> Event:
    return Event(step=step, summary=Summary(value=[Summary.Value(**value)]))


class Dashboard:
    """Writes a run's event file. It replaces earlier ones, since a resumed run logs its curves again.

    Each call returns once it has been written, so a full disk is an error there and a kill loses nothing.
    `SummaryWriter` would start a thread for each run, and open the file again for each point.
    """

    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink(missing_ok=True)
        self.path = folder / f"events.out.tfevents.{time.time():010.0f}.{os.getpid()}.{next(_files)}"
        # TensorBoard drops a column unless every run gives it the same type: numbers, or else text.
        columns = {
            key: value if type(value) in (int, float) else str(value)
            for key, value in settings.items()
            if value is not None and not key.endswith((".kind", ".function", ".module"))
        }
        self._write(Event(file_version="brain.Event:2"), Event(summary=hparams_pb(columns, folder.name)))

    def _write(self, *events: Event) -> None:
        with self.path.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                content = event.SerializeToString()
                file.write(_checked(struct.pack("<Q", len(content))) + _checked(content))

    def scalars(self, points: Iterable[tuple[str, int, float]]) -> None:
        """Each is a tag, a step and a value."""
        self._write(*(_event(step, tag=tag, simple_value=value) for tag, step, value in points))

    def paths(self, tag: str, step: int, generated: np.ndarray, truth: np.ndarray) -> None:
        """Draws the first two coordinates, or the only one against time: generated in blue, true in grey."""
        image = Summary.Image(height=SIDE, width=SIDE, encoded_image_string=_picture(generated, truth))
        self._write(_event(step, tag=tag, image=image))
