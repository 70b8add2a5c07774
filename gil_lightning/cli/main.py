"""The command line: which command to run, and how it ends."""

import signal
import sys
from importlib import import_module
from typing import Any

from gil_lightning import __version__
from gil_lightning.utils.errors import Stopped, UserError, describe

COMMANDS = ("report", "preview", "draw", "generate", "export", "rescore")  # each a module of cli/


def _stop(number: int, _: Any) -> None:
    raise Stopped(number)


def main(argv: list[str]) -> int:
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
