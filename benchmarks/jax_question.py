"""The least that JAX would need for a finished search of `CallsGru`: compiling, and taking its gradients.

The seeds that ran at one amount go under one `vmap`, for as many gradients as the longest of them took, on
the recipe's one-step windows. A few gradients are timed and the rest extrapolated. BFGS, free runs and scores
cost this peer nothing.
"""

import time
from collections import defaultdict
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.jax_peer import Array, Weights
from benchmarks.models import CallsGru
from gil_lightning.data.dataset import pad
from gil_lightning.recipes import windows
from gil_lightning.store import StoredRun, read_study
from gil_lightning.study.checkpoint import read_checkpoint

TIMED = 10  # gradients


def gru(w: Weights, x: Array) -> Array:
    """`CallsGru`, from [step, window, column]. What can leave the loop has left it."""

    def step(h: Array, drive: Array) -> tuple[Array, Array]:
        own = h @ w["gru.weight_hh_l0"].T + w["gru.bias_hh_l0"]
        gates = 2 * h.shape[1]
        reset, keep = jnp.split(jax.nn.sigmoid(drive[:, :gates] + own[:, :gates]), 2, 1)
        new = jnp.tanh(drive[:, gates:] + reset * own[:, gates:])
        h = new + keep * (h - new)
        return h, h

    start = jnp.zeros((x.shape[1], w["out.weight"].shape[1]))
    states = jax.lax.scan(step, start, x @ w["gru.weight_ih_l0"].T + w["gru.bias_ih_l0"])[1]
    return states @ w["out.weight"].T + w["out.bias"]


def _batches(run: StoredRun) -> list[np.ndarray]:
    """The run's windows as [step, window, column], in three batches by length, so that little is padding."""
    data, by_kind = run.config.data.dataset(run.config.sampling), defaultdict(list)
    for window in windows.for_memory(data.scaled(), data.context):
        steps = len(window) - data.context
        by_kind[(steps > windows.BRIEF) + (steps > windows.SHORT)].append(window)
    return [pad(same, 0).swapaxes(0, 1).astype(np.float32) for same in by_kind.values()]


def _descend(w: Weights, batches: list[Array]) -> Weights:
    def loss(w: Weights) -> Array:
        return sum(((gru(w, x[:-1]) - x[1:]) ** 2).mean() for x in batches)

    def step(_: int, w: Weights) -> Weights:
        return jax.tree.map(lambda value, slope: value - 1e-3 * slope, w, jax.grad(loss)(w))

    return jax.lax.fori_loop(0, TIMED, step, w)


def _amount_seconds(runs: list[StoredRun]) -> float:
    first = {name: p.detach().numpy() for name, p in CallsGru(2).named_parameters()}
    weights, batches = jax.tree.map(lambda *each: jnp.stack(each), *((first, _batches(run)) for run in runs))
    start = time.perf_counter()
    descend = jax.jit(jax.vmap(_descend)).lower(weights, batches).compile()
    compiling, best = time.perf_counter() - start, np.inf
    for _ in range(2):
        start = time.perf_counter()
        jax.block_until_ready(descend(weights, batches))
        best = min(best, time.perf_counter() - start)
    return compiling + best / TIMED * max(read_checkpoint(run.folder)["global_step"] for run in runs)


def seconds(study: str) -> float:
    by_amount = defaultdict(list)
    for run in read_study(Path(study))[0]:
        by_amount[run.config.n_points].append(run)
    return float(sum(map(_amount_seconds, by_amount.values())))
