"""Embeddings that start from word vectors."""

import gzip
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from seqarena.components.base.errors import InputError
from seqarena.components.core.family import TokenEncoder
from seqarena.components.families.scratch import base
from seqarena.components.families.tokenization import vectors
from tests.components.families.builders import TEXTS, config, family, tokenize

KNOWN = {"cat": [1.0, 2.0, 0.5], ". . .": [1.0, 1.0, 1.0], "好": [0.25, -1.0, 3.0], "zebra": [-2.0, 0.0, 1.0]}
GLOVE = "".join(f"{word} {' '.join(map(str, numbers))}\n" for word, numbers in KNOWN.items()).encode()
BINARY = b"4 3\n" + b"".join(
    word.replace(" ", "_").encode() + b" " + np.array(numbers, "<f4").tobytes() + b"\n"
    for word, numbers in KNOWN.items()
)
FILES = {
    "glove.txt": GLOVE,
    "word2vec.vec": b"4 3\r\n" + GLOVE.replace(b"\n", b" \r\n"),
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
}


def start(source: Path | str, texts: list[str] = TEXTS, *, cased: bool = False, **settings: object) -> TokenEncoder:
    return family("cnn").encoder(config("cnn", vectors=str(source), **settings), texts, cased=cased).eval()


def embeddings(encoder: TokenEncoder, *words: str) -> torch.Tensor:
    ids = encoder.tokenizer.encode(" ".join(words), add_special_tokens=False).ids
    assert len(ids) == len(words)
    return encoder.get_parameter("tokens.weight").detach()[ids]


@pytest.mark.parametrize("name", FILES)
def test_words_start_from_their_vectors_even_if_training_never_saw_them(name: str, tmp_path: Path) -> None:
    (tmp_path / name).write_bytes(FILES[name])
    rows = embeddings(start(tmp_path / name), "cat", "好", "zebra")
    assert_close(rows / rows[0, 0], torch.tensor([KNOWN["cat"], KNOWN["好"], KNOWN["zebra"]]))


def test_unseen_words_only_fill_the_room_in_the_vocabulary(tmp_path: Path) -> None:
    (tmp_path / "v.txt").write_bytes(GLOVE)
    tokenizer = start(tmp_path / "v.txt", vocabulary=1).tokenizer
    assert tokenizer.token_to_id("cat") is not None
    assert tokenizer.token_to_id("zebra") is None


def test_a_capitalised_word_takes_its_own_vector_else_the_lower_case_one(tmp_path: Path) -> None:
    (tmp_path / "v.txt").write_text("bush 1 0\nBush 0 1\nparis 1 1\n")
    rows = embeddings(start(tmp_path / "v.txt", ["bush Bush Paris"], cased=True), "bush", "Bush", "Paris")
    assert_close(rows / rows[0, 0], torch.tensor([[1.0, 0], [0, 1], [1, 1]]))


def test_restoring_needs_no_vectors_file(tmp_path: Path) -> None:
    (path := tmp_path / "v.txt").write_bytes(GLOVE)
    encoder = start(path)
    encoder.save(tmp_path)
    path.unlink()
    restored = family("cnn").restore_encoder(config("cnn", vectors=str(path)), tmp_path).eval()
    restored.load_state_dict(encoder.state_dict())
    assert_close(restored(*tokenize(restored, "a zebra sat")), encoder(*tokenize(encoder, "a zebra sat")))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", None, "There is no vectors file"),
        ("v.txt", b"", "does not start like"),
        ("v.txt", b"hund 1 2\nkatze 3 4\n", "no word of the training texts"),
        ("v.txt", b"cat 1 2\ndog 3\n", "Line 2 .* is not a word and 2 numbers"),
        ("v.txt", b"cat 1 nan\n", "'cat' is not all finite numbers"),
        ("v.txt", b"the cat sat\n", "'the' is not all finite numbers"),
        ("v.bin", BINARY[:-8], "ends before the 4 words"),
        ("v.gz", GLOVE, "cannot be read"),
    ],
)
def test_an_unusable_file_is_refused(name: str, content: bytes | None, message: str, tmp_path: Path) -> None:
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        start(tmp_path / name)


def test_trained_vectors_group_words_by_their_company_and_repeat(monkeypatch: pytest.MonkeyPatch) -> None:
    rng = random.Random(0)
    texts = [" ".join(rng.choices([f"{topic}{i}" for i in range(20)], k=10)) for topic in "ab" * 100]
    rows = embeddings(start("train", texts), "a0", "a1", "b0")
    near, far = torch.cosine_similarity(rows[:1], rows[1:])
    assert near > far + 0.3
    monkeypatch.setattr(base, "train_vectors", vectors.train_vectors.__wrapped__)
    assert torch.equal(embeddings(start("train", texts), "a0", "a1", "b0"), rows)


def test_vectors_cannot_be_trained_on_words_that_never_repeat() -> None:
    with pytest.raises(InputError, match="too few words"):
        start("train", ["all different words"])
