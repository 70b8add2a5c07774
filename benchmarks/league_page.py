"""docs/league.md, from the stored league and the text in league_page.md."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from string import Template

from gil_lightning.report.standings import ratio_words, standings_block
from gil_lightning.report.table import Block
from gil_lightning.report.words import listed, span
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.field import stored_standings
from gil_lightning.standings.ratios import Ratio, system_of
from gil_lightning.standings.short import quality, short_league
from gil_lightning.standings.stored import League
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.standings.table import FAMILIES, Standings

STATES = {  # each with its mark in the table of cells
    "met": ("", "The interval is closed"),
    "open": ("+", "The median seed meets the goal, but some never do, so the interval has no upper end"),
    "short": ("short", "It is still improving where the search ends"),
    "missed": ("miss", "It misses the goal, and its curve does not show whether more would help"),
    "levelled": ("flat", "It has levelled off above the goal"),
    "worsens": ("worse", "It does worse with more data"),
    "unfitted": ("unfit", "It misses the goal on its own training data too"),
    "diverged": ("div", "Its paths run away"),
    "refused": ("–", "The model cannot take this data"),
    "failed": ("fail", "A run ended with an error"),
}  # fmt: skip
HARDER = {"noisy": "Noise", "chaotic": "Chaos", "partly observed": "Hidden state"}


def findings(standings: Standings) -> Iterator[str]:
    """A sentence for each claim whose interval supports it."""
    families = standings.families
    if families.crossings and (behind := _behind(families)):
        yield f"**Over all data, {_lead(families, behind)}.** {_capital(_factors(behind))}."
    if {"rnn", "transformer"} <= standings.crossings.keys():
        for above, below in (("transformer", "rnn"), ("rnn", "transformer")):
            if (ratio := standings.ratio(above, below)).is_above:
                needs = f"`{above}` needs {ratio_words(ratio)} times as much as `{below}`"
                yield f"**Of the paper's two models,** {needs}."
    for kind in (kind for kind in HARDER if kind in standings.kinds and families.crossings):
        if sentences := [*_harder(standings, kind)]:
            yield f"**{HARDER[kind]}.** {' '.join(sentences)}"


def _behind(families: Standings) -> dict[str, Ratio]:
    """The families that are shown to need more than the first."""
    first, *others = families.mean_ranks
    return {family: ratio for family in others if (ratio := families.ratio(family, first)).is_above}


def _lead(families: Standings, behind: dict[str, Ratio]) -> str:
    first, *others = families.mean_ranks
    if close := [_the(family) for family in others if family not in behind and families.solved(family)]:
        return f"{_the(first)} {_verb('rank', first)} first, but cannot be told apart from {listed(close)}"
    return f"{_the(first)} {_verb('need', first)} least"


def _harder(standings: Standings, kind: str) -> Iterator[str]:
    families, models = standings.families, standings.kinds[kind]
    own = families.kinds[kind]
    lost = [family for family in own.mean_ranks if not own.solved(family)]
    ratios = {
        family: families.chaos_ratio(family) if kind == "chaotic" else families.twin_ratio(family, kind)
        for family in own.mean_ranks
        if family not in lost
    }
    if changed := {family: ratio for family, ratio in ratios.items() if ratio.is_above or ratio.is_below}:
        against = "on systems with a point or a cycle" if kind == "chaotic" else "without it"
        yield f"{_capital(_factors(changed, f' as {against}'))}."
    members = (model for family in lost for model in FAMILIES[family] if model in models.crossings)
    if failed := [f"`{model}`" for model in members if not models.solved(model)]:
        yield f"{listed(failed)} solved none of these {len(own.data)} data."
    if (behind := _behind(own)) and behind.keys() - lost:
        nearest = next(family for family in behind if family not in lost)
        yield f"Here {_lead(own, behind)}; {_factors({nearest: behind[nearest]})}."


def _factors(ratios: dict[str, Ratio], than: str = "") -> str:
    (first, ratio), *others = ratios.items()
    lead = f"{_the(first)} {_verb('need', first)} {ratio_words(ratio)} times as much{than}"
    return listed([lead, *(f"{_the(family)} {ratio_words(ratio)}" for family, ratio in others)])


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _the(family: str) -> str:
    return f"the {family}" if len(FAMILIES[family]) == 1 else family


def _verb(verb: str, family: str) -> str:
    return verb + "s" * (not family.endswith(("networks", "Transformers")))


def _mark(cell: Cell) -> str:
    need = cell.curves.need
    return (f"{need.value:.0f}" if cell.is_solved and need else "") + STATES[cell.state][0]


def _cells(league: League, models: list[str]) -> Block:
    rows = [
        [data, *(_mark(league.cell(data, m)) if (data, m) in league.lines else "" for m in models)]
        for data in league.data
    ]
    return Block("", ["data", *models], rows)


def _states(league: League) -> str:
    counts = Counter(cell.state for cell in league.cells)
    rows = [
        f"| `{state}` | {'N' * (state in ('met', 'open'))}{mark} | {counts[state]} | {meaning} |"
        for state, (mark, meaning) in STATES.items()
        if counts[state]
    ]
    return "\n".join(["| `state` | Mark | Cells | Meaning |", "| --- | --- | --- | --- |", *rows])


def _systems(league: League) -> Block:
    kinds: dict[str, list[str]] = {}
    for data in league.data:
        kinds.setdefault(SYSTEMS[data].kind, []).append(data)
    return Block("", ["Kind", "Data"], [[kind, ", ".join(names)] for kind, names in kinds.items()])


def page(league: League) -> str:
    standings, cells = stored_standings(league), league.cells
    models = list(dict.fromkeys([*standings.mean_ranks, *league.models]))
    closed = [need for cell in cells if cell.state == "met" and (need := cell.curves.need)]
    floored = sum(need.low == 1 for need in closed)
    able = [cell for cell in cells if cell.state != "refused"]
    short, runs = quality(standings), [cell.run for cell in cells]
    is_incomplete = len(standings.crossings) * len(standings.data) < len(cells)
    covered = f"the findings and ranks are of {len(standings.crossings)} models on {len(standings.data)} data"
    values = {
        "models": len(league.models),
        "data": len(league.data),
        "systems": len({*map(system_of, league.data)}),
        "seeds": len(league.seeds),
        "goal": league.search["goal"],
        "max_points": f"{league.search['max_points']:,}",
        "step": f"{2 ** (1 / league.search['resolution']) - 1:.0%}",
        "steps": span(getattr(run.data, "steps", 0) for run in runs),
        "starts": span(run.n_eval for run in runs),
        "incomplete": f" Some cells have not been run, so {covered}." * is_incomplete,
        "findings": "\n".join(f"- {one}" for one in findings(standings)) or "No interval supports a finding.",
        "families": "; ".join(
            f"{name} ({', '.join(f'`{m}`' for m in own)})" for name, own in FAMILIES.items()
        ),
        "leader": standings.leader,
        "ranking": standings_block(standings, standings.leader)[0].markdown(),
        "cells": _cells(league, models).markdown(),
        "states": _states(league),
        "kinds": _systems(league).markdown(),
        "closed": f"{len(closed)} of the {len(cells)} cells ({len(closed) / len(cells):.0%})",
        "closed_of_able": f"{len(closed) / len(able):.0%}",
        "at_floor": f" The low end of {floored} is below the fewest points that can be run." * bool(floored),
        "level": f"{min((need.level for need in closed), default=math.nan):.0%}",
        "short": listed(short_league(standings)),
        "correlation": f"{short.correlation:.2f}",
        "median_miss": f"{short.median_miss:g}",
        "worst_miss": short.worst_miss,
        "runs": f"{sum(len(cell.curves.results) for cell in cells):,}",
        "hours": f"{league.head['cpu_seconds'] / 3600:.1f}",
    }
    return Template(Path(__file__).with_suffix(".md").read_text("utf-8")).substitute(values)
