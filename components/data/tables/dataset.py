"""The reader's options (`Roles`, `ReadOptions`, `SplitOptions`) and its result (`Dataset`)."""

from __future__ import annotations

import re
import zoneinfo
from calendar import month_name
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self, cast

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import listed
from seqarena.components.base.settings import Settings
from seqarena.components.data.tables import headers

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.data.tables.table import Table

Transform = Literal[
    "none",
    "log",
    "diff",
    "log_return",
    "seasonal_diff",
    "log_seasonal_diff",
    "diff_seasonal_diff",
    "log_diff_seasonal_diff",
]
TransformName = Literal["auto", Transform]

CovariateKind = Literal["known", "past", "static"]

DATE_FORMATS = ("dmy", "mdy", "ymd", "excel", "epoch", "steps", "iso-weeks", "us-weeks", "calendar-months")
_IN_PERIODS = re.compile(r"[1-9][0-9]?-periods")
_FILE_SPECIFIC = re.compile(r".*%.*|excel|epoch|steps")
"""The date formats that describe how one file is written, and so are not carried over to later files."""

_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}

NO_FREQUENCY = "none"
"""The `frequency` under which rows are consecutive steps, whatever their times."""

REMEMBERED = (
    "missing",
    "label_separator",
    "frequency",
    "aggregate",
    "fill",
    "fiscal_start",
    "fiscal_label",
    "date_format",
    "timezone",
)
"""The fields of `Roles` that name no column."""

FILE_OPTIONS = ("encoding", "delimiter", "decimal", "sheet", "date_format")
"""The fields of `ReadOptions` that say only how a file is written, so two files of the same data may differ in them."""


def _column_names(names: object) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, str):
        names = names.split(",")
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError("give the names of columns, as a list of strings or joined by commas")
    return tuple(dict.fromkeys(name.strip() for name in names if name.strip()))


_Columns = Annotated[tuple[str, ...] | None, BeforeValidator(_column_names)]


def _are_in(names: str | None, columns: Sequence[str]) -> bool:
    # "column 2" is a place in a file with no header, and the places change when the target is left out.
    if not names or names.startswith("column "):
        return False
    return not headers.lookup_all(names, columns)[1]


