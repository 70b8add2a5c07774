"""The command line: which command to run, and how it ends."""

import codecs
import io
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from gil_lightning import __version__
from gil_lightning.utils.errors import Stopped, UserError, describe

COMMANDS = ("report", "preview", "draw", "generate", "export", "rescore")  # each a module of cli/


def _stop(number: int, _: Any) -> None:
    raise Stopped(number)


def _accept_any_name() -> None:
    """Lets names of any alphabet pass through arguments, paths, files and the terminal."""
    is_program = Path(sys.argv[0]) == Path(__file__).parents[1] / "__main__.py"
    if is_program and codecs.lookup(sys.getfilesystemencoding()).name == "ascii":
        # Python fixes that encoding as it starts. The workers inherit UTF-8 mode from the environment.
        line = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, line, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is


def main(argv: list[str]) -> int:
    """Runs a command, and returns its exit status."""
    _accept_any_name()
    if argv == ["--version"]:
        print(f"gil_lightning {__version__}")
        return 0
    module, arguments = (argv[0], argv[1:]) if argv and argv[0] in COMMANDS else ("train", argv)
    signal.signal(signal.SIGTERM, _stop)
    try:
        return import_module(f"gil_lightning.cli.{module}").main(arguments)
    except (UserError, OSError) as error:
        print(f"Error: {describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except (Stopped, KeyboardInterrupt) as stop:
        print("Stopped." + " The same command continues from here." * (module == "train"), file=sys.stderr)
        return 128 + (stop.signal if isinstance(stop, Stopped) else signal.SIGINT)
