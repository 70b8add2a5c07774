"""A run's curves, settings and picture, for TensorBoard."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from torch.utils.tensorboard import SummaryWriter


class Dashboard:
    """Replaces the folder's event files, since a resumed run logs its curves again from the start.

    Each call returns once it has been written, so a full disk is an error there and a kill loses nothing.
    """

    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink(missing_ok=True)
        self.writer = SummaryWriter(str(folder))
        # TensorBoard drops a column unless every run gives it the same type: numbers, or else text.
        columns = {
            key: value if type(value) in (int, float) else str(value)
            for key, value in settings.items()
            if value is not None and not key.endswith((".kind", ".function", ".module"))
        }
        # Not add_hparams, which starts a second run in a subfolder, apart from this one's curves.
        assert self.writer.file_writer is not None
        self.writer.file_writer.add_summary(hparams_pb(columns, folder.name))
        self.writer.flush()

    def close(self) -> None:
        """Ends the writer's thread."""
        self.writer.close()

    def scalars(self, tag: str, points: Sequence[tuple[int, float]]) -> None:
        for step, value in points:
            self.writer.add_scalar(tag, value, step)
        self.writer.flush()

    def paths(self, tag: str, step: int, generated: np.ndarray, truth: np.ndarray) -> None:
        """Draws the first two coordinates, or the only one against time: generated in blue, true in grey."""
        if truth.shape[2] == 1:
            truth, generated = (np.dstack([np.indices(a.shape[:2])[1], a]) for a in (truth, generated))
        canvas = FigureCanvasAgg(Figure(figsize=(4, 4), dpi=100))
        axes = canvas.figure.add_axes((0, 0, 1, 1), xmargin=0.1, ymargin=0.1)
        axes.set_axis_off()
        axes.add_collection(LineCollection(list(truth[..., :2]), colors="#bbbbbb"))
        axes.autoscale_view()
        shown = list(generated[..., :2].clip(-1e30, 1e30))
        axes.add_collection(LineCollection(shown, colors="#0072b2"), autolim=False)
        canvas.draw()
        self.writer.add_image(tag, np.asarray(canvas.buffer_rgba())[..., :3], step, dataformats="HWC")
        self.writer.flush()
