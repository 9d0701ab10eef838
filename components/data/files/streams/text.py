"""A text file as chunks of whole lines, in an encoding that is decided once for all of it."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import quoted
from seqarena.components.data.files.streams import charsets
from seqarena.components.data.files.streams.compression import opened
from seqarena.components.data.tables import limits
from seqarena.components.data.tables.table import Diagnostics

HEAD_CHARACTERS = 2**16
"""Enough of a file to tell its format."""

_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")
_LONGEST_LINE = 4 * limits.MAX_FIELD_CHARACTERS


class Lines(NamedTuple):
    """Whole lines of a file with "\\n" for their ends, the number of the first, and whether the file ends with them."""

    text: str
    first: int = 1
    is_last: bool = True

    def split(self) -> list[str]:
        """The lines without their ends."""
        return self.text.removesuffix("\n").split("\n")


@dataclass(frozen=True)
class TextFile:
    """A text file. Each method reads it anew."""

    path: Path
    encoding: str
    is_divided: bool = False
    """Whether `lines` gives it in chunks, rather than all at once."""
    aligned: bool = False
    """Whether its lines pair up with another file's, so that a stray carriage return must not end one."""

    @classmethod
    def open(cls, path: Path, encoding: str | None, diagnostics: Diagnostics) -> Self:
        """Open `path` as its byte order mark says, else in `encoding`, else in one that is detected and noted."""
        with opened(path) as (stream, _):
            encoding = charsets.marked_encoding(stream.read(4)) or encoding
        if encoding is None:
            encoding = charsets.detect_encoding(sample := charsets.sample_words(_decoded(path, "utf-8")))
            charsets.refuse_mixed_encodings(_decoded(path, "utf-8"), encoding)
            if encoding != "utf-8":
                word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", sample.decode(encoding, errors="ignore"))
                shown = f", which gives {quoted(word[0])}" if word else ""
                diagnostics.notes.append(f"Read the text as {encoding}{shown}; --encoding changes that.")
        return cls(path, encoding)

    def lines(self, cut: Callable[[str], int] = len) -> Iterator[Lines]:
        """Yield the text in chunks. A short remainder joins the last, so that a footer is never on its own.

        Args:
            cut: Gives the last offset at which some whole lines may be divided, such as the end of a sentence.
        """
        if not self.is_divided:
            whole = ""
            for block in self.blocks():  # it grows in place, where `join` would hold the file twice
                whole += block.text
            yield Lines(whole)
            return
        ready, rest, line = "", "", 1
        for block in self.blocks():
            rest += block.text
            if (end := cut(rest)) >= limits.CHUNK_BYTES / 4:
                if ready:
                    yield Lines(ready, line, is_last=False)
                ready, rest, line = rest[:end], rest[end:], line + ready.count("\n")
        yield Lines(ready + rest, line)

    def blocks(self) -> Iterator[Lines]:
        """Yield the text a little at a time, whether or not it is divided. For a pass that keeps none of it."""
        line = 1
        for text in _decoded(self.path, self.encoding):
            self._check(text, line)
            # Ctrl-Z ends files from old Windows tools, and NUL pads fixed-width exports.
            text = (text.lstrip("\ufeff") if line == 1 else text).rstrip("\x1a").replace("\0", "")
            if "\r" in text:
                text = _plain_line_ends(text, aligned=self.aligned and "\n" in text)
            yield Lines(text, line, is_last=False)
            line += text.count("\n")

    def _check(self, text: str, line: int) -> None:
        if not text.isascii() and (fault := charsets.UNDECODED.search(text)):
            line += text.count("\n", 0, fault.start())
            raise InputError(f"Line {line} is not {self.encoding} text. Mend it, or name the encoding with --encoding.")
        if line == 1 and len(_CONTROLS.findall(start := text[:HEAD_CHARACTERS])) > 2 + len(start) / 50:
            raise InputError("The file is neither text nor a known format. If it is text, name its --encoding.")
        if len(text) > _LONGEST_LINE and not text.endswith("\n"):
            line += text.count("\n")
            if not any(mark in text[-_LONGEST_LINE:] for mark in '",;\t|['):
                raise InputError(
                    f"A field on line {line} is over the limit of {limits.MAX_FIELD_CHARACTERS:,} characters."
                )
            if self.is_divided:  # read at once, a JSON document may be a single line
                raise InputError(f"Line {line} is over the limit of {_LONGEST_LINE:,} characters.")


def each_line(text: str) -> Iterator[str]:
    """Iterate over the lines of `text`, keeping their line ends."""
    # str.splitlines also breaks at form feeds and Unicode separators, and StringIO holds four bytes a character.
    return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _decoded(path: Path, encoding: str) -> Iterator[str]:
    """Yield blocks of whole lines, with their line ends as written. A byte that does not decode is escaped."""
    with opened(path) as (stream, _):
        newline = "\n" if b"\n" in stream.read(limits.CHUNK_BYTES) else ""
        stream.seek(0)
        with io.TextIOWrapper(stream, encoding, "surrogateescape", newline) as text:
            try:
                while block := text.read(limits.CHUNK_BYTES):
                    yield block + text.readline(_LONGEST_LINE)
            except UnicodeError:  # in UTF-16 and UTF-32, whose faults cannot be escaped
                raise InputError(f"The file is not {encoding} text. Name its encoding with --encoding.") from None


def _plain_line_ends(text: str, *, aligned: bool) -> str:
    if aligned:
        return re.sub("\r+(\n)?", lambda match: match[1] or " ", text)
    if "\r\r" in text:
        text = re.sub("(?<!\r)\r+\n", "\n", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")
