"""Read a table's rows as conversations: OpenAI's and ShareGPT's messages, or columns of prompts and responses."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.chat import Message, Role, transcript
from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed, quoted
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text, checked_text
from seqarena.components.data.values.lists import as_list

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model"), "assistant"),
}
_KEYS = (("role", "content"), ("from", "value"))
_ROWS_TO_RECOGNISE = 20
_RESPONSE = "response"


class Turn(NamedTuple):
    """A message of a training file."""

    role: Role
    content: str
    learnt: bool
    """Whether it is a response to learn: the assistant's, after a user's, and not given OpenAI's `weight` of 0."""


class Columns(NamedTuple):
    """Where a table keeps the parts of its conversations. Any but the `prompt` may be absent."""

    prompt: str | None
    """Holds a text, or messages."""
    input: str | None = None
    """Alpaca's input, which follows the instruction in the user's message."""
    response: str | None = None
    system: str | None = None
    history: str | None = None
    """Holds pairs of an earlier prompt and its response."""

    @classmethod
    def of(cls, table: Table, given: Roles) -> "Columns":
        """The columns that the user named, and then those with messages or with a usual name."""
        free = table.columns

        def take(name: str | None, flag: str = "", vocabulary: headers.Vocabulary = ()) -> str | None:
            column = headers.resolve(name, table.columns, flag) if name else headers.called(free, vocabulary)
            if column and column not in free:
                raise InputError("--text-column, --text-pair-column and --target must name different columns.")
            if column:
                free.remove(column)
            return column

        prompt, response = take(given.text_column, "--text-column"), take(given.target, "--target")
        further = take(given.text_pair_column, "--text-pair-column")
        chats = [name for name in free if holds_messages(table, name)]
        prompt = prompt or take(headers.called(chats, (*headers.MESSAGES, *headers.PROMPT)) or next(iter(chats), None))
        if prompt and holds_messages(table, prompt):
            # Such messages hold their own responses, unless they are called a prompt.
            if headers.is_called(prompt, headers.PROMPT):
                response = response or take(None, vocabulary=headers.RESPONSE)
            return cls(prompt, further, response, take(None, vocabulary=headers.SYSTEM))
        prompt = prompt or take(None, vocabulary=headers.PROMPT)
        response = response or take(None, vocabulary=headers.RESPONSE)
        further = further or take(None, vocabulary=headers.PROMPT_INPUT)
        history = take(None, vocabulary=headers.HISTORY)
        return cls(prompt, further, response, take(None, vocabulary=headers.SYSTEM), history)

    def conversations(self, table: Table) -> Iterator[list[Turn]]:
        """Each row's messages, ending with its response if it has one. A message that cannot be read is refused."""
        assert self.prompt
        blank = [""] * len(table)
        systems, inputs = (table.phrases(name) if name else blank for name in (self.system, self.input))
        prompts, responses = (_cells(table, name) if name else blank for name in (self.prompt, self.response))
        histories = table.cells[self.history] if self.history else blank
        rows = zip(table.lines, systems, histories, prompts, inputs, responses, strict=True)
        for line, system, history, prompt, further, response in rows:
            try:
                turns = [*(_turns(system, "system") if system else ()), *_history(history), *_turns(prompt, "user")]
                if further and turns:
                    turns[-1] = turns[-1]._replace(content=f"{turns[-1].content}\n\n{further}".strip())
                turns += _turns(response, "assistant") if self.response else []
            except ValueError as error:
                raise InputError(f"The conversation on line {line} {error}.") from None
            asked = next((i for i, turn in enumerate(turns) if turn.role == "user"), len(turns))
            yield [turn._replace(learnt=turn.learnt and i > asked) for i, turn in enumerate(turns)]


def holds_messages(table: Table, column: str) -> bool:
    """Whether the cells are lists of chat messages, or such lists written as text."""
    return any(map(are_messages, map(_as_list, table.cells[column].head(_ROWS_TO_RECOGNISE))))


def are_messages(items: object) -> bool:
    return isinstance(items, list) and any(
        isinstance(item, Mapping) and any(item.keys() >= {*keys} for keys in _KEYS) for item in items
    )


def messages_of(turns: Sequence[Turn]) -> list[Message]:
    return [Message(turn.role, turn.content) for turn in turns]


