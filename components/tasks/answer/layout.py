"""Recognise, read and check a table of questions, in which every answer is a span of its context."""

import re
from itertools import zip_longest

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed
from seqarena.components.core.layout import Check, Confidence, Layout
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Format, Table, cell_text, too_many
from seqarena.components.data.values.lists import as_list

Answer = tuple[str, int | None]
"""An answer's text, and its start offset if the file gives one."""


class AnswerLayout(Layout):
    """`question`, `context` and `title` (str), and the lists `answers` and `starts`, empty if there is no answer."""

    options = frozenset({"target", "text_column", "text_pair_column"})
    formats = frozenset({Format.SQUAD})
    text_columns = ("context",)  # a shared context inflates scores even with a new question
    instance_keys = ({"question", "context"},)

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        if all(headers.called(profile, names) for names in (headers.QUESTION, headers.CONTEXT, headers.ANSWER)):
            return Confidence.FALLBACK + 2  # three headers are more evidence than those of a pair of texts
        return Confidence.NONE

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        question, context = _question_columns(table.columns, options)
        target = _column(table.columns, options.target, "--target", headers.ANSWER, "answers")
        if len({question, context, target}) < 3:
            raise InputError("--text-column, --text-pair-column and --target must name different columns.")
        if table.format is None and not (options.text_column and options.text_pair_column and options.target):
            diagnostics.notes.append(
                f"Took questions from '{question}', contexts from '{context}' and answers from '{target}'; "
                "--text-column, --text-pair-column and --target change that."
            )
        offsets, title = (headers.called(table.columns, names) for names in (headers.ANSWER_START, headers.TITLE))
        passages = _contexts(table, context)
        stated = list(
            map(_answers, table.cells[target], table.cells[offsets] if offsets else [""] * len(table), passages)
        )
        spans = [[_find(answer, passage) for answer in row] for row, passage in zip(stated, passages, strict=True)]
        found = [[span for span in row if span] for row in spans]
        columns = {
            "question": table.text(question).tolist(),
            "context": passages,
            "answers": [[text for text, _ in row] for row in found],
            "starts": [[start for _, start in row] for row in found],
            "title": table.text(title).tolist() if title else [""] * len(table),
        }
        frame = pd.DataFrame(columns, dtype=object).assign(line=table.lines)
        _report(stated, spans, table.lines, diagnostics)
        # Drop a question if none of its answers was found, or it would look unanswerable.
        frame = frame[[bool(kept) or not row for row, kept in zip(stated, found, strict=True)]].reset_index(drop=True)
        roles = Roles(text_column=question, text_pair_column=context, target=target)
        return Dataset.of(table, frame, roles)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        roles, frame = dataset.roles, dataset.frame
        rows = zip(frame["context"], frame["answers"], frame["starts"], strict=True)
        placed = [all(map(context.startswith, answers, starts)) for context, answers, starts in rows]
        frame = frame[["line", "question", "context"]].assign(placed=placed, answers=frame["answers"].map(len))
        name = roles.target or "answers"
        checks = [
            Check.filled(roles.text_column or "question", "question"),
            Check.filled(roles.text_pair_column or "context", "context"),
            Check.holds(name, "placed", "must hold pieces of the context, at their offsets"),
        ]
        if trains:
            rule = "must have an answer in some row"
            checks.append(Check(name, rule, "ExpectColumnMaxToBeBetween", "answers", {"min_value": 1}))
        return frame, checks

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        question, context = _question_columns(table.columns, options)
        asked = zip(table.text(question), _contexts(table, context), strict=True)
        return [{"question": question, "context": context} for question, context in asked]


def _question_columns(columns: list[str], given: Roles) -> tuple[str, str]:
    """The columns of the questions and of their contexts."""
    return (
        _column(columns, given.text_column, "--text-column", headers.QUESTION, "questions"),
        _column(columns, given.text_pair_column, "--text-pair-column", headers.CONTEXT, "contexts"),
    )


def _contexts(table: Table, column: str) -> list[str]:
    """The contexts with their outer spaces kept, since answer offsets count them."""
    cells = zip(table.cells[column], table.phrases(column), strict=True)
    return [cell if isinstance(cell, str) else text for cell, text in cells]


def _column(columns: list[str], given: str | None, flag: str, names: headers.Vocabulary, noun: str) -> str:
    if column := headers.resolve(given, columns, flag) if given else headers.called(columns, names):
        return column
    raise InputError(f"Found no column of {noun} among {listed(columns)}. Name it with {flag}, or give SQuAD's JSON.")


def _answers(cell: object, offsets: object, context: str) -> list[Answer]:
    """Parse a text, a list of texts, SQuAD's list of objects or Hugging Face's object of lists, or their `repr`."""
    if isinstance(cell, str) and cell not in context:
        written = as_list(f"[{cell}]" if cell.startswith("{") else cell)
        cell = cell if written is None else written
    answers: list[Answer] = []
    for item, offset in zip_longest(_items(cell), as_list(offsets) or _items(offsets)):
        if isinstance(item, dict):
            answers += _answers(_items(item.get("text")), item.get("answer_start", item.get("start")), context)
        elif text := cell_text(item):
            start, indent = cell_text(offset), len(str(item)) - len(str(item).lstrip())
            answers.append((text, int(start) + indent if start.isdecimal() and len(start) < 10 else None))
    return answers


def _items(cell: object) -> list[object]:
    return list(cell) if isinstance(cell, list | np.ndarray) else [cell]


def _find(answer: Answer, context: str) -> tuple[str, int] | None:
    """The answer as the context spells it, and its offset nearest to the stated one. Whole words are preferred."""
    text, start = answer
    if start is not None and context.startswith(text, start):
        return text, start
    for pattern in (r"(?<!\w){}(?!\w)", "{}", "(?i){}"):
        if matches := list(re.finditer(pattern.format(re.escape(text)), context)):
            nearest = min(matches, key=lambda match: abs(match.start() - (start or 0)))
            return nearest[0], nearest.start()
    return None


def _report(
    stated: list[list[Answer]], spans: list[list[tuple[str, int] | None]], lines: np.ndarray, diagnostics: Diagnostics
) -> None:
    rows = zip(lines, stated, spans, strict=True)
    every = [(line, *answer, span) for line, row, found in rows for answer, span in zip(row, found, strict=True)]
    if missing := [(line, text) for line, text, _, span in every if span is None]:
        where = at_lines([line for line, _ in missing], (text for _, text in missing))
        problem = f"{counted(len(missing), 'answer')} that the context does not hold: {where}"
        if too_many(len(missing), len(every)):
            raise InputError(f"Found {problem}. An answer must be a piece of its context, word for word.")
        diagnostics.warnings.append(f"Set aside {problem}. So was each question that lost all its answers.")
    if moved := [line for line, _, start, span in every if span and start not in (None, span[1])]:
        diagnostics.warnings.append(
            f"Moved the offset of {counted(len(moved), 'answer')} to the nearest place of its text: {at_lines(moved)}."
        )
    if unplaced := sum(span is not None and start is None for _, _, start, span in every):
        diagnostics.notes.append(f"Placed {counted(unplaced, 'answer')} with no offset where the text first occurs.")
