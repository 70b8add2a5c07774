"""A study's models among the stored ones: which may be ranked, on which data, and against whom."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from gil_lightning.question.results import Results
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.entries import Entry
from gil_lightning.standings.stored import League
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.standings.table import Standings


@dataclass(frozen=True, eq=False)
class Entrant:
    """One model of a study on the league's data."""

    name: str
    cells: list[Cell]  # one for each entry
    ranked: dict[str, Cell]  # those that can be set beside the stored ones, by data, with their seeds alone
    unranked: dict[str, list[str]]  # each reason why others cannot, with their data

    @classmethod
    def of(
        cls, name: str, entries: Sequence[Entry], results: Results, league: League, judged: Sequence[str] = ()
    ) -> "Entrant":
        """`judged` says how the reader's goal differs from the league's, if it does."""
        cells, ranked, unranked = [], {}, defaultdict(list)
        for entry in sorted(entries, key=lambda entry: [*SYSTEMS].index(entry.data)):
            cells.append(cell := Cell.of(entry, results))
            seeds = cell.curves.judged or entry.seeds or league.seeds
            reasons = [*judged, *league.differences(entry)]
            if not reasons and not {*seeds} & {*league.seeds}:
                reasons.append(f"the league's seeds are {', '.join(map(str, league.seeds))}")
            if not reasons and cell.excuse == "unfinished":
                reasons.append("its search is unfinished, and the same command continues it")
            if reasons:
                unranked["; ".join(reasons)].append(entry.data)
            else:
                ranked[entry.data] = cell.of_seeds(league.seeds)
        return cls(name, cells, ranked, dict(unranked))

    @property
    def seeds(self) -> frozenset[int]:
        return frozenset(seed for cell in self.ranked.values() for seed in cell.curves.judged)


@dataclass(frozen=True, eq=False)
class Field:
    """The entrants that ran the same data and seeds, with the stored models on just those."""

    entrants: list[Entrant]
    standings: Standings
    seeds: Collection[int]


def fields_of(entrants: Sequence[Entrant], league: League) -> list[Field]:
    alike = defaultdict(list)
    for entrant in (one for one in entrants if one.ranked):
        alike[tuple(entrant.ranked), entrant.seeds].append(entrant)
    fields = []
    for (data, seeds), same in alike.items():
        cells = stored_cells(league, data) | {entrant.name: entrant.ranked for entrant in same}
        kept = sorted(seeds or league.seeds)
        fields.append(Field(same, Standings.of(cells, kept, league.search["max_points"]), kept))
    return fields


def stored_cells(league: League, data: Collection[str]) -> dict[str, Mapping[str, Cell]]:
    """The cells of the stored models that have all of these data."""
    models = [model for model in league.models if all((name, model) in league.lines for name in data)]
    return {model: {name: league.cell(name, model) for name in data} for model in models}


def stored_standings(league: League) -> Standings:
    """Of a league that is not complete, those of the data on which the most cells can be compared."""
    data = sorted(
        league.data, key=lambda name: -sum((name, model) in league.lines for model in league.models)
    )
    count = max(range(len(data), 0, -1), key=lambda count: count * len(stored_cells(league, data[:count])))
    cells = stored_cells(league, [name for name in league.data if name in data[:count]])
    return Standings.of(cells, league.seeds, league.search["max_points"])
