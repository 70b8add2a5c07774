"""The league's chapter: a study's models among the stored ones."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from gil_lightning.question.estimate import LEVEL
from gil_lightning.question.goal import Goal
from gil_lightning.question.results import Results, curve_key
from gil_lightning.report.figure import Picture
from gil_lightning.report.grouping import ALONG_A_LINE, QUESTION, common_settings, model_labels, split
from gil_lightning.report.needed_tables import need_cell
from gil_lightning.report.panel import Panel, results_of
from gil_lightning.report.standings_figure import standings_picture
from gil_lightning.report.table import Block, Table
from gil_lightning.report.verdict import Verdict
from gil_lightning.report.view import View
from gil_lightning.report.words import counted, distinct, listed, ordinal, printable, rounded, span
from gil_lightning.scores import score_named
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.entries import Entries, Entry
from gil_lightning.standings.field import Entrant, Field, fields_of
from gil_lightning.standings.ratios import Ratio, system_of
from gil_lightning.standings.stored import League
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.standings.table import Standings
from gil_lightning.store import RunFolder, StoredRun
from gil_lightning.store.study import Row

MOST_IN_FULL = 3  # of the league's data, that a report shows one by one
MOST_NAMED = 4  # data in a sentence
FEWEST_OF_A_KIND = 3  # data, for a sentence about that kind
EXCUSES = {"refused": "cannot run", "failed": "a run failed", "unfinished": "unfinished"}


class LeagueChapter:
    """What a report says of the entries of a study. Without any, it says nothing."""

    def __init__(
        self, study: Path, entries: Sequence[Entry], runs: list[StoredRun], view: View | None = None
    ) -> None:
        self.study, self.runs, self.view = study, runs, view or View()
        self.entries = [one for entry in entries if (one := self._selected(entry))]

    @classmethod
    def read(cls, study: Path, runs: list[StoredRun], view: View | None = None) -> "LeagueChapter":
        return cls(study, Entries.read(study).entries, runs, view)

    def only(self, keys: Collection[str]) -> "LeagueChapter":
        """The chapter of the entries with these keys."""
        kept = [entry for entry in self.entries if entry.key in keys]
        return self if kept == self.entries else LeagueChapter(self.study, kept, self.runs, self.view)

    def _selected(self, entry: Entry) -> Entry | None:
        """The entry with the seeds that pass the reader's filters, if any do."""
        if not self.view.filters:
            return entry
        seeds = [s for s in entry.seeds or (0,) if self.view.passes(self._as_run(entry, s))]
        return replace(entry, seeds=tuple(seeds)) if seeds else None

    def _as_run(self, entry: Entry, seed: int = 0) -> StoredRun:
        return StoredRun(RunFolder(self.study / entry.key), replace(entry.run, seed=seed), None)

    @cached_property
    def league(self) -> League:
        return League.read()

    @cached_property
    def entrants(self) -> list[Entrant]:
        if not self.entries:
            return []
        entries = {(run := self._as_run(entry)).folder: (run, entry) for entry in self.entries}
        models = list(split([run for run, _ in entries.values()], _model_key).values())
        firsts = [same[0] for same in models]
        labels = map(self.view.renamed, model_labels(firsts, {*common_settings(firsts), *QUESTION}))
        names = distinct(f"{label} (yours)" if label in self.league.models else label for label in labels)
        results = Results(results_of(self.runs))
        return [
            Entrant.of(name, own, results, self.league, self._judged(own[0]))
            for name, same in zip(names, models, strict=True)
            for own in [[entries[run.folder][1] for run in same]]
        ]

    def _judged(self, entry: Entry) -> list[str]:
        """Why the reader's goal or score rules a rank out, if it does."""
        own = Goal.parse(entry.search["goal"], score := score_named(entry.run.rank_by))
        asked = self.view.goal_of(self.view.score or score, str(own))
        return [f"this report judges by {asked.score.title} with the goal {asked}"] * (asked != own)

    @cached_property
    def fields(self) -> list[Field]:
        return fields_of(self.entrants, self.league) if self.entries else []

    def mark(self, panels: Sequence[Panel]) -> None:
        """Gives the panels of ranked data the league's names, and keeps those of many data brief."""
        names = {curve_key(c.run): data for entrant in self.entrants for data, c in entrant.ranked.items()}
        searched = {entry.key for entry in self.entries if entry.grid and not self._judged(entry)}
        keys = {panel: {curve_key(line.config) for line in panel.lines} for panel in panels if searched}
        entered = [panel for panel, own in keys.items() if own <= searched]
        for panel, own in keys.items():
            panel.label = next((names[key] for key in own if key in names), panel.label)
            panel.is_brief = panel in entered and len(entered) > MOST_IN_FULL

    def excused_rows(self) -> list[Row]:
        """The rows of examples_needed.csv for the cells that a model could not finish."""
        cells = [cell for entrant in self.entrants for cell in entrant.cells]
        return [cell.row(cell.run.model.name) for cell in cells if cell.reason]

    def verdicts(self) -> list[Verdict]:
        fields = {entrant: field for field in self.fields for entrant in field.entrants}
        return [_verdict(entrant, fields.get(entrant), self.league) for entrant in self.entrants]

    def artifacts(self) -> Iterator[Picture | Table]:
        if self.fields:
            field = max(self.fields, key=lambda one: len(one.standings.data))
            yours = sorted((entrant.name for entrant in field.entrants), key=field.standings.place)
            yield standings_picture(field.standings, yours[0], self.league.search["max_points"], yours)
            yield from (self.standings_table(), _kinds_table(self.fields))
        if self.entrants:
            yield _cells_table(self.entrants, self.fields)

    def standings_table(self) -> Table:
        blocks, records = [], []
        for field in self.fields:
            for entrant in field.entrants:
                block, own = standings_block(field.standings, entrant.name)
                over = f"{len(field.standings.data)} data with {counted(len(field.seeds), 'seed')}"
                blocks.append(replace(block, title=f"{entrant.name}, on {over}"))
                records += own
        caption = (
            "Models rank by the training points from which they meet the goal, seed for seed. A ratio is the "
            "median over systems, with its interval and that interval's level."
        )
        return Table("standings", "Among the league's models", caption, blocks, records)


