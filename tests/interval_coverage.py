"""How often the intervals hold the truth, and equal models are told apart, on synthetic learning curves.

python tests/interval_coverage.py
"""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np

from gil_lightning.question.answer import Answer
from gil_lightning.question.curves import Curves
from gil_lightning.question.estimate import crossing, estimate_need, seeds_wanted
from gil_lightning.question.goal import Goal
from gil_lightning.scores import SCORES

GOAL = Goal(SCORES["dtw"], 1.0, in_units=True)
SIZES = np.unique(np.geomspace(10, 10_000, 61).round().astype(int))
# A seed's logarithm of its error, less the trend, at each size: [seed, size].
FAMILIES = {
    "log-normal": lambda rng, n: rng.normal(0, 0.5, (n, 1)),
    "heavy tails": lambda rng, n: 0.4 * rng.standard_cauchy((n, 1)),
    "rare bad seeds": lambda rng, n: rng.normal(0, 0.4, (n, 1)) + 50 * (rng.random((n, 1)) < 0.1),
    "not monotone": lambda rng, n: (
        rng.normal(0, 0.3, (n, 1))
        + rng.normal(0, 0.4, (n, len(SIZES)))
        + 3 * (rng.random((n, len(SIZES))) < 0.02)
    ),
}


def crossings(family, rng, seeds, shift=0.0):
    """The error falls as 1 / size, and without noise meets the goal at 300."""
    met = np.log(300 / SIZES) + FAMILIES[family](rng, seeds) + shift <= 0
    return [crossing(dict(zip(SIZES.tolist(), row, strict=True))) for row in met.tolist()]


@cache
def true_need(family, spread=0.0):
    rng = np.random.default_rng(0)
    return np.median([one.met for one in crossings(family, rng, 10_001, rng.normal(0, spread, (10_001, 1)))])


def held_out(seeds, recordings):
    """A quarter of the recordings a seed, in turn."""
    count = max(1, recordings // 4)
    return [[(seed * count + i) % recordings for i in range(count)] for seed in range(seeds)]


def coverage(family, seeds, studies, recordings=0):
    """The share of studies whose interval holds the true median, and their mean stated level."""
    rng, held, levels, most = np.random.default_rng(1), 0, [], 33 if seeds == "auto" else seeds
    scored = held_out(most, recordings) if recordings else [()] * most
    truth = true_need(family, 1 / math.sqrt(len(scored[0])) if recordings else 0.0)
    for _ in range(studies):
        shift = rng.normal(0, 1, recordings)[scored].mean(1, keepdims=True) if recordings else 0.0
        found, need = crossings(family, rng, most, shift), None
        while (count := seeds_wanted(need, most) if seeds == "auto" else seeds) != (need and need.seeds):
            need = estimate_need(found[:count], scored[:count], seeds == "auto")
        held += need.low <= truth <= need.high
        levels.append(need.level)
    return held / studies, float(np.mean(levels))


def made_up(errors, scored, by_recording=None):
    """Curves from each seed's errors by amount. Of a Result, these have what the statistics read."""
    results = [
        SimpleNamespace(
            config=SimpleNamespace(kind="trajectory", seed=seed, n_seq=amount, n_points=None),
            dtw=[] if by_recording is None else (error * by_recording).tolist(),
            **{"status": "done", "dtw_mean": error, "metrics": {}, "per_start": {}, "stopped": None},
            held_out=scored[seed],
            is_held_out=True,
        )
        for seed, curve in enumerate(errors)
        for amount, error in curve.items()
    ]
    return Curves(GOAL, results)


def told_apart(studies, seeds=9, recordings=0, models=2, factor=1.0, sizes=range(1, 25), fixed=False):
    """The share of studies in which some pair is told apart. The last model needs `factor` times as much.

    Each model has its own luck on each recording, which all seeds that score it share.
    """
    rng, apart, sizes = np.random.default_rng(2), 0, np.array(sizes)
    scored = (
        [list(range(recordings))] * seeds if fixed else held_out(seeds, recordings) if recordings else None
    )
    for _ in range(studies):
        found = []
        for scale in [1.0] * (models - 1) + [factor]:
            luck = rng.normal(0, 0.4, recordings)
            shift = luck[scored].mean(1, keepdims=True) if scored else 0.0
            errors = 5 * scale / sizes * np.exp(shift + rng.normal(0, 0.25, (seeds, 1)))
            curves = [dict(zip(sizes.tolist(), row, strict=True)) for row in errors.tolist()]
            found.append(
                made_up(curves, scored or [()] * seeds, np.exp(luck - luck.mean()) if fixed else None)
            )
        apart += any(one.apart for one in Answer(GOAL, found).comparisons.values())
    return apart / studies


DESIGNS = {
    "9 seeds": {},
    "3 seeds": {"seeds": 3},
    "4 models": {"models": 4},
    "8 recordings, 9 seeds": {"recordings": 8},
    "9 recordings, 20 seeds": {"recordings": 9, "seeds": 20},
    "8 recordings, 20 seeds, one amount": {"recordings": 8, "seeds": 20, "sizes": [1]},
    "a named test set of 4, 9 seeds": {"recordings": 4, "fixed": True},
}

if __name__ == "__main__":
    for name in FAMILIES:
        cells = [coverage(name, seeds, 2000) for seeds in (3, 5, 9, "auto")]
        cells += [coverage(name, seeds, 2000, recordings=9) for seeds in (9, "auto")]
        print(name, *(f"{held:.1%} of {level:.1%}" for held, level in cells), sep=" | ")
    for name, design in DESIGNS.items():
        print(
            name, f"{told_apart(1000, **design):.1%}", f"{told_apart(200, factor=3, **design):.0%}", sep=" | "
        )
