"""Score models of running text on the lines and passages that they have not seen."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.evaluator import TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.evaluator import RowEvaluator

_FEWEST_CHARACTERS = 1000


class CorpusEvaluator(RowEvaluator):
    unit = "character"

    def trusted_test_part(self, model: TrainedModel) -> None:
        return None

    def drop_seen(self, rows: pd.DataFrame, seen: Sequence[pd.DataFrame], test: pd.DataFrame | None) -> pd.DataFrame:
        return unseen_text(rows, seen)

    def size(self, rows: pd.DataFrame) -> int:
        return sum(map(len, rows["text"]))

    def fewest(self, bundles: Sequence[Bundle]) -> int:
        return _FEWEST_CHARACTERS

    def used(self, unseen: Unseen, cases: EvaluationSet[Any]) -> int:
        return self.size(unseen.rows)
