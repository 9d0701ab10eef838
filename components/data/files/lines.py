"""Text as lines: a corpus, the two files of parallel text, and whether a file has columns at all."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import check_shape
from seqarena.components.data.tables.table import Table, cell_text, is_prose

_SAMPLE = 2**16
# In prose a space follows a comma, unless it stands in a number.
_FIELD_MARK = re.compile(r"\S\t|\||[,;](?!\s|$|\d{3}\b)|^__label__")


def each_line(text: str) -> Iterator[str]:
    """Iterate over the lines of `text`, keeping their line ends."""
    # str.splitlines also breaks at form feeds and Unicode separators, and StringIO holds four bytes a character.
    return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def corpus_table(text: str) -> Table:
    """A row for each line, with its line end, so that the rows join up to the text."""
    check_shape(text.count("\n"), 1)
    lines = list(each_line(text))
    return Table(pd.DataFrame({"text": lines}, dtype=object), np.arange(1, len(lines) + 1), task="generate")


def parallel_table(texts: Sequence[str], names: Sequence[str]) -> Table:
    """A row for each pair of lines. A blank line stays, or every later pair would be wrong."""
    check_shape(texts[0].count("\n"), 2)
    sources, targets = ([cell_text(line) for line in text.removesuffix("\n").split("\n")] for text in texts)
    if len(sources) != len(targets):
        raise InputError(
            f"{names[0]} has {counted(len(sources), 'line')} and {names[1]} has {len(targets):,}. "
            "Parallel files need the same number, so that each line pairs with its own."
        )
    cells = pd.DataFrame({"source": sources, "target": targets}, dtype=object)
    return Table(cells, np.arange(1, len(cells) + 1), task="translate")


def first_cells(text: str) -> list[str]:
    """Split the first line into cells, to test whether it is a header."""
    return [cell.strip('" ') for cell in re.split("[,;\t]", text[:1000].partition("\n")[0])]


def is_running_prose(text: str) -> bool:
    """Whether text is plainly writing, rather than a table that could not be read."""
    lines = [line.strip() for line in text[:_SAMPLE].split("\n") if line.strip()]
    if len(first := first_cells(text)) > 1 and any(map(headers.is_known, first)) and not any(map(is_prose, first)):
        return False
    written = sum(len(line) for line in lines if is_prose(line))
    letters = sum(character.isalpha() for line in lines for character in line)
    in_fields = sum(_FIELD_MARK.search(line) is not None for line in lines)
    return min(written, letters) > 0.6 * sum(map(len, lines)) and in_fields < 0.8 * len(lines)
