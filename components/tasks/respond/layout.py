"""Recognise, read and check a table of prompts and responses, or of conversations."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed
from seqarena.components.core.layout import ROW_OPTIONS, Check, Confidence, Streaming
from seqarena.components.data.columns.profile import Column, ColumnProfile
from seqarena.components.data.columns.texts import single_text
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.hub.choice import detect_language
from seqarena.components.reading.layouts.conversations import (
    Columns,
    Turn,
    holds_messages,
    is_dialogue,
    messages_of,
    without_response,
)
from seqarena.components.reading.layouts.references import alternatives, read_references
from seqarena.components.reading.layouts.text import TextLayout
from seqarena.components.tasks.respond.schema import spoken

_LAST_RESORT = Confidence.FALLBACK - 1  # behind translations and summaries
_MOST_LABELS, _ROWS_FOR_A_LABEL = 200, 5
_PLAIN_WORDS = 0.93  # the share of letters and spaces in natural text, which code and records stay below


class RespondLayout(TextLayout):
    """`messages`, `text` and `target`, and `references` (a list of str, with `target` first).

    `target` is a row's last response. `messages` are the `Turn`s before it, as dicts, and `text` is their spoken text.
    """

    options = ROW_OPTIONS | {"target", "text_column", "text_pair_column"}
    streaming = Streaming()
    flattens_messages = False
    instance_keys = ({"text"}, {"messages"})

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        try:
            usual, columns = Columns.of(table, Roles()), Columns.of(table, options)
        except InputError:
            return Confidence.NONE
        if columns.prompt and holds_messages(table, columns.prompt):
            is_labelled = columns.response != usual.response or headers.called(table.columns, headers.LABEL[:1])
            return _LAST_RESORT if is_labelled else Confidence.CELLS + 1
        if not (columns.prompt and columns.response):
            return Confidence.NONE
        prompts, responses = profile[columns.prompt], profile[columns.response]
        if not is_dialogue(table, profile, columns):
            is_usual = (usual.prompt, usual.response) == (columns.prompt, columns.response)
            return _LAST_RESORT if is_usual and prompts.kind == "prose" and not columns.input else Confidence.NONE
        if columns.response != usual.response and responses.could_be_label:
            return Confidence.NONE
        has_label = not options.target and headers.called(table.columns, headers.LABEL[:1]) not in (None, *columns)
        is_a_pair = not (columns.input or columns.system or columns.history)
        if has_label or (is_a_pair and (_are_labels(prompts, responses) or _are_translations(prompts, responses))):
            return _LAST_RESORT
        return Confidence.NAMED_COLUMN + 1 if options.text_column else Confidence.HEADERS + 1

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        columns = _training_columns(table, profile, options)
        assert columns.prompt
        has_texts = columns.response and not holds_messages(table, columns.response)
        # A column of texts is read apart from the prompts, since it may list several responses to each.
        conversations = list((columns._replace(response=None) if has_texts else columns).conversations(table))
        if columns.response and has_texts:
            prompts, targets = conversations, alternatives(table, columns.response)
        else:
            prompts, targets = _last_responses(conversations, table, diagnostics)
        references = read_references(table, targets, columns, diagnostics)
        if columns.response and not (options.text_column and options.target):
            asked = " and ".join(f"'{name}'" for name in (columns.system, columns.history, *columns[:2]) if name)
            diagnostics.notes.append(
                f"Took the prompts from {asked} and the responses from '{columns.response}'; "
                "--text-column and --target change that."
            )
        cells = {
            "messages": [[turn._asdict() for turn in turns] for turns in prompts],
            "text": [spoken(messages_of(turns)) for turns in prompts],
            "target": [row[0] for row in references],
            "references": references,
        }
        roles = Roles(text_column=columns.prompt, text_pair_column=columns.input, target=columns.response)
        return Dataset.of(table, pd.DataFrame(cells, dtype=object).assign(line=table.lines), roles)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        prompt, response = dataset.roles.text_column, dataset.roles.target or "the response"
        checks = [Check.filled(prompt, "text"), Check.filled(response, "target")]
        if trains:
            checks += [Check.varied(prompt, "text"), Check.varied(response, "target")]
        return dataset.frame[["line", "text", "target"]], checks

    def from_records(self, records: list[Any], options: ReadOptions) -> list[object]:
        return list(map(_unanswered, records))

    def text_roles(self, profile: ColumnProfile, options: ReadOptions) -> Roles:
        prompt = None if options.text_column else headers.called(profile, (*headers.MESSAGES, *headers.PROMPT))
        return Roles(text_column=prompt or single_text(profile, options))

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        conversations = Columns.of(table, options)._replace(response=None).conversations(table)
        return [
            {"messages": [message._asdict() for message in messages_of(without_response(turns) or turns)]}
            for turns in conversations
        ]


def are_few_labels(prompts: int, responses: int) -> bool:
    """Whether so many different `prompts` have so few different `responses` that these are classes."""
    return 1 < responses <= min(prompts / _ROWS_FOR_A_LABEL, _MOST_LABELS)


def _are_labels(prompts: Column, responses: Column) -> bool:
    return are_few_labels(prompts.distinct, responses.distinct)


def _are_translations(*sides: Column) -> bool:
    """Whether both sides are natural text, and in different languages."""
    texts = [" ".join(side.sample) for side in sides]
    is_plain = all(sum(c.isalpha() or c == " " for c in text) >= _PLAIN_WORDS * len(text) for text in texts)
    is_prose = all(side.kind == "prose" for side in sides)
    return is_prose and is_plain and len({detect_language(side.sample) for side in sides}) > 1


def _training_columns(table: Table, profile: ColumnProfile, options: ReadOptions) -> Columns:
    """The columns as flags and headers settle them. A table's only two columns of text go by their order."""
    columns = Columns.of(table, options)
    if columns.prompt and holds_messages(table, columns.prompt):
        return columns
    free = [name for name in profile if name not in columns and not headers.is_called(name, headers.REFERENCES)]
    if columns.prompt and not columns.response and (only := headers.called(profile, headers.REFERENCES)):
        return columns._replace(response=only)
    if len(free) > (needed := [columns.prompt, columns.response].count(None)):
        free = [name for name in free if profile[name].kind == "prose"]
    if needed and len(free) != needed:
        raise InputError(
            f"Cannot tell which of {listed(table.columns)} is the prompt, and which is its response. Name them with "
            "--text-column and --target, or give a column of chat messages."
        )
    return columns._replace(prompt=columns.prompt or free.pop(0), response=columns.response or free.pop(0))


def _last_responses(
    conversations: Sequence[list[Turn]], table: Table, diagnostics: Diagnostics
) -> tuple[list[list[Turn]], list[list[str]]]:
    """Split each conversation into the last response that it teaches, and the messages before it."""
    ends = [max((i for i, turn in enumerate(turns) if turn.learnt), default=0) for turns in conversations]
    rows = list(zip(table.lines.tolist(), conversations, ends, strict=True))
    if silent := [line for line, _, end in rows if not end]:
        raise InputError(
            f"A conversation needs an assistant turn after a user's, and there is none on {at_lines(silent)}. "
            "Add the response, or leave the conversation out."
        )
    if unanswered := [line for line, turns, end in rows if end < len(turns) - 1]:
        diagnostics.notes.append(f"Left out the messages after the last response on {at_lines(unanswered)}.")
    return [turns[:end] for _, turns, end in rows], [[turns[end].content] for _, turns, end in rows]


def _unanswered(record: object) -> object:
    """A record without the response that it ends with, so that a training file can be predicted too."""
    match record:
        case {"messages": [*asked, {"role": "assistant"}], **others} if asked:
            return _unanswered({**others, "messages": asked})
    return record
