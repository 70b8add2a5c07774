"""Several models on the same data and seeds: their ranks, and the ratios between them."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gil_lightning.question.estimate import Crossing, median_crossing
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.ratios import Crossings, Ratio, paired_ratio, system_of, unpaired_ratio
from gil_lightning.standings.systems import SYSTEMS

KINDS = tuple(dict.fromkeys(system.kind for system in SYSTEMS.values()))
FAMILIES = {  # arx, nearest and stable are in none
    "polynomial regression": ("sindy", "nvar"),
    "Gaussian process": ("gp",),
    "reservoir": ("esn",),
    "feed-forward networks": ("mlp", "narx", "node", "plrnn"),
    "recurrent networks": ("rnn", "gru", "lstm", "ssm", "nlss"),
    "Transformers": ("transformer", "universal"),
}


@dataclass(frozen=True, eq=False)
class Standings:
    crossings: Mapping[str, Mapping[str, Crossings]]  # by model, then by data

    @classmethod
    def of(cls, cells: Mapping[str, Mapping[str, Cell]], seeds: Collection[int], most: int) -> "Standings":
        """From cells by model and data. On each data it keeps those of `seeds` that all models ran."""
        crossings: dict[str, dict[str, Crossings]] = {model: {} for model in cells}
        for data in next(iter(cells.values())):
            row = {model: own[data] for model, own in cells.items()}
            shared = [s for s in seeds if all(one.excuse or s in one.curves.judged for one in row.values())]
            for model, cell in row.items():
                crossings[model][data] = cell.of_seeds(shared).crossings(shared, most)
        return cls(crossings)

    @cached_property
    def data(self) -> list[str]:
        return list(next(iter(self.crossings.values())))

    def on(self, data: Iterable[str]) -> "Standings":
        kept = list(data)
        return Standings({model: {name: own[name] for name in kept} for model, own in self.crossings.items()})

    def without(self, model: str) -> "Standings":
        return Standings({name: own for name, own in self.crossings.items() if name != model})

    @cached_property
    def kinds(self) -> dict[str, "Standings"]:
        """The standings on each kind of data that there is."""
        data = {kind: [name for name in self.data if SYSTEMS[name].kind == kind] for kind in KINDS}
        return {kind: self.on(names) for kind, names in data.items() if names}

    @cached_property
    def families(self) -> "Standings":
        """The standings of `FAMILIES`. A family has crossed once half of its members have."""
        found = {}
        for family, names in FAMILIES.items():
            if members := [self.crossings[name] for name in names if name in self.crossings]:
                found[family] = {data: _half_of([own[data] for own in members]) for data in self.data}
        return Standings(found)

    @cached_property
    def ranks(self) -> np.ndarray:
        """[model, data]: the mean over seeds of the rank by crossing. Equal ones share their ranks' mean.

        All that never cross are last together, so that no failure can raise a model.
        """
        columns = []
        for data in self.data:
            met = np.array([[one.met for one in own[data].values()] for own in self.crossings.values()])
            columns.append((((met[:, None] > met).sum(1) + (met[:, None] >= met).sum(1) + 1) / 2).mean(1))
        return np.stack(columns, 1)

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """Each model's mean rank over the data, the best first."""
        means = zip(self.crossings, self.ranks.mean(1).round(9).tolist(), strict=True)
        return dict(sorted(means, key=lambda item: item[1]))

    @property
    def leader(self) -> str:
        return next(iter(self.mean_ranks))

    def place(self, model: str) -> int:
        """One more than the number of models with a better mean rank."""
        return 1 + sum(rank < self.mean_ranks[model] for rank in self.mean_ranks.values())

    def solved(self, model: str) -> int:
        """On how many data it has a need."""
        return sum(map(math.isfinite, self._needs(model)))

    def need(self, model: str) -> float:
        """Its median need over the data; of an even number, the smaller middle one."""
        return sorted(self._needs(model))[(len(self.data) - 1) // 2]

    def ratio(self, above: str, below: str) -> Ratio:
        """How many times as much `above` needs as `below`."""
        return paired_ratio(self.crossings[above], self.crossings[below])

    def twin_ratio(self, model: str, kind: str) -> Ratio:
        """How many times as much it needs on noisy or partly observed data as on their clean twins."""
        own = self.crossings[model]
        twins = {name: system_of(name) for name in self.kinds[kind].data if system_of(name) in own}
        return paired_ratio({name: own[name] for name in twins}, {name: own[twins[name]] for name in twins})

    def chaos_ratio(self, model: str) -> Ratio:
        """How many times as much it needs on chaotic systems as on those with a point or a cycle."""
        chaotic, regular = (
            [own for name, own in self.crossings[model].items() if SYSTEMS[name].kind in kinds]
            for kinds in (("chaotic",), ("point", "cyclic"))
        )
        return unpaired_ratio(chaotic, regular)

    def _needs(self, model: str) -> list[float]:
        return [median_crossing([*own.values()]).met for own in self.crossings[model].values()]


def _half_of(members: list[Crossings]) -> Crossings:
    middle = (len(members) - 1) // 2
    found = {
        seed: Crossing(
            sorted(own[seed].missed for own in members)[middle],
            sorted(own[seed].met for own in members)[middle],
        )
        for seed in members[0]
    }
    is_solved = math.isfinite(median_crossing([*found.values()]).met)
    return found if is_solved else {seed: replace(one, met=math.inf) for seed, one in found.items()}
