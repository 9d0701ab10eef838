"""The script of the report's series picker, and the data that it reads."""

import base64
import gzip
import hashlib
import json
from importlib.resources import files

from markupsafe import Markup

from seqarena.components.evaluation.report import Curve, SeriesPicker

_TABLE_DIGITS = 5


def script() -> tuple[Markup, str]:
    """The script, and the hash by which the page's security policy lets it run and no other."""
    text = files("seqarena.pipelines.report").joinpath("picker.js").read_text(encoding="utf-8")
    return Markup(text), base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def packed(picker: SeriesPicker) -> str:
    """The picker's data as compressed JSON in base64, which no text of the user's can break out of."""
    table = picker.table.map(_rounded).to_json(orient="split", index=False)
    document = {"fields": Curve._fields, "curves": picker.curves, "table": json.loads(table)}
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _rounded(cell: object) -> object:
    """A number to a few digits, of which none is lost before the point."""
    if not isinstance(cell, float):
        return cell
    return round(cell, 0) if abs(cell) >= 10**_TABLE_DIGITS else float(f"{cell:.{_TABLE_DIGITS}g}")
