"""The LightningDataModule."""

from collections.abc import Iterator
from itertools import repeat

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from gil_lightning.data.dataset import Dataset, pad

Batch = tuple[Tensor, Tensor]  # points [N, T + 1, D], padded with zeros, and each trajectory's steps [N]


class TrajectoryData(LightningDataModule):
    """Serves the N training trajectories of one run, or of a pack's runs one after another.

    An epoch is one full batch, so the same batch comes again until the module has had enough.
    """

    def __init__(self, datasets: list[Dataset]) -> None:
        super().__init__()
        paths = [path for dataset in datasets for path in dataset.scaled()]
        self.batch: Batch = torch.from_numpy(pad(paths, 0)), torch.tensor([len(path) - 1 for path in paths])

    def train_dataloader(self) -> Iterator[Batch]:
        return repeat(self.batch)
