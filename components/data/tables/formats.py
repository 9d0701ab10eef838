"""The formats that data comes in."""

from enum import StrEnum


class Format(StrEnum):
    """A data format. Each value is worded for use in error messages."""

    DELIMITED = "delimited text"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    JSON = "JSON"
    FRAME = "a DataFrame"
    INSTANCES = "instances as a request has them"
    SQUAD = "in SQuAD's format"
    CONLL = "CoNLL, whose columns go by their numbers"
    FASTTEXT = "in fastText's format"
    TEXT = "plain text"
    PARALLEL = "parallel text"
    LABEL_FOLDERS = "a folder for each label"


Wanted = frozenset[Format] | None
"""The formats that a caller reads besides tables, which settles what an ambiguous file is. None if it is not known."""
