"""TF-IDF vectors of word and character n-grams.

They are computed here, not by scikit-learn, so that a saved model means the same under every version of it, and so
that a word's character n-grams are found once, not at each of its occurrences.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from seqarena.components.data.values.words import fold, split_words
from seqarena.components.text.documents import Document

Sparse: TypeAlias = Any
Vocabulary: TypeAlias = dict[str, int]


class Ngrams:
    """A TF-IDF vectoriser with separately normalised blocks: each text's words and characters, and a pair's overlap."""

    def __init__(self, word_ngrams: int, char_ngrams: int, *, pairs: bool) -> None:
        self.word_ngrams, self.char_ngrams, self.pairs = word_ngrams, char_ngrams, pairs
        self.vocabularies: dict[str, Vocabulary] = {}
        self.idf: dict[str, NDArray[np.float32]] = {}

    def fit(self, documents: Sequence[Document], min_count: int, most_columns: int) -> Sparse:
        """Keep the n-grams found in `min_count` documents, at most `most_columns` a block, and return the vectors."""
        blocks = {}
        for name, counts in self._count(documents, grow=True).items():
            found_in = np.bincount(counts.indices, minlength=counts.shape[1])
            commonest = np.argsort(-found_in, kind="stable")[:most_columns]
            kept = np.sort(commonest[found_in[commonest] >= min_count])
            terms = list(self.vocabularies[name])
            self.vocabularies[name] = {terms[old]: new for new, old in enumerate(kept.tolist())}
            self.idf[name] = (np.log((1 + len(documents)) / (1 + found_in[kept])) + 1).astype(np.float32)
            blocks[name] = counts[:, kept]
        return self._weigh(blocks)

    def transform(self, documents: Sequence[Document]) -> Sparse:
        return self._weigh(self._count(documents, grow=False))

    def _count(self, documents: Sequence[Document], *, grow: bool) -> dict[str, Sparse]:
        def tally(name: str, rows: Iterable[Iterable[str]]) -> Sparse:
            return _tally(rows, self.vocabularies.setdefault(name, {}), grow=grow)

        sides = {"text": [fold(document.text) for document in documents]}
        if self.pairs:
            sides["text_pair"] = [fold(document.text_pair) for document in documents]
        blocks = {}
        for side, texts in sides.items():
            blocks[f"{side}.words"] = tally(f"{side}.words", map(self._word_terms, texts))
            if self.char_ngrams:
                chunks: Vocabulary = {}
                chunk_counts = _tally(map(str.split, texts), chunks, grow=True)
                blocks[f"{side}.chars"] = chunk_counts @ tally(f"{side}.chars", map(self._char_terms, chunks))
        if self.pairs:
            blocks["overlap"] = tally("overlap", map(_overlap_terms, *sides.values()))
        return blocks

    def _word_terms(self, text: str) -> Iterable[str]:
        words = ["", *split_words(text), ""]  # the ends are marked: how a question opens says much about it
        yield from words[1:-1]
        for n in range(2, self.word_ngrams + 1):
            yield from map(" ".join, zip(*(words[i:] for i in range(n)), strict=False))

    def _char_terms(self, chunk: str) -> list[str]:
        padded = f" {chunk} "
        return [padded[i : i + n] for n in range(2, self.char_ngrams + 1) for i in range(len(padded) - n + 1)]

    def _weigh(self, blocks: dict[str, Sparse]) -> Sparse:
        for name, block in blocks.items():
            block.data = (1 + np.log(block.data)) * self.idf[name][block.indices]
            rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
            block.data /= np.sqrt(np.bincount(rows, block.data**2))[rows]
        return hstack(list(blocks.values()), format="csr")


def _overlap_terms(text: str, text_pair: str) -> list[str]:
    """Return terms for which words a pair shares and how many, which two separate bags of words cannot show."""
    first, second = set(split_words(text)), set(split_words(text_pair))
    shared = sorted(first & second)
    shares = {"first": len(shared) / max(len(first), 1), "second": len(shared) / max(len(second), 1)}
    levels = [f"{side} {'>' if share > t / 10 else '<'} {t}" for side, share in shares.items() for t in range(10)]
    return [*shared, *levels]


def _tally(rows: Iterable[Iterable[str]], vocabulary: Vocabulary, *, grow: bool) -> Sparse:
    """How often each term of `vocabulary` is in each row. New terms are added to it if `grow`, else passed over."""
    column: Callable[[str], int | None] = (
        (lambda term: vocabulary.setdefault(term, len(vocabulary))) if grow else vocabulary.get
    )
    columns: list[int] = []
    ends = [0]
    for terms in rows:
        columns += [found for found in map(column, terms) if found is not None]
        ends.append(len(columns))
    indices = np.array(columns, dtype=np.int32), np.array(ends, dtype=np.int32)
    counts = csr_array((np.ones(len(columns)), *indices), shape=(len(ends) - 1, len(vocabulary)))
    counts.sum_duplicates()
    return counts
