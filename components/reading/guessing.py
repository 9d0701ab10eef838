"""Guess which task a file is for, when the user has not named one."""

from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time, start_column, time_headers
from seqarena.components.data.columns.texts import guess_text, label_candidates
from seqarena.components.data.files import formats
from seqarena.components.data.files.lines import is_running_prose
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.tasks.answer.layout import has_questions
from seqarena.components.tasks.rewrite.layout import guess_pairs
from seqarena.components.tasks.tag.layout import guess_tags


def guess_from_text(source: Path | None, table: Table | None, options: ReadOptions) -> str | None:
    """Guess the task of data with no series, labels or tags, if it is obvious. `table` is None if none was read."""
    if source and _is_corpus(source, options):
        return "generate"
    if table is None or table.task or len(table) == 0:
        return None
    if has_questions(table.columns):
        return "answer"
    return guess_pairs(table.in_python(), ColumnProfile(table), options)


def _is_corpus(source: Path, options: ReadOptions) -> bool:
    if options.target or options.text_column or options.delimiter:  # these options imply a table
        return False
    files = formats.folder_files(source) if source.is_dir() else [source]
    # Folders within a folder are likelier labels, and the reader has said what is wrong with them.
    if not all(file.is_file() and source in (file, file.parent) and formats.is_document(file) for file in files):
        return False
    content = formats.open_file(max(files, key=lambda file: file.stat().st_size), options, Diagnostics())
    return isinstance(content.data, str) and not content.is_json and is_running_prose(content.data)


def guess_task(table: Table, profile: ColumnProfile, options: ReadOptions) -> str:
    """Choose among the tasks that predict a column: `forecast`, `classify` or `tag`."""
    target = headers.lookup(options.target, table.columns) if options.target else None
    names_series = options.time or options.id or (options.covariates and guess_time(profile, []))
    if (options.aggregate and (options.time or guess_time(profile, []))) or (
        names_series and not _is_plainly_text(table, profile, options, target)
    ):
        return "forecast"
    if (tags := guess_tags(table, profile)) and (target is None or target == tags or table.holds_lists(target)):
        return "tag"
    numbers = [name for name in profile.of_kind("number") if not profile[name].is_bookkeeping]
    time = guess_time(profile, [target] if target else [])
    values = [name for name in numbers if name not in time and target in (None, name)]
    if named := options.text_column or options.text_pair_column:
        column = headers.lookup(named, table.columns)
        is_text = column is not None and (profile[column].could_be_text or profile[column].kind == "list")
        if is_text or not time or all(profile[name].could_be_label for name in values if name != column):
            return "classify"
    lists = [name for name, column in profile.items() if column.kind == "list" or column.holds_number_lists]
    if time_headers(profile) or headers.called(lists, headers.VALUE if start_column(profile) else headers.VALUE[1:]):
        return "forecast"
    if (text := guess_text(profile, [target, *time])) is not None:
        labels = [target] if target else label_candidates(profile, [text, *time])
        # Series come with names and remarks too. Those repeat, or stand beside values that no label could be.
        is_writing = headers.is_called(text, headers.TEXT[:1]) or profile[text].distinct > len(profile[text].sample) / 2
        measured = [name for name in values if not profile[name].could_be_label]
        is_labelled = any(name not in measured for name in labels) and not headers.called(values, headers.CLOSE)
        is_prose = profile[text].kind == "prose"
        if (is_labelled and (is_writing or not time)) or (is_prose and not (time and values)) or not (time or values):
            return "classify"
    if values or time or target in numbers or (options.target and target is None):
        return "forecast"
    if chats := [name for name in profile.of_kind("list") if any(map(_is_message, table.cells[name].iloc[0]))]:
        raise InputError(
            f"The column '{chats[0]}' holds chat messages, which no task reads. Save the user's text and the reply, "
            "or its label, in a column each."
        )
    raise InputError(
        f"Cannot tell what to predict from the columns {listed(table.columns)}. Series need a column of numbers, and "
        "texts a column of labels. Give --task and --target, or --delimiter if the columns are not split right."
    )


def _is_message(item: object) -> bool:
    return isinstance(item, dict) and ({"role", "content"} <= item.keys() or {"from", "value"} <= item.keys())


def _is_plainly_text(table: Table, profile: ColumnProfile, options: ReadOptions, target: str | None) -> bool:
    """Whether a table is text although --time or --id was given. Series with a column of remarks are not."""
    named = [name for names in (options.time, options.id) if names for name in (names, *names.split(","))]
    taken = [target, *(headers.lookup(name, table.columns) for name in named)]
    numbers = [name for name in profile.of_kind("number") if not profile[name].is_bookkeeping and name not in taken[1:]]
    values = [name for name in numbers if target in (None, name)]
    if not values and guess_tags(table, profile):
        return True
    if (text := guess_text(profile, taken)) is None or (profile[text].kind != "prose" and not options.text_column):
        return False
    if not values:
        return not headers.called(profile.of_kind("list"), headers.VALUE)
    is_writing = headers.is_called(text, headers.TEXT[:2]) or bool(options.text_column)
    return is_writing and all(
        profile[name].could_be_label and headers.is_called(name, headers.LABEL) for name in values
    )