def _model_key(run: StoredRun) -> str:
    unsaid = ("data", *QUESTION, *ALONG_A_LINE)
    own = {key: value for key, value in run.settings.items() if key.partition(".")[0] not in unsaid}
    return json.dumps(own, sort_keys=True)


def ratio_words(ratio: Ratio) -> str:
    """Such as `2.3 [1.6, 3.1]`, or `at least 12` where mostly one side alone met the goal."""
    if not ratio.samples:
        return "n/a"
    value, low, high = (
        "no limit" if math.isinf(x) else rounded(x, 3 if abs(x - 1) < 0.1 else 2) if x else "0"
        for x in (ratio.value, ratio.low, ratio.high)
    )
    if math.isinf(ratio.value):
        return f"at least {low}" if ratio.low else "unknown"
    if not ratio.value:
        return f"at most {high}" if math.isfinite(ratio.high) else "unknown"
    return value + f" [{low}, {high}]" * bool(ratio.level)


def cell_words(cell: Cell) -> str:
    return EXCUSES.get(cell.excuse) or need_cell(cell.curves)


def standings_block(standings: Standings, reference: str) -> tuple[Block, list[Row]]:
    """The models by rank, each with its need over that of `reference`."""
    rows: list[list[str]] = []
    records: list[Row] = []
    for model, mean_rank in standings.mean_ranks.items():
        ratio = standings.ratio(model, reference) if model != reference else Ratio(1.0)
        place, solved, count = standings.place(model), standings.solved(model), len(standings.data)
        compared = (
            ["1", ""]
            if model == reference
            else [ratio_words(ratio), f"{ratio.level:.0%}" * bool(ratio.level)]
        )
        rows.append([str(place), model, f"{mean_rank:.1f}", f"{solved} of {count}", *compared])
        record: Row = {"rank": place, "model": model, "mean_rank": mean_rank, "solved": solved, "data": count}
        numbers = {"ratio" if key == "value" else key: value for key, value in asdict(ratio).items()}
        records.append(record | {"against": reference} | numbers)
    header = ["rank", "model", "mean rank", "solved", f"need over that of {reference}", "level"]
    return Block("", header, rows).without_empty_columns(), records


def _best_rival(standings: Standings, field: Field) -> str:
    names = {entrant.name for entrant in field.entrants}
    return next((model for model in standings.mean_ranks if model not in names), standings.leader)


def _kinds_table(fields: list[Field]) -> Table:
    blocks = []
    records: list[Row] = []
    for field in fields:
        for name in (entrant.name for entrant in field.entrants):
            rows = []
            for kind, own in field.standings.kinds.items():
                ratio = own.ratio(name, rival := _best_rival(own, field))
                facts = [
                    f"{own.solved(name)} of {len(own.data)}",
                    f"{own.place(name)} of {len(own.crossings)}",
                ]
                rows.append(
                    [kind, *facts, rival, ratio_words(ratio), f"{ratio.level:.0%}" * bool(ratio.level)]
                )
                record: Row = {"model": name, "kind": kind, "data": len(own.data), "solved": own.solved(name)}
                record |= {"rank": own.place(name), "against": rival, "ratio": ratio.value}
                records.append(record | {"low": ratio.low, "high": ratio.high, "level": ratio.level})
            header = [
                "kind of data",
                "solved",
                "rank",
                "best stored model",
                "need over that model's",
                "level",
            ]
            blocks.append(Block(name, header, rows).without_empty_columns())
    caption = "The same ranks and ratios, on each kind of data alone."
    return Table("standings_by_kind", "Where it is strong and weak", caption, blocks, records)


