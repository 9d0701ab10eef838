"""CoNLL: a token and its tag on each line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.files.streams.text import HEAD_CHARACTERS, Lines, TextFile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.data.tables.table import Diagnostics, Format, Table
from seqarena.components.data.values.tagging_schemes import OUTSIDE, has_prefix

EXTENSIONS = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bmes", ".bioes")

_TOP_SENTENCES = 200  # from which the columns are chosen
_DOCUMENT_MARK = "-DOCSTART-"
_UNIVERSAL_WIDTH, _UNIVERSAL_TAG = 10, 3

_Sentence = list[tuple[int, list[str]]]


def is_conll(text: str, *, expected: bool) -> bool:
    """Whether a file's start looks like CoNLL. If it is `expected`, a constant two or three fields are enough."""
    start = text.strip()
    lines = [line for line in start.split("\n") if line.strip() and not line.startswith("# ")]
    rows = [line.split() for line in lines[: -1 if len(text) >= HEAD_CHARACTERS else None]]
    has_sentences = re.search(r"\n[ \t]*\n", start) is not None
    if not rows or (not has_sentences and len(rows) > 1 and any(map(headers.is_known, rows[0][1:]))):
        return False
    for place in (-1, 0, 1):
        tags = [row[place] for row in rows if len(row) > 1 and _is_tag(row[place])]
        opens_entity = any(tag.startswith(("B-", "I-", "S-", "U-")) for tag in tags)
        if len(tags) >= 0.8 * len(rows) and (expected or (has_sentences and OUTSIDE in tags) or opens_entity):
            return True
    return expected and has_sentences and {len(row) for row in rows} in ({2}, {3}) and "," not in lines[0][1:]


def read_conll(text: TextFile, roles: Roles, diagnostics: Diagnostics) -> Iterator[Table]:
    """A row for each sentence, with `tokens` and, unless the file has one column, `tags`."""
    start = next(text.blocks()).text[:HEAD_CHARACTERS]
    tabs = len(re.findall(r"\S\t+\S", start)) > len(re.findall(r"[^\n]\n", start)) / 2
    top = islice(_sentences(text.blocks(), tabs), _TOP_SENTENCES)
    rows = [fields for sentence in top for _, fields in sentence]
    if not rows:
        raise InputError("The file has no sentences.")
    width = Counter(map(len, rows)).most_common(1)[0][0]
    token, tag = _columns([row for row in rows if len(row) == width], roles)
    if width > 2:
        diagnostics.notes.append(
            f"Took tokens from column {token + 1} and tags from column {tag + 1} of {width}; "
            "--text-column and --target take another number."
        )
    for chunk in text.lines(_last_sentence_end):
        yield _table(_sentences([chunk], tabs), width, token, tag, diagnostics)


def _last_sentence_end(text: str) -> int:
    return max((blank.end() for blank in re.finditer(r"\n[ \t]*\n", text)), default=0)


def _table(sentences: Iterable[_Sentence], width: int, token: int, tag: int, diagnostics: Diagnostics) -> Table:
    tokens, tags, lines, tokenless = [], [], [], []
    for sentence in sentences:
        kept = []
        for line, fields in sentence:
            if width == _UNIVERSAL_WIDTH and re.fullmatch(r"\d+[-.]\d+", fields[0]):
                continue  # a contraction, whose words follow
            if width > 1 and (not fields[token] if len(fields) == width else len(fields) == 1 and _is_tag(fields[0])):
                tokenless.append(line)
            elif line > 1 or width == 1 or not all(map(headers.is_known, (fields[0], fields[-1]))):
                kept.append(_fit(fields, width, tag, line))
        if kept:
            tokens.append([fields[token] for fields in kept])
            tags.append([fields[tag] for fields in kept])
            lines.append(sentence[0][0])
    if tokenless:
        diagnostics.warnings.append(
            f"Set aside {counted(len(tokenless), 'line')} with a tag and no token: {at_lines(tokenless)}."
        )
    columns = {"tokens": tokens, "tags": tags} if width > 1 else {"tokens": tokens}
    return Table(pd.DataFrame(columns), np.array(lines, dtype=np.int64), format=Format.CONLL)


def _is_tag(field: str) -> bool:
    return field in (OUTSIDE, "B", "I") or has_prefix(field)


def _sentences(chunks: Iterable[Lines], tabs: bool) -> Iterator[_Sentence]:
    """Yield each sentence as the number and the fields of its lines."""
    sentence: _Sentence = []
    for number, line in chain.from_iterable(enumerate(chunk.split(), chunk.first) for chunk in chunks):
        # Only ASCII blanks separate fields: an ideographic or no-break space can be a token.
        line = line.rstrip(" \t")
        if not line or line.startswith(_DOCUMENT_MARK):
            if sentence:
                yield sentence
            sentence = []
            continue
        by_tabs = tabs and "\t" in line
        fields = [f.strip(" ") for f in re.split("\t+", line)] if by_tabs else re.findall(r"[^ \t]+", line)
        # A sentence may begin with a hashtag. Its fields distinguish such a line from a comment.
        is_token = line == "#" or len(fields) == 2 or (by_tabs and len(fields) > 1) or _is_tag(fields[-1])
        if sentence or not line.startswith("#") or is_token:
            sentence.append((number, fields))
    if sentence:
        yield sentence


def _columns(rows: list[list[str]], roles: Roles) -> tuple[int, int]:
    """The column indices of the token and of the tag."""
    width = len(rows[0])
    tagged = [place for place in range(width) if sum(_is_tag(row[place]) for row in rows) >= 0.8 * len(rows)]
    numbered = width > 2 and sum(row[0].isdecimal() for row in rows) >= 0.8 * len(rows)
    if tagged:
        # After a token number the outer entities come first; otherwise chunks come first, and entities last.
        tag = tagged[0] if numbered else tagged[-1]
    else:
        tag = _UNIVERSAL_TAG if numbered and width == _UNIVERSAL_WIDTH else width - 1
    tag = _given(roles.target, width, "--target", tag)
    token = min(width - 1, 1 if numbered or tag == 0 else 0)
    return _given(roles.text_column, width, "--text-column", token), tag


def _given(name: str | None, width: int, flag: str, default: int) -> int:
    """The index of a column given by number, or else `default`. A name is meant for another file of the experiment."""
    if name is None or not (number := name.removeprefix("column ")).isdecimal():
        return default
    if not 1 <= int(number) <= width:
        raise InputError(f"There is no column {number} for {flag}: the file has {counted(width, 'column')}.")
    return int(number) - 1


def _fit(fields: list[str], width: int, tag: int, line: int) -> list[str]:
    if len(fields) == width:
        return fields
    extra = len(fields) - width
    if extra > 0 and tag == width - 1 and _is_tag(fields[-1]) and not _is_tag(fields[extra]):
        return [" ".join(fields[: extra + 1]), *fields[extra + 1 :]]  # a token with a space in it
    raise InputError(
        f"Line {line} ({quoted(' '.join(fields))}) has {counted(len(fields), 'field')} where the others have {width}. "
        "Each line needs a token and its tag."
    )
