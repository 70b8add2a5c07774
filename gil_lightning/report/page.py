"""index.html, which needs no other file."""

import re
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined


def _unbroken(cell: str) -> str:
    """A number too wide for its column breaks only before its interval or remark. Prose and commands flow."""
    if not re.match(r"-?\d|more than|at most|at least|diverged", cell):
        return cell
    return re.sub(r"(?<!;) (?![\[(])", "\N{NO-BREAK SPACE}", cell)


def render_page(**content: object) -> str:
    environment = Environment(
        loader=PackageLoader("gil_lightning.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda png: b64encode(png).decode()
    environment.filters["unbroken"] = _unbroken
    return environment.get_template("page.html").render(content)
