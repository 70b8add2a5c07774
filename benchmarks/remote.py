"""Trainers in other processes on the same core: those of another checkout, or on another JAX."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.work import Train

ROOT = Path(__file__).parents[1]
SERVER = """
import sys
names = {}
for line in sys.stdin:
    exec(line, names)
    print(repr(names.pop("answer", None)), flush=True)
"""


class Remote:
    """A Python that starts in `checkout`, and imports from `packages` before what is installed."""

    def __init__(self, checkout: Path = ROOT, packages: Path | None = None) -> None:
        path = [str(checkout), *([str(packages)] if packages else []), os.environ.get("PYTHONPATH", "")]
        self.process = subprocess.Popen(
            [sys.executable, "-W", "ignore", "-c", SERVER],
            cwd=checkout,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, line: str) -> Any:
        """Executes one line, and returns the number or text that it has left in `answer`."""
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        if not (printed := self.process.stdout.readline()):
            raise SystemExit(f"This failed: {line}")
        return eval(printed, {"nan": float("nan"), "inf": float("inf")})

    def trainer(self, modules: str, expression: str) -> Train:
        """What `expression` gives there, with these modules of `benchmarks`. It replaces the last one."""
        self.run(f"from benchmarks import {modules}; train = {expression}")
        return lambda epochs: self.run(f"answer = float(train({epochs}))")


def jaxes(folders: list[Path]) -> dict[str, Remote]:
    """The installed JAX and the one in each folder, by name."""
    remotes = [Remote(packages=folder and folder.absolute()) for folder in (None, *folders)]
    return {remote.run("import jax; answer = 'JAX ' + jax.__version__"): remote for remote in remotes}
