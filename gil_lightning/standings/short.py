"""The short league: a few data whose ranking predicts that of all."""

from dataclasses import dataclass

import numpy as np

from gil_lightning.standings.ratios import system_of
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.standings.table import Standings

SIZE = 8


@dataclass(frozen=True)
class Quality:
    """How well the rule's data rank a model that had no part in choosing them."""

    correlation: float  # Spearman's, between the models' places on those data and on all
    median_miss: float  # in places
    worst_miss: int


def short_league(standings: Standings) -> list[str]:
    """Adds, one at a time, the data that brings the models' mean ranks closest to those over all data.

    No two are of one system, and each kind of data is among them.
    """
    ranks = dict(zip(standings.data, standings.ranks.T, strict=True))
    chosen: list[str] = []

    def error(name: str) -> float:
        predicted = np.mean([ranks[one] for one in (*chosen, name)], 0)
        return round(float(np.square(predicted - standings.ranks.mean(1)).sum()), 9)

    while len(chosen) < SIZE:
        free = [name for name in ranks if system_of(name) not in map(system_of, chosen)]
        lacking = {SYSTEMS[name].kind for name in free} - {SYSTEMS[name].kind for name in chosen}
        if len(lacking) >= SIZE - len(chosen):
            free = [name for name in free if SYSTEMS[name].kind in lacking]
        if not free:
            break
        chosen.append(min(free, key=error))
    return [name for name in standings.data if name in chosen]


def quality(standings: Standings) -> Quality:
    """Leaves each model out of the choice in turn, and compares its place on the chosen data and on all."""
    from scipy.stats import spearmanr  # slow to import

    models = list(standings.crossings)
    full = np.array([standings.place(model) for model in models])
    short = np.array([standings.on(short_league(standings.without(model))).place(model) for model in models])
    misses = abs(short - full)
    return Quality(float(spearmanr(short, full).statistic), float(np.median(misses)), int(misses.max()))
