"""The LightningModules, one an engine. Each wraps any of the models."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from gil_lightning.data.module import Batch
from gil_lightning.engines.packed import PackedEngine
from gil_lightning.models.custom import Custom
from gil_lightning.training.member import Member
from gil_lightning.training.trajectory import TrajectoryMember

SECONDS_A_STEP = 0.25  # how long a signal may have to wait


class MembersModule(LightningModule):
    """Trains `members` from `epoch` on. The callbacks score and save them after `sync`."""

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__()
        self.members, self.run = members, members[0].run
        self.epoch = min(member.epoch for member in members if not member.trained)
        self.validate_every = -(-members[0].epochs // self.run.validations)

    def sync(self) -> None:
        """Brings each member's weights and Adam state up to date."""


class TorchModule(MembersModule):
    """Lightning's automatic optimisation over autograd, an epoch a step. It defines the right answer."""

    def __init__(self, member: TrajectoryMember) -> None:
        super().__init__([member])
        self.member, self.model = member, member.model

    def configure_optimizers(self) -> torch.optim.Adam:
        run, parameters = self.run, list(self.model.parameters())
        self.adam = torch.optim.Adam(parameters, run.lr, (run.beta1, run.beta2), run.eps)
        sizes = [p.numel() for p in parameters]
        moments = self.member.moments or [torch.zeros(sum(sizes)) for _ in range(2)]
        self.member.moments = [moment.to(self.device) for moment in moments]
        for p, mean, square in zip(parameters, *(m.split(sizes) for m in self.member.moments), strict=True):
            views = {"exp_avg": mean.view(p.shape), "exp_avg_sq": square.view(p.shape)}
            self.adam.state[p] = {"step": torch.tensor(float(self.epoch)), **views}
        return self.adam

    def training_step(self, batch: Batch) -> Tensor:
        if isinstance(self.model.network, Custom):  # so that its own dropout resumes exactly too
            torch.manual_seed(int(np.random.SeedSequence([self.run.seed, self.epoch]).generate_state(1)[0]))
        self.loss = self.model.loss(*batch, self.run.seed, self.epoch)
        return self.loss

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        start = time.perf_counter()
        super().optimizer_step(*args, **kwargs)
        self.member.record(np.array([self.loss.item()]), time.perf_counter() - start)
        self.epoch += 1


class EngineModule(MembersModule):
    """Manual optimisation: each step hands an engine as many epochs as take a moment."""

    def __init__(self, members: Sequence[TrajectoryMember]) -> None:
        super().__init__(members)
        self.automatic_optimization = False
        self._stride = 1

    def configure_optimizers(self) -> None:
        """The engine holds Adam's state."""

    def advance(self, epochs: int) -> np.ndarray:
        """The losses, [member, epoch]."""
        raise NotImplementedError

    def training_step(self, batch: Batch) -> None:
        to_validation = self.validate_every - self.epoch % self.validate_every
        epochs, start = min(self._stride, to_validation, self.run.epochs - self.epoch), time.perf_counter()
        losses = self.advance(epochs)
        seconds = time.perf_counter() - start
        trajectories = sum(member.run.n_seq for member in self.members)
        for member, own in zip(self.members, losses, strict=True):
            member.record(own[member.epoch - self.epoch :], seconds * member.run.n_seq / trajectories)
        self.epoch += epochs
        self._stride = max(1, int(epochs * SECONDS_A_STEP / seconds))


class FusedModule(EngineModule):
    def __init__(self, member: TrajectoryMember) -> None:
        from gil_lightning.engines.fused import FusedEngine

        super().__init__([member])
        self.model = member.model
        self.engine = FusedEngine(member.run, member.model, member.data.scaled())
        for moment, saved in zip(self.engine.moments, member.moments, strict=False):
            moment.copy_(saved)
        member.moments = self.engine.moments

    def advance(self, epochs: int) -> np.ndarray:
        return self.engine.advance(self.epoch, epochs)[None]


class PackedModule(EngineModule):
    """A member that was saved further on than the others waits for them."""

    members: Sequence[TrajectoryMember]

    def __init__(self, members: Sequence[TrajectoryMember], batch: Batch, device: torch.device) -> None:
        super().__init__(members)
        runs, models = [member.run for member in members], [member.model for member in members]
        self.engine = PackedEngine(runs, models, batch, [member.epoch for member in members], device)
        for index, member in enumerate(members):
            if member.moments:
                self.engine.set_moments(index, member.moments)
        if device.type == "cuda":
            self.engine.capture(self.epoch)

    def advance(self, epochs: int) -> np.ndarray:
        return self.engine.advance(self.epoch, epochs)

    def sync(self) -> None:
        for member, moments in zip(self.members, self.engine.unpack(), strict=True):
            member.moments = moments
