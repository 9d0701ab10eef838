"""Every label's probability for more cases than memory should hold, which only a user's own metric needs."""

from __future__ import annotations

import os
import struct
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

from seqarena.components.base.errors import failing_as_input
from seqarena.components.evaluation.counts import Floats

_CELL = struct.Struct("d")


def keeping_scores(
    batches: Iterable[Floats], labels: Sequence[str], kept: list[dict[str, float]], *, in_memory: bool
) -> Iterator[Floats]:
    """Pass on each of the [cases, labels] `batches`, and add each case's scores by label to `kept`."""
    table = None if in_memory else ScoreFile(labels)
    for scores in batches:
        if table is None:
            kept.extend(dict(zip(labels, row, strict=True)) for row in scores.tolist())
        else:
            table.append(scores)
            kept.extend([StoredScores(table, case) for case in range(len(kept), len(kept) + len(scores))])
        yield scores


class ScoreFile:
    """A [cases, labels] table in a temporary file. It is not memory-mapped, since mapped pages stay resident."""

    def __init__(self, labels: Sequence[str], content: bytes = b"") -> None:
        self.labels, self.columns = labels, {label: column for column, label in enumerate(labels)}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self._file.close)
        self._write(content)

    def append(self, scores: Floats) -> None:
        """Add a row for each row of `scores`."""
        self._write(scores.astype(float, copy=False).tobytes())

    def score(self, case: int, label: str) -> float:
        place = case * len(self.labels) + self.columns[label]
        return float(_CELL.unpack(os.pread(self._file.fileno(), _CELL.size, place * _CELL.size))[0])

    def scores(self, case: int) -> dict[str, float]:
        size = len(self.labels) * _CELL.size
        row = memoryview(os.pread(self._file.fileno(), size, case * size)).cast("d")
        return dict(zip(self.labels, row, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        """A scorecard may travel to another machine, so the content goes along."""
        self._file.seek(0)
        return ScoreFile, (self.labels, self._file.read())

    def _write(self, content: bytes) -> None:
        with failing_as_input(f"Cannot keep your metric's scores in {tempfile.gettempdir()}", "TMPDIR moves them."):
            self._file.write(content)
            self._file.flush()


class StoredScores(dict[str, float]):
    """One case's row of a `ScoreFile`, as a read-only dict. `json` and pandas would refuse a mere `Mapping`."""

    __slots__ = ("_case", "_table")

    def __init__(self, table: ScoreFile, case: int) -> None:
        # Code in C, such as that of `json`, skips the methods below if the dict itself is empty.
        super().__init__({table.labels[0]: table.score(case, table.labels[0])})
        self._table, self._case = table, case

    def __getitem__(self, label: str) -> float:
        return self._table.score(self._case, label)

    def get(self, label: str, default: Any = None) -> Any:
        return self[label] if label in self._table.columns else default

    def __contains__(self, label: object) -> bool:
        return label in self._table.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.labels)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._table.labels)

    def __len__(self) -> int:
        return len(self._table.labels)

    def keys(self) -> Any:
        return self._table.columns.keys()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()

    def copy(self) -> dict[str, float]:
        """An ordinary dict, which may be changed."""
        return self._table.scores(self._case)

    def __eq__(self, other: object) -> bool:
        return self.copy() == other

    def __ne__(self, other: object) -> bool:
        return self.copy() != other

    def __repr__(self) -> str:
        return repr(self.copy())

    def __copy__(self) -> dict[str, float]:
        return self.copy()

    def __deepcopy__(self, memo: object) -> dict[str, float]:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredScores, (self._table, self._case)

    def _refuse_change(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("with so many rows and labels, a prediction's scores are read-only; change scores.copy()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse_change