class AbsentCovariatesError(InputError):
    """A table lacks the covariates `names` of the model that it is read for."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


class Roles(Settings):
    """The role of each of the user's columns, and what their values mean. None means not given, or not used.

    They are stored with a model, and applied to every file that it reads later.
    """

    target: str | None = Field(None, description="The column to predict: values, labels, tags or texts.")
    time: str | None = Field(
        None, description="The column of dates, times or step numbers. The latest rows of text are held out."
    )
    id: str | None = Field(
        None, description="The column that tells series or rows of text apart, or several, joined by commas."
    )
    group: str | None = Field(None, description="A column, such as the customer, whose rows stay in one part.")
    text_column: str | None = Field(
        None, description="The column of text, tokens or questions; subject,body reads two as one text."
    )
    text_pair_column: str | None = Field(None, description="The second text of a pair, or a question's context.")
    known_covariates: _Columns = Field(
        None, description="Columns whose future is known, such as prices or holidays, joined by commas."
    )
    past_covariates: _Columns = Field(
        None, description="Columns that are known only up to the time of a forecast, joined by commas."
    )
    static_covariates: _Columns = Field(
        None, description="Columns with one value for each series, such as its region, joined by commas."
    )
    channels: _Columns = Field(
        None, description="The columns with the values of labelled or scored sequences, joined by commas."
    )
    weight: str | None = Field(None, description="The column with each series' weight in the metrics.")
    missing: tuple[str, ...] | None = Field(
        None, description="Values that mean no value in the target or label, such as -9999; 'none' keeps them all."
    )
    label_separator: str | None = Field(
        None, description="What joins several labels in a cell: one character, 'tab' or 'space'."
    )
    frequency: str | None = Field(
        None, description="The step of the series, as a pandas alias such as D, h or MS; 'none' takes rows as steps."
    )
    aggregate: Literal["sum", "mean", "last", "count"] | None = Field(
        None, description="Makes series of a log of events: the sum, mean, last or count in each step."
    )
    fill: Literal["zero", "missing"] | None = Field(None, description="What a time with no row means: zero or missing.")
    fiscal_start: int | None = Field(
        None, ge=1, le=12, description="The first month of the file's years, as 4 or April."
    )
    fiscal_label: Literal["start", "end"] | None = Field(
        None, description="Whether a fiscal year is named for the calendar year of its start or of its end."
    )
    date_format: str | None = Field(
        None,
        description="How times are written: a pattern such as %d/%m/%Y, or dmy, mdy, ymd, excel, epoch, steps, "
        "iso-weeks, us-weeks, 13-periods or calendar-months.",
    )
    timezone: str | None = Field(
        None, description="The zone of times that have no UTC offset, such as Europe/Berlin, for its clock changes."
    )

    @field_validator("id", "group", "text_column", "text_pair_column", mode="before")
    @classmethod
    def _may_be_a_list(cls, names: object) -> object:
        is_list = isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names)
        return ",".join(cast(Sequence[str], names)) if is_list else names

    @field_validator("missing", mode="before")
    @classmethod
    def _is_a_list_of_values(cls, values: object) -> object:
        """Parse the values as strings, since YAML and Python may give numbers. `none` becomes the empty tuple."""
        if values is None:
            return None
        given = values if isinstance(values, list | tuple) else str(values).split(",")
        texts = tuple(dict.fromkeys(str(value).strip() for value in given))
        if "" in texts:
            raise ValueError("give values joined by commas, such as -9999,-1, or 'none'")
        return () if texts == ("none",) else texts

    @field_validator("label_separator")
    @classmethod
    def _is_a_label_separator(cls, name: str | None) -> str | None:
        if name is None:
            return None
        character = _SPELT_OUT.get(name, name.strip() or name)
        if len(character) != 1:
            raise ValueError("give one character, 'tab' or 'space'")
        return character

    @field_validator("fiscal_start", mode="before")
    @classmethod
    def _is_a_month(cls, month: object) -> object:
        if not isinstance(month, str) or (name := month.strip().lower()).isdigit():
            return month
        found = [number for number, own in enumerate(month_name) if own.lower().startswith(name)]
        if len(name) < 3 or not found:
            raise ValueError("give a month, by its English name or its number")
        return found[0]

    @field_validator("date_format")
    @classmethod
    def _is_a_date_format(cls, pattern: str | None) -> str | None:
        if pattern and "%" not in pattern and pattern not in DATE_FORMATS and not _IN_PERIODS.fullmatch(pattern):
            raise ValueError(f"give a pattern such as %d/%m/%Y, or one of {', '.join(DATE_FORMATS)}, 13-periods")
        return pattern or None

    @field_validator("frequency")
    @classmethod
    def _is_a_frequency(cls, frequency: str | None) -> str | None:
        if frequency in (None, NO_FREQUENCY):
            return frequency
        # Imported here, because NumPy would slow every command's start.
        from seqarena.components.data.calendars.calendar import checked_frequency

        return checked_frequency(frequency)

    @field_validator("timezone")
    @classmethod
    def _is_a_time_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in (zones := zoneinfo.available_timezones()):
            hint = suggest(name, zones)
            raise ValueError(f"give a zone such as Europe/Berlin{f'. {hint}' if hint.endswith('?') else ''}")
        return name

    def remembering(self, other: Roles) -> Self:
        """These roles, with `other`'s value for each of the `REMEMBERED` options that they leave unset."""
        return self.model_copy(update={key: getattr(other, key) for key in REMEMBERED if getattr(self, key) is None})

    def without_covariates(self, names: Sequence[str]) -> Self:
        """These roles, less the covariates `names`."""
        kinds = {f"{kind}_covariates" for _, kind in self.covariates}
        return self.model_copy(update={key: tuple(n for n in getattr(self, key) if n not in names) for key in kinds})

    @property
    def covariates(self) -> list[tuple[str, CovariateKind]]:
        """Each covariate's name and kind."""
        kinds: tuple[CovariateKind, ...] = ("known", "past", "static")
        return [(name, kind) for kind in kinds for name in getattr(self, f"{kind}_covariates") or ()]


class ReadOptions(Roles):
    """Everything that settles how a file is read. What is left out is inferred, and the guess is printed."""

    encoding: str | None = Field(None, description="The encoding of a text file, such as utf-8, cp1252 or gbk.")
    delimiter: str | None = Field(None, description="What separates fields: one character, 'tab' or 'space'.")
    decimal: str | None = Field(None, description="The decimal mark, '.' or ','.")
    sheet: str | None = Field(None, description="The sheet of a workbook, by name or by number from 1.")

    _from_model: frozenset[str] = PrivateAttr(frozenset())

    def under(self, trained: Roles, columns: Sequence[str]) -> Self:
        """These options, with a model's `trained` roles wherever the user gave none and the table has the column."""
        # A covariate cannot be guessed again, so it is required.
        if absent := [name for name, _ in trained.covariates if headers.lookup(name, columns) is None]:
            raise AbsentCovariatesError(
                f"The model was trained with covariates that the data has no column for: {listed(absent)}.", absent
            )
        if self.weight and headers.lookup(self.weight, [trained.weight or ""]) is None:
            raise InputError("A model keeps the weights that it was trained with. For others, run again with --weight.")
        roles = trained.model_dump(exclude={*REMEMBERED})
        usable = {role: names for role, names in roles.items() if isinstance(names, tuple) or _are_in(names, columns)}
        options = self.model_copy(update={role: names for role, names in usable.items() if not getattr(self, role)})
        options = options.remembering(trained)
        if options.date_format and _FILE_SPECIFIC.fullmatch(options.date_format):
            options = options.model_copy(update={"date_format": self.date_format})
        options._from_model = frozenset(key for key in (*REMEMBERED, *usable) if not self.is_given(key))
        return options

    def is_given(self, key: str) -> bool:
        """Whether the user set the option. One that comes from the model may not apply to a later file."""
        return getattr(self, key) is not None and key not in self._from_model

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError("there is no such encoding; try utf-8, cp1252 or gbk") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, name: str | None) -> str | None:
        if name is None:
            return None
        character = _SPELT_OUT.get(name, name)
        if len(character) != 1 or character in '"\r\n':
            raise ValueError("give one character, 'tab' or 'space'")
        return character

    @field_validator("decimal")
    @classmethod
    def _is_a_decimal_mark(cls, mark: str | None) -> str | None:
        if mark not in (None, ".", ","):
            raise ValueError("give '.' or ','")
        return mark


