"""The `Model` of a masked language model: it fills blanks, and scores held-out words under any tokenizer."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from seqarena.components.core.exportable import ExportableEncoder, Probe
from seqarena.components.core.family import MaskedEncoder
from seqarena.components.core.task import Attention, Calibration, Model
from seqarena.components.tasks.fill.schema import Blank, Candidate, Cloze, Filling, MaskedWordResult, Passage
from seqarena.components.text.examples import Example, Examples
from seqarena.components.text.network import self_attention
from seqarena.components.text.windows import Template, Window, tokenize
from seqarena.components.training.devices import require_device

_FILE = "fill.json"
_USUAL_PIECES = 1.2  # in a word, for a model whose training text is not known
_BYTE = math.log(256)


class _Query(NamedTuple):
    """Token ids, some of them masks, and the positions whose logits are wanted."""

    ids: list[int]
    places: list[int]


class _TokenScore(NamedTuple):
    """The network's result on one subword of a masked word."""

    loss: float
    target: int
    best: int
    right: bool


class _Vocabulary:
    """The text of each token, and which tokens may be offered as candidates for a blank."""

    def __init__(self, tokenizer: Tokenizer, special: Collection[int]) -> None:
        tokens = range(tokenizer.get_vocab_size())
        names = [tokenizer.id_to_token(token) or "" for token in tokens]
        decoded = tokenizer.decode_batch([[token] for token in tokens], skip_special_tokens=False)
        inside = getattr(tokenizer.model, "continuing_subword_prefix", None) or ""
        self.texts: list[str] = [text.strip().removeprefix(inside) for text in decoded]
        visible = [i for i, text in enumerate(self.texts) if text and "\ufffd" not in text and i not in special]
        self.visible = torch.tensor(visible)
        self.word_starts = torch.tensor([i for i in visible if not (inside and names[i].startswith(inside))])
        """The visible tokens that are not marked as the rest of a word."""

        # A byte-level name is not the token's text: the case of its letters stands for other bytes.
        keys = [
            name if "\ufffd" in text else (text.casefold(), len(name) - len(text))
            for name, text in zip(names, decoded, strict=True)
        ]
        alike = defaultdict(list)
        for token, key in enumerate(keys):
            alike[key].append(token)
        self.case_variants: list[list[int]] = [alike[key] for key in keys]
        """For each token, the tokens that equal it when letter case is ignored, itself included."""


