"""Formats with an item on each line: a corpus, parallel text, and fastText's `__label__NAME` beside a text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.data.files.streams.text import Lines, TextFile, each_line
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import check_shape
from seqarena.components.data.tables.table import Format, Table, cell_text, is_prose

# In prose a space follows a comma, unless it stands in a number.
_FIELD_MARK = re.compile(r"\S\t|\||[,;](?!\s|$|\d{3}\b)|^__label__")
FASTTEXT_PREFIX = "__label__"

# fastText's own scripts write a comma after the label. With no space before it, the file is a table.
_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}([^\s,;|]+)(?:\s+,)?(?!\S)")


def corpus_table(lines: Lines) -> Table:
    """A row for each line, with its line end, so that the rows join up to the text."""
    check_shape(lines.text.count("\n"), 1)
    cells = pd.DataFrame({"text": list(each_line(lines.text))}, dtype=object)
    return Table(cells, np.arange(len(cells)) + lines.first, format=Format.TEXT)


def parallel_tables(sides: Sequence[TextFile]) -> Iterator[Table]:
    """A row for each pair of lines. A blank line stays, or every later pair would be wrong."""
    counts = [sum(len(block.split()) for block in side.blocks()) for side in sides]
    if counts[0] != counts[1]:
        raise InputError(
            f"{sides[0].path.name} has {counted(counts[0], 'line')} and {sides[1].path.name} has {counts[1]:,}. "
            "Parallel files need the same number, so that each line pairs with its own."
        )
    targets = chain.from_iterable(block.split() for block in sides[1].blocks())
    for lines in sides[0].lines():
        check_shape(lines.text.count("\n"), 2)
        sources = list(map(cell_text, lines.split()))
        columns = {"source": sources, "target": list(map(cell_text, islice(targets, len(sources))))}
        yield Table(pd.DataFrame(columns, dtype=object), np.arange(len(sources)) + lines.first, format=Format.PARALLEL)


def first_cells(text: str) -> list[str]:
    """Split the first line into cells, to test whether it is a header."""
    return [cell.strip('" ') for cell in re.split("[,;\t]", text[:1000].partition("\n")[0])]


def is_running_prose(text: str) -> bool:
    """Whether the start of a file is plainly writing, rather than a table that could not be read."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(first := first_cells(text)) > 1 and any(map(headers.is_known, first)) and not any(map(is_prose, first)):
        return False
    written = sum(len(line) for line in lines if is_prose(line))
    letters = sum(character.isalpha() for line in lines for character in line)
    in_fields = sum(_FIELD_MARK.search(line) is not None for line in lines)
    return min(written, letters) > 0.6 * sum(map(len, lines)) and in_fields < 0.8 * len(lines)


def is_fasttext(text: str) -> bool:
    """Whether most lines have a label, and the first is no header above a column of such labels."""
    lines = [line for line in text.split("\n") if line.strip()]
    labelled = [FASTTEXT_PREFIX in line and _LABEL.search(line) is not None for line in lines]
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
