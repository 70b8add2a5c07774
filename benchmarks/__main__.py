"""python -m benchmarks [SECTION ...] [--spike FOLDER]: speed on one core, as Markdown tables."""

import argparse
import logging
import os
import subprocess
import sys
import warnings
from pathlib import Path

SECTIONS = ("peers", "avx2", "zoo", "scaling", "profile", "sweep")
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--spike", type=Path, help="the folder of the prototype, to time it too")
    args = parser.parse_args()
    if unknown := set(args.sections) - {*SECTIONS, "build"}:
        parser.error(f"there is no section {unknown.pop()}")

    # Before any library counts the cores: JAX has no setting for one thread.
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if cores:
        os.sched_setaffinity(0, {min(cores)})
    os.environ |= {"OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    from benchmarks import engine, sweep

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for section in args.sections or SECTIONS:
        print(f"## {section}\n", flush=True)
        if section == "avx2":
            spike = [f"--spike={args.spike}"] if args.spike else []
            subprocess.run(
                [sys.executable, "-m", "benchmarks", "build", *spike], env=os.environ | AVX2, check=True
            )
        elif section == "sweep":
            sweep.measure(cores)
        elif section in ("peers", "build"):
            engine.paper(args.spike, everyone=section == "peers")
        else:
            getattr(engine, section)()


if __name__ == "__main__":
    main()
