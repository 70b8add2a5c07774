"""The export command."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gil_lightning.api.runs import finished_run
from gil_lightning.cli.parser import Parser
from gil_lightning.store import RunFolder, write_atomically
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import whole
from gil_lightning.utils.user_code import search_in

COMPARED, CLOSE = 20, 1e-3  # steps, and a share of the data's extent
MOST_ROOM = 4096  # steps; attention takes memory by their square


def _parser() -> Parser:
    parser = Parser(prog="python -m gil_lightning export", description="Write one step of a run as ONNX.")
    parser.add_argument("run", type=Path, metavar="RUN_FOLDER")
    parser.add_argument("--out", type=Path, default=Path("step.onnx"), help="default: step.onnx")
    parser.add_argument("--float64", action="store_true", help="take and return float64, not float32")
    room = "for a model that keeps its whole past, the steps it has room for (default: the length scored)"
    parser.add_argument("--steps", type=int, help=room)
    parser.add_source_options()
    return parser


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    if args.out.suffix.lower() != ".onnx" or not args.out.parent.is_dir():
        raise UserError(f"--out {args.out} is not allowed: use an .onnx file in a folder that exists.")
    room = None if args.steps is None else whole(1, MOST_ROOM).check("--steps", args.steps)
    run = finished_run(folder := RunFolder(args.run))
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
        raise UserError(f"export needs {', '.join(missing)}: pip install 'gil_lightning[export]'.")
    search_in([args.config_dir] if args.config_dir else [])

    import torch

    from gil_lightning.export.onnx_file import as_onnx, follow
    from gil_lightning.export.step import Replaying, step_of
    from gil_lightning.study.loading import load_model

    model, label = load_model(run, folder, args.allow_changed_source), f"model={run.model.name}"
    if not all(weights.isfinite().all() for weights in model.predictor.state_dict().values()):
        raise UserError(f"{folder.path} diverged in training: its weights are not finite.")
    layout, stored = model.layout, folder.read_arrays("rollouts")
    step = step_of(model, room := room or min(layout.steps, MOST_ROOM))
    content = as_onnx(step, torch.float64 if args.float64 else torch.float32, label)
    room = room if isinstance(step, Replaying) else None

    given = np.concatenate([stored[key][0] for key in ("generated", "inputs") if key in stored], 1)
    given = np.nan_to_num(given[: 1 + min(layout.context - 1 + COMPARED, room or layout.steps)])
    with np.errstate(all="ignore"):
        apart = follow(content, given, layout.context, label) - model.follow(given[None], layout.context)[0]
    write_atomically(args.out, content)

    print(f"Wrote {args.out}, in {'float64' if args.float64 else 'float32'}.")
    print(f"  In:  point [1, {step.columns}] ({', '.join(layout.columns + layout.inputs)}), ", end="")
    print(f"state [1, {step.size}], which starts at zero")
    print(f"  Out: next_point [1, {len(layout.columns)}], next_state")
    if room:
        print(
            f"  The model keeps its whole past. After {room} steps it returns NaN; --steps makes more room."
        )
    gap, extent = np.abs(apart).max(), np.ptp(stored["train"][np.isfinite(stored["train"]).all(2)], 0).max()
    print(f"  Over {len(given) - 1} steps, onnxruntime is within {gap:.1e} of generate.")
    if not gap <= CLOSE * extent:
        cure = "The model may be unstable." if args.float64 else "--float64 may mend that."
        print(f"Warning: that is much, for data that spans {extent:.3g}. {cure}", file=sys.stderr)
    return 0
