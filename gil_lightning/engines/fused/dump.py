"""Writes out each stage of a compiled program, for whoever debugs the compiler."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from gil_lightning.engines.fused.back import machine
from gil_lightning.engines.fused.front.capture import Captured
from gil_lightning.engines.fused.graph import Node, View, strides
from gil_lightning.engines.fused.schedule import Schedule
from gil_lightning.utils.errors import UserError

VARIABLE = "GIL_LIGHTNING_DUMP"  # of the environment, which names the folder


def _view(view: View, names: dict[Node, str]) -> str:
    name, places = names[view.node], view.places
    if view.node.op == "number":
        return f"{view.node.detail:g}"
    if view.is_whole:
        return name if places.ndim == 1 else f"{name}.view{places.shape}"
    if (steps := strides(places)) is None:
        return f"{name}{places.tolist()}"
    return f"{name}.as_strided({list(places.shape)}, {steps}, {places.flat[0]})"


def _line(node: Node, names: dict[Node, str]) -> str:
    operands = [_view(view, names) for view in node.args] + [repr(node.detail)] * (node.detail is not None)
    result = _view(node.target, names) if node.target else names[node]
    return f"{result} = {node.op}({', '.join(operands)})  # {node.size}{' at each step' * node.stepwise}"


def _graph(captured: Captured) -> Iterator[str]:
    names = {node: f"n{i}" for i, node in enumerate(captured.nodes)}
    yield from (_line(node, names) for node in captured.nodes if node.op != "number")
    yield f"return {_view(captured.result, names)}"


def _kernels(schedule: Schedule) -> Iterator[str]:
    names = {node: f"n{i}" for i, node in enumerate(schedule.nodes)}
    yield f"# The lanes are {schedule.lanes.value}."
    in_kernels = {node for each in schedule.passes for k in each.kernels + each.chunked for node in k.nodes}
    yield from (_line(node, names) for node in names if node not in in_kernels and node.op != "number")
    for each in schedule.passes:
        yield f"\n{'backward' if each.backward else 'forward'}, {'for each block' if each.loops else 'once'}:"
        for kernel in each.kernels + each.chunked:
            yield f"  {kernel.op}:"
            yield from (f"    {_line(node, names)}" for node in kernel.nodes)


def write(folder: Path, captured: Captured, schedule: Schedule, text: str) -> None:
    """Writes a program's graph, kernels, LLVM text and assembly, to four files named after it."""
    name = f"{'train' if schedule.trains else 'generate'}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    files = {
        "graph.txt": "\n".join(_graph(captured)),
        "kernels.txt": "\n".join(_kernels(schedule)),
        "ll": text,
        "s": machine.assembly(text),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for suffix, content in files.items():
            (folder / f"{name}.{suffix}").write_text(content + "\n", "utf-8")
    except OSError as error:
        raise UserError(f"{VARIABLE}={folder} cannot be written: {error.strerror}.") from None
