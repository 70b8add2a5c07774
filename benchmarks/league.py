"""Stores the league from the studies that ran it, and writes its page, its figure and the short league.

    python -m benchmarks.league [STUDY_FOLDER ...]

Their finished cells replace the stored ones. Other stored cells stay, unless their settings disagree.
Without a study it writes the page from the stored league.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import league_page
from gil_lightning.question.results import Results
from gil_lightning.report.standings_figure import standings_picture
from gil_lightning.report.style import figure_style
from gil_lightning.standings import stored
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.entries import Entries
from gil_lightning.standings.field import stored_standings
from gil_lightning.standings.short import short_league
from gil_lightning.standings.stored import League, halves, league_text
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.store import read_study
from gil_lightning.utils.errors import UserError

ROOT = Path(__file__).parents[1]
PAGE, FIGURE, SHORT = "docs/league.md", "docs/figures/league.png", "conf/experiment/league_short.yaml"
SHORT_TEXT = """\
# @package _global_
# The league on the few data that best predict its ranking. python -m benchmarks.league writes this file.
#   python -m gil_lightning experiment=league_short model=gru
defaults:
  - league
  - _self_
hydra:
  sweeper:
    grids:
      - data={}
"""


def exported(studies: Sequence[Path], old: League) -> str:
    """The content of league.jsonl."""
    cells: dict[tuple[str, str], Cell] = {}
    asked_for, cpu_seconds = {}, 0.0
    for study in studies:
        runs, asked = read_study(study)[0], Entries.read(study)
        results, cpu_seconds = (
            Results(run.result for run in runs if run.result),
            cpu_seconds + asked.cpu_seconds,
        )
        for entry in asked.entries:
            is_ours = entry.run.model.kind == entry.run.model.name and entry.run.n_points
            if is_ours and (cell := Cell.of(entry, results)).excuse != "unfinished":
                key = entry.data, entry.run.model.name  # the latest entry stands
                cells[key], asked_for[key] = cell, entry.search
    searches = list({repr(search): search for search in asked_for.values()}.values())
    if len(searches) != 1:
        raise UserError(f"The studies must hold finished searches of one kind, and they hold {searches}.")
    if old.search == searches[0]:
        kept = _agreeing(
            [cell for key, cell in zip(old.lines, old.cells, strict=True) if key not in cells], cells
        )
        cpu_seconds += old.head["cpu_seconds"] * len(kept) / len(old.cells)
        cells |= {(cell.data, cell.run.model.name): cell for cell in kept}
    seeds = sorted({seed for cell in cells.values() for seed in cell.curves.judged})
    head = {"search": searches[0], "seeds": seeds, "cpu_seconds": round(cpu_seconds)}
    return league_text(
        head, [cells[key] for key in sorted(cells, key=lambda k: ([*SYSTEMS].index(k[0]), k[1]))]
    )


def _agreeing(old: list[Cell], new: dict[tuple[str, str], Cell]) -> list[Cell]:
    """The old cells whose data and model have the settings that they have in the new ones."""
    data = {name: halves(cell.run)[0] for (name, _), cell in new.items()}
    models = {name: halves(cell.run)[1] for (_, name), cell in new.items()}
    return [
        cell
        for cell in old
        for first, second in [halves(cell.run)]
        if data.get(cell.data, first) == first and models.get(cell.run.model.name, second) == second
    ]


def short_text(league: League) -> str:
    return SHORT_TEXT.format(",".join(f"league/{name}" for name in short_league(stored_standings(league))))


def write_pages(league: League, root: Path) -> None:
    standings = stored_standings(league)
    with figure_style():
        picture = standings_picture(standings, standings.leader, league.search["max_points"])
    (root / FIGURE).write_bytes(picture.png)
    (root / PAGE).write_text(league_page.page(league), "utf-8")
    (root / SHORT).write_text(short_text(league), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", type=Path, metavar="STUDY_FOLDER")
    try:
        if studies := parser.parse_args().studies:
            stored.FILE.write_text(exported(studies, League.read()), "utf-8")
    except UserError as error:
        sys.exit(f"Error: {error}")
    write_pages(league := League.read(), ROOT)
    for model in league.models:
        cells = [cell for cell in league.cells if cell.run.model.name == model]
        counts = {
            "closed": sum(cell.state == "met" for cell in cells),
            "lacking": len(SYSTEMS) - len(cells),
            "failed": sum(cell.state == "failed" for cell in cells),
            "outdated": sum(bool(cell.run.old_revisions) for cell in cells),
        }
        print(f"{model}: {', '.join(f'{count} {what}' for what, count in counts.items() if count)}")
    print(f"Wrote {PAGE}, {FIGURE} and {SHORT}.")


if __name__ == "__main__":
    main()
