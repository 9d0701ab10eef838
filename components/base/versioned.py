"""Stored JSON documents that carry their format's version."""

import json
from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError


def read_versioned(file: Path, newest: int, owner: str, cure: str = "") -> dict[str, Any] | None:
    """Read the document, or None if the file is absent. `owner` starts an error message; `cure` suggests a fix."""
    try:
        document: dict[str, Any] = json.loads(file.read_bytes())
        newer = document["format_version"] > newest
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{owner} is damaged: its {file.name} cannot be read ({error}). {cure}".rstrip()) from None
    if newer:
        raise InputError(
            f"{owner} has format version {document['format_version']}, and this seqarena reads up to {newest}. "
            "Upgrade seqarena."
        )
    return document
