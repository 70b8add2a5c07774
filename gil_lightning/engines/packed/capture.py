"""Launching a pack's whole step at once, as a CUDA graph."""

import gc

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.packed.pack import Pack
from gil_lightning.engines.packed.replica import agree

CHECKED_STEPS = 3


def _outcome(pack: Pack) -> list[Tensor]:
    """Each run's losses and mean gradient. In the weights, Adam magnifies a zero gradient's rounding."""
    losses = torch.from_numpy(np.stack(pack.take([CHECKED_STEPS] * len(pack.learners))))
    return [*losses, *pack.shared[1].to("cpu", copy=True)]


def capture(pack: Pack, device: torch.device) -> None:
    """Makes the pack replay a CUDA graph from now on. Raises unless that does what eager steps do."""
    # A stream of its own: torch.cuda.graph's default one stays on the GPU that first used it.
    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):  # which also restores the stream, as `graph` does not when capture fails
        # Eager steps come first. They are the warm-up, and `graph` hands their memory back as it begins.
        eager = _outcome(pack)
        gc.collect()  # a dead cycle may hold memory, or a graph that must not be freed during a capture
        with torch.cuda.graph(graph, stream=stream):
            pack.eager_step()
    torch.cuda.current_stream(device).wait_stream(stream)
    pack.take_step = graph.replay
    if not all(map(agree, _outcome(pack), eager)):
        raise RuntimeError("steps captured in a CUDA graph differ from eager ones")
