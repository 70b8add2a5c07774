"""Writes docs/api.md from the docstrings of the public API.

python tests/api_reference.py
"""

import inspect
import re
from pathlib import Path

import gil_lightning
from gil_lightning.api.runs import TrainedRun

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """# API reference

The names of `gil_lightning`, from their docstrings. The [tutorial](tutorial.md) shows them in use.
`python tests/api_reference.py` writes this page."""
INTERNAL = {"use", "interval"}  # methods that only our own code calls


def signature(function):
    """Without annotations, whose spelling depends on the version of Python."""
    given = inspect.signature(function).parameters.values()
    return inspect.Signature([one.replace(annotation=one.empty) for one in given if one.name != "self"])


def markdown(docstring):
    """Sections such as `Args:` become lists."""
    text = re.sub(r"\n {8}", " ", inspect.cleandoc(docstring))
    text = re.sub(r"^    ([\w*]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^(\w+):\n", r"**\1**\n\n", text, flags=re.MULTILINE).replace("\n    ", "\n")


def entry(heading, name, thing):
    call = "" if thing is TrainedRun else f"```\n{name}{signature(thing)}\n```\n\n"
    return f"{heading} `{name}`\n\n{call}{markdown(thing.__doc__)}"


def methods(kind):
    """Its own public ones that have a docstring, without Lightning's hooks."""
    for name, method in vars(kind).items():
        is_own = not name.startswith("_") and not any(hasattr(base, name) for base in kind.__bases__)
        if is_own and name not in INTERNAL and inspect.isfunction(method) and method.__doc__:
            yield name, method


def page():
    parts = [HEAD]
    for thing in [*(getattr(gil_lightning, name) for name in gil_lightning.__all__), TrainedRun]:
        parts.append(entry("##", thing.__name__, thing))
        for name, method in methods(thing) if inspect.isclass(thing) else ():
            parts.append(entry("###", f"{thing.__name__}.{name}", method))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
