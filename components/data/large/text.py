"""A text file as runs of whole lines, in an encoding that is decided once for all of it."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from seqarena.components.base.errors import InputError
from seqarena.components.data.files import charsets
from seqarena.components.data.files.lines import each_line
from seqarena.components.data.large.parts import blocks
from seqarena.components.data.tables.limits import MAX_FIELD_CHARACTERS
from seqarena.components.data.tables.table import Diagnostics

_LONGEST_LINE = 4 * MAX_FIELD_CHARACTERS


class Lines(NamedTuple):
    """Whole lines of a file, with "\\n" for their ends, and the number of the first."""

    text: str
    first: int


@dataclass(frozen=True)
class LargeText:
    """A text file that is decoded in blocks, with the result that `charsets.decode` would give for the whole."""

    path: Path
    encoding: str
    is_guess: bool
    aligned: bool

    @classmethod
    def open(cls, path: Path, encoding: str | None, *, aligned: bool = False) -> Self:
        start = next(blocks(path), b"")
        chosen = charsets.evident_encoding(start, encoding) or _guessed_encoding(path)
        return cls(path, chosen, not (encoding or charsets.marked_encoding(start)), aligned and b"\n" in start)

    def lines(self) -> Iterator[Lines]:
        decoder, rest, line = codecs.getincrementaldecoder(self.encoding)(), "", 1
        for block in chain(blocks(self.path), [b""]):
            try:
                text = rest + decoder.decode(block, final=not block)
            except UnicodeError as error:
                raise charsets.undecodable(error, block, self.encoding, line) from None
            end = self._last_line_end(text) if block else len(text.rstrip("\x1a"))
            text, rest = text[:end].replace("\0", ""), text[end:]
            if len(rest) > _LONGEST_LINE:
                raise InputError(f"Line {line} is over the limit of {_LONGEST_LINE:,} characters.")
            if self.is_guess and self.encoding == "cp1252":
                text = charsets.with_utf8_lines(text, text.encode(self.encoding), Diagnostics())
            if text := charsets.plain_line_ends(text.lstrip("\ufeff") if line == 1 else text, aligned=self.aligned):
                yield Lines(text, line)
                line += text.count("\n")

    def each_line(self) -> Iterator[str]:
        return chain.from_iterable(each_line(text) for text, _ in self.lines())

    def _last_line_end(self, text: str) -> int:
        """The offset after the last line end. A final carriage return is ignored: its line feed may come next."""
        return text.rfind("\n") + 1 or (0 if self.aligned else text.rstrip("\r").rfind("\r") + 1)


def _guessed_encoding(path: Path) -> str:
    decoder, telling = codecs.getincrementaldecoder("utf-8")(), b""
    for block in blocks(path):
        try:
            decoder.decode(block)
        except UnicodeDecodeError:
            return charsets.guess_encoding(telling + block)
        telling = telling or (b"" if block.isascii() else block)
    return "utf-8"