class FillModel(Model[Cloze, Filling]):
    """Wraps any `MaskedEncoder`, trained here or imported. It predicts on the device that the encoder is on.

    A word's loss is its code length, so that different tokenizers can be compared: first the number of its pieces,
    which the masks would give away, then each piece given those before it. Letter case is ignored.
    """

    thread_safe = True

    def __init__(
        self, encoder: MaskedEncoder, pieces_in_a_word: float = _USUAL_PIECES, max_length: int | None = None
    ) -> None:
        """`max_length` is how many tokens are read around a blank; by default, as many as the encoder takes."""
        self.max_length = min(max_length or encoder.max_length, encoder.max_length)
        self.encoder, self.tokenizer, self.pieces_in_a_word = encoder.eval(), encoder.tokenizer, pieces_in_a_word
        self.template = Template(self.tokenizer, self.max_length, pair=False)
        self.parameters = sum(parameter.numel() for parameter in encoder.parameters())

    @classmethod
    def load(cls, encoder: MaskedEncoder, folder: Path) -> Self:
        """The model that was saved in `folder`, around the encoder that was restored from it."""
        return cls(encoder, **json.loads((folder / _FILE).read_text()))

    def token_encoder(self) -> MaskedEncoder:
        return self.encoder

    def exportable(self, calibration: Calibration) -> ExportableEncoder:
        def probe(blank: Blank, _: object) -> Probe:
            text = blank.before.rstrip() + str(self.tokenizer.id_to_token(self.encoder.mask)) + blank.after
            return Probe((text,), self._window(self._blank(blank))[0].ids)

        notes = [
            f"Cut a text to {self.max_length} tokens. seqarena reads that many around the blank.",
            "seqarena offers no special token as a candidate, nor the rest of a word where a word begins.",
        ]
        return ExportableEncoder(
            kind="MaskedLM", encoder=self.encoder, max_length=self.max_length, probe=probe, notes=notes
        )

    def move(self, device: str) -> None:
        self.encoder.to(require_device(device))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        own = {"pieces_in_a_word": self.pieces_in_a_word, "max_length": self.max_length}
        (folder / _FILE).write_text(json.dumps(own))

    def predict(self, instances: Sequence[Cloze]) -> list[Filling]:
        filled = iter(self._fill([cloze for cloze in instances if isinstance(cloze, Blank)]))
        scored = iter(self._score([cloze for cloze in instances if isinstance(cloze, Passage)]))
        return [next(filled) if isinstance(cloze, Blank) else next(scored) for cloze in instances]

    def attention(self, instance: Cloze) -> Attention | None:
        query = self._blank(instance) if isinstance(instance, Blank) else _Query(self.template.ids(instance.text), [0])
        return self_attention(self.encoder, self._window(query)[0])

    def _fill(self, blanks: Sequence[Blank]) -> list[list[Candidate]]:
        found = {}
        for number, (log_probabilities,) in self._run(list(map(self._blank, blanks))):
            blank, vocabulary = blanks[number], self._vocabulary
            allowed = vocabulary.visible if blank.before[-1:].isalnum() else vocabulary.word_starts
            best = log_probabilities[allowed].topk(min(blank.top_k, len(allowed)))
            ranked = zip(allowed[best.indices].tolist(), best.values.exp().tolist(), strict=True)
            found[number] = [Candidate(vocabulary.texts[token], score) for token, score in ranked]
        return [found[number] for number in range(len(blanks))]

    def _score(self, passages: Sequence[Passage]) -> list[list[MaskedWordResult]]:
        queries, wanted, words = [], [], []
        for passage in passages:
            tokens = tokenize(self.tokenizer, passage.text)
            ids, (starts, ends) = np.array(tokens.ids, dtype=np.int64), np.reshape(tokens.offsets, (-1, 2)).T
            pieces = [np.flatnonzero((starts < end) & (ends > start)).tolist() for start, end in passage.hidden]
            masked = ids.copy()
            masked[[place for own in pieces for place in own]] = self.encoder.mask
            words.append(pieces)
            # The first pieces of all the words are guessed in one pass, if one window holds them.
            firsts = sorted({own[0] for own in pieces if own})
            groups = [firsts] if firsts and len(ids) <= self.template.room else [[first] for first in firsts]
            asked = [_Query(masked.tolist(), group) for group in groups]
            for known, place in ((own[:n], own[n]) for own in pieces for n in range(1, len(own))):
                shown = masked.copy()
                shown[known] = ids[known]
                asked.append(_Query(shown.tolist(), [place]))
            queries += asked
            wanted += [(len(words) - 1, ids[query.places].tolist()) for query in asked]

        scores: list[dict[int, _TokenScore]] = [{} for _ in passages]
        for number, log_probabilities in self._run(queries):
            passage_number, targets = wanted[number]
            for place, target, row in zip(queries[number].places, targets, log_probabilities, strict=True):
                right, best = self._vocabulary.case_variants[target], int(row.argmax())
                loss = -float(row[right].logsumexp(0))
                scores[passage_number][place] = _TokenScore(loss, target, best, best in right)
        return [
            [
                self._guess(passage.text[start:end], [own[place] for place in places])
                for (start, end), places in zip(passage.hidden, pieces, strict=True)
            ]
            for passage, pieces, own in zip(passages, words, scores, strict=True)
        ]

    def _guess(self, word: str, scores: Sequence[_TokenScore]) -> MaskedWordResult:
        p_more = max(1 - 1 / self.pieces_in_a_word, 0.01)  # the chance of one more piece
        loss = sum(score.loss for score in scores) - math.log(1 - p_more) - max(len(scores) - 1, 0) * math.log(p_more)
        # A word outside the vocabulary must not get a lower loss than one in it, so it also pays for its bytes.
        unwritten = not scores or any(score.target in self.encoder.special for score in scores)
        text = self.tokenizer.decode([score.best for score in scores]).strip()
        is_right = not unwritten and all(score.right for score in scores)
        return MaskedWordResult(loss + unwritten * _BYTE * len(word.encode()), is_right, text)

    def _run(self, queries: Sequence[_Query]) -> Iterator[tuple[int, Tensor]]:
        """Yield each query's index and its [places, vocabulary] log-probabilities, in any order."""
        examples = Examples([Example([window], 1, {"chosen": chosen}) for window, chosen in map(self._window, queries)])
        for indices, batch in examples.sweep(next(self.encoder.parameters()).device):
            with torch.no_grad():
                logits, _ = self.encoder.mlm_logits(batch["ids"], batch["segments"], batch["mask"], batch["chosen"])
            rows = logits.float().log_softmax(-1).cpu().split(batch["chosen"].sum(1).tolist())
            yield from zip(indices.tolist(), rows, strict=True)

    def _window(self, query: _Query) -> tuple[Window, NDArray[np.bool_]]:
        """Return a window centred on the query's first position, and a mask of the queried positions in it."""
        room = self.template.room
        start = max(min(query.places[0] - room // 2, len(query.ids) - room), 0)
        window = self.template.fill(query.ids[start : start + room])
        chosen = np.zeros(len(window.ids), dtype=np.bool_)
        chosen[np.array(query.places) - start + self.template.leading] = True
        return window, chosen

    def _blank(self, blank: Blank) -> _Query:
        # In a byte-level vocabulary, the space is a part of the missing word.
        before = self.template.ids(blank.before.rstrip())
        return _Query([*before, self.encoder.mask, *self.template.ids(blank.after)], [len(before)])

    @cached_property
    def _vocabulary(self) -> _Vocabulary:
        return _Vocabulary(self.tokenizer, self.encoder.special)
