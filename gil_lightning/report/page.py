"""index.html, which needs no other file."""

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
    return environment.get_template("page.html").render(content)
