"""Read tagged sentences from lists of tokens, a token in each row, or text with character spans."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed, quoted
from seqarena.components.core.layout import ROW_OPTIONS, Check, Confidence, Streaming
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.tags import as_span, guess_tags, tag_items
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Format, Table, cell_text
from seqarena.components.data.values.lists import as_list
from seqarena.components.data.values.spellings import report_spellings, usual_spellings
from seqarena.components.data.values.tagging_schemes import OUTSIDE, has_prefix, to_iob2
from seqarena.components.reading.layouts.text import TextLayout

Sentence = tuple[list[str], list[str]]

# A character of a script without spaces, a run of other letters and digits, or any other mark.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\S")


class TagLayout(TextLayout):
    """`tokens` and `tags`: lists of str, a sentence in each row, with the tags in IOB2."""

    options = ROW_OPTIONS | {"target", "text_column"}
    formats = frozenset({Format.CONLL})
    streaming = Streaming(texts=lambda frame: frame["tokens"].str.join(" "), label_column="tags")
    text_columns = ("tokens",)
    sentence_headers = headers.SENTENCE
    instance_keys = ({"text"}, {"text", "text_pair"}, {"tokens"})

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        tags, target = guess_tags(table, profile), headers.lookup(options.target, table.columns)
        if tags and (target is None or target == tags or table.holds_lists(target)):
            return Confidence.CELLS
        return Confidence.NONE

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        target = (
            headers.resolve(options.target, table.columns, "--target") if options.target else guess_tags(table, profile)
        )
        target = target or headers.called(table.columns, headers.TAGS)
        if target is None:
            raise InputError(
                f"Found no column of tags among {listed(table.columns)}. Name it with --target, "
                "or write a token and its tag on each line with a blank line after each sentence."
            )
        words = _token_column(profile, options, target)
        if table.format is None and not (options.target and options.text_column):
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
            first = next(filter(None, labels), "")  # a text with no entities may have an empty cell
            if any(map(as_span, tag_items(first))):
                texts = table.cells[words].tolist()
                labels = _with_exclusive_ends(texts, [cell or [] for cell in labels], diagnostics)
                labels = _in_characters(texts, labels, lines, diagnostics)
            sentences = list(map(_sentence, table.cells[words], labels, lines))
        converted = _in_iob2(sentences, lines, diagnostics)
        frame = pd.DataFrame({"tokens": [tokens for tokens, _ in sentences], "tags": converted, "line": lines})
        roles = Roles(target=target, text_column=words)
        return replace(Dataset.of(table, frame, roles), rows=len(frame))

    def known_labels(self, dataset: Dataset) -> dict[str, list[str]]:
        return {"types": list(_entity_types(dataset))}

    def normalize_labels(self, dataset: Dataset, known: Mapping[str, Any], *, guessed: bool) -> Dataset:
        usual = usual_spellings(_entity_types(dataset), known.get("types", ()))
        report_spellings(usual, "entity types", Diagnostics(dataset.notes, dataset.warnings))
        if not (renamed := {f"{at}-{old}": f"{at}-{new}" for old, new in usual.items() if old != new for at in "BI"}):
            return dataset
        tags = [[renamed.get(tag, tag) for tag in row] for row in dataset.frame["tags"]]
        return replace(dataset, frame=dataset.frame.assign(tags=tags))

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        name, rule = dataset.roles.target or "tags", "must hold O, or an entity type with a prefix such as B-"
        checks = [Check(name, rule, "ExpectColumnValuesToMatchRegex", "tags", {"regex": r"^(?:O|[BI]-.+)$"})]
        if trains:
            checks.append(Check.varied(name, "tags", "must have at least two different tags"))
        return dataset.frame[["line", "tags"]].explode("tags"), checks

    def text_roles(self, profile: ColumnProfile, options: ReadOptions) -> Roles:
        if len(profile) == 1 and not options.text_column:
            return super().text_roles(profile, options)
        return Roles(text_column=_token_column(profile, options, headers.lookup(options.target, list(profile))))

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        return [
            str(cell) if (tokens := as_list(cell)) is None else {"tokens": [str(token) for token in tokens]}
            for cell in table.cells[options.text_column]
        ]


def _entity_types(dataset: Dataset) -> Counter[str]:
    return Counter(tag[2:] for row in dataset.frame["tags"] for tag in row if tag.startswith("B-"))


def _token_column(profile: ColumnProfile, given: Roles, target: str | None) -> str:
    if given.text_column:
        return headers.resolve(given.text_column, list(profile), "--text-column")
    free = [name for name in profile.of_kind("list", "prose", "word") if name != target]
    # Prodigy's tokens are objects; its spans point into the text.
    vocabulary = headers.TOKENS[::-1] if target and headers.key(target) == "spans" else headers.TOKENS
    if words := headers.called(free, vocabulary) or max(free, key=lambda name: profile[name].distinct, default=None):
        return words
    raise InputError(f"Found no column of tokens or text among {listed(list(profile))}. Name it with --text-column.")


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
    rows = [[span for item in tag_items(cell) if (span := as_span(item))] for cell in labels]
    ends = [
        (text, end) for text, spans in zip(texts, rows, strict=True) if isinstance(text, str) for _, end, _ in spans
    ]
    short, beyond = (sum(_cuts_a_word(text, [(0, end + more)]) for text, end in ends) for more in (0, 1))
    if short <= max(len(ends) / 2, 2) or beyond > len(ends) / 10:
        return labels
    diagnostics.notes.append("The spans end at their last character, not after it, and were read so.")
    return [
        [(start, end + 1, kind) for start, end, kind in spans] if len(spans) == len(tag_items(cell)) else cell
        for cell, spans in zip(labels, rows, strict=True)
    ]


def _in_characters(
    texts: list[object], labels: list[object], lines: np.ndarray, diagnostics: Diagnostics
) -> list[object]:
    """Convert UTF-16 offsets to characters where spans cut through words. A browser counts an emoji as two."""
    moved, cutting = [], []
    for place, (text, cell) in enumerate(zip(texts, labels, strict=True)):
        spans = [span for item in tag_items(cell) if (span := as_span(item))]
        if not isinstance(text, str) or not _cuts_a_word(text, spans):
            continue
        units = list(accumulate(1 + (character > "\uffff") for character in text))  # up to each character's end
        recounted = [(bisect_right(units, start), bisect_right(units, end), kind) for start, end, kind in spans]
        if _cuts_a_word(text, recounted) or max(end for _, end, _ in spans) > max(units, default=0):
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
    items = tag_items(labels)
    if isinstance(words, str) and as_list(words) is None and as_list(labels) is not None:
        spans = [span for item in items if (span := as_span(item))]
        if len(spans) == len(items):
            return _from_spans(words, sorted(set(spans)), line)
        if any(isinstance(item, dict | list) for item in items):
            raise InputError(f"A span on line {line} lacks its start, its end or its label.")
    tokens = [item if isinstance(item, str) and item.isspace() else cell_text(item) for item in tag_items(words)]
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