class SplitOptions(Settings):
    """How the rows become a learning problem."""

    horizon: int | None = Field(None, ge=1, description="How many steps to forecast (one season).")
    season: int | None = Field(None, ge=1, description="The steps in one season; 1 for none.")
    transform: TransformName = Field("auto", description="Overrides the stationarity tests.")
    test_size: float | None = Field(
        None, ge=0, description="A fraction, or a count of rows or of steps in each series; 0 keeps no test part."
    )
    min_precision: float | None = Field(
        None, gt=0, le=1, description="A classifier gives no label below the confidence that reaches this precision."
    )
    confirm_known: _Columns = Field(
        None, description="Known covariates that really are known in advance, although they all but equal the target."
    )
    holidays: str | None = Field(
        None, description="A country, as US, or a part of one, as US-CA, whose public holidays become a covariate."
    )

    @field_validator("holidays", mode="before")
    @classmethod
    def _is_no_boolean(cls, country: object) -> object:
        if isinstance(country, bool):
            raise ValueError("give a country's code, such as US. In YAML, put Norway's in quotes: 'NO'")
        return country

    hierarchy: str | tuple[tuple[str, str], ...] | None = Field(
        None,
        description="Levels that must add up, nested by / and crossed by a comma, as in region/store,category/item; "
        "or a file of pairs of a series and a series under it.",
    )

    @field_validator("hierarchy", mode="before")
    @classmethod
    def _names_levels(cls, given: object) -> object:
        if (
            isinstance(given, list | tuple)
            and given
            and all(isinstance(p, list | tuple) and len(p) == 2 for p in given)
        ):
            return tuple((str(upper), str(lower)) for upper, lower in given)
        if isinstance(given, str) and (Path(given).is_absolute() or all(map(str.strip, re.split("[/,]", given)))):
            return given
        if given is not None:
            raise ValueError("give columns, such as region/store,category/item, or a file, or a list of pairs")
        return None

    @property
    def hierarchy_file(self) -> str | None:
        """The file of pairs. An experiment makes its path absolute, which tells it from a formula."""
        return self.hierarchy if isinstance(self.hierarchy, str) and Path(self.hierarchy).is_absolute() else None

    @property
    def hierarchy_columns(self) -> list[list[str]]:
        """Each chain of nested columns, if the hierarchy is a formula."""
        if not isinstance(self.hierarchy, str) or self.hierarchy_file:
            return []
        return [[name.strip() for name in chain.split("/")] for chain in self.hierarchy.split(",")]

    @field_validator("test_size")
    @classmethod
    def _is_a_fraction_or_a_count(cls, size: float | None) -> float | None:
        if size is not None and size > 1 and size != int(size):
            raise ValueError("give a fraction below 1 or a whole number")
        return size


@dataclass(frozen=True)
class Dataset:
    """A user's file as the canonical table of its task.

    Every table has `line`, the row's 1-based place in the file, for messages. The task's `Layout` lists the others.
    """

    task: str
    frame: pd.DataFrame
    roles: Roles
    """The columns that were used, given or guessed."""
    columns: list[str]
    """The file's own headers."""
    rows: int
    """The file's data rows, those with a missing value too, or its sentences if each row is a token."""
    frequency: str | None = None
    """The series' step and any opening times, as `calendars.calendar` defines it; None for steps and text."""
    notes: list[str] = field(default_factory=list)
    """Each guess that the reader made, as a sentence."""
    warnings: list[str] = field(default_factory=list)
    future: pd.DataFrame | None = None
    """The rows after the file's last time with a value. They are not in `frame`."""
    own_frequencies: dict[str, str] = field(default_factory=dict)
    """The frequency of each series whose own differs from `frequency`."""
    id_parts: dict[str, list[str]] = field(default_factory=dict)
    """The values of the id columns, for each series whose id is not just those joined by slashes."""

    @classmethod
    def of(cls, table: Table, frame: pd.DataFrame, roles: Roles) -> Self:
        """What a layout made of `table`. The reader adds the task's name, the notes and the warnings."""
        return cls("", frame, roles, table.columns, len(table))