def _cells_table(entrants: list[Entrant], fields: list[Field]) -> Table:
    blocks, records = [], []
    for entrant in entrants:
        field, rows = next((field for field in fields if entrant in field.entrants), None), []
        for cell in entrant.cells:
            beside = ["", ""]
            if field and cell.data in entrant.ranked and cell.run is entrant.ranked[cell.data].run:
                cell, own = entrant.ranked[cell.data], field.standings.on([cell.data])
                need = own.need(rival := _best_rival(own, field))
                place = f"{own.place(entrant.name)} of {len(own.crossings)}" * cell.is_solved
                beside = [place, f"{rival}, {need:.0f}" if math.isfinite(need) else "none solves it"]
            rows.append(
                [cell.data, SYSTEMS[cell.data].kind, cell_words(cell), *beside, printable(cell.reason)]
            )
            records.append(cell.row(entrant.name) | {"kind": SYSTEMS[cell.data].kind, "reason": cell.reason})
        header = ["data", "kind", "points needed", "rank", "best stored model", "why"]
        blocks.append(Block(entrant.name, header, rows).without_empty_columns())
    caption = "For the figures of one data, add its name to the report command, as in data=rossler."
    return Table("standings_by_data", "On each of the league's data", caption, blocks, records)


def _some(data: Sequence[str]) -> str:
    return listed(data) if len(data) <= MOST_NAMED else f"{data[0]} and {len(data) - 1} other data"


def _verdict(entrant: Entrant, field: Field | None, league: League) -> Verdict:
    title, name = f"{entrant.name} in the league", entrant.name
    notes = [printable(f"Not ranked on {_some(data)}: {why}.") for why, data in entrant.unranked.items()]
    notes[MOST_NAMED:] = ["Nor is it on other data, for like reasons."] * (len(notes) > MOST_NAMED)
    for excuse, doing in (("refused", "It cannot run"), ("failed", "A run failed")):
        if cells := [cell for cell in entrant.cells if cell.excuse == excuse]:
            where = _some([cell.data for cell in cells])
            notes.append(f"{doing} on {where}, which counts as not solved: {printable(cells[0].reason)}")
    if field is None:
        return Verdict(title, "it has no rank.", notes=notes)
    standings = field.standings
    count = len(standings.data)
    over = f"all {count} data" if count == len(league.data) else f"{count} of the {len(league.data)} data"
    over += f", with {counted(len(field.seeds), 'seed')}"
    shared = "joint " * ([*standings.mean_ranks.values()].count(standings.mean_ranks[name]) > 1)
    text = f"it ranks {shared}{ordinal(standings.place(name))} of {len(standings.crossings)} on {over}"
    text = (
        f"{text}, and solves {solved}."
        if (solved := standings.solved(name))
        else f"it solves nothing on {over}."
    )
    ratios = {model: standings.ratio(model, name) for model in standings.mean_ranks if model != name}
    sentences = [*_rivals(name, ratios), *_strengths(name, standings)]
    samples = "seeds" if len({*map(system_of, standings.data)}) == 1 else "systems"
    meaning = f"Each number is that model's need over that of {name}, as the median over {samples}."
    if levels := [round(100 * ratio.level) for ratio in ratios.values() if ratio.level]:
        meaning += f" The brackets are {span(levels)}% intervals."
        meaning += f" Telling two apart takes {LEVEL:.0%}, so more {samples}." * (min(levels) < 100 * LEVEL)
    return Verdict(title, text, sentences, [meaning, *notes])


def _rivals(name: str, ratios: dict[str, Ratio]) -> Iterator[str]:
    groups: dict[str, list[str]] = {
        "These need less": [],
        "These cannot be told apart from it": [],
        "These need more": [],
    }
    for model, ratio in ratios.items():
        [*groups.values()][1 + ratio.is_above - ratio.is_below].append(f"{model} {ratio_words(ratio)}")
    yield from (f"{lead}: {'; '.join(models)}." for lead, models in groups.items() if models)


def _strengths(name: str, standings: Standings) -> Iterator[str]:
    """Its best and its worst kinds of data or, where too few stand for a kind, its best and worst data.

    Where it solves nothing, it is at its worst.
    """
    by_kind = all(len(own.data) >= FEWEST_OF_A_KIND for own in standings.kinds.values())
    parts = standings.kinds if by_kind else {data: standings.on([data]) for data in standings.data}
    places = {part: own.place(name) if own.solved(name) else math.inf for part, own in parts.items()}
    if len({*places.values()}) > 1:
        best, worst = (
            f"{listed(part for part in places if places[part] == place)}{' data' * by_kind} "
            f"({ordinal(int(place)) if math.isfinite(place) else 'none solved'})"
            for place in (min(places.values()), max(places.values()))
        )
        yield f"It is strongest on {best}, and weakest on {worst}."
