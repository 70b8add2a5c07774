"""Each score against the amount of data, as TensorBoard scalars."""

import math
from contextlib import closing
from pathlib import Path

from tensorboard.summary import Writer

from gil_lightning.report.panel import Panel
from gil_lightning.report.words import distinct, slug
from gil_lightning.scores import Score


def write_summary(folder: Path, scores: dict[Panel, list[Score]]) -> None:
    """Writes a TensorBoard run for each line into an empty folder, with the amount as the step."""
    lines = [(panel, line) for panel in scores for line in panel.lines if line.seeds]
    names = distinct((f"{panel.slug}-{slug(line.label)}" for panel, line in lines), "{}_{}")
    for name, (panel, line) in zip(names, lines, strict=True):
        (folder / name).mkdir(parents=True, exist_ok=True)
        with closing(Writer(str(folder / name))) as writer:
            for score in scores[panel]:
                for size in line.finished_sizes:
                    median = line.estimate(score, size).median
                    # TensorBoard marks a NaN, here a diverged run, with a triangle.
                    writer.add_scalar(
                        f"summary/{score.name}", median if math.isfinite(median) else math.nan, size
                    )
