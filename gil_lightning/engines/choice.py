"""Which engine trains a model."""

from collections.abc import Callable, Sequence
from importlib import import_module

import torch

from gil_lightning.engines.base import Engine, Learner, Unsupported
from gil_lightning.models.base import Baseline
from gil_lightning.utils.errors import UserError

ENGINES = {  # imported on demand: each brings libraries that the others do without
    "torch": ("plain", "TorchEngine"),
    "fused": ("fused", "FusedEngine"),
    "packed": ("packed", "PackedEngine"),
    "direct": ("direct", "DirectEngine"),
}


def engine_class(name: str) -> type[Engine]:
    module, attribute = ENGINES[name]
    return getattr(import_module(f"gil_lightning.engines.{module}"), attribute)


def fastest(learner: Learner, device: torch.device) -> str:
    """The name of the engine that `auto` tries first."""
    from gil_lightning.engines.fused import FusedEngine

    is_fused = device.type == "cpu" and FusedEngine.is_faster(learner, if_refused=True)
    return "fused" if is_fused else "torch"  # where it refuses, `start_engine` says why


def holds_weights(device: torch.device, asked: str, network: torch.nn.Module) -> bool:
    """Whether the model belongs on that device. If not, it belongs on the CPU.

    MPS has no float64 and no engine seeds its generator. `packed` copies the weights to the GPU itself.
    """
    on_torch = asked in ("auto", "torch") and not isinstance(network, Baseline)
    return device.type == "cpu" or (device.type == "cuda" and on_torch)


def compiled_state(name: str | None, learner: Learner) -> object:
    """A value that changes whenever something changes that the engine `name` has compiled in."""
    if name not in ("fused", "packed"):
        return None
    from gil_lightning.engines.fused.front.task import Task

    task = Task(learner.predictor, learner.batch.points.shape[2], learner.objective, learner.input_noise)
    weights = [(key, id(p)) for key, p in learner.parameters.items()]
    return task.key(), weights, learner.plan if name == "packed" else None


def start_engine(
    asked: str,
    planned: str | None,
    learners: Sequence[Learner],
    device: torch.device,
    warn: Callable[[str], None],
) -> tuple[str, Engine]:
    """The engine's name, and the engine. `auto` tries `planned` or the fastest, and then `torch`."""
    name = asked if asked != "auto" else planned
    if isinstance(learners[0].predictor.network, Baseline):
        name = "direct"
    name, model = name or fastest(learners[0], device), type(learners[0].predictor.network).__name__
    try:
        return name, engine_class(name)(learners, device)
    except Unsupported as reason:
        because = str(reason).rstrip(".")
        if name == "packed" and device.type != "cpu":
            raise UserError(f"{model} cannot be packed there, because {because}.") from None
        if asked != "auto":
            raise UserError(
                f"engine={name} cannot train {model}, because {because}. Use engine=auto or engine=torch."
            ) from None
        warn(f"{model} trains on the torch engine, which is slower, because {because}.")
        return "torch", engine_class("torch")(learners, device)
