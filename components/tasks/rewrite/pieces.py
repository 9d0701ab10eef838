"""Splitting a source that a writer cannot take at once, and joining what was written for its pieces."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from seqarena.components.base.errors import InputError
from seqarena.components.data.values.words import UNSPACED
from seqarena.components.decoding.writer import Writer

_SLACK = 1.15  # pieces are cut by their characters, and must fit by their tokens
_ABBREVIATION = r"(?<!\b[A-Z])(?<!\.\w)(?<!\b(?:Mr|Ms|Dr|St|Nr|vs))(?<!\bMrs)(?<!\bProf)"
_SENTENCE_END = re.compile(rf"""(?:{_ABBREVIATION}\.|[!?…।؟])["'”’»)\]]*+\s++|[。！？]++[”’」）]*+\s*+|\n\s*+""")
_BREAKS = (_SENTENCE_END, re.compile(r"[,;:]\s++|[，；：、]"), re.compile(r"\s++"))  # the best first
_UNSPACED = re.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]")


class Piece(NamedTuple):
    """A source, or a part of one."""

    text: str
    tokens: list[int]
    space: str = ""
    """The white space that followed it."""


def from_texts(writer: Writer, texts: Sequence[str]) -> list[Piece]:
    """Each text as one piece, however long."""
    return list(map(Piece, texts, writer.source_tokens(texts)))


def split_to_fit(writer: Writer, piece: Piece, *, by_sentence: bool) -> list[Piece]:
    """`piece` if the writer can read it, or else parts that it can: single sentences, or a few long runs of them."""
    if len(piece.tokens) <= writer.max_source_length:
        return [piece]
    parts = split_once(writer, piece, by_sentence=by_sentence)
    if [part.text for part in parts] in ([], [piece.text]):
        raise InputError(
            f"The model reads {writer.max_source_length:,} tokens at once, which leaves no room for text. Shorten its "
            "'prefix', or raise 'max_source_length'."
        )
    return [small for part in parts for small in split_to_fit(writer, part, by_sentence=by_sentence)]


def split_once(writer: Writer, piece: Piece, *, by_sentence: bool) -> list[Piece]:
    """The sentences of `piece`, if they are wanted and it has several. Otherwise, parts of about equal length."""
    instruction = next((prefix for prefix in writer.instructions if piece.text.startswith(prefix)), "")
    body = piece.text.removeprefix(instruction).strip()
    if not by_sentence or len(parts := sentences(body)) < 2:
        parts = _even_parts(body, max(math.ceil(_SLACK * len(piece.tokens) / writer.max_source_length), 2))
    parts = [part for part in parts if part.strip()]
    texts = [instruction + part.strip() for part in parts]
    spaces = [*(part[len(part.rstrip()) :] for part in parts[:-1]), piece.space]
    return list(map(Piece, texts, writer.source_tokens(texts), spaces))


def sentences(text: str) -> list[str]:
    """Split a text into sentences, each with the white space after it."""
    cased, cuts = text != text.lower(), [0]
    for mark in _SENTENCE_END.finditer(text):
        # In a text that has capitals, a small letter follows only an abbreviation or a line that was wrapped.
        if mark.end() < len(text) and not (cased and text[mark.end()].islower()):
            cuts.append(mark.end())
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def join(pieces: Sequence[Piece], outputs: Sequence[str]) -> str:
    """The outputs as one text, with the line breaks that stood between their `pieces`."""
    joined = []
    for piece, (output, following) in zip(pieces, pairwise([*outputs, ""]), strict=True):
        space = "" if not output or (_UNSPACED.match(output[-1]) and _UNSPACED.match(following)) else " "
        joined += [output, "\n" * piece.space.count("\n") or space]
    return "".join(joined).strip()


def _even_parts(text: str, count: int) -> list[str]:
    """Cut into `count` parts, each at the best break within a quarter of a part's length, or else inside a word."""
    reach, cuts = len(text) // count // 4, {0, len(text)}
    for aim in (len(text) * i // count for i in range(1, count)):
        near = ([mark.end() for mark in kind.finditer(text, aim - reach, aim + reach + 1)] for kind in _BREAKS)
        cuts.add(min((abs(end - aim), end) for end in next(filter(None, near), [aim]))[1])
    return [text[start:end] for start, end in pairwise(sorted(cuts))]
