"""Inputs to predict. Unlike training data they need no target, and none may be dropped or merged."""

from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import refuse_second_text, single_text, text_columns
from seqarena.components.data.files import formats, records
from seqarena.components.data.files.annotations import plain_record
from seqarena.components.data.sources.parallel import parallel_files
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import PAIR_TASKS, REMEMBERED, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.lists import as_list
from seqarena.components.tasks.answer.layout import contexts, question_columns
from seqarena.components.tasks.rewrite.layout import source_column
from seqarena.components.tasks.tag.layout import token_column


def applicable(trained: Roles, given: Roles, columns: list[str]) -> Roles:
    """The roles that the user gave, and for the rest those of training whose columns are in this table."""

    def present(names: str | None) -> str | None:
        if names and (headers.lookup(names, columns) or all(headers.lookup(n, columns) for n in names.split(","))):
            # "column 2" is a place in a file with no header, and the places change when the target is left out.
            return None if names.startswith("column ") else names
        return None

    roles = {role: getattr(given, role) for role in Roles.model_fields}
    for role, names in trained.model_dump(exclude={*REMEMBERED}).items():
        # A covariate cannot be guessed again, so it stays required even if its column is absent.
        roles[role] = roles[role] or (names if role.endswith("_covariates") else present(names))
    return Roles(**roles).remembering(trained)


def ready_series(content: formats.Content) -> list[object] | None:
    """The records of a JSON file, if they are forecast instances already."""
    if not (content.is_json and isinstance(content.data, str)):
        return None
    found, _ = records.read_records(content.data)
    first = found[0] if found and isinstance(found[0], dict) else {}
    return found if isinstance(first.get("values"), list) and not headers.called(first, headers.START) else None


def read_texts(source: Path, task: str, trained: Roles, options: ReadOptions) -> list[object]:
    texts = _texts(source, task, trained, options, diagnostics := Diagnostics())
    diagnostics.tell()
    return texts


def _texts(source: Path, task: str, trained: Roles, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
    if parallel_files(source):
        if task not in PAIR_TASKS:
            raise InputError(f"SOURCE,TARGET is parallel text, which the task {task} does not read. Give one file.")
        return list(formats.read_table(source, options, task, diagnostics).text("source"))
    if source.is_dir():
        texts: list[object] = []
        for file in formats.folder_files(source):
            is_document = formats.is_document(file)
            texts += (
                [formats.read_document(file, options, diagnostics)]
                if is_document
                else _texts(file, task, trained, options, diagnostics)
            )
        return texts
    content = formats.open_file(source, options, diagnostics)
    expected = [name for name in (trained.text_column, trained.text_pair_column, trained.target) if name]
    if isinstance(content.data, str):
        if content.is_json:
            found, lines = records.read_records(content.data)
            found = list(map(plain_record, found))
            if not all(isinstance(record, dict) for record in found) or all(is_instance(r, task) for r in found):
                return found
            return table_texts(records.records_table(found, lines), task, trained, options)
        if is_plain_text(content, task, expected, options):
            return list(content.data.removesuffix("\n").split("\n"))
    return table_texts(formats.as_table(content, options, task, diagnostics, expected), task, trained, options)


def table_texts(table: Table, task: str, trained: Roles, given: Roles) -> list[object]:
    """One instance for each row."""
    if len(table) == 0:
        return []
    roles = Roles() if table.task else applicable(trained, given, table.columns)
    if task == "answer":
        question, context = question_columns(table.columns, roles)
        asked = zip(table.text(question), contexts(table, context), strict=True)
        return [{"question": question, "context": context} for question, context in asked]
    text, pair = input_columns(table, task, roles)
    _say_if_guessed(text, roles, table)
    if task not in ("classify", "tag"):
        return list(table.phrases(text))
    if task == "tag":
        lists = map(as_list, table.cells[text])
        return [
            str(cell) if tokens is None else {"tokens": [str(token) for token in tokens]}
            for cell, tokens in zip(table.cells[text], lists, strict=True)
        ]
    if trained.text_pair_column and pair is None:
        raise InputError(
            f"The model reads pairs of texts, and there is no column '{trained.text_pair_column}'. "
            "Name the second text with --text-pair-column."
        )
    refuse_second_text(trained, given, table.columns)
    if pair is None:
        return list(table.text(text))
    return [{"text": a, "text_pair": b} for a, b in zip(table.text(text), table.text(pair), strict=True)]


def input_columns(table: Table, task: str, roles: Roles) -> tuple[str, str | None]:
    """The column of the text, and that of its pair if there is one."""
    profile = ColumnProfile(table)
    if task not in ("classify", "tag"):
        return source_column(task, profile, roles) if task in PAIR_TASKS else single_text(profile, roles), None
    if len(table.columns) == 1 and not roles.text_column:
        return table.columns[0], None
    target = headers.lookup(roles.target, table.columns) if roles.target else None
    return (token_column(profile, roles, target), None) if task == "tag" else text_columns(profile, roles, target)


def _say_if_guessed(column: str, roles: Roles, table: Table) -> None:
    if not roles.text_column and table.task is None and len(table.columns) > 1:
        Diagnostics([f"Took the text from '{column}'; --text-column changes that."]).tell()


def is_instance(record: dict[str, object], task: str) -> bool:
    if task in ("classify", "tag"):
        return record.keys() in ({"text"}, {"text", "text_pair"}, {"tokens"})
    return record.keys() == ({"question", "context"} if task == "answer" else {"text"})


def is_plain_text(content: formats.Content, task: str, expected: list[str], options: ReadOptions) -> bool:
    if task == "answer" or options.text_column or formats.has_columns(content, options, expected[:1]):
        return False
    return not formats.is_conll(content, None if task == "tag" else task)
