"""Commands in processes of their own, forked from one that has already imported torch and Lightning."""

import multiprocessing
import os
import runpy
import signal
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile
from unittest.mock import patch

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["warm_imports"])


def _main(args, cwd, environment, output):
    os.setpgid(0, 0)  # as a shell starts it
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with open(output, "w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv[1:], sys.path[:0] = args, [str(cwd)]
    runpy.run_module("gil_lightning", run_name="__main__", alter_sys=True)


class Command:
    """`python -m gil_lightning`, with the part of Popen's interface that the tests use."""

    def __init__(self, args, cwd, environment):
        self.output = NamedTemporaryFile("r")  # noqa: SIM115
        self.process = PROCESSES.Process(target=_main, args=(args, cwd, environment, self.output.name))
        folders = os.pathsep.join(str(folder) for folder in Path(__file__).parents[:2])
        with patch.dict(os.environ, PYTHONPATH=folders):  # for the server, if this starts it
            self.process.start()
        self.pid = self.process.pid

    def poll(self):
        return self.process.exitcode

    returncode = property(poll)

    def communicate(self, timeout):
        self.process.join(timeout)
        assert self.returncode is not None, f"It still runs after {timeout} s."
        return Path(self.output.name).read_text(), None
