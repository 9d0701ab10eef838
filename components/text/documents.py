"""The instance of the tasks that give one answer for a whole text, or for a pair of texts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.unicode import normalized
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.catalog import IMPORTED_PREFIX
from seqarena.components.core.requests import RandomText, String
from seqarena.components.data.values.words import count_words
from seqarena.components.text.schema import TextRequest
from seqarena.components.text.task import Lengths, TextSpec, TextTask


@dataclass(frozen=True)
class Document:
    """A text to label, and the second text if the task is on pairs."""

    text: str
    text_pair: str = ""
    parameters: Any = None

    @property
    def words(self) -> int:
        return count_words(self.text) + count_words(self.text_pair)


class DocumentSpec(TextSpec):
    """Whether a model reads single texts or pairs."""

    pairs: bool
    blank_pairs: bool = True
    """Whether the second text of a pair may be blank, as it was in some training rows."""

    @property
    def needs_pair(self) -> bool:
        """Whether it was trained here on pairs. An imported model has no training rows, and takes single texts too."""
        return self.pairs and self.rows > 0

    def document(self, text: str, text_pair: str) -> Document:
        """The instance for `text` and `text_pair`, which is empty for a single text."""
        if text_pair and not self.pairs:
            raise InputError("This model was trained on single texts, so it takes no 'text_pair'.")
        # Normalise as the reader does for training texts, since macOS stores an accent apart from its letter.
        return Document(normalized("NFC", text), normalized("NFC", text_pair))

    def documents(self, frame: pd.DataFrame) -> list[Document]:
        """The instance for each row of a canonical table."""
        if self.needs_pair and "text_pair" not in frame:
            raise InputError(
                "This model was trained on pairs of texts, and the data has single ones. "
                "Name the second text with --text-pair-column."
            )
        pairs = frame["text_pair"] if "text_pair" in frame else [""] * len(frame)
        return list(map(self.document, frame["text"], pairs))


def describe_documents(train: pd.DataFrame) -> dict[str, Any]:
    """The fields of a `DocumentSpec`, for a training part."""
    pairs = "text_pair" in train
    blank_pairs = pairs and not all(map(str.strip, train["text_pair"]))
    lengths = Lengths.of(TextTask.texts(train))
    return {"rows": len(train), "lengths": lengths, "pairs": pairs, "blank_pairs": blank_pairs}


def pair_changes(new: Manifest, old: Manifest) -> Iterator[str]:
    """A clause if one of two models takes pairs and the other does not. An imported model takes one text or two."""
    is_imported = any(one.family.startswith(IMPORTED_PREFIX) for one in (new, old))
    if not is_imported and (pairs := new.spec["pairs"]) != old.spec["pairs"]:
        yield "it takes pairs, in place of one text" if pairs else "it takes one text, in place of pairs"


class DocumentRequest(TextRequest):
    """A text, or a pair of texts."""

    parsed = (Document,)

    text_pair: String | None = None

    def to_instance(self, spec: DocumentSpec) -> Document:
        if spec.needs_pair and (self.text_pair is None or not (self.text_pair.strip() or spec.blank_pairs)):
            raise InputError(
                "This model was trained on pairs of texts, and this is one text. Give an object with 'text' and "
                "'text_pair', --text with --text-pair, or a table with a column for each."
            )
        return spec.document(self.text, self.text_pair or "")

    @classmethod
    def example(cls, spec: DocumentSpec) -> object:
        text = super().example(spec)
        return {"text": text, "text_pair": "Ann is in Oslo."} if spec.needs_pair else text

    @classmethod
    def random(cls, spec: DocumentSpec, text: RandomText, index: int) -> object:
        is_pair = spec.needs_pair or (spec.pairs and index % 2)
        return {"text": text(0.5), "text_pair": text(0.5)} if is_pair else text(1)
