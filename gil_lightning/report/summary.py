"""Each score against N, as TensorBoard scalars."""

import io
import math
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gil_lightning.report.grouping import Panel
from gil_lightning.report.scores import SCORES, TEST_LOSS
from gil_lightning.report.words import distinct, slug
from gil_lightning.store import write_atomically


def write_summary(folder: Path, panels: list[Panel]) -> None:
    """A TensorBoard run for each line, with N as the step."""
    stale = list(folder.glob("*/events.out.tfevents.*"))
    lines = [(panel, line) for panel in panels for line in panel.lines if line.seeds]
    names = distinct((f"{panel.slug}-{slug(line.label)}" for panel, line in lines), "{}_{}")
    now = time.time()
    scores = {
        p: [TEST_LOSS] if p.score == TEST_LOSS else list(filter(p.has, SCORES.values())) for p in panels
    }
    for name, (panel, line) in zip(names, lines, strict=True):
        content = io.BytesIO()
        writer = RecordWriter(content)
        writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for size, cell in line.cells.items():
            if finished := [run for run in cell if run.result]:
                means = {s.name: sum(map(s.of, finished)) / len(finished) for s in scores[panel]}
                values = [  # TensorBoard marks a NaN, here a diverged run, with a triangle
                    Summary.Value(
                        tag=f"summary/{key}", simple_value=mean if math.isfinite(mean) else math.nan
                    )
                    for key, mean in means.items()
                ]
                writer.write(
                    Event(wall_time=now, step=size, summary=Summary(value=values)).SerializeToString()
                )
        (folder / name).mkdir(parents=True, exist_ok=True)
        # A new name each time: a running TensorBoard reads a file only once.
        write_atomically(folder / name / f"events.out.tfevents.{now:.6f}", content.getvalue(), durable=False)
    for path in stale:
        path.unlink(missing_ok=True)
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
