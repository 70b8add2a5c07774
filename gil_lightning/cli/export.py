"""The export command."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gil_lightning.api.runs import finished_run, run_folder
from gil_lightning.cli.parser import Parser, check_output
from gil_lightning.config.parts import REGRESSOR
from gil_lightning.store import write_atomically
from gil_lightning.utils.errors import UserError, installing
from gil_lightning.utils.rules import whole
from gil_lightning.utils.user_code import search_in

COMPARED, CLOSE = 20, 1e-3  # steps, and a share of each coordinate's range
MOST_ROOM = 4096  # steps; attention takes memory by their square


def _parser() -> Parser:
    parser = Parser(prog="python -m gil_lightning export", description="Write one step of a run as ONNX.")
    parser.add_argument("run", type=Path, metavar="RUN_FOLDER")
    parser.add_argument("--out", type=Path, default=Path("step.onnx"), help="default: step.onnx")
    parser.add_argument("--float64", action="store_true", help="take and return float64, not float32")
    room = "for a model that keeps its whole past, the steps it has room for (default: the length scored)"
    parser.add_argument("--steps", type=int, help=room)
    parser.add_overwrite()
    parser.add_source_options()
    return parser


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    if args.out.suffix.lower() != ".onnx" or not args.out.parent.is_dir():
        raise UserError(f"--out {args.out} is not allowed: use an .onnx file in a folder that exists.")
    check_output(args.out, args.overwrite)
    room = None if args.steps is None else whole(1, MOST_ROOM).check("--steps", args.steps)
    run = finished_run(folder := run_folder(args.run))
    if run.model.kind == REGRESSOR:
        raise UserError(
            f"model={run.model.name} is a regressor, and only PyTorch models can be written as ONNX. "
            "In Python, load_run(folder).step(x, state) takes one step of it."
        )
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
        raise UserError(f"export needs {', '.join(missing)}: {installing('export')}.")
    search_in([args.config_dir] if args.config_dir else [])

    import torch

    from gil_lightning.export.onnx_file import as_onnx, follow
    from gil_lightning.export.step import HistoryStep, step_of
    from gil_lightning.study.loading import load_model

    model, label = load_model(run, folder, args.allow_changed_source), f"model={run.model.name}"
    if not all(weights.isfinite().all() for weights in model.predictor.state_dict().values()):
        raise UserError(f"{folder.path} diverged in training: its weights are not finite.")
    layout, stored = model.layout, folder.read_arrays("rollouts")
    step = step_of(model, room := room or min(layout.steps, MOST_ROOM))
    content = as_onnx(step, torch.float64 if args.float64 else torch.float32, label)
    room = room if isinstance(step, HistoryStep) else None

    given = np.concatenate([stored[key][0] for key in ("generated", "inputs") if key in stored], 1)
    given = np.nan_to_num(given[: 1 + min(layout.context - 1 + COMPARED, room or layout.steps)])
    with np.errstate(all="ignore"):
        expected = model.follow(given[None], layout.context)[0]
        gaps = np.abs(follow(content, given, layout.context, label) - expected).max(0)
    points = np.concatenate([*stored["train"], expected])
    ranges = np.ptp(points[np.isfinite(points).all(1)], 0)
    ranges = np.maximum(ranges, 0.01 * np.array(layout.size[: len(ranges)]))  # a constant column has none
    for name, gap, span in zip(layout.columns, gaps, ranges, strict=True):
        if not gap <= CLOSE * span:
            cure = "The model is unstable." if args.float64 else "If float32 is too coarse, add --float64."
            raise UserError(
                f"{args.out} was not written: within {len(given) - 1} steps its {name} is {gap:.1e} from "
                f"that of generate, and {name} spans {span:.3g}. {cure}"
            )
    check_output(args.out, args.overwrite)
    write_atomically(args.out, content)

    print(f"Wrote {args.out}, in {'float64' if args.float64 else 'float32'}.")
    print(f"  In:  point [1, {step.columns}] ({', '.join(layout.columns + layout.inputs)}), ", end="")
    print(f"state [1, {step.size}], which starts at zero")
    print(f"  Out: next_point [1, {len(layout.columns)}], next_state")
    if layout.shift_inputs:
        print("  As data.shift_inputs is true, give each point with the inputs of the row after it.")
    if room:
        print(
            f"  The model keeps its whole past. After {room} steps it returns NaN; --steps makes more room."
        )
    print(f"  Over {len(given) - 1} steps, onnxruntime is within {gaps.max():.1e} of generate.")
    return 0
