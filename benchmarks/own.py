"""Users' models on the compiler, and where its advantage ends."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from torch import nn

from benchmarks import peers
from benchmarks.models import CallsGru, Encoder, Gated, LinearAttention, Noisy
from benchmarks.remote import ROOT, jaxes
from benchmarks.work import Cell, Train, epoch_seconds, learner_of, print_table, race, ratio
from examples.causal_conv import CausalConv
from gil_lightning.engines.base import Learner
from gil_lightning.engines.choice import fastest
from gil_lightning.models.gru import Gru
from gil_lightning.objectives.rollout import Rollout

Build = Callable[[int], nn.Module]
MODELS: dict[str, Build] = {
    "A gated cell": Gated,
    "A model that calls `nn.GRU`": CallsGru,
    "examples/causal_conv.py": partial(CausalConv, hidden=20, width=3),
    "`nn.TransformerEncoderLayer`": Encoder,
}
KINDS = {
    "Attention without a softmax": "retention",
    "The same with one head of 16 units, normalised": "wide",
    "A scan in log space": "log_scan",
    "Complex numbers": "rotating",
    "A polynomial basis": "polynomials",
    "A matrix exponential of the weights": "exponential",
    "A gradient inside `forward`": "hamiltonian",
    "Top-k gates": "top_two",
    "Sampled noise": "noisy",
    "A long convolution": "long_convolution",
}
WIDTHS = (20, 64, 128, 256, 512)
SEEDS, EPOCHS = 16, 25_000
FIRST_START = """
import sys, time, torch._dynamo
from benchmarks import own, peers
learner, start = own.learner(own.MODELS[sys.argv[1]]), time.perf_counter()
peers.on_engine("fused", [learner])(1)
print(time.perf_counter() - start)
"""


def learner(build: Build, n_seq: int = 10, seed: int = 0) -> Learner:
    return learner_of(replace(Cell("point", "rnn", n_seq).run, seed=seed), build)


def _engines(make: Callable[[], Learner]) -> dict[str, Train]:
    return {name: peers.on_engine(name, [make()]) for name in ("fused", "torch")}


def _first_start(name: str) -> float:
    """Tracing, compiling and the check, in a new process with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", FIRST_START, name], env=environment))


def _row(what: str, times: dict[str, float], other: str = "torch", start: str = "") -> list[str]:
    return [what, f"{times['fused'] * 1e6:,.0f} µs", other, ratio(times[other], times["fused"]), start]


def _with_rollout() -> Learner:
    (found := learner(Gated)).objective = Rollout()
    return found


def _seeds() -> dict[str, float]:
    """All told: `fused` is timed from its start to the last epoch, and `torch` on a few of one seed."""
    learners = [learner(Gated, 1, seed) for seed in range(SEEDS)]
    whole = epoch_seconds(lambda epochs: peers.on_engine("fused", learners)(epochs), EPOCHS)
    return {"fused": whole, "torch": SEEDS * race(_engines(partial(learner, Gated, 1)))["torch"]}


def models(jax: list[Path]) -> None:
    rows = []
    for name, build in MODELS.items():
        times = race(peers.agreeing(_engines(partial(learner, build))))
        rows.append(_row(name, times, start=f"{_first_start(name):.1f} s"))
    scan = "jax_peer.jax_scan(own.learner(own.Gated))"
    others = {name: each.trainer("jax_peer, own", scan) for name, each in jaxes(jax).items()}
    others["torch.compile"] = peers.plain(learner(Gated), compiled=True)
    times = race(peers.agreeing({"fused": peers.on_engine("fused", [learner(Gated)])} | others))
    rows += [_row("The gated cell", times, other) for other in others]
    rows.append(_row("The same with `objective=rollout`", race(peers.agreeing(_engines(_with_rollout)))))
    rows.append(_row(f"{SEEDS} seeds of it at N = 1, all told", _seeds()))
    ours = learner(partial(Gru, h0="zero"))
    pair = {"fused": learner(partial(CallsGru, hidden=20)), "`model=gru`": ours}
    times = race(peers.agreeing({name: peers.on_engine("fused", [each]) for name, each in pair.items()}))
    rows.append(_row("A copy of our GRU", times, "`model=gru`"))
    print_table(["An epoch of", "fused", "Beside", "Its time ÷ fused", "First start"], rows)


def kinds() -> None:
    """One model of each kind that recent papers use, from those that the compiler is tested on."""
    sys.path.append(str(ROOT / "tests"))
    builds = import_module("paper_models").KINDS | {"noisy": Noisy, "wide": LinearAttention}
    rows = []
    for what, name in KINDS.items():
        trainers = _engines(partial(learner, builds[name], 8))
        times = race(peers.agreeing(trainers, 0.5 if name == "noisy" else 1e-3), 2)  # the draws differ
        rows.append([what, f"{times['fused'] * 1e6:,.0f} µs", ratio(times["torch"], times["fused"])])
    print_table(["An epoch of", "fused", "torch ÷ fused"], rows)


def _mlp(dim: int, hidden: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(dim, hidden), nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, dim)
    )


def widths() -> None:
    """A star marks where `auto` takes the `torch` engine."""
    rows = []
    for name, build in {"`nn.GRU`": CallsGru, "MLP": _mlp, "Transformer": Encoder}.items():
        for n_seq in (1, 10):
            rows.append([f"{name}, N = {n_seq}"])
            for width in WIDTHS:
                make = partial(learner, partial(build, hidden=width), n_seq)  # type: ignore[arg-type]
                times = race(_engines(make), 0 if width > 128 else 2)
                star = "*" * (fastest(make(), peers.CPU) == "torch")
                rows[-1].append(ratio(times["torch"], times["fused"]) + star)
    print_table(["torch ÷ fused at width", *map(str, WIDTHS)], rows)
