"""One self-contained HTML file from a template. Every value is escaped, so text stays text."""

import secrets
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from qwarden.files import StrPath, atomic_output
from qwarden.reports import wording


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("qwarden.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number="{:,}".format, size=wording.size, counted=wording.counted)
    return templates


def write_page(path: StrPath, template: str, **values: Any) -> None:
    """A template extends base.html. Only a script that carries the page's `nonce` may run."""
    page = _templates().get_template(template).render(nonce=secrets.token_hex(16), **values)
    with atomic_output(path) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace")
