"""The base of each task's response model, which describes a prediction and says how to show and compare it."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from seqarena.components.base.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

Prediction: TypeAlias = dict[str, Any]
"""The JSON of a `Response`. It stays a dict, since scoring makes far too many to validate each."""

_TOLERANCE = 0.05


class Response(Settings):
    """The fields of one prediction. The methods take predictions as dicts, and their defaults suit most tasks."""

    main_field: ClassVar[str | None] = None
    """The field that holds the answer itself, if that is not the first."""
    quotes_request: ClassVar[bool] = True
    """Whether the answer may hold text from the request, which must not be logged."""
    scores_field: ClassVar[str | None] = None
    """A field with a score for every label. It would take a column for each, so tables have it only on request."""

    @classmethod
    def without_scores(cls, predictions: Sequence[Prediction]) -> list[Prediction]:
        """`predictions` without their `scores_field`."""
        return [{key: value for key, value in one.items() if key != cls.scores_field} for one in predictions]

    @classmethod
    def answer(cls, prediction: Prediction) -> Any:
        """The `prediction` without its scores: one value, or a list of them."""
        return prediction[cls.main_field or next(iter(cls.model_fields))]

    @classmethod
    def choices(cls, prediction: Prediction) -> list[Any]:
        """The discrete decisions in `prediction`, such as its label or its tags."""
        return [item for item in _items(cls.answer(prediction)) if not isinstance(item, float)]

    @classmethod
    def numbers(cls, prediction: Prediction) -> list[float]:
        """The real numbers in `prediction`, such as its scores."""
        return [item for value in prediction.values() for item in _items(value) if isinstance(item, float)]

    @classmethod
    def agree(cls, one: Prediction, other: Prediction) -> bool:
        """Whether `other` makes the choices of `one`, and a numeric answer is within 5% of the norm of `one`'s."""
        first, second = ([x for x in _items(cls.answer(each)) if isinstance(x, float)] for each in (one, other))
        is_close = len(first) == len(second) and math.dist(first, second) <= _TOLERANCE * math.hypot(*first)
        return is_close and cls.choices(one) == cls.choices(other)

    @classmethod
    def logged(cls, prediction: Prediction) -> Any:
        """What a shadow's log keeps of `prediction`; None for nothing."""
        answer = cls.answer(prediction)
        return hashlib.sha256(str(answer).encode()).hexdigest()[:12] if cls.quotes_request else answer

    @classmethod
    def line(cls, prediction: Prediction) -> str:
        """The answer of `prediction` as exactly one line, so that a text file lines up with its input."""
        return " ".join(" ".join(map(str, _items(cls.answer(prediction)))).splitlines()) + "\n"

    @classmethod
    def table(cls, predictions: Sequence[Prediction]) -> pd.DataFrame:
        """A row for each of `predictions`. Each key of an object gets a column, and a list is written as JSON."""
        import pandas as pd

        table = pd.json_normalize(list(predictions), sep="_")
        table = table.map(lambda cell: json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell)
        if "id" in table and table["id"].hasnans:  # pandas would turn the whole numbers among them into floats
            table = table.drop(columns="id")
            table.insert(0, "id", pd.Series([one.get("id") for one in predictions], dtype=object))
        return table

    @classmethod
    def parquet_table(cls, predictions: Sequence[Prediction]) -> pd.DataFrame:
        """The table of `predictions` for a format that can hold lists."""
        return cls.table(predictions)

    @classmethod
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[str | pd.DataFrame]:
        """What `predict` prints of `batches`, to a `terminal` or a pipe: text as it is, and tables as one CSV."""
        return map(cls.table, batches)


def _items(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
