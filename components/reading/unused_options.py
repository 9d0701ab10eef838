"""Refuse an option that can do nothing, because of the task or because of the files' formats."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.files.sources import formats_in
from seqarena.components.data.tables.dataset import ReadOptions, Roles, SplitOptions
from seqarena.components.data.tables.table import Format

OptionsT = TypeVar("OptionsT", bound=ReadOptions)

_OF_TASKS = {*Roles.model_fields, *SplitOptions.model_fields, "decimal"} - {"test_size"}
"""The options that a task uses only if its layout lists them."""
# For each option that several tasks use: what it is for, and what else the user may have meant.
_SHARED = {
    "text_column": ("text", ", or if these are texts, give their --task"),
    "text_pair_column": ("tasks that read two texts", ", or give another --task"),
    "target": ("a column to predict", ", or use --text-column"),
    "group": ("splitting rows of text", ", or if these are texts, give their --task"),
    "min_precision": ("tasks that choose one label", ""),
    "missing": ("values, labels and scores", ""),
}
_TABLES = {Format.DELIMITED, Format.WORKBOOK, Format.PARQUET, Format.JSON, Format.FRAME}
# For each option: the formats that use it, and what it is for.
_BY_FORMAT: dict[str, tuple[Collection[Format], str]] = {
    "encoding": (set(Format) - {Format.WORKBOOK, Format.PARQUET, Format.FRAME}, "text files"),
    "delimiter": ({Format.DELIMITED}, Format.DELIMITED),
    "sheet": ({Format.WORKBOOK}, "workbooks"),
    **dict.fromkeys(
        ("text_column", "text_pair_column", "target", "time", "id", "group"), (_TABLES, "tables with columns")
    ),
}


def refuse_unused(
    options: ReadOptions, task: str, sources: Iterable[Path | Format] = (), *, predicting: bool = False
) -> None:
    """Raise `InputError` for an option that `task` does not use, or that none of the `sources`, if any, does."""
    for option, reason in _unused(options, task, sources, predicting).items():
        raise InputError(f"--{option.replace('_', '-')} is for {reason}.")


def without_unused(options: OptionsT, task: str, sources: Iterable[Path], *, predicting: bool = False) -> OptionsT:
    """Reset the options that `task` or `sources` cannot use. For options given for other data, or stored with a run."""
    fields = type(options).model_fields
    return options.model_copy(update={key: fields[key].default for key in _unused(options, task, sources, predicting)})


def _unused(options: ReadOptions, task: str, sources: Iterable[Path | Format], predicting: bool) -> dict[str, str]:
    """Map each unused option to the reason. A default value counts as not given, since stored files spell it out."""
    layout, reasons = catalog.layout(task), {}
    given, formats = options.model_dump(exclude_defaults=True), set[Format]()
    for source in sources if given.keys() & _BY_FORMAT else ():
        formats |= {source} if isinstance(source, Format) else formats_in(source, options, layout.formats, predicting)
    for option, value in given.items():
        if option in _OF_TASKS and option not in layout.options:
            purpose, hint = _SHARED.get(option) or _purpose(option)
            reasons[option] = f"{purpose}, and the task is {task}. Leave it out{hint}"
        elif option in ("missing", "label_separator", "decimal") and predicting and layout.by_row:
            reasons[option] = "labels, which predict does not read. Leave it out"
        elif option in ("group", "time") and predicting and layout.has_row_columns:
            reasons[option] = "splitting, which predict does not do. Leave it out"
        elif option == "date_format" and layout.has_row_columns and not options.time:
            reasons[option] = "the column of --time, and none was named. Leave it out"
        elif option == "weight" and predicting:
            reasons[option] = "metrics, which predict does not compute. Leave it out"
        elif formats and option in _BY_FORMAT and not any(_reads(one, option, value) for one in formats):
            reasons[option] = f"{_BY_FORMAT[option][1]}, and the data is {' and '.join(sorted(formats))}. Leave it out"
    return reasons


def _purpose(option: str) -> tuple[str, str]:
    """What the first task that uses `option` does, and the hint to choose it."""
    task = next(task for task in catalog.TASKS if option in catalog.layout(task).options)
    layout = catalog.layout(task)
    return layout.purpose, f", or if these are {layout.subject}, give --task {task}"


def _reads(format: Format, option: str, value: Any) -> bool:
    if format is Format.CONLL and option in ("text_column", "target"):
        return bool(value.removeprefix("column ").isdecimal())  # its columns have numbers and no names
    return format in _BY_FORMAT[option][0]
