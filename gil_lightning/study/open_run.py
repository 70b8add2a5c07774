"""A run whose folder is open for training."""

import time
from collections.abc import Callable
from typing import Any, cast

from pytorch_lightning import Callback, LightningDataModule
from torch.optim import Optimizer

from gil_lightning.config import RunConfig
from gil_lightning.store import DamagedFile, Result, RunFolder
from gil_lightning.store.files import Writer
from gil_lightning.study.checkpoint import (
    Checkpoint,
    checkpoint_file,
    fitting,
    read_checkpoint,
    restore_optimizer,
)
from gil_lightning.study.dashboard import Dashboard
from gil_lightning.training.multi_step import MultiStepModule


class OpenRun:
    """Keeps a module's checkpoint, curves and log in the folder. Use it with the run's lock held."""

    module: MultiStepModule
    data: LightningDataModule

    def __init__(self, run: RunConfig, folder: RunFolder, engine: str, warn: Callable[[str], None]) -> None:
        self.run, self.folder, self.engine, self.warn = run, folder, engine, warn
        self.writer = Writer()
        self._shown: dict[str, int] = {}  # how much of each curve the dashboard has

    def callbacks(self) -> list[Callback]:
        return []

    def next_pause(self) -> int:
        """The step at which a callback next wants to see the model."""
        return self.module.total_steps

    def outdated(self, saved: Checkpoint) -> str | None:
        """Why training cannot go on from this undamaged checkpoint, or None if it can."""
        return None

    def fingerprint(self) -> dict[str, Any]:
        """Entries to add to a checkpoint, which `outdated` compares later."""
        return {}

    def result(self) -> Result:
        """Scores the trained model, and writes its arrays."""
        raise NotImplementedError

    def resume(self) -> None:
        """Picks up from the checkpoint, if there is one."""
        for leftover in self.folder.path.glob(".*.partial"):
            leftover.unlink(missing_ok=True)
        saved = self._usable_checkpoint()
        if saved:
            with fitting(self.folder):
                self.module.on_load_checkpoint(saved)
                self.module.load_state_dict(saved["state_dict"])
        self.optimizer = cast(Optimizer, self.module.configure_optimizers())
        if saved:
            restore_optimizer(saved, self.module, self.optimizer)
        self._saved_at = self.module.history.step
        settings = {"p_drop": self.run.p_drop, "p_mask": self.run.p_mask} | self.run.settings()
        self.dashboard = Dashboard(self.folder.path, settings | {"data": self.run.data.label})
        self.show_curves(noted=False)

    def _usable_checkpoint(self) -> Checkpoint | None:
        try:
            saved = read_checkpoint(self.folder)
        except FileNotFoundError:
            return None
        except DamagedFile as error:
            reason: str | None = str(error)
        else:
            if (reason := self.outdated(saved)) is None:
                return saved
        self.warn(f"{reason} That run starts again from its first epoch.")
        return None

    def note(self, text: str) -> None:
        with self.folder.log.open("a", encoding="utf-8") as log:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=log)

    def show_curves(self, noted: bool = True) -> None:
        history = self.module.history
        for tag, points in history.curves.items():
            if new := points[self._shown.get(tag, 0) :]:
                self.dashboard.scalars((tag, step, value) for step, value in new)
                self._shown[tag] = len(points)
                if noted and tag == "eval/dtw":
                    self.note(f"Epoch {history.step}: loss {history.loss:.3g}, DTW {new[-1][1]:.4g}")

    def save(self) -> None:
        if self.module.history.step > self._saved_at:
            content = checkpoint_file(self.module, self.optimizer, **self.fingerprint())
            self.writer.write(self.folder.checkpoint, content)
            self._saved_at = self.module.history.step

    def finish(self) -> None:
        """Writes the result, once all else is on the disk."""
        result = self.result()
        self.writer.wait()
        self.folder.write_result(result)

    def close(self) -> None:
        self.writer.close()
