"""One run in training, alone or in a pack: its model, how far it has come, and its folder."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor, nn

from gil_lightning.config import RunConfig
from gil_lightning.store import DamagedFile, RunFolder
from gil_lightning.training.checkpoint import read_checkpoint, weights_of, write_checkpoint
from gil_lightning.training.dashboard import Dashboard

LOSS_POINTS = 250


class Member:
    def __init__(self, run: RunConfig, folder: RunFolder, model: nn.Module, epochs: int, engine: str) -> None:
        self.run, self.folder, self.model, self.epochs = run, folder, model, epochs
        self.engine, self.epoch, self.train_loss, self.train_seconds = engine, 0, 0.0, 0.0
        self.moments: list[Tensor] = []  # Adam's two, flat in the order of model.parameters()
        self.curves: dict[str, list[tuple[int, float]]] = {}

    def start(self, warn: Callable[[str], None]) -> None:
        """Picks up from the checkpoint, if there is one. Call with the run's lock held."""
        for leftover in self.folder.path.glob(".*.partial"):
            leftover.unlink(missing_ok=True)
        try:
            saved = read_checkpoint(self.folder)
        except FileNotFoundError:
            pass
        except DamagedFile as error:
            warn(f"{error} That run starts again from its first epoch.")
        else:
            self.model.load_state_dict(saved["state_dict"])
            self.engine, self.epoch, self.moments = saved["engine"], saved["epoch"], saved["moments"]
            self.train_loss, self.train_seconds = saved["train_loss"], saved["train_seconds"]
            self.curves = saved["curves"]
        self.dashboard = Dashboard(self.folder.path, self.run)
        for tag, points in self.curves.items():
            self.dashboard.scalars(tag, points)
        self.note(f"Training from epoch {self.epoch} of {self.epochs} on the {self.engine} engine.")

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.train_loss)

    @property
    def trained(self) -> bool:
        return self.diverged or self.epoch >= self.epochs

    def note(self, text: str) -> None:
        with self.folder.log.open("a", encoding="utf-8") as log:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=log)

    def log(self, tag: str, points: list[tuple[int, float]]) -> None:
        if points:
            self.curves.setdefault(tag, []).extend(points)
            self.dashboard.scalars(tag, points)

    def record(self, losses: np.ndarray, seconds: float) -> None:
        """Takes the losses of the next epochs, up to the first that is not finite."""
        if self.diverged or not len(losses):
            return
        if not (finite := np.isfinite(losses)).all():
            losses = losses[: finite.argmin() + 1]
        epochs = self.epoch + 1 + np.arange(len(losses))
        shown = (epochs % math.ceil(self.epochs / LOSS_POINTS) == 0) | (epochs == 1) | (epochs == self.epochs)
        self.log("train/loss", list(zip(epochs[shown].tolist(), losses[shown].tolist(), strict=True)))
        self.epoch, self.train_loss = int(epochs[-1]), float(losses[-1])
        self.train_seconds += seconds

    def save(self) -> None:
        progress = {"engine": self.engine, "epoch": self.epoch, "curves": self.curves}
        totals = {"train_loss": self.train_loss, "train_seconds": self.train_seconds}
        state = {
            "state_dict": weights_of(self.model),
            "moments": [m.to("cpu", copy=True) for m in self.moments],
        }
        write_checkpoint(self.folder, progress | totals | state | self.for_generating())

    def for_generating(self) -> dict[str, Any]:
        """What else the checkpoint needs, to be of use without the data."""
        return {}

    def validate(self) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Scores the trained model and writes the result."""
        raise NotImplementedError
