"""The generate command."""

import csv
import io
import re
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gil_lightning.api.runs import TrainedRun, load_run, run_folder
from gil_lightning.cli.parser import Parser, check_output
from gil_lightning.cli.tables import read_columns
from gil_lightning.data.dataset import pad
from gil_lightning.store import write_atomically
from gil_lightning.store.files import spreadsheet_text
from gil_lightning.utils.errors import UserError


def _parser() -> Parser:
    parser = Parser(prog="python -m gil_lightning generate", description="Write paths from a trained run.")
    parser.add_argument("run", type=Path, metavar="RUN_FOLDER")
    start = "a start in the data's own units; repeat it for more (default: the run's evaluation starts)"
    first = parser.add_mutually_exclusive_group()
    first.add_argument("--start", action="append", metavar="X,Y", help=start)
    prefix = "a table of true points to go on from, a row each; repeat it for more"
    first.add_argument("--prefix", action="append", type=Path, metavar="FILE", help=prefix)
    inputs = "a table of inputs, a row for each point from the first (default: those of the evaluation)"
    parser.add_argument("--inputs", type=Path, metavar="FILE", help=inputs)
    parser.add_argument("--steps", type=int, help="default: the length that the run was scored on")
    parser.add_argument("--out", type=Path, help="a .csv, .npy or .png file (default: print CSV)")
    parser.add_overwrite()
    parser.add_source_options()
    return parser


def _as_csv(paths: np.ndarray, columns: list[str]) -> str:
    """The paths as CSV, with a row for each point. Several paths get a `trajectory` column."""
    text, skip = io.StringIO(), len(paths) == 1
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["trajectory", "step", *map(spreadsheet_text, columns)][skip:])
    for index, path in enumerate(paths):
        writer.writerows([index, step, *point][skip:] for step, point in enumerate(path.tolist()))
    return text.getvalue()


def _starts(args: Namespace, run: TrainedRun) -> ArrayLike:
    if args.start and run.context > 1:
        raise UserError(f"This run has context={run.context}: give that many true points with --prefix FILE.")
    if args.start:
        return [text.split(",") for text in args.start]
    if not args.prefix:
        return run_folder(args.run).read_arrays("rollouts")["generated"][:, : run.context]
    prefixes = [prefix for file in args.prefix for prefix in read_columns(file, run.columns)]
    if len(lengths := sorted(set(map(len, prefixes)))) > 1:
        raise UserError(f"The prefixes have {lengths[0]} to {lengths[-1]} points. Give them one length.")
    if lengths[0] < run.context:
        print(f"Warning: this run has context={run.context}, and the prefix is shorter.", file=sys.stderr)
    return prefixes


def _inputs(args: Namespace, run: TrainedRun) -> ArrayLike | None:
    if args.inputs and not run.inputs:
        raise UserError("This run was trained without inputs, and takes none.")
    if args.inputs:
        return read_columns(args.inputs, run.inputs)
    if run.inputs and (args.start or args.prefix):
        raise UserError(f"This run is driven by {', '.join(run.inputs)}: give --inputs FILE with your start.")
    if not run.inputs:
        return None
    stored = run_folder(args.run).read_arrays("rollouts")["inputs"]
    if run.shifts_inputs:  # they are stored as shifted
        stored = np.where(np.isnan(stored), np.nan, np.concatenate([stored[:, :1], stored[:, :-1]], 1))
    return pad([path[np.isfinite(path).all(1)] for path in stored], None)  # past its end, the last is held


def main(argv: list[str]) -> int:
    parser = _parser()
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or --start -1,2 would be taken for a flag
    args = parser.parse_args(argv)
    suffix = args.out.suffix.lower() if args.out else ".csv"
    if suffix not in (".csv", ".npy", ".png") or (args.out and not args.out.parent.is_dir()):
        raise UserError(
            f"--out {args.out} is not allowed: use a .csv, .npy or .png file in a folder that exists."
        )
    if args.out:
        check_output(args.out, args.overwrite)
    run = load_run(args.run, args.config_dir, allow_changed_source=args.allow_changed_source)
    paths = run.generate(_starts(args, run), args.steps, _inputs(args, run))
    if not np.isfinite(paths).all():
        print("Warning: the model diverges; some points are not finite.", file=sys.stderr)
    if args.out is None:
        print(_as_csv(paths, run.columns), end="")
        return 0
    content = io.BytesIO()
    if suffix == ".csv":
        content.write(_as_csv(paths, run.columns).encode())
    elif suffix == ".npy":
        np.save(content, paths)
    else:
        from gil_lightning.cli.preview import as_png

        content = as_png([path[np.isfinite(path).all(1)] for path in paths], run.columns)
    check_output(args.out, args.overwrite)
    write_atomically(args.out, content.getvalue())
    print(f"Wrote {len(paths)} path{'s' * (len(paths) != 1)} of {paths.shape[1] - 1} steps to {args.out}")
    return 0
