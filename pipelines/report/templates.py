"""Fills the templates in this folder. Jinja escapes everything that came from the user."""

from typing import Any

import jinja2

from seqarena.pipelines.report import wording


def fill(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seqarena.pipelines", "report"),  # a pyfunc's copy of our code is a zip
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = wording.figure
    return environment.get_template(template).render(**values)
