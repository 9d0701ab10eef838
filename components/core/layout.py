"""The `Layout` interface: how a task recognises a user's table, reads it, checks it and finds inputs in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, Any, ClassVar

from seqarena.components.data.tables.dataset import Roles

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.data.columns.profile import ColumnProfile
    from seqarena.components.data.files.file import DataFile
    from seqarena.components.data.tables.dataset import Dataset, ReadOptions
    from seqarena.components.data.tables.headers import Vocabulary
    from seqarena.components.data.tables.table import Diagnostics, Format, Table

ROW_ID, GROUP, TIME = "row_id", "group", "time"
"""The columns that the reader adds to the table of a layout that `has_row_columns`, if the user names them."""
ROW_OPTIONS = frozenset({"id", "group", "time", "date_format"})

_MOSTLY_FILLED = 0.9  # below this the wrong column was probably chosen; above it, empty rows are set aside


class Confidence(IntEnum):
    """How sure a task is that a table is its own. The gaps let a task rank itself just above or below another."""

    NONE = 0
    FALLBACK = 10
    """The table suits the task, which takes it only if the surest one refuses it or fits it poorly."""
    POSSIBLE = 20
    LIKELY = 30
    HEADERS = 40
    """The headers are arranged as they are only for this task."""
    NAMED_COLUMN = 50
    """The user named a column that holds this task's input."""
    CELLS = 60
    """The cells have a form that only this task reads."""
    OPTIONS = 70
    """The user gave options that only this task uses."""


class Suitability(Enum):
    """How well a dataset suits the task that was guessed for it, which decides whether a fallback task gets it."""

    CERTAIN = auto()
    PLAUSIBLE = auto()
    """The guess stands, and a warning names the fallback task if there is one."""
    POOR = auto()
    """It would fail its checks, so a fallback task reads it if there is one."""
    DOUBTFUL_TABLE = auto()
    """As `POOR`, and the file may be running prose that was only split at its commas."""


@dataclass(frozen=True)
class Check:
    """One expectation of a table, as plain data that `pipelines` hands to Great Expectations."""

    name: str | None
    """The user's name for the column, for messages."""
    rule: str
    """What is expected, worded to follow the column's name."""
    expectation: str
    """The name of a class in `great_expectations.expectations`."""
    column: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    advice: str = ""

    @classmethod
    def filled(cls, name: str | None, column: str) -> Check:
        """Expect some text in nearly every row of `column`."""
        rule, arguments = f"must be filled in at least {_MOSTLY_FILLED:.0%} of rows", {"mostly": _MOSTLY_FILLED}
        return cls(name, rule, "ExpectColumnValuesToMatchRegex", column, {"regex": r"\S", **arguments})

    @classmethod
    def varied(cls, name: str | None, column: str, rule: str = "must not be the same in every row") -> Check:
        """Expect at least two distinct values in `column`."""
        return cls(name, rule, "ExpectColumnUniqueValueCountToBeBetween", column, {"min_value": 2})

    @classmethod
    def holds(cls, name: str | None, column: str, rule: str, *, value: bool = True) -> Check:
        """Expect `value` in every row of `column`, which the layout has worked out for this check."""
        return cls(name, rule, "ExpectColumnValuesToBeInSet", column, {"value_set": [value]})


@dataclass(frozen=True)
class Streaming:
    """What `--stream` needs to know to sample and shard a task's canonical table."""

    is_corpus: bool = False
    """True if the rows are one running text, whose order must be kept."""
    texts: Callable[[pd.DataFrame], Iterable[str]] = lambda frame: frame["text"]
    """Each row's text. Rows with the same text are sampled together."""
    label_column: str | None = None
    """A column of labels, or of lists of them. The sample keeps a few rows of each."""


