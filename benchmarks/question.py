"""One whole question: a user's GRU under recipe=fit, on one worker and two, and beside JAX."""

import tempfile
from pathlib import Path

from benchmarks.remote import ROOT, jaxes
from benchmarks.sweep import results_of, timed
from benchmarks.work import on_cores, print_table, ratio

MODEL = "model._target_=benchmarks.models.CallsGru"
QUESTION = f"{MODEL} data=cyclic recipe=fit n_points=auto"


def measure(cores: set[int], jax: list[Path], short: bool) -> None:
    """With `short`, of four seeds and not nine."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def gil(line: str, study: str) -> float:
            return timed(ROOT, folder, "-m", "gil_lightning", *line.split(), f"study={study}")

        question = f"{QUESTION} seed=0,...,{3 if short else 8}"
        with on_cores(cores):
            gil(question, "warm")
            one, two = (gil(f"{question} workers={count}", f"workers{count}") for count in (1, 2))
        alone, together = (results_of(folder / "multirun" / f"workers{count}") for count in (1, 2))
        spans = [runs[-1][0] - runs[0][0] + runs[0][1] for runs in (alone, together)]
        rows = [
            [f"One worker, {len(alone)} runs", f"{one:.0f} s", "1"],
            ["Of that, in the engine", f"{sum(training for _, training in alone):.0f} s", ""],
            ["Two workers", f"{two:.0f} s", ratio(two, one)],
        ]
        for peer, remote in jaxes(jax).items():
            study = str(folder / "multirun" / "workers1")
            seconds = remote.run(f"from benchmarks import jax_question as q; answer = q.seconds({study!r})")
            rows.append(
                [f"{peer}, its gradients alone, on one core", f"{seconds:.0f} s", ratio(seconds, one)]
            )
    print_table(["The question on", "Takes", "÷ one worker"], rows)
    print(f"Two workers are {ratio(one, two)} times as fast, and {ratio(*spans)} from first run to last.\n")
