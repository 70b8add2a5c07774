"""How often "how much more should I record?" is right, on the learning curves of stored studies.

    python -m benchmarks.extrapolation STUDY_FOLDER...

Each curve is cut at each of its amounts in turn, and the extrapolation from the smaller ones is held against
what the hidden ones show. Each is judged at several multiples of the study's goal, so that good and poor
models both count.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gil_lightning.question.curves import Curves, amount_of
from gil_lightning.report import View, trajectories
from gil_lightning.report.build import contents_of
from gil_lightning.report.view import Stored
from gil_lightning.store import read_study

GOALS = (2, 1, 0.5, 0.25)  # times the study's
MET = "The goal was met later: the interval holds the need"
CLOSE = "The goal was met later: the estimate is within a factor of two"
CLOSED = "The goal was met later: the interval had an upper end"
UNMET = "The goal was never met: the interval reaches beyond the data"
LEVELLED = "The curve was called level: the goal was never met"


def trials(whole: Curves) -> Iterator[tuple[str, bool]]:
    """For each cut at which the report would extrapolate: each claim, and whether it holds."""
    if not (truth := whole.need):
        return
    for cut in (amount for amount in whole.amounts if 2 * amount <= whole.largest):
        seen = replace(whole, results=[r for r in whole.results if amount_of(r.config) <= cut], missing=())
        if seen.state == "levelled":
            yield LEVELLED, math.isinf(truth.value)
        elif seen.state == "short" and (found := seen.extrapolation):
            holds = found.low <= truth.value and found.high > truth.missed
            yield UNMET if math.isinf(truth.value) else MET, holds
            if math.isfinite(truth.value):  # it lies between two amounts that were run, so take their middle
                yield CLOSE, 0.5 <= found.value / math.sqrt(truth.value * max(truth.missed, 1)) <= 2
                yield CLOSED, math.isfinite(found.high)


def hit_rates(models: Iterable[Curves]) -> dict[str, tuple[int, int]]:
    """The hits and the trials of each claim."""
    found = defaultdict(list)
    for model in models:
        for claim, holds in trials(model):
            found[claim].append(holds)
    return {claim: (sum(found[claim]), len(found[claim])) for claim in (MET, CLOSE, CLOSED, UNMET, LEVELLED)}


def curves_of(study: Path) -> list[Curves]:
    runs, _ = read_study(study)
    panels = contents_of(runs, View(), Stored.read(study, runs)).get(trajectories, [])
    return [replace(model, tuning=0) for panel in panels for model in panel.answer.models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", metavar="STUDY_FOLDER", type=Path, nargs="+")
    models = [model for study in parser.parse_args().studies for model in curves_of(study)]
    print(f"{len(models)} curves, each at {len(GOALS)} goals")
    judged = (one.against(one.goal.with_limit(factor * one.goal.limit)) for one in models for factor in GOALS)
    for claim, (hits, count) in hit_rates(judged).items():
        print(f"{claim}: {hits} of {count}" + (f" ({hits / count:.0%})" if count else ""))


if __name__ == "__main__":
    main()
