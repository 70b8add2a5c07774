"""What surrounds training, from the shell's prompt to the report, beside earlier releases."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.remote import ROOT
from benchmarks.work import print_table, ratio

BOTH = "model=rnn,transformer data=cyclic epochs=10 workers=1"
SEARCH = "model=rnn,gru data=point,cyclic n_seq=auto max_n=8 epochs=100"
IMPORTS = "import gc, os; gc.disable(); import torch, pytorch_lightning, tslearn.metrics; os._exit(0)"


def timed(checkout: Path, folder: Path, *args: str) -> float:
    """The seconds that Python takes on these arguments, in `folder`, importing from `checkout`."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"PYTHONPATH": str(checkout)}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *args], cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def timed_command(checkout: Path, folder: Path, line: str, study: str) -> float:
    """The seconds that our command takes on this line."""
    return timed(checkout, folder, "-m", "gil_lightning", *line.split(), f"study={study}")


def results_of(study: Path) -> list[tuple[float, float]]:
    """When each run finished, and its seconds of training, in order."""
    paths = study.glob("runs/*/result.json")
    return sorted((path.stat().st_mtime, json.loads(path.read_bytes())["train_seconds"]) for path in paths)


def _times(checkout: Path, folder: Path, short: bool) -> Iterator[tuple[str, float]]:
    """What was timed, and its seconds. Each thing is timed several times."""
    gil = partial(timed_command, checkout, folder)

    def beside_training(line: str, study: str) -> float:
        """For each run, over the time from writing the first config to the last result."""
        gil(line, study)
        runs, configs = results_of(folder / "multirun" / study), folder.glob(f"*/{study}/runs/*/config.yaml")
        written = [path.stat().st_mtime for path in configs]
        seconds = max(written) - min(written) + runs[-1][0] - runs[0][0]
        return (seconds - sum(training for _, training in runs[1:])) / (len(runs) - 1)

    sweep = f"{BOTH} {'n_seq=5,15,...,45 seed=0,...,3' if short else 'n_seq=1,2,...,50 seed=0,1'}"
    search = f"{SEARCH} seed=0,...,{1 if short else 8}"
    search += " recipe=paper" * ("recipe:" in (checkout / "conf" / "config.yaml").read_text())
    count, rounds = (40, 1) if short else (200, 3)
    gil(f"{BOTH} n_seq=1,16", "warm")
    for i in range(rounds):
        yield f"A run's cost beside training, in a sweep of {count}", beside_training(sweep, f"sweep{i}")
    if not short:
        yield "The same, scored ten times", beside_training(f"{sweep} validations=10", "ten")
    for i in range(2 * rounds):
        yield "One run of `epochs=1`", gil("epochs=1", f"one{i}")
    yield "A search of runs of 100 epochs", gil(search, "search")
    for _ in range(2 * rounds):
        yield "Typing that search again", gil(search, "search")
        yield "`--help`", timed(checkout, folder, "-m", "gil_lightning", "--help")


def measure(against: dict[str, Path], short: bool) -> None:
    """The checkouts take turns, so that a slow spell of the machine hits all. Each one's best time counts."""
    checkouts = {"ours": ROOT} | against
    times: dict[str, dict[str, float]] = {name: {} for name in checkouts}
    with ExitStack() as folders:
        each = [
            _times(one, Path(folders.enter_context(TemporaryDirectory())), short)
            for one in checkouts.values()
        ]
        for turn in zip(*each, strict=True):
            for own, (what, seconds) in zip(times.values(), turn, strict=True):
                own[what] = min(seconds, own.get(what, seconds))
    print_table(
        ["What", "Takes", *(f"{name} ÷ that" for name in against)],
        [
            [what, f"{seconds:.3g} s", *(ratio(times[name][what], seconds) for name in against)]
            for what, seconds in times["ours"].items()
        ],
    )
    print(f"Importing torch, Lightning and tslearn alone takes {timed(ROOT, ROOT, '-c', IMPORTS):.1f} s.\n")
