"""How often "how much more should I record?" is right, on the learning curves of stored studies.

    python -m benchmarks.extrapolation STUDY_FOLDER...

Each curve is cut at each of its amounts in turn, and the forecast from the smaller ones is held against what
the hidden ones show. Besides the study's goal, stricter ones are tried, so that good models count too.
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

MET = "forecast, and the goal was met later: the interval holds the need"
UNMET = "forecast, and the goal was never met: the interval reaches beyond the data"
LEVELLED = "levelled off: the goal was never met"


def trials(whole: Curves) -> Iterator[tuple[str, bool]]:
    """For each cut at which the report would forecast: what kind of claim it makes, and whether it holds."""
    if not (truth := whole.need):
        return
    for cut in (amount for amount in whole.amounts if 2 * amount <= whole.largest):
        seen = replace(whole, results=[r for r in whole.results if amount_of(r.config) <= cut], missing=())
        if seen.state == "levelled":
            yield LEVELLED, math.isinf(truth.value)
        elif seen.state == "short" and (forecast := seen.extrapolation):
            holds = forecast.low <= truth.value and forecast.high > truth.missed
            yield UNMET if math.isinf(truth.value) else MET, holds


def hit_rates(models: Iterable[Curves]) -> dict[str, tuple[int, int]]:
    """The hits and the trials of each kind of claim."""
    found = defaultdict(list)
    for model in models:
        for kind, holds in trials(model):
            found[kind].append(holds)
    return {kind: (sum(found[kind]), len(found[kind])) for kind in (MET, UNMET, LEVELLED)}


def curves_of(study: Path) -> list[Curves]:
    runs, _ = read_study(study)
    panels = contents_of(runs, View(), Stored.read(study, runs)).get(trajectories, [])
    return [replace(model, tuning=0) for panel in panels for model in panel.answer.models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", metavar="STUDY_FOLDER", type=Path, nargs="+")
    models = [model for study in parser.parse_args().studies for model in curves_of(study)]
    for factor in (1, 0.5, 0.25):
        print(f"{len(models)} curves, at {factor:g} times the study's goal")
        judged = (model.against(model.goal.with_limit(factor * model.goal.limit)) for model in models)
        for kind, (hits, count) in hit_rates(judged).items():
            print(f"  {kind}: {hits} of {count}" + (f" ({hits / count:.0%})" if count else ""))


if __name__ == "__main__":
    main()
