"""python -m benchmarks [SECTION ...]: speed, as Markdown tables. docs/speed.md gives the method."""

import argparse
import logging
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

SECTIONS = ("models", "kinds", "widths", "paper", "sweep", "question")


def _checkout(name: str, scratch: Path) -> Path:
    """The folder of that name, or else that commit of this repository, unpacked."""
    if Path(name).is_dir():
        return Path(name).absolute()
    (folder := scratch / name).mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", name], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--against", action="append", default=[], help="a commit or checkout to compare with")
    parser.add_argument("--jax", action="append", default=[], type=Path, help="a folder with another JAX")
    parser.add_argument("--short", action="store_true", help="less work in paper, sweep and question")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")

    # Before any library counts the cores: JAX has no setting for one thread.
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if cores:
        os.sched_setaffinity(0, {min(cores)})
    os.environ |= {"OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    from benchmarks import own, paper, question, sweep, work

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        against = {Path(name).name: _checkout(name, Path(scratch)) for name in args.against}
        measures = {
            "models": lambda: own.models(args.jax),
            "kinds": own.kinds,
            "widths": own.widths,
            "paper": lambda: paper.measure(against, args.jax, args.short),
            "sweep": work.on_cores(cores)(lambda: sweep.measure(against, args.short)),
            "question": lambda: question.measure(cores, args.jax, args.short),
        }
        for section in args.sections or SECTIONS:
            print(f"## {section}\n", flush=True)
            measures[section]()


if __name__ == "__main__":
    main()
