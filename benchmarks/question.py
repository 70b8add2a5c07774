"""One whole question: a user's GRU under recipe=fit, on one worker and two, and beside JAX."""

import tempfile
from pathlib import Path

from benchmarks.remote import ROOT, jaxes
from benchmarks.sweep import results_of, timed_command
from benchmarks.work import on_cores, print_table, ratio

QUESTION = "model._target_=benchmarks.models.CallsGru data=cyclic n_points=auto"
SEARCH = "model=gru,transformer data=cyclic n_points=auto"  # the first in docs/search.md


def _on_workers(folder: Path, line: str, cores: set[int], name: str) -> tuple[float, list[str]]:
    """The seconds on one worker, whose study is `name`1, and the row that sets them beside two."""
    with on_cores(cores):
        timed_command(ROOT, folder, f"{line} workers=2", f"{name}warm")
        one, two = (timed_command(ROOT, folder, f"{line} workers={n}", f"{name}{n}") for n in (1, 2))
    alone, together = (results_of(folder / "multirun" / f"{name}{count}") for count in (1, 2))
    spans = [runs[-1][0] - runs[0][0] + runs[0][1] for runs in (alone, together)]
    times = (f"{seconds:.0f} s" for seconds in (one, sum(training for _, training in alone), two))
    return one, [name, str(len(alone)), *times, ratio(one, two), ratio(*spans)]


def measure(cores: set[int], jax: list[Path], short: bool) -> None:
    """With `short`, of four seeds and not nine, and without the longer search."""
    with tempfile.TemporaryDirectory() as name:
        folder, seeds = Path(name), f"seed=0,...,{3 if short else 8}"
        ours, row = _on_workers(folder, f"{QUESTION} {seeds}", cores, "question")
        rows = [row] + ([] if short else [_on_workers(folder, f"{SEARCH} {seeds}", cores, "search")[1]])
        times = ["One worker", "Of that, in the engine", "Two workers"]
        print_table(["The", "Runs", *times, "One ÷ two", "From the first run to the last"], rows)
        study, rows = str(folder / "multirun" / "question1"), []
        for peer, remote in jaxes(jax).items():
            parts = remote.run(f"from benchmarks import jax_question as q; answer = q.seconds({study!r})")
            rows.append([peer, *(f"{seconds:.0f} s" for seconds in parts), ratio(sum(parts), ours)])
    print_table(
        ["The question on one core", "Compiling", "Gradients", "BFGS", "Their sum ÷ one worker"], rows
    )
