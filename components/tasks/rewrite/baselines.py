"""The naive rewriters: the source itself, and its first sentences."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import EvaluationSet, Learner, Model
from seqarena.components.data.values.words import UNSPACED, count_words
from seqarena.components.tasks.rewrite.schema import Source

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.training.context import FitContext

_FILE = "lead.json"
# A full stop before a lower-case word is taken as an abbreviation, unless the text is tokenised ("so . it").
_SENTENCE_END = re.compile(r"""(?:[.!?…]["'”’)]*(?=\s+[^\sa-z])| [.!?](?=\s)|[。！？।؟]+[”’」）]*)""")
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_SAMPLED_ROWS = 500
_MOST_SENTENCES = 10


class CopyModel(Model[Source, str]):
    """Answers with the source."""

    def predict(self, instances: Sequence[Source]) -> list[str]:
        return [source.text for source in instances]

    def save(self, folder: Path) -> None:
        """Write an empty file. There is no state, but some stores do not keep an empty folder."""
        (folder / "copy.json").write_text("{}")


class Copy(Learner[Source, str]):
    kind = "naive"

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Source] | None, config: Settings, fit_context: FitContext
    ) -> CopyModel:
        return CopyModel()

    def load(self, folder: Path, config: Settings) -> CopyModel:
        return CopyModel()


class LeadModel(Model[Source, str]):
    """Answers with the first `sentences`, cut at `words` in case the text has no stops."""

    def __init__(self, sentences: int, words: int) -> None:
        self.sentences, self.words = sentences, words

    def predict(self, instances: Sequence[Source]) -> list[str]:
        return [self.lead(source.text) for source in instances]

    def lead(self, text: str) -> str:
        for pattern, count in ((_SENTENCE_END, self.sentences), (_WORD, self.words + 1)):
            if found := next(islice(pattern.finditer(text), count - 1, None), None):
                text = text[: found.start() if pattern is _WORD else found.end()]
        return text.strip()

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps({"sentences": self.sentences, "words": self.words}))


class Lead(Learner[Source, str]):
    """Takes as many sentences as come nearest in length to the training summaries."""

    kind = "naive"

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Source] | None, config: Settings, fit_context: FitContext
    ) -> LeadModel:
        sample = train.iloc[:: len(train) // _SAMPLED_ROWS + 1]
        wanted = sum(map(count_words, sample["target"]))
        models = [LeadModel(n + 1, 3 * wanted // len(sample)) for n in range(_MOST_SENTENCES)]
        return min(
            models, key=lambda model: abs(sum(count_words(model.lead(text)) for text in sample["text"]) - wanted)
        )

    def load(self, folder: Path, config: Settings) -> LeadModel:
        return LeadModel(**json.loads((folder / _FILE).read_text()))
