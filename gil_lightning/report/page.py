"""index.html, which needs no other file."""

import re
from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_page(**content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("gil_lightning.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda png: b64encode(png).decode()
    # A cell too wide for its column breaks only before its interval or remark.
    environment.filters["unbroken"] = lambda cell: re.sub(r" (?![\[(]|others)", "\N{NO-BREAK SPACE}", cell)
    return environment.get_template("page.html").render(content)
