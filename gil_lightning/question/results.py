"""Finished runs, in memory."""

import json
from collections import defaultdict
from collections.abc import Iterable

from gil_lightning.config import RunConfig
from gil_lightning.question.curves import amount_of, unit_of
from gil_lightning.store import Result
from gil_lightning.store.tuning import shared_settings


def curve_key(run: RunConfig) -> str:
    """Equal for runs that differ only in their seed and in their amount of data, if that has one unit."""
    return json.dumps([unit_of(run), shared_settings(run.sized)], sort_keys=True)


class Results:
    """Looks up results by the settings that can change a run's numbers."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self._curves: dict[str, dict[tuple[int, int], Result]] = defaultdict(dict)
        for result in results:
            self.add(result)

    def add(self, result: Result) -> None:
        self._curves[curve_key(result.config)][result.config.seed, amount_of(result.config)] = result

    def like(self, run: RunConfig) -> dict[tuple[int, int], Result]:
        """The results with this run's settings at any seed and amount, by those two."""
        return self._curves.get(curve_key(run), {})
