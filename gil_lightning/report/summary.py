"""Each score against N, as TensorBoard scalars."""

import math
from contextlib import closing
from pathlib import Path

from tensorboard.summary import Writer

from gil_lightning.report.panel import Panel
from gil_lightning.report.words import distinct, slug
from gil_lightning.scores import Score


def write_summary(folder: Path, scores: dict[Panel, list[Score]]) -> None:
    """A TensorBoard run for each line, with N as the step."""
    stale = list(folder.glob("*/events.out.tfevents.*"))
    lines = [(panel, line) for panel in scores for line in panel.lines if line.seeds]
    names = distinct((f"{panel.slug}-{slug(line.label)}" for panel, line in lines), "{}_{}")
    for name, (panel, line) in zip(names, lines, strict=True):
        (folder / name).mkdir(parents=True, exist_ok=True)
        with closing(Writer(str(folder / name))) as writer:
            for score in scores[panel]:
                for size in line.finished_sizes:
                    mean = line.estimate(score, size).mean
                    # TensorBoard marks a NaN, here a diverged run, with a triangle.
                    writer.add_scalar(
                        f"summary/{score.name}", mean if math.isfinite(mean) else math.nan, size
                    )
    for path in stale:
        path.unlink(missing_ok=True)
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
