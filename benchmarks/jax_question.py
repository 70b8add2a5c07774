"""The least that JAX would need for a finished search of `CallsGru`: compiling, the gradients and BFGS.

The seeds that ran at one amount go under one `vmap`, for as many gradients as the longest of them took, on
the recipe's one-step windows. A few gradients are timed and the rest extrapolated. Start-up, free runs,
scores and the report cost this peer nothing.
"""

import time
from collections import defaultdict
from pathlib import Path
from timeit import repeat

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from benchmarks.jax_peer import Array, Weights
from benchmarks.models import CallsGru
from gil_lightning.data.dataset import pad
from gil_lightning.engines.quasi_newton import FIRST_SCALE
from gil_lightning.recipes import windows
from gil_lightning.recipes.fit import WARM_UP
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


def _fit(first: Weights, batches: list[Array], warm_up: int, steps: int) -> Array:
    """So many gradients of the warm-up, and then of BFGS. A line search would add little to that."""
    start, unravel = ravel_pytree(first)

    @jax.grad
    def gradient(w: Array) -> Array:
        return sum(((gru(unravel(w), x[:-1]) - x[1:]) ** 2).mean() for x in batches)

    def bfgs(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        """The last update joins the inverse Hessian as that is next read, which saves a pass over it."""
        w, before, direction, inverse, s, u = state
        step, inverse = 1e-3 * direction, inverse + jnp.outer(s, u) + jnp.outer(u, s)
        product = inverse @ (slope := gradient(w + step))
        y, times_y = slope - before, product + direction
        sy = jnp.abs(step @ y) + 1
        u = ((1 + y @ times_y / sy) / 2 * step - times_y) / sy
        return w + step, slope, -product - (u @ slope) * step - (step @ slope) * u, inverse, step, u

    w = jax.lax.fori_loop(0, warm_up, lambda _, w: w - 1e-3 * gradient(w), start)
    nothing = jnp.zeros_like(w)
    state = w, nothing, nothing, FIRST_SCALE * jnp.eye(len(w)), nothing, nothing
    return jax.lax.fori_loop(0, steps, bfgs, state)[0]


def _amount_seconds(runs: list[StoredRun]) -> np.ndarray:
    """Those of compiling, of the gradients, and of BFGS's own work."""
    first = {name: p.detach().numpy() for name, p in CallsGru(2).named_parameters()}
    given = jax.tree.map(lambda *each: jnp.stack(each), *((first, _batches(run)) for run in runs))
    start = time.perf_counter()
    fit = jax.jit(jax.vmap(_fit, (0, 0, None, None))).lower(*given, 0, 0).compile()
    compiling = time.perf_counter() - start

    def least(*counts: int) -> float:
        return min(repeat(lambda: jax.block_until_ready(fit(*given, *counts)), number=1, repeat=3))

    fixed, plain, whole = least(0, 0), least(TIMED, 0), least(0, TIMED)
    steps = max(read_checkpoint(run.folder)["global_step"] for run in runs)
    return np.array(
        [compiling, (plain - fixed) / TIMED * steps, (whole - plain) / TIMED * (steps - WARM_UP.steps)]
    )


def seconds(study: str) -> list[float]:
    by_amount = defaultdict(list)
    for run in read_study(Path(study))[0]:
        by_amount[run.config.n_points].append(run)
    return np.sum([*map(_amount_seconds, by_amount.values())], 0).tolist()
