"""From the answer to a model that can be used: which to train on every recording, and how to export it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gil_lightning.report.panel import Panel
from gil_lightning.report.verdict import Verdict, amount_words, name
from gil_lightning.report.view import Stored
from gil_lightning.report.words import printable, summary_text
from gil_lightning.store import StoredRun

PROGRAM = ("python", "-m", "gil_lightning")


def is_final(run: StoredRun) -> bool:
    """Whether it was trained with n_seq=all."""
    return run.settings.get("scored_on") == "train"


def with_advice(verdict: Verdict, panel: Panel, stored: Stored) -> Verdict:
    """On recordings, adds the model to use, the error to expect, and the commands that make it."""
    line = next((line for line in panel.lines if line.curves is panel.answer.leader), None)
    if not (line and panel.is_recorded and line.curves.need) or line.curves.state in ("unfitted", "diverged"):
        return verdict
    size = line.finished_sizes[-1]
    expected = f"{panel.score.title} {summary_text(line.estimate(panel.score, size))}"
    advice = f"Use {name(line)}" + ", though it misses the goal" * (line.curves.state != "met")
    advice += (
        f". On new data expect about {expected}, its held-out score with {amount_words(panel.unit, size)}."
    )
    commands: Sequence[str] = ()
    return replace(verdict, advice=advice, commands=commands)


def final_verdicts(runs: list[StoredRun]) -> list[Verdict]:
    """A few words on each finished run with n_seq=all, and no score."""
    return [
        Verdict(
            printable(run.config.data.label),
            f"{printable(run.config.model.name)} was trained on every recording, so it has no score.",
            advice="To export it:" if run.status == "done" else "It diverged. Try another seed.",
            commands=[_export(run.folder.path)] * (run.status == "done"),
        )
        for run in runs
        if is_final(run) and run.result
    ]


def _export(folder: Path) -> str:
    return shlex.join([*PROGRAM, "export", str(folder), "--out", "model.onnx"])
