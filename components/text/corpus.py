"""The base of the tasks that learn from one running text."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.evaluator import Unseen
from seqarena.components.core.layout import Layout
from seqarena.components.core.task import EvaluationSet, InstanceT, OutputT, Prepared, SpecT
from seqarena.components.data.tables.dataset import Dataset, SplitOptions
from seqarena.components.reading.layouts.corpus import CorpusLayout
from seqarena.components.splitting.corpus.cutting import length, text_of
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.corpus.parts import split
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.splitting.parts import Parts
from seqarena.components.text.drift.texts import CorpusVocabulary
from seqarena.components.text.task import TokenTask

# Sizes are in characters.
_MOST_HELD_OUT = 150_000  # by default: enough to rank models, and the rest is better spent on training
_FEWEST_SCORED = 1000


class CorpusEvaluator(RowEvaluator):
    """Scores models on the lines and passages that they have not seen."""

    unit = "character"

    def drop_seen(
        self, layout: Layout, rows: pd.DataFrame, seen: Sequence[pd.DataFrame], test: pd.DataFrame | None
    ) -> pd.DataFrame:
        return unseen_text(rows, seen)

    def size(self, rows: pd.DataFrame) -> int:
        return length(rows)

    def fewest(self, bundles: Sequence[Bundle]) -> int:
        return _FEWEST_SCORED

    def used(self, unseen: Unseen, cases: EvaluationSet[Any]) -> int:
        return self.size(unseen.rows)


class CorpusTask(TokenTask[SpecT, InstanceT, OutputT]):
    """A task whose rows are the lines of one text, which is split by position."""

    layout = CorpusLayout()
    drift = (CorpusVocabulary,)
    Evaluator = CorpusEvaluator
    test_share: ClassVar[float]

    @classmethod
    def validation_size(cls, whole: int, left: int) -> int:
        """The characters to hold out for validation, when the test part has `left` these of the `whole` text."""
        return min(round(cls.test_share * whole), _MOST_HELD_OUT)

    @classmethod
    @abstractmethod
    def describe(cls, parts: Parts) -> SpecT:
        """The spec of the training part. Raises `InputError` if a part has too little text."""

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        for where, given in (("the data", data), ("the validation file", validation), ("the test file", test)):
            if given and not text_of(given.frame).strip():
                raise InputError(f"There is no text in {where}.")
        whole = length(data.frame)
        usual_test = min(round(cls.test_share * whole), _MOST_HELD_OUT)
        parts = split(data, options.test_size, validation, test, usual_test, partial(cls.validation_size, whole))
        sizes = {"train": length(parts.train), "validation": length(parts.validation), "test": length(parts.test)}
        return Prepared(cls(cls.describe(parts)), *parts, findings={"characters": sizes})
