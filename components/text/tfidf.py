"""The base of the linear models on TF-IDF vectors of words and characters, and the SVM that labels texts so."""

import json
import time
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from safetensors.numpy import load_file, save_file

from seqarena.components.base.settings import Range, Settings, Space
from seqarena.components.core.estimator import Estimator
from seqarena.components.evaluation.counts import Floats
from seqarena.components.text.documents import Document
from seqarena.components.text.ngrams import Ngrams, Sparse

_TERMS, _WEIGHTS = "terms.json", "weights.safetensors"
_MOST_COLUMNS, _MOST_WEIGHTS = 200_000, 10_000_000  # in each block
_PILOT_WORDS = 400_000  # about what is fitted in a few seconds


class TfidfModel(Estimator[Document, Floats]):
    """A weight for each n-gram and output. A task adds `outputs` and `solve`, and trains by `fit_in_time`."""

    training_text: str | None = (
        "Its vocabulary holds words and short runs of words and characters from the training texts."
    )

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many scores a text gets."""

    @abstractmethod
    def solve(self, vectors: Sparse, targets: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The [columns, outputs] weights and the [outputs] biases that fit `targets`."""

    def new_ngrams(self) -> Ngrams:
        return Ngrams(self.config.word_ngrams, self.config.char_ngrams, pairs=self.spec.pairs)

    def fit_in_time(self, texts: Sequence[Document], targets: NDArray[Any]) -> None:
        """Fit on as many of the `texts` as the deadline allows."""
        deadline = self.context.deadline
        rows = np.random.default_rng(self.context.seed).permutation(len(texts))

        def fit_on(count: int) -> None:
            chosen = np.sort(rows[:count])
            self._fit([texts[i] for i in chosen], targets[chosen])
            self.notes = [f"There was time to fit on {count:,} of {len(rows):,} rows."] if count < len(rows) else []

        pilot = int(_PILOT_WORDS / self.spec.lengths.mean) + 100
        if deadline is None or len(rows) <= 4 * pilot:
            fit_on(len(rows))
            return
        import sklearn.svm  # noqa: F401  (its import must not count as the pilot's cost)

        began = time.time()
        fit_on(pilot)
        if (affordable := int(0.7 * pilot * (deadline - time.time()) / (time.time() - began))) > pilot:
            fit_on(min(affordable, len(rows)))

    def linear_scores(self, texts: Sequence[Document]) -> NDArray[np.float32]:
        """[texts, outputs]."""
        # With vectors of another type than the weights, SciPy would convert all the weights on every request.
        return np.asarray(self.ngrams.transform(texts).astype(np.float32) @ self.weight + self.bias)

    def save(self, folder: Path) -> None:
        terms = {name: list(vocabulary) for name, vocabulary in self.ngrams.vocabularies.items()}
        (folder / _TERMS).write_text(json.dumps(terms, ensure_ascii=False), encoding="utf-8")
        idf = {f"idf.{name}": values for name, values in self.ngrams.idf.items()}
        save_file({"weight": self.weight, "bias": self.bias, **idf}, folder / _WEIGHTS)

    def load(self, folder: Path) -> None:
        arrays, ngrams = load_file(folder / _WEIGHTS), self.new_ngrams()
        for name, terms in json.loads((folder / _TERMS).read_text(encoding="utf-8")).items():
            ngrams.vocabularies[name] = {term: column for column, term in enumerate(terms)}
            ngrams.idf[name] = arrays[f"idf.{name}"]
        self._keep(ngrams, arrays["weight"], arrays["bias"])

    def _keep(self, ngrams: Ngrams, weight: NDArray[np.float32], bias: NDArray[np.float32]) -> None:
        self.ngrams, self.weight, self.bias = ngrams, weight, bias
        self.parameters = weight.size + bias.size

    def _fit(self, documents: list[Document], targets: NDArray[Any]) -> None:
        ngrams = self.new_ngrams()
        # In a small corpus even an n-gram that was seen once is evidence; in a large one these are mostly bulk.
        min_count = 1 if len(documents) * self.spec.lengths.mean < 200_000 else 2
        vectors = ngrams.fit(documents, min_count, min(_MOST_COLUMNS, _MOST_WEIGHTS // self.outputs))
        weight, bias = (np.ascontiguousarray(part, np.float32) for part in self.solve(vectors, targets))
        self._keep(ngrams, weight, bias)


class SvmConfig(Settings):
    c: float = Field(0.5, gt=0)
    """The SVM's inverse regularisation strength."""
    word_ngrams: int = Field(2, ge=1)
    char_ngrams: int = Field(5, ge=0)
    """The longest run of characters, from 2 up; 0 uses words alone."""
    naive_bayes: float = Field(0.5, ge=0, le=1)
    """How far features are scaled by their log-count ratio, as in NBSVM (Wang and Manning, 2012)."""
    balanced: bool = False
    """Weigh rows inversely to their label's frequency."""


SVM_SPACE: Space = {
    "c": Range(low=0.05, high=5.0, log=True),
    "word_ngrams": [1, 2, 3],
    "char_ngrams": [0, 3, 5],
    "naive_bayes": [0.0, 0.5, 1.0],
    "balanced": [False, True],
}


def one_against_rest(vectors: Sparse, positive: NDArray[np.bool_], config: SvmConfig) -> tuple[Floats, float]:
    """The weights and the bias of a linear SVM that tells the `positive` rows from the others."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    width = vectors.shape[1]
    if positive.all() or not positive.any():  # a sample can miss a rare label
        return np.zeros(width), 1.0 if positive.any() else -1.0
    inside, outside = (1 + np.bincount(vectors[rows].indices, minlength=width) for rows in (positive, ~positive))
    scale = np.abs(np.log(inside / inside.sum()) - np.log(outside / outside.sum())) ** config.naive_bayes
    scaled = vectors.copy()
    scaled.data *= scale[scaled.indices]
    class_weight = "balanced" if config.balanced else None
    svm = LinearSVC(C=config.c, class_weight=class_weight, dual=True, tol=1e-2, max_iter=200, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # passes beyond `max_iter` no longer move predictions
        svm.fit(scaled, positive)
    return svm.coef_[0] * scale, float(svm.intercept_[0])
