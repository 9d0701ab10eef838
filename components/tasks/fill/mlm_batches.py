"""BERT's training batches from a corpus: segment pairs with masked tokens. Both are drawn afresh each epoch."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from seqarena.components.core.family import MaskedEncoder
from seqarena.components.data.values.words import sentence_ends
from seqarena.components.tasks.fill.schema import MASKED_SHARE
from seqarena.components.text.examples import Example, Examples
from seqarena.components.text.windows import Template, Window
from seqarena.components.training.batches import Batch, Indices, flat_indices, shuffled_by_length

FOLLOWS, UNRELATED, UNLABELLED = 0, 1, -100  # the first two as in BERT's own head

_INSIDE_WORD, _WORD, _SENTENCE, _DOCUMENT = range(4)  # the largest unit that a token starts
_MASKED, _REPLACED = 0.8, 0.1  # of the chosen tokens; the rest stay as they are
_WORD_REACH = 4  # pieces
_SENTENCES_AT_ONCE = 10_000


class MLMDataset:
    """Masked-language-model examples, as the training loop's `Batches`.

    A batch has `ids`, `segments`, `mask`, `chosen` and `originals`, all [batch, time]; `relation` [batch]; and the
    flat indices of `chosen`, as `places`.
    """

    def __init__(self, lines: Sequence[str], encoder: MaskedEncoder, max_length: int) -> None:
        self.mask, self.has_nsp_head = encoder.mask, encoder.has_nsp_head
        self.template = Template(encoder.tokenizer, min(max_length, encoder.max_length), pair=self.has_nsp_head)
        self.ordinary = np.setdiff1d(np.arange(encoder.tokenizer.get_vocab_size()), list(encoder.special))
        self.ids, self.starts = _tokenise(lines, encoder.tokenizer)
        size = self.template.room // 2 if self.has_nsp_head else self.template.room
        lengths = np.diff(np.flatnonzero(self.starts == _DOCUMENT), append=len(self.ids))
        # Blank lines between verses or single sentences would leave no pairs, so they do not count as document ends.
        self.has_documents = bool(len(lengths) > 1 and lengths[lengths > 2 * size].sum() > len(self.ids) / 2)
        if not self.has_documents:
            self.starts[1:] = np.minimum(self.starts[1:], _SENTENCE)
        self.cuts = _cuts(self.starts, size)
        """Segment i is `ids[cuts[i]:cuts[i + 1]]`."""
        self.seed, self.step = 0, 1 + self.has_nsp_head
        self.firsts = self.seconds = self.relation = np.arange(0, len(self.cuts) - 1, self.step)

    def __len__(self) -> int:
        return len(self.firsts)

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        self.seed, lengths = int(rng.integers(2**31)), np.diff(self.cuts)
        if not self.has_nsp_head:
            return shuffled_by_length(lengths, batch_size, rng)
        # Half of the pairs exchange their second segments, so that an epoch still reads all of the corpus.
        self.firsts = (2 * np.arange(len(self)) + rng.integers(2)) % len(lengths)
        self.seconds = (self.firsts + 1) % len(lengths)
        exchanged = rng.permutation(len(self))[: len(self) // 2]
        self.seconds[exchanged] = self.seconds[np.roll(exchanged, 1)]
        document = np.cumsum(self.starts[self.cuts[:-1]] == _DOCUMENT)
        together = document[self.firsts] == document[self.seconds]
        self.relation = np.where(together & (self.seconds == self.firsts + 1), FOLLOWS, UNRELATED)
        # A document's last segment gets no label: it would always be unrelated, whatever the other segment says.
        self.relation[document[self.firsts] != np.append(document, -1)[self.firsts + 1]] = UNLABELLED
        return shuffled_by_length(lengths[self.firsts] + lengths[self.seconds], batch_size, rng)

    def collate(self, indices: Indices) -> Batch:
        rng = np.random.default_rng([self.seed, int(indices[0])])
        batch = dict(Examples([self._example(i, rng) for i in indices]).collate(np.arange(len(indices))))
        return batch | {"relation": torch.from_numpy(self.relation[indices]), "places": flat_indices(batch["chosen"])}

    def _example(self, index: int, rng: np.random.Generator) -> Example:
        segments = (self.firsts[index], self.seconds[index])[: self.step]
        places = [range(self.cuts[segment], self.cuts[segment + 1]) for segment in segments]
        # Corpus positions go through the template as negative numbers, to tell them from its special tokens.
        window = self.template.fill(*(range(-1 - part.start, -1 - part.stop, -1) for part in places))
        originals = np.array(window.ids)
        text = np.flatnonzero(originals < 0)
        where = -1 - originals[text]
        originals[text] = self.ids[where]

        chosen = np.zeros(len(originals), dtype=np.bool_)
        chosen[text[_choose(self.starts[where] == _INSIDE_WORD, rng)]] = True
        draws = np.where(chosen, rng.random(len(chosen)), 1.0)
        ids = np.where(draws < _MASKED + _REPLACED, rng.choice(self.ordinary, len(chosen)), originals)
        ids[draws < _MASKED] = self.mask
        return Example([Window(ids.tolist(), window.segments)], 1, {"chosen": chosen, "originals": originals})


def _choose(inside_word: NDArray[np.bool_], rng: np.random.Generator) -> Indices:
    """Choose 15% of the tokens to mask. A subword takes the rest of its word along, which would give it away."""
    draws = rng.random(len(inside_word))
    for _ in range(_WORD_REACH):
        draws[1:] = np.where(inside_word[1:], np.minimum(draws[1:], draws[:-1] - 1e-9), draws[1:])
    return np.argsort(draws)[: max(int(MASKED_SHARE * len(draws) + rng.random()), 1)]


def _tokenise(lines: Sequence[str], tokenizer: Tokenizer) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    """Return the corpus as one array of token ids, and the largest unit (word, sentence...) that each one starts."""
    sentences, levels = [], []
    for document in re.split(r"\n\s*\n", "\n".join(line.removesuffix("\n") for line in lines)):
        bounds = pairwise([0, *sentence_ends(document), len(document)])
        own = [" " + " ".join(words) for start, end in bounds if (words := document[start:end].split())]
        sentences += own
        levels += [_DOCUMENT, *[_SENTENCE] * len(own)][: len(own)]
    ids: list[NDArray[Any]] = [np.zeros(0, dtype=np.int32)]
    starts: list[NDArray[Any]] = [np.zeros(0, dtype=np.int8)]
    for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
        part = slice(first, first + _SENTENCES_AT_ONCE)
        encodings = tokenizer.encode_batch(sentences[part], add_special_tokens=False)
        kinds = [
            [level, *(_INSIDE_WORD if word == last else _WORD for last, word in pairwise(tokens.word_ids))]
            for tokens, level in zip(encodings, levels[part], strict=True)
            if len(tokens)
        ]
        ids.append(np.array([token for tokens in encodings for token in tokens.ids], dtype=np.int32))
        starts.append(np.array([kind for own_kinds in kinds for kind in own_kinds], dtype=np.int8))
    return np.concatenate(ids), np.concatenate(starts)


def _cuts(starts: NDArray[np.int8], size: int) -> Indices:
    """Segments of at most `size` tokens. Each ends with its document, or else at the best break in its second half."""
    cuts, starts = [0], np.append(starts, np.int8(_DOCUMENT))
    while cuts[-1] < len(starts) - 1:
        ahead = starts[cuts[-1] + 1 : cuts[-1] + size + 1]
        if ahead.max() == _DOCUMENT:
            cuts.append(cuts[-1] + 1 + int(ahead.argmax()))
        else:
            cuts.append(cuts[-1] + size - int(ahead[size // 2 :][::-1].argmax()))
    return np.array(cuts, dtype=np.int64)
