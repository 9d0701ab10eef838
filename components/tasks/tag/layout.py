"""The canonical table of the `tag` task, from lists of tokens, a token in each row, or text with character spans."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed, quoted
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, Roles
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.lists import as_list
from seqarena.components.data.values.tagging_schemes import OUTSIDE, has_prefix, to_iob2

Sentence = tuple[list[str], list[str]]

# A character of a script without spaces, a run of other letters and digits, or any other mark.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\S")


def read_tagged(table: Table, profile: ColumnProfile, given: Roles, diagnostics: Diagnostics) -> Dataset:
    target = headers.resolve(given.target, table.columns, "--target") if given.target else guess_tags(table, profile)
    target = target or headers.called(table.columns, headers.TAGS)
    if target is None:
        raise InputError(
            f"Found no column of tags among {listed(table.columns)}. Name it with --target, "
            "or write a token and its tag on each line with a blank line after each sentence."
        )
    words = token_column(profile, given, target)
    if table.task is None and not (given.target and given.text_column):
        diagnostics.notes.append(
            f"Took tokens from '{words}' and tags from '{target}'; --text-column and --target change that."
        )
    if _has_a_token_per_row(profile, words, target):
        starts = _sentence_starts(table, profile, [words, target])
        tokens, tags = table.text(words).tolist(), table.text(target).tolist()
        sentences = [(tokens[a:b], tags[a:b]) for a, b in pairwise([*starts, len(table)])]
        lines = table.lines[starts]
    else:
        lines = table.lines
        labels = table.cells[target].tolist()
        if any(map(_span, _items(next(filter(None, labels), "")))):  # a text with no entities may have an empty cell
            texts = table.cells[words].tolist()
            labels = _with_exclusive_ends(texts, [cell or [] for cell in labels], diagnostics)
            labels = _in_characters(texts, labels, lines, diagnostics)
        sentences = list(map(_sentence, table.cells[words], labels, lines))
    frame = pd.DataFrame(
        {"tokens": [tokens for tokens, _ in sentences], "tags": _in_iob2(sentences, lines, diagnostics), "line": lines}
    )
    roles = Roles(target=target, text_column=words)
    return Dataset("tag", frame, roles, table.columns, len(frame), None, diagnostics.notes, diagnostics.warnings)


def guess_tags(table: Table, profile: ColumnProfile) -> str | None:
    """The column whose cells are plainly tags or spans, if there is one."""
    found = [name for name in profile if _holds_tags(table.cells[name].head(500).tolist())]
    if not found and headers.called(profile.of_kind("list", "word"), headers.TOKENS[:1]):
        return headers.called(profile.of_kind("list"), headers.TAGS) or headers.called(profile, headers.TAGS[:1])
    return headers.called(found, headers.TAGS) or (found[-1] if found else None)


def token_column(profile: ColumnProfile, given: Roles, target: str | None) -> str:
    if given.text_column:
        return headers.resolve(given.text_column, list(profile), "--text-column")
    free = [name for name in profile.of_kind("list", "prose", "word") if name != target]
    # Prodigy's tokens are objects; its spans point into the text.
    vocabulary = headers.TOKENS[::-1] if target and headers.key(target) == "spans" else headers.TOKENS
    if words := headers.called(free, vocabulary) or max(free, key=lambda name: profile[name].distinct, default=None):
        return words
    raise InputError(f"Found no column of tokens or text among {listed(list(profile))}. Name it with --text-column.")


def _items(cell: object) -> list[object]:
    items = as_list(cell)
    return list(cell_text(cell).split()) if items is None else [one for item in items for one in _points(item)]


def _points(item: object) -> list[object]:
    """The spans of one of Dataturks' annotations, whose ends are inclusive. Any other item stays as it is."""
    if not (isinstance(item, dict) and isinstance(item.get("points"), list | np.ndarray) and "label" in item):
        return [item]
    label = item["label"]
    kinds = [kind for kind in (label if isinstance(label, list | np.ndarray) else [label]) if kind]
    if not kinds:
        return []  # the annotator removed its label
    spans: list[object] = []
    for point in item["points"]:
        span = _span({**point, "label": kinds[0]}) if isinstance(point, dict) else None
        if span is None:
            return [item]
        start, end, kind = span
        is_exclusive = isinstance(point.get("text"), str) and len(point["text"]) == end - start
        spans.append((start, end + (not is_exclusive), kind))
    return spans


