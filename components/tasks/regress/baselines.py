"""The baselines: the mean, and ridge regression on TF-IDF vectors."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.sparse import csr_array, hstack

from seqarena.components.base.settings import Range, Settings
from seqarena.components.data.values.words import fold, split_words
from seqarena.components.evaluation.counts import Floats
from seqarena.components.regression.baseline import Mean as Mean
from seqarena.components.text.documents import Document
from seqarena.components.text.ngrams import Ngrams, Sparse
from seqarena.components.text.tfidf import TfidfModel

_COSINE_WEIGHT = 4.0  # a few dense columns say more than any n-gram, so they should be penalised less


class RidgeConfig(Settings):
    alpha: float = Field(2.0, gt=0)
    """The regularisation strength."""
    word_ngrams: int = Field(2, ge=1)
    char_ngrams: int = Field(5, ge=0)
    """The longest run of characters, from 2 up; 0 uses words alone."""


class Tfidf(TfidfModel):
    """Ridge regression on the standardised target. A pair also has its overlap and its cosines as features."""

    Config = RidgeConfig
    space = {"alpha": Range(low=0.1, high=30.0, log=True), "word_ngrams": [1, 2, 3], "char_ngrams": [0, 3, 5]}

    @property
    def outputs(self) -> int:
        return 1

    def new_ngrams(self) -> Ngrams:
        kind = PairNgrams if self.spec.pairs else Ngrams
        return kind(self.config.word_ngrams, self.config.char_ngrams, pairs=self.spec.pairs)

    def train(self, rows: pd.DataFrame) -> None:
        cases = self.task.cases(rows, None)
        self.fit_in_time(cases.instances, self.spec.scale.standardize(cases.truth))

    def predict(self, instances: Sequence[Document]) -> list[Floats]:
        return list(self.spec.scale.restore(self.linear_scores(instances)))

    def solve(self, vectors: Sparse, targets: Floats) -> tuple[Floats, Floats]:
        from sklearn.linear_model import Ridge

        ridge = Ridge(self.config.alpha, solver="sparse_cg", tol=1e-3).fit(vectors, targets)
        return ridge.coef_[:, None], np.atleast_1d(ridge.intercept_)


class PairNgrams(Ngrams):
    """Adds the cosines between a pair's two texts, by their words and by their runs of three characters."""

    def fit(self, documents: Sequence[Document], min_count: int, most_columns: int) -> Sparse:
        return self._with_cosines(super().fit(documents, min_count, most_columns), documents)

    def transform(self, documents: Sequence[Document]) -> Sparse:
        return self._with_cosines(super().transform(documents), documents)

    def _with_cosines(self, vectors: Sparse, documents: Sequence[Document]) -> Sparse:
        pairs = [(fold(document.text), fold(document.text_pair)) for document in documents]
        words = self._cosines("text.words", (map(split_words, pair) for pair in pairs))
        characters = self._cosines("text.chars", (map(_trigrams, pair) for pair in pairs))
        return hstack([vectors, csr_array(_COSINE_WEIGHT * np.column_stack([words, characters]))], format="csr")

    def _cosines(self, block: str, pairs: Iterable[Iterable[list[str]]]) -> list[float]:
        """Terms weigh their IDF in `block`. One that it lacks is as rare as any, and often tells the most."""
        columns, idf = self.vocabularies.get(block, {}), self.idf.get(block, np.ones(0))
        rarest = float(idf.max(initial=1))

        def vector(terms: list[str]) -> dict[str, float]:
            return {term: float(idf[columns[term]]) if term in columns else rarest for term in terms}

        cosines = []
        for first, second in (map(vector, pair) for pair in pairs):
            shared = sum(weight**2 for term, weight in first.items() if term in second)
            cosines.append(shared and shared / math.hypot(*first.values()) / math.hypot(*second.values()))
        return cosines


def _trigrams(text: str) -> list[str]:
    return [f" {word} "[start : start + 3] for word in text.split() for start in range(len(word))]
