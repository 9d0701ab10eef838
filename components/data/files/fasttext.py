"""The format of fastText and Flair: a text on each line, beside its label as `__label__NAME`."""

import re

import numpy as np
import pandas as pd

from seqarena.components.data.files.lines import first_cells
from seqarena.components.data.files.streams.text import Lines
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import check_shape
from seqarena.components.data.tables.table import Format, Table, cell_text

PREFIX = "__label__"

# fastText's own scripts write a comma after the label. With no space before it, the file is a table.
_LABEL = re.compile(rf"(?<!\S){PREFIX}([^\s,;|]+)(?:\s+,)?(?!\S)")


def is_fasttext(text: str) -> bool:
    """Whether most lines have a label, and the first is no header above a column of such labels."""
    lines = [line for line in text.split("\n") if line.strip()]
    labelled = [PREFIX in line and _LABEL.search(line) is not None for line in lines]
    has_header = bool(lines) and not labelled[0] and any(map(headers.is_known, first_cells(lines[0])))
    return sum(labelled) > len(lines) / 2 and not has_header


def read_fasttext(chunk: Lines, *, every_row: bool) -> Table:
    """A row for each line, with its `text` and the list of its labels. `every_row` keeps blank lines too."""
    check_shape(chunk.text.count("\n"), 2)
    lines = chunk.split()
    columns = {
        "text": [cell_text(" ".join(filter(None, map(str.strip, _LABEL.split(line)[::2])))) for line in lines],
        "label": [list(dict.fromkeys(_LABEL.findall(line))) for line in lines],
    }
    table = Table(pd.DataFrame(columns, dtype=object), np.arange(len(lines)) + chunk.first, format=Format.FASTTEXT)
    return table.where(np.array([every_row or bool(line.strip()) for line in lines]))