def _holds_tags(cells: list[object]) -> bool:
    items = [
        item for cell in cells for item in _items(cell[:2000] if isinstance(cell, str) and cell[:1] != "[" else cell)
    ]
    if sum(map(bool, map(_span, items))) > 0.9 * len(items):
        return True
    tags = [item for item in items if isinstance(item, str) and (item == OUTSIDE or has_prefix(item))]
    return len(tags) > 0.9 * len(items) and len({tag[0] for tag in tags} & set("OBI")) > 1


def _span(item: object) -> tuple[int, int, str] | None:
    """A span as doccano, spaCy, Prodigy and Label Studio export it."""
    if isinstance(item, dict):
        kind = next((item[key] for key in ("label", "type", "labels") if key in item), None)
        kind = kind[0] if isinstance(kind, list) and kind else kind
        item = item.get("start", item.get("start_offset")), item.get("end", item.get("end_offset")), kind
    if isinstance(item, list | tuple) and len(item) == 3:
        start, end, kind = *map(cell_text, item[:2]), item[2]  # an export may hold 7.0 or "7"
        if re.fullmatch(r"\d{1,9} \d{1,9}", f"{start} {end}") and isinstance(kind, str):
            return int(start), int(end), kind
    return None


def _has_a_token_per_row(profile: ColumnProfile, words: str, target: str) -> bool:
    tags = profile[target]
    return (
        tags.kind != "list"
        and profile[words].kind != "list"
        and not any(" " in cell or cell.startswith("[") for cell in tags.sample)
        and profile[words].kind != "prose"
    )


def _sentence_starts(table: Table, profile: ColumnProfile, taken: list[str]) -> np.ndarray:
    if name := headers.called([name for name in profile if name not in taken], headers.SENTENCE):
        # Some exports name a sentence on its first token alone.
        sentence = pd.factorize(table.text(name).mask(lambda cells: cells == "").ffill())[0]
        return np.flatnonzero(np.diff(sentence, prepend=-2))
    starts = np.flatnonzero(np.diff(table.lines, prepend=-1) != 1)
    if len(starts) == 1 and len(table) > 200:
        raise InputError(
            "Each row holds one token, but nothing marks the sentences. "
            "Leave a blank line after each, or add a column 'sentence_id'."
        )
    return starts


def _with_exclusive_ends(texts: list[object], labels: list[object], diagnostics: Diagnostics) -> list[object]:
    """Convert inclusive span ends to exclusive ones, if most spans stop one character short of a word's end."""
    rows = [[span for item in _items(cell) if (span := _span(item))] for cell in labels]
    ends = [
        (text, end) for text, spans in zip(texts, rows, strict=True) if isinstance(text, str) for _, end, _ in spans
    ]
    short, beyond = (sum(_cuts_a_word(text, [(0, end + more)]) for text, end in ends) for more in (0, 1))
    if short <= max(len(ends) / 2, 2) or beyond > len(ends) / 10:
        return labels
    diagnostics.notes.append("The spans end at their last character, not after it, and were read so.")
    return [
        [(start, end + 1, kind) for start, end, kind in spans] if len(spans) == len(_items(cell)) else cell
        for cell, spans in zip(labels, rows, strict=True)
    ]


