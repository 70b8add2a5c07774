"""From the answer to a model that can be used: which to train on every recording, and how to export it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from gil_lightning.config import RunConfig
from gil_lightning.config.parts import REGRESSOR
from gil_lightning.question.space import is_ignored
from gil_lightning.report.panel import Panel
from gil_lightning.report.paths import median_run
from gil_lightning.report.recovery import recovery_words
from gil_lightning.report.verdict import Verdict, amount_words, name
from gil_lightning.report.view import Stored
from gil_lightning.report.words import printable, slug, summary_text
from gil_lightning.store import StoredRun
from gil_lightning.store.identity import identity

PROGRAM = ("python", "-m", "gil_lightning")


def is_final(run: StoredRun) -> bool:
    """Whether it was trained with n_seq=all."""
    return run.settings.get("scored_on") == "train"


def with_advice(verdict: Verdict, panel: Panel, stored: Stored) -> Verdict:
    """On recordings, adds the model to use, the error to expect, and the commands that make it."""
    line = next((line for line in panel.lines if line.curves is panel.answer.leader), None)
    if not (line and panel.is_recorded):
        return verdict
    size = line.finished_sizes[-1]
    expected = f"{panel.score.title} {summary_text(line.estimate(panel.score, size))}"
    advice = f"Use {name(line)}" + ", though it misses the goal" * (line.curves.state != "met")
    advice += (
        f". On new data expect about {expected}, its held-out score with {amount_words(panel.unit, size)}."
    )
    advice = f"{advice} {recovery_words(median_run(line, panel.goal, size))}".rstrip()
    final = replace(line.config, recipe="fit")
    if changes_recipe := line.config.trains_network and line.config.recipe != final.recipe:
        advice += (
            " That is under recipe=paper. The final model is fitted by recipe=fit, and may score otherwise."
        )
    if not (words := stored.asked.arguments(line.config)):
        return replace(verdict, advice=f"{advice} n_seq=all trains it on every recording.")
    if changes_recipe:
        words = [
            *(word for word in words if not _is_for_paper(word.partition("=")[0].lstrip("+"), final)),
            "recipe=fit",
        ]
    # In a study of its own, which export can name before the run exists.
    out, model = line.runs[0].folder.path.parents[1] / "final", slug(line.config.model.name)
    study = f"{model}-{identity(replace(line.config, seed=0, n_seq=1, n_points=None))[:6]}"
    train = shlex.join([*PROGRAM, *words, "n_seq=all", f"out={_hydra_text(out)}", f"study={study}"])
    if line.config.model.kind == REGRESSOR:
        return replace(verdict, advice=f"{advice} To train it on every recording:", commands=[train])
    commands = [train, _export(out / study, model, words)]
    return replace(
        verdict, advice=f"{advice} To train it on every recording and export it:", commands=commands
    )


def _is_for_paper(key: str, final: RunConfig) -> bool:
    """Whether a typed setting belongs to the paper's recipe. Its `epochs` would cut a fit short."""
    return key in ("recipe", "epochs") or is_ignored(key, final)


def final_verdicts(runs: list[StoredRun], stored: Stored) -> list[Verdict]:
    """A few words on each finished run with n_seq=all, and no score."""
    found = []
    for run in (run for run in runs if is_final(run) and run.result):
        data, model = printable(run.config.data.label), printable(run.config.model.name)
        verdict = Verdict(data, f"{model} was trained on every recording, so it has no score.")
        if run.status == "done" and run.config.model.kind == REGRESSOR:
            found.append(
                replace(
                    verdict,
                    advice=f"{recovery_words(run)}gil.load_run opens {printable(str(run.folder.path))}",
                )
            )
        elif run.status == "done":
            command = _export(run.folder.path, slug(model), stored.asked.arguments(run.config))
            found.append(replace(verdict, advice=f"{recovery_words(run)}To export it:", commands=[command]))
        else:
            found.append(replace(verdict, advice="It diverged. Try another seed."))
    return found


def _export(folder: Path, model: str, words: Sequence[str]) -> str:
    """`words` are those that trained it. Of them, export needs the folder of a user's model."""
    flags = [word for pair in pairwise(words) if pair[0] == "--config-dir" for word in pair]
    return shlex.join([*PROGRAM, "export", str(folder), *flags, "--out", f"{model}.onnx"])


def _hydra_text(path: Path) -> str:
    """Quoted for Hydra, where it holds more than letters, digits and separators."""
    return (
        str(path)
        if re.fullmatch(r"[\w./-]+", str(path), re.ASCII)
        else QuotedString(str(path), Quote.double).with_quotes()
    )
