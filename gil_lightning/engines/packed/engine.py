"""The `packed` engine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

import numpy as np
import torch

from gil_lightning.engines.base import Learner, Unsupported, announce
from gil_lightning.engines.packed.capture import capture
from gil_lightning.engines.packed.pack import Pack
from gil_lightning.engines.packed.replica import SHORT, check_packable, kind_of
from gil_lightning.objectives.base import Batch


@contextmanager
def _refusing() -> Iterator[None]:
    """Turns errors on the CPU, which are the model's or the trace's, into Unsupported."""
    try:
        yield
    except (RuntimeError, TypeError, KeyError) as error:
        raise Unsupported(f"it cannot be batched: {str(error).strip().splitlines()[0]}") from error


class PackedEngine:
    """Trains learners of any kinds. Those whose steps differ only in tensors share a pack."""

    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        announce("packing")
        self.learners, self.device, kinds = learners, device, defaultdict(list)
        with _refusing():
            for learner in learners:
                kinds[kind_of(learner)].append(learner)
            for alike in kinds.values():
                check_packable(alike[0])
        self.packs = []
        with self._on_device():
            for alike in kinds.values():
                with _refusing() if device.type == "cpu" else nullcontext():
                    self.packs.append(pack := Pack(alike, device))
                    pack.check()
                if device.type == "cuda":
                    capture(pack, device)

    @staticmethod
    def refusal(learner: Learner) -> str | None:
        """Why it cannot be packed, as far as a few steps on the CPU show."""
        points, lengths, context, _ = learner.batch
        short = Batch(points[:, : context + SHORT + 1], lengths.clamp(max=context + SHORT), context)
        try:
            with _refusing():
                check_packable(learner)
                Pack([replace(learner, batch=short)], torch.device("cpu")).check()
        except Unsupported as reason:
            return str(reason)
        return None

    def _on_device(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()

    def advance(self, until: int) -> list[np.ndarray]:
        losses: dict[Learner, np.ndarray] = {}
        with self._on_device():
            for pack in self.packs:
                steps = [max(0, min(until, each.plan.steps) - each.step) for each in pack.learners]
                losses |= zip(pack.learners, pack.take(steps), strict=True)
                pack.store(steps)
        return [losses[learner] for learner in self.learners]
