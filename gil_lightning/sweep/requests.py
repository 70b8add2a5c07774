"""The command line's door to the Question: from the points of a grid to requests."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gil_lightning.config import RunConfig
from gil_lightning.question import tuning
from gil_lightning.question.request import AXES, Request, SearchSettings
from gil_lightning.question.search import KEYS
from gil_lightning.question.space import Changes
from gil_lightning.standings.joining import EXPERIMENTS
from gil_lightning.standings.systems import system_named
from gil_lightning.sweep.overrides import MAX_RUNS, as_text, too_many
from gil_lightning.sweep.point import Point
from gil_lightning.utils.rules import AUTO, keys_of, values_of


@dataclass(kw_only=True)
class TypedRequest(Request):
    """A request that was typed on the command line."""

    points: Sequence[Point]  # which differ in their seed and amount alone
    flags: Sequence[str] = ()  # that a command needs to find the same configs

    @property
    def point(self) -> Point:
        return self.points[0]

    @property
    def chooses_runs(self) -> bool:
        """Whether it needs a search. If not, it is a typed grid."""
        return any(point.chooses_runs for point in self.points)

    def run_with(self, changes: Changes) -> RunConfig:
        return self.point.but(changes).run()

    def arguments(self, changes: Changes) -> list[str]:
        return [*self.flags, *self.point.but(changes).overrides(without=(*AXES, *keys_of(SearchSettings)))]

    def command(self, changes: Changes) -> str:
        axes = {KEYS[self.unit]: self.amounts, "seed": self.seeds}
        axes |= {
            key: [value]
            for key, value in values_of(self.search).items()
            if key != "tune" and value != getattr(SearchSettings, key)
        }
        lists = [f"{key}={','.join(map(as_text, values))}" for key, values in axes.items()]
        return shlex.join(["python", "-m", "gil_lightning", "-m", *self.arguments(changes), *lists])


def requests(points: Iterable[Point], flags: Sequence[str] = ()) -> list[TypedRequest]:
    """The points as requests: one for each model on each data."""
    alike = defaultdict(list)
    for point in points:
        rest = {key: value for key, value in point.settings.items() if key not in AXES}
        alike[
            repr((sorted(point.choices.items()), sorted(rest.items()), point.unit, point.in_search))
        ].append(point)
    found = [_request(same, flags) for same in alike.values()]
    trials = sum(request.search.tune for request in found)
    if sum(map(len, alike.values())) + len(tuning.AMOUNTS["trajectories"]) * trials > MAX_RUNS:
        raise too_many(f"Tuning with {trials:,} trials in all")
    return found


def tell_apart(found: Sequence[TypedRequest]) -> None:
    """Gives each request, as its `detail`, the settings that not all of its namesakes have."""
    namesakes = defaultdict(list)
    for request in found:
        run = request.run_with({})
        namesakes[run.model.name, run.data.label].append(request)
    for same in (same for same in namesakes.values() if len(same) > 1):
        typed = [request.point.overrides(without=AXES) for request in same]
        common = set(typed[0]).intersection(*typed)
        for request, words in zip(same, typed, strict=True):
            request.detail = " ".join(word.lstrip("+") for word in words if word not in common)


def _request(same: list[Point], flags: Sequence[str]) -> TypedRequest:
    first = same[0]
    amounts, seeds = (
        list({repr(point.values[key]): point.values[key] for point in same}.values())
        for key in (KEYS[first.unit], "seed")
    )
    typed = {**first.choices, **first.settings}
    system = system_named(first.choices.get("data", ""))
    in_league = first.choices.get("experiment") in EXPERIMENTS or bool(system and AUTO in amounts)
    league: dict[str, Any] = {"in_league": in_league, "system": system * in_league}
    return TypedRequest(first.values, typed, first.unit, amounts, seeds, **league, points=same, flags=flags)
