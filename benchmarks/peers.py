"""Our engine, and the same training as one would write it in PyTorch."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.nn.functional import dropout, mse_loss
from torch.utils.data import DataLoader

from benchmarks.work import Cell, Train
from gil_lightning.engines.fused import FusedEngine
from gil_lightning.models.transformer import Transformer


def fused(cell: Cell) -> Train:
    model, points = cell.fresh()
    engine, done = FusedEngine(cell.run, model, list(points.numpy())), 0

    def train(epochs: int) -> float:
        nonlocal done
        done += epochs
        return float(engine.advance(done - epochs, epochs)[-1])

    return train


class Plain(nn.Module):
    """The loss, with torch's own dropout and a stored position table, which are faster here than ours."""

    def __init__(self, cell: Cell, device: str = "cpu") -> None:
        super().__init__()
        model, points = cell.fresh()
        self.network: Any = model.network.to(device)
        self.points, self.rate = points.to(device), cell.p_drop
        self.trajectory = torch.arange(cell.n_seq, device=device)
        if isinstance(model.network, Transformer):
            table = model.network.positions(self.trajectory, points.shape[1] - 1)
            vars(self.network)["positions"] = lambda *_: table

    def dropout(self, x: Tensor, *_: Any) -> Tensor:
        return dropout(x, self.rate)

    def forward(self) -> Tensor:
        return mse_loss(self.network(self.points[:, :-1], self), self.points[:, 1:])


def plain(cell: Cell, device: str = "cpu", compiled: bool = False) -> Train:
    module = Plain(cell, device)
    adam = torch.optim.Adam(module.parameters(), fused=True)
    loss_of = torch.compile(module, dynamic=False) if compiled else module

    def train(epochs: int) -> float:
        for _ in range(epochs):
            adam.zero_grad()
            loss = loss_of()
            loss.backward()
            adam.step()
        return loss.item()

    return train


def compiled(cell: Cell) -> Train:
    torch.compiler.reset()  # or it stops compiling after eight shapes
    return plain(cell, compiled=True)


class Lit(LightningModule):
    def __init__(self, cell: Cell) -> None:
        super().__init__()
        self.plain = Plain(cell)
        self.adam = torch.optim.Adam(self.parameters(), fused=True)

    def training_step(self, _: Any) -> Tensor:
        self.loss = self.plain()
        return self.loss

    def configure_optimizers(self) -> torch.optim.Adam:
        return self.adam


def lightning(cell: Cell) -> Train:
    """Defaults, so with a logger and a checkpoint an epoch; only what prints is off."""
    module = Lit(cell)

    def train(epochs: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            quiet: dict[str, Any] = {"enable_progress_bar": False, "enable_model_summary": False}
            trainer = Trainer(accelerator="cpu", max_epochs=epochs, default_root_dir=folder, **quiet)
            trainer.fit(module, DataLoader(torch.utils.data.TensorDataset(torch.zeros(1))))
        return module.loss.item()

    return train


def spike(cell: Cell, folder: Path) -> Train:
    """The prototype that `fused` grew from, given the same first weights."""
    sys.path.insert(0, str(folder))
    theirs, (model, points) = import_module("plain"), cell.fresh()
    ours: Any = model.network
    if cell.model == "rnn":
        twin = theirs.Rnn(cell.n_seq)
        twin.rnn = ours.core
    else:
        twin, block = theirs.Transformer(cell.p_drop), ours.blocks[0]
        attention = twin.layer.self_attn
        attention.in_proj_weight, attention.in_proj_bias = block.qkv.weight, block.qkv.bias
        twin.embed, attention.out_proj = ours.embed, block.mix
        twin.layer.linear1, twin.layer.linear2 = block.up, block.down
    twin.out = ours.out
    engine = theirs.Fused(twin, points)
    return lambda epochs: float(np.float32(engine.train(epochs)))
