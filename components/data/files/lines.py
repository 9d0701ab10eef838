"""Text as lines: a corpus, the two files of parallel text, and whether a file has columns at all."""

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
