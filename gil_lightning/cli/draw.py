"""`draw FILE.csv`: record strokes in a window."""

import errno
import os
import shlex
from pathlib import Path

from gil_lightning.cli.parser import Parser, check_output
from gil_lightning.store.files import write_atomically
from gil_lightning.utils.errors import UserError


def _check_target(file: Path, overwrite: bool) -> None:
    """Refuses a file that cannot be saved, before any drawing is made in vain."""
    if file.suffix.lower() != ".csv" or os.path.isdir(file):
        raise UserError(f"Cannot draw into {file}: name a file that ends in .csv.")
    check_output(file, overwrite)
    if not os.path.isdir(file.parent) or not os.access(file.parent, os.W_OK):
        raise UserError(f"Cannot write {file}: {file.parent} is not a folder that can be written to.")


def _override(file: Path) -> str:
    """`data.path=FILE`, quoted for Hydra and then for the shell."""
    text = str(file)
    if shlex.quote(text) != text or set(text) & set("=,"):
        text = '"' + text.replace('"', '\\"').replace("${", "\\${") + '"'
    return shlex.quote(f"data.path={text}")


def main(argv: list[str]) -> int:
    parser = Parser(
        prog="python -m gil_lightning draw",
        description="Record mouse or pen strokes with their times. Each stroke becomes one trajectory.",
    )
    parser.add_argument("file", type=Path, metavar="FILE.csv")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE.csv if it exists")
    arguments = parser.parse_args(argv)
    file: Path = arguments.file
    _check_target(file, arguments.overwrite)
    try:
        from tkinter import TclError

        from gil_lightning.cli.drawing_window import Window
    except ImportError:
        raise UserError("draw needs Tk, which this Python lacks. On Debian: apt install python3-tk") from None

    saved = False

    def save(text: str) -> None:
        nonlocal saved
        if os.path.lexists(file) and not arguments.overwrite:
            raise FileExistsError(errno.EEXIST, "Another file has taken the name; move it away", str(file))
        write_atomically(file, text)
        saved = True

    try:
        window = Window(f"Draw {file.name}", save)
    except TclError as error:
        raise UserError(
            f"draw needs a display ({error}). Draw on a desktop, and copy the file here."
        ) from None
    window.run()
    if saved:
        count = len(window.strokes)
        print(f"Saved {count} stroke{'s' * (count > 1)} to {file}. See how it reads:")
        print(f"python -m gil_lightning preview data=csv {_override(file)}")
    else:
        print("Nothing saved.")
    return 0
