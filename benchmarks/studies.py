"""Running the ordinary command from a benchmark, and reading what it stored."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

from gil_lightning.store import Result, read_study

OUT = Path("multirun")


def run_command(*settings: str) -> None:
    if subprocess.run([sys.executable, "-m", "gil_lightning", *settings], stdout=sys.stderr).returncode:
        raise SystemExit(f"The command did not finish: {' '.join(settings)}")


def results_of(study: str, *settings: str) -> list[Result]:
    """Trains whatever the study still lacks of these runs, and returns all of its results."""
    run_command(*settings, f"out={OUT}", f"study={study}")
    runs, _ = read_study(OUT / study)
    return [run.result for run in runs if run.result]


def grouped(results: list[Result], key: Callable[[Result], Hashable]) -> dict:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return dict(groups)