def without_response(turns: Sequence[Turn]) -> list[Turn]:
    """The messages up to the user's last one, which are what a model is asked."""
    return list(turns[: max((i + 1 for i, turn in enumerate(turns) if turn.role == "user"), default=0)])


def as_texts(table: Table, diagnostics: Diagnostics) -> Table:
    """The table for a task that reads plain texts: a column of messages becomes their prompt, beside its response."""
    chats = [name for name in table.columns if holds_messages(table, name)]
    if not chats or headers.called(table.columns, headers.TEXT[:1]):
        return table
    prompts, responses = [], []
    for turns in Columns(chats[0]).conversations(table):
        asked = without_response(turns)
        prompts.append(transcript(messages_of([turn for turn in asked if turn.role != "system"])))
        responses.append(next((turn.content for turn in turns[len(asked) :] if turn.role == "assistant"), ""))
    note = f"Read '{chats[0]}' as the text up to the user's last message, without system messages"
    made = {chats[0]: pd.Series(prompts, dtype=object)}
    if any(responses) and _RESPONSE not in table.columns:
        made[_RESPONSE] = pd.Series(responses, dtype=object)
        note += f", and the assistant's reply to it as '{_RESPONSE}'"
    diagnostics.include(Diagnostics([f"{note}."]))
    return replace(table, cells=table.cells.assign(**made))


def is_dialogue(table: Table, profile: ColumnProfile, columns: Columns) -> bool:
    """Whether the cells or the headers say that these are prompts and responses, and not just any two texts."""
    if columns.prompt and holds_messages(table, columns.prompt):
        return True
    if not (columns.prompt and columns.response) or profile[columns.prompt].kind not in ("prose", "word"):
        return False
    is_sure = headers.is_called(columns.prompt, headers.PROMPT[:1])
    return is_sure or headers.is_called(columns.response, headers.RESPONSE[:1])


def _cells(table: Table, column: str) -> Sequence[object]:
    """Lists of messages, or else texts. Among lists, a cell that is none stays as it is, to be refused."""
    if not holds_messages(table, column):
        return table.phrases(column)
    return [[cell] if (items := _as_list(cell)) is None else items for cell in table.cells[column]]


def _as_list(cell: object) -> list[object] | None:
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):  # JSON has `null`, which Python's own syntax lacks
            return list(json.loads(cell))
    return list(cell) if isinstance(cell, np.ndarray) else as_list(cell)


def _history(cell: object) -> list[Turn]:
    if are_messages(items := _as_list(cell)):
        return _turns(items, "user")
    if items is None and not cell_text(cell):
        return []
    pairs = [_as_list(item) or [] for item in ([cell] if items is None else items)]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("has a history that is neither messages nor pairs of a prompt and a response")
    roles: tuple[Role, ...] = ("user", "assistant")
    return [
        turn for pair in pairs for text, role in zip(pair, roles, strict=True) for turn in _turns(cell_text(text), role)
    ]


def _turns(cell: object, role: Role) -> list[Turn]:
    """A list of messages, or the text of one message with this `role`."""
    if isinstance(cell, list):
        return list(map(_turn, cell))
    return [Turn(role, str(cell), learnt=role == "assistant")]


def _turn(message: object) -> Turn:
    if not isinstance(message, Mapping) or not (keys := [pair for pair in _KEYS if message.get(pair[0])]):
        raise ValueError(f"has {quoted(message)} in place of a message with a 'role' and its 'content'")
    speaker, text = keys[0]
    if (role := _ROLES.get(str(message[speaker]).strip().casefold())) is None:
        known = listed(dict.fromkeys(_ROLES.values()))
        raise ValueError(f"has the unknown role {quoted(message[speaker])}. The roles are {known}")
    if _as_list(message.get("tool_calls")) or message.get("function_call"):
        raise ValueError("calls a tool, and only text can be learnt")
    content = _content(message.get(text))
    if role == "assistant":
        return Turn(role, content.strip(), learnt=message.get("weight") != 0)
    return Turn(role, content, learnt=False)


def _content(content: object) -> str:
    """A message's text, which OpenAI's form may give in parts."""
    if isinstance(content, str):
        return checked_text(content)
    if not isinstance(content, list | np.ndarray):
        return cell_text(content)
    if not all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("has a part of a message that is not text")
    return checked_text("".join(part["text"] for part in content))
