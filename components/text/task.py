"""The base of the tasks that learn from labelled text: how their rows are checked, split and described."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, some
from seqarena.components.base.settings import Settings
from seqarena.components.core.drift_signal import DriftSignal
from seqarena.components.core.task import EvaluationSet, InstanceT, OutputT, Prepared, Task
from seqarena.components.data.values.words import count_words
from seqarena.components.hub.choice import Choice, choose_pretrained
from seqarena.components.splitting import hashing
from seqarena.components.text.drift.length import TextLength
from seqarena.components.text.drift.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.data.tables.dataset import Dataset, SplitOptions
    from seqarena.components.splitting.near_copies import Ints
    from seqarena.components.splitting.parts import Parts

_THINNED_ROWS = 2000


class Lengths(Settings):
    """Lengths of the training texts in words, or characters in Chinese."""

    mean: float
    p95: int
    longest: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        words = np.array([count_words(text) for text in texts])
        return cls(mean=round(float(words.mean()), 1), p95=int(np.quantile(words, 0.95)), longest=int(words.max()))


class TextSpec(Settings):
    """Statistics of the training part that every text task's spec has."""

    rows: int
    lengths: Lengths


TextSpecT = TypeVar("TextSpecT", bound=TextSpec)


class TextTask(Task[TextSpecT, InstanceT, OutputT]):
    """A task whose rows are independent texts with labels."""

    inputs = "tokens"
    drift: ClassVar[Sequence[type[DriftSignal]]] = (TextLength, Vocabulary)
    cased: ClassVar[bool]
    """Whether letter case usually matters to the task."""
    label_noun: ClassVar[str] = "label"
    """What a label is called in messages."""

    @classmethod
    @abstractmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        """All the text of each row, as one string."""

    @classmethod
    @abstractmethod
    def usable(cls, frame: pd.DataFrame) -> Sequence[bool]:
        """Which rows have both text and a label."""

    @classmethod
    @abstractmethod
    def describe(cls, train: pd.DataFrame) -> tuple[TextSpecT, list[str]]:
        """The spec of a training part, and warnings about it. Raises `InputError` if there is nothing to learn."""

    @abstractmethod
    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[InstanceT]:
        """One case for each row."""

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        """How often each label occurs. Empty for a task whose labels are not drawn from a fixed set."""
        return Counter()

    @classmethod
    def split_keys(cls, frame: pd.DataFrame, group: Ints) -> tuple[list[str], str]:
        """Return each row's split key, which its `group` of near copies shares, and a noun for the keys."""
        return hashing.representatives(cls.texts(frame), group), "text"

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        from seqarena.components.splitting.parts import split_table

        warnings: list[str] = []
        rows, files = cls._clean(data, "the data", warnings), {"validation": validation, "test": test}
        given = {name: cls._clean(file, f"the {name} file", warnings) for name, file in files.items() if file}
        for name, part in given.items():
            if set(part.columns) != set(rows.columns):
                raise InputError(f"Either both the data and the {name} file hold pairs of texts, or neither does.")
        parts = split_table(rows, given, options.test_size, keys=cls.split_keys)
        spec, doubts = cls.describe(parts.train)
        return Prepared(
            task=cls(spec),
            train=parts.train,
            validation=parts.validation,
            test=parts.test,
            notes=parts.notes,
            warnings=[*warnings, *parts.warnings, *doubts, *cls._unseen_labels(parts)],
            findings={"labels": dict(cls.count_labels(data.frame).most_common())},
        )

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu: bool
    ) -> Choice:
        return choose_pretrained(self.texts(train), cased=self.cased, seconds=seconds, gpu=gpu)

    def cases(
        self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False
    ) -> EvaluationSet[InstanceT]:
        rows = held_out[np.array(self.usable(held_out), dtype=np.bool_)]
        if thin and len(rows) > _THINNED_ROWS:
            rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:_THINNED_ROWS])]
        return self.cases_of(rows)

    @classmethod
    def _clean(cls, data: Dataset, where: str, warnings: list[str]) -> pd.DataFrame:
        usable = np.array(cls.usable(data.frame), dtype=np.bool_)
        if not usable.any():
            raise InputError(f"No row of {where} has both a text and a label.")
        if lines := data.frame["line"][~usable].tolist():
            warnings.append(
                f"Set aside {counted(len(lines), 'row')} of {where} with an empty text or label: {at_lines(lines)}."
            )
        return data.frame[usable].reset_index(drop=True)

    @classmethod
    def _unseen_labels(cls, parts: Parts) -> Iterable[str]:
        known = cls.count_labels(parts.train)
        for name, part in (("validation", parts.validation), ("test", parts.test)):
            counts = cls.count_labels(part).most_common()
            if unseen := [f"'{label}' ({count:,})" for label, count in counts if label not in known]:
                yield (
                    f"The {name} part has {counted(len(unseen), cls.label_noun)} missing from training, "
                    f"which will be scored as errors: {some(unseen)}."
                )