def _in_characters(
    texts: list[object], labels: list[object], lines: np.ndarray, diagnostics: Diagnostics
) -> list[object]:
    """Convert UTF-16 offsets to characters where spans cut through words. A browser counts an emoji as two."""
    moved, cutting = [], []
    for place, (text, cell) in enumerate(zip(texts, labels, strict=True)):
        spans = [span for item in _items(cell) if (span := _span(item))]
        if not isinstance(text, str) or not _cuts_a_word(text, spans):
            continue
        units = text.encode("utf-16-le")
        recounted = [
            (*(len(units[: 2 * at].decode("utf-16-le", "ignore")) for at in ends), kind) for *ends, kind in spans
        ]
        if _cuts_a_word(text, recounted) or max(end for _, end, _ in spans) > len(units) // 2:
            cutting.append(lines[place])
        else:
            labels[place] = recounted
            moved.append(lines[place])
    if moved:
        diagnostics.notes.append(f"Counted the offsets of spans in UTF-16, as browsers do, on {at_lines(moved)}.")
    if cutting:
        diagnostics.warnings.append(f"A span starts or ends inside a word, which is cut there, on {at_lines(cutting)}.")
    return labels


def _cuts_a_word(text: str, spans: Sequence[tuple[Any, ...]]) -> bool:
    ends = [at for span in spans for at in span[:2]]
    return any(at > len(text) or (0 < at < len(text) and _WORD.fullmatch(text[at - 1 : at + 1])) for at in ends)


def _sentence(words: object, labels: object, line: int) -> Sentence:
    items = _items(labels)
    if isinstance(words, str) and as_list(words) is None and as_list(labels) is not None:
        spans = [span for item in items if (span := _span(item))]
        if len(spans) == len(items):
            return _from_spans(words, sorted(set(spans)), line)
        if any(isinstance(item, dict | list) for item in items):
            raise InputError(f"A span on line {line} lacks its start, its end or its label.")
    tokens = [item if isinstance(item, str) and item.isspace() else cell_text(item) for item in _items(words)]
    if len(tokens) != len(items):
        raise InputError(f"Line {line} has {len(tokens)} tokens but {len(items)} tags. Each token needs one tag.")
    return tokens, [cell_text(item) for item in items]


def _from_spans(text: str, spans: list[tuple[int, int, str]], line: int) -> Sentence:
    tokens: list[str] = []
    tags: list[str] = []
    position = 0
    for start, end, kind in [*spans, (len(text), len(text), "")]:
        if not position <= start <= end <= len(text):
            raise InputError(f"On line {line}, the span {start} to {end} overlaps another or lies outside the text.")
        before, inside = _WORD.findall(text[position:start]), _WORD.findall(text[start:end])
        tokens += before + inside
        tags += [OUTSIDE] * len(before) + [f"{'I' if place else 'B'}-{kind}" for place in range(len(inside))]
        position = end
    return tokens, tags


def _in_iob2(sentences: list[Sentence], lines: np.ndarray, diagnostics: Diagnostics) -> list[list[str]]:
    known = {tag for _, tags in sentences for tag in tags}
    if known and all(tag.lstrip("-").isdecimal() for tag in known):
        raise InputError("The tags are numbers, which do not say where entities begin. Write their names, as B-PER.")
    bare = {tag for tag in known if tag != OUTSIDE and not has_prefix(tag)}
    if bare and ("" in bare or any(map(has_prefix, known - bare))) and (OUTSIDE in known or "" in bare):
        bad = [(line, tag) for (_, tags), line in zip(sentences, lines, strict=True) for tag in tags if tag in bare]
        where = at_lines([line for line, _ in bad], (tag for _, tag in bad))
        raise InputError(
            f"A tag is neither O nor a prefix and a type, as B-PER is, in the sentence that starts on {where}."
        )
    if bare - {"B", "I"} and OUTSIDE not in known:
        diagnostics.notes.append(
            f"There is no tag O, so each token is an entity of its own, as with {quoted(min(bare))}."
        )
        return [[f"B-{tag}" for tag in tags] for _, tags in sentences]
    converted = [to_iob2(tags) for _, tags in sentences]
    if changed := sum(new != old for new, (_, old) in zip(converted, sentences, strict=True)):
        diagnostics.notes.append(f"Rewrote the tags of {changed:,} of {len(sentences):,} sentences in the IOB2 scheme.")
    return converted
