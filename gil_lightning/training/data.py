"""The LightningDataModule."""

import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from gil_lightning.data.arrays import pool_of
from gil_lightning.data.dataset import Dataset
from gil_lightning.data.sampling import Sampling
from gil_lightning.objectives.base import Batch
from gil_lightning.scores import check_scores
from gil_lightning.training.multi_step import OneBatch
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import checked, keys_of


def _of_file(path: str, sampling: Sampling, settings: dict[str, Any]) -> tuple[Dataset, list[str]]:
    from gil_lightning.data.recordings.settings import RecordingConfig

    summary = RecordingConfig(**checked(RecordingConfig, settings | {"path": path})).summary()
    if summary.sample:
        check_scores(summary.sample)
    doubts = [*summary.warnings, *summary.check(sampling)]
    return summary.config.dataset(summary.resolved(sampling)), doubts


def _of_arrays(paths: Any, sampling: Sampling, settings: dict[str, Any]) -> tuple[Dataset, list[str]]:
    for key in settings.keys() - {"scale", "columns", "inputs", "dt", "shift_inputs"}:
        raise UserError(
            f"{key} is no setting of trajectories in memory. Use scale, columns, inputs, dt or shift_inputs."
        )
    pool = pool_of(paths, **settings)
    return pool.dataset(sampling), pool.warnings


class TrajectoryDataModule(LightningDataModule):
    """Splits trajectories three ways: `n_seq` to train on, some to validate on, and some to score.

    `paths` is an array (trajectory, point, coordinate), one record (point, coordinate), a list of arrays or
    DataFrames, or a file's path. The split is that of a sweep with the same `seed`: see docs/splits.md.
    `settings` are `n_points`, `n_eval`, `context`, `scale`, `columns` and `inputs`; for arrays also `dt`,
    and for a file every `data.` key of docs/recordings.md and docs/splits.md.
    """

    def __init__(self, paths: Any, n_seq: int | str = 1, seed: int = 0, **settings: Any) -> None:
        super().__init__()
        if isinstance(paths, Dataset):
            self.dataset = paths
            return
        own = {"context": None} | {key: settings.pop(key) for key in keys_of(Sampling) if key in settings}
        sampling = Sampling(**checked(Sampling, own | {"n_seq": n_seq, "seed": seed}))
        if isinstance(paths, str | os.PathLike):
            self.dataset, doubts = _of_file(os.fspath(paths), sampling, settings)
        else:
            self.dataset, doubts = _of_arrays(paths, sampling, settings)
        if not self.dataset.validation:
            self.dataset = replace(self.dataset, spare=self.dataset.train.copy)
            scored = "" if self.dataset.truth else ", as is the final score"
            doubts.append(
                f"No trajectory is left to validate on, so val/dtw is measured on those of training{scored}."
            )
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)

    def _loader(self, paths: list[np.ndarray]) -> OneBatch:
        """All of them at once, in the data's units."""
        return OneBatch(Batch.of(paths, self.dataset.context))

    def train_dataloader(self) -> OneBatch:
        return self._loader(self.dataset.train)

    def val_dataloader(self) -> OneBatch:
        return self._loader(self.dataset.validation)

    def test_dataloader(self) -> OneBatch:
        return self._loader(self.dataset.scored)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # the module scales it first, in float64
