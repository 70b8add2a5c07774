"""How often the intervals hold the truth, and equal models are told apart, on synthetic learning curves.

python tests/interval_coverage.py
"""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np

from gil_lightning.data.sampling import Sampling
from gil_lightning.data.split import Splitter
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


def splits(seeds, recordings):
    """Each seed's scored recordings and its training pool, as a study takes them.

    "record" stands for one record in nine stretches, where a seed trains on those from a random one on.
    """
    if recordings == "record":
        firsts = np.random.default_rng(0).integers(9, size=seeds).tolist()
        rings = [[(first + i) % 9 for i in range(9)] for first in firsts]
        return [([seed % 9], [i for i in ring if i != seed % 9]) for seed, ring in enumerate(rings)]
    splitter = Splitter([[i] for i in range(recordings)], [*map(str, range(recordings))], [10] * recordings)
    found = [splitter(Sampling(seed=seed)) for seed in range(seeds)]
    return [tuple([piece.path for piece in part] for part in (one.scored, one.pool)) for one in found]


def held_out(seeds, recordings):
    return [scored for scored, _ in splits(seeds, recordings)]


def _means(luck, groups):
    return np.array([[luck[group].mean()] for group in groups])


def coverage(family, seeds, studies, recordings=0):
    """The share of studies whose interval holds the true median, and their mean stated level."""
    rng, held, levels, most = np.random.default_rng(1), 0, [], 33 if seeds == "auto" else seeds
    scored = held_out(most, recordings) if recordings else [()] * most
    truth = true_need(family, 1 / math.sqrt(len(scored[0])) if recordings else 0.0)
    different = len({name for names in scored for name in names})
    for _ in range(studies):
        shift = _means(rng.normal(0, 1, different), scored) if recordings else 0.0
        found, need = crossings(family, rng, most, shift), None
        while (count := seeds_wanted(need, most) if seeds == "auto" else seeds) != (need and need.seeds):
            need = estimate_need(found[:count], scored[:count], seeds == "auto")
        held += need.low <= truth <= need.high
        levels.append(need.level)
    return held / studies, float(np.mean(levels))


def made_up(errors, scored, by_recording=None, pool=None):
    """Curves from each seed's errors by amount. Of a Result, these have what the statistics read."""
    results = [
        SimpleNamespace(
            config=SimpleNamespace(
                kind="trajectory", seed=seed, n_seq=amount, n_points=None, trains_network=False
            ),
            dtw=[] if by_recording is None else (error * by_recording).tolist(),
            **{"status": "done", "dtw_mean": error, "metrics": {}, "per_start": {}, "stopped": None},
            held_out=scored[seed],
            is_held_out=True,
            train_points=amount,
            pool_points=pool,
        )
        for seed, curve in enumerate(errors)
        for amount, error in curve.items()
    ]
    return Curves(GOAL, results)


def told_apart(
    studies, seeds=9, recordings=0, models=2, factor=1.0, sizes=range(1, 25), fixed=False, taught=0
):
    """The share of studies in which some pair is told apart. The last model needs `factor` times as much.

    Each model has its own luck on each recording, which all seeds that score it share. With `taught`, it
    also has its luck in learning from each, and the largest of `sizes` is the whole pool.
    """
    rng, apart, sizes = np.random.default_rng(2), 0, np.array(sizes)
    parts = splits(seeds, recordings) if recordings else []
    scored = [list(range(recordings))] * seeds if fixed else [own for own, _ in parts]
    count = 9 if recordings == "record" else recordings
    for _ in range(studies):
        found = []
        for scale in [1.0] * (models - 1) + [factor]:
            luck = rng.normal(0, 0.4, count)
            shift = _means(luck, scored) if scored else 0.0
            if taught:
                lessons = rng.normal(0, taught, count)
                shift = shift + [
                    [lessons[pool[: -(-n * len(pool) // sizes[-1])]].mean() for n in sizes]
                    for _, pool in parts
                ]
            errors = 5 * scale / sizes * np.exp(shift + rng.normal(0, 0.25, (seeds, 1)))
            curves = [dict(zip(sizes.tolist(), row, strict=True)) for row in errors.tolist()]
            by_recording = np.exp(luck - luck.mean()) if fixed else None
            found.append(
                made_up(
                    curves, scored or [()] * seeds, by_recording, sizes[-1] if parts and not fixed else None
                )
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
    "8 recordings, luck in training too": {"recordings": 8, "sizes": range(1, 7), "taught": 0.4},
    "one record": {"recordings": "record"},
    "one record, luck in training too": {"recordings": "record", "taught": 0.4},
    "one record, all of it, luck in training too": {"recordings": "record", "sizes": [1], "taught": 0.4},
    "a named test set of 4, 9 seeds": {"recordings": 4, "fixed": True},
}

if __name__ == "__main__":
    for name in FAMILIES:
        cells = [coverage(name, seeds, 2000) for seeds in (3, 5, 9, "auto")]
        cells += [coverage(name, "auto", 2000, recordings) for recordings in (8, "record")]
        print(name, *(f"{held:.1%} of {level:.1%}" for held, level in cells), sep=" | ")
    for name, design in DESIGNS.items():
        print(
            name, f"{told_apart(1000, **design):.1%}", f"{told_apart(200, factor=3, **design):.0%}", sep=" | "
        )