class Layout(ABC):
    """The shape of a task's data. A new one needs `build`, `instances` and `checks`, and `recognize` to be guessed.

    Its docstring lists the columns of its canonical table, the `frame` of its `Dataset`.
    """

    options: ClassVar[frozenset[str]]
    """The fields of `Roles` and `SplitOptions` that it uses. Any other is refused, `test_size` aside."""
    purpose: ClassVar[str] = "another task"
    subject: ClassVar[str] = "its data"
    """Complete the refusal of an option that only this task uses: "is for PURPOSE ... if these are SUBJECT"."""
    formats: ClassVar[frozenset[Format]] = frozenset()
    """The formats that it reads besides tables. A file in one of them is taken to be for the first such task."""
    streaming: ClassVar[Streaming | None] = None
    """None if `--stream` is refused."""
    text_columns: ClassVar[tuple[str, ...]] = ()
    """The canonical columns whose text makes two rows near copies. Without any, copies have equal inputs."""
    reversible_target: ClassVar[str | None] = None
    """A column of text that makes a row a copy of the one in which it changes places with the first text column."""
    by_row: ClassVar[bool] = True
    """True if each row is one instance. False if an instance spans rows, as a series does."""
    takes_plain_text: ClassVar[bool] = False
    """True if a line of a text file, or a document in a folder, is an instance."""
    flattens_messages: ClassVar[bool] = False
    """True if a column of chat messages reaches it as two columns of text: the prompt, and the reply to it."""
    instance_keys: ClassVar[Sequence[set[str]]] = ()
    """The keys of the JSON objects that are instances as a request has them."""
    sentence_headers: ClassVar[Vocabulary] = ()
    """The names of a column that joins rows into an instance, which it needs to see even if that is the id or group."""

    @property
    def has_row_columns(self) -> bool:
        """Whether its rows are texts that may have an id, a group and a time. Its `options` have `ROW_OPTIONS` then."""
        return bool(self.text_columns) and self.options >= ROW_OPTIONS

    @property
    def joins_texts(self) -> bool:
        """Whether several columns may be read as one text. Tokens and offsets belong to a single one."""
        return self.has_row_columns and "text" in self.text_columns

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        """The `Confidence` that `table` is for this task. It is asked of every table, so it must be quick."""
        return Confidence.NONE

    def suitability(self, dataset: Dataset) -> Suitability:
        """How well `dataset` suits this task, which was guessed for it."""
        return Suitability.CERTAIN

    @abstractmethod
    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        """Give the columns their roles and make the canonical table, noting each guess in `diagnostics`."""

    def known_labels(self, dataset: Dataset) -> dict[str, list[str]]:
        """The labels of a training file, under the keys that the task's spec has for them."""
        return {}

    def normalize_labels(self, dataset: Dataset, known: Mapping[str, Any], *, guessed: bool) -> Dataset:
        """Merge the spellings of labels, once all rows are read.

        Args:
            dataset: What `build` gave.
            known: The task's spec or the `known_labels` of the training file, if this is a later file.
            guessed: Whether the task was guessed.
        """
        return dataset

    def normalize_chunks(
        self, read: Callable[[Diagnostics], Iterator[Dataset]], options: ReadOptions, diagnostics: Diagnostics
    ) -> Iterator[Dataset]:
        """As `normalize_labels`, for streamed data. Each call of `read` is one pass over the data."""
        return read(diagnostics)

    @abstractmethod
    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        """A table with the column `line`, and what is expected of it. Only a file that `trains` needs variety."""

    def are_instances(self, records: Iterable[object]) -> bool:
        """Whether the values of a JSON file are instances already, rather than the rows of a table."""
        have_the_keys, beside = True, {"id"} if self.has_row_columns else set()
        for record in records:
            if not isinstance(record, dict):
                return True
            have_the_keys = have_the_keys and record.keys() - beside in self.instance_keys
        return have_the_keys

    def from_records(self, records: list[Any], options: ReadOptions) -> list[object]:
        """The instances of a JSON file for which `are_instances` holds."""
        return records

    def input_roles(self, table: Table, options: ReadOptions, trained: Roles, diagnostics: Diagnostics) -> Roles:
        """The columns that hold the inputs. A large file's first chunk decides them for all the others."""
        return Roles()

    @abstractmethod
    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        """The raw instances to predict, in order. They need no target, and none may be dropped or merged."""

    def grouped_instances(
        self, file: DataFile, trained: Roles, diagnostics: Diagnostics
    ) -> Iterator[list[object]] | None:
        """The instances of a large file, in lists of a bounded size, if they span rows. None to read it whole."""
        return None
