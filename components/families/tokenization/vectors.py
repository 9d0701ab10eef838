"""Word vectors to start the embeddings from: a GloVe or word2vec file, or word2vec trained on the user's texts."""

import gzip
import itertools
import re
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.families.tokenization.tokenizer import Splitter, cached_by_corpus

Vector: TypeAlias = NDArray[np.float32]
Vectors: TypeAlias = dict[str, Vector]
"""Vectors by normalised word. The words of the training texts come first, then others, commonest first."""

_WORDS_TO_READ = 2_000_000  # word2vec passes over a small corpus until it has read about this many words
_FEWEST_WORDS, _MOST_WORDS = 20_000, 300_000
_TEXT = re.compile(rb"[ -~\t\r\n]*")


def suits_word2vec(texts: Sequence[str]) -> bool:
    """Whether there are enough words to learn from, and few enough to read several times in a trial's first seconds."""
    sample, split = texts[:: max(len(texts) // 200, 1)], Splitter(cased=False)
    words = sum(len(split(text)) for text in sample) * len(texts) / max(len(sample), 1)
    return _FEWEST_WORDS <= words <= _MOST_WORDS


def read_vectors(path: Path, texts: Sequence[str], others: int, *, cased: bool) -> Vectors:
    """The file's vectors for the words of `texts`, and for its first `others` other words."""
    if not path.is_file():
        raise InputError(f"There is no vectors file '{path}'. Give a GloVe or word2vec file, or 'train'.")
    try:
        return _read(texts, path.absolute(), path.stat().st_mtime_ns, others, cased)
    except (OSError, EOFError) as error:
        raise InputError(f"The vectors file '{path}' cannot be read: {error}.") from None


@cached_by_corpus
def train_vectors(texts: Sequence[str], size: int, *, cased: bool) -> Vectors:
    """Skip-gram vectors of the words that occur more than once. The same in every process."""
    from gensim.models import Word2Vec

    sentences = list(map(Splitter(cased=cased), texts))
    # More than one worker would make the order of updates, and so the vectors, differ between runs.
    model = Word2Vec(vector_size=size, sg=1, min_count=2, workers=1, seed=0)
    model.build_vocab(sentences)
    if len(model.wv) < 2:
        raise InputError("The training texts repeat too few words to train word vectors on; leave 'vectors' unset.")
    epochs = min(max(_WORDS_TO_READ // model.corpus_total_words, 3), 30)
    model.train(sentences, total_examples=len(sentences), epochs=epochs)
    return dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))


@cached_by_corpus
def _read(texts: Sequence[str], path: Path, modified: int, others: int, cased: bool) -> Vectors:
    """`modified` is only a part of the cache's key, so that a file that has changed is read again."""
    split = Splitter(cased=cased)
    words = sorted({word for text in texts for word in split(text)})
    wanted = {*words, *(word.lower() for word in words)}
    found: Vectors = {}
    spare: Vectors = {}
    for spelling, numbers in _entries(path):
        # Files list common words first, so of two spellings that normalise alike the first has the better vector.
        word = split.normalizer.normalize_str(spelling)
        if word in wanted:
            if word not in found:
                found[word] = _vector(path, spelling, numbers)
        elif len(spare) < others and word not in spare and split(word) == [word]:
            spare[word] = _vector(path, spelling, numbers)
    # Many files hold only lower-case words, so "Paris" falls back to the vector of "paris".
    matched = {word: found.get(word, found.get(word.lower())) for word in words}
    vectors = {word: vector for word, vector in matched.items() if vector is not None}
    if not vectors:
        raise InputError(f"The vectors file '{path}' has no word of the training texts. Is it in their language?")
    return vectors | spare


def _entries(path: Path) -> Iterator[tuple[str, Vector | list[bytes]]]:
    """Each word with its numbers. Text is left unparsed, as most of a large file is never used."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        first = file.readline().removeprefix(b"\xef\xbb\xbf")
        fields = first.split()
        has_header = len(fields) == 2 and all(field.isdigit() for field in fields)
        size = int(fields[1]) if has_header else len(fields) - 1
        if size < 1:
            raise InputError(f"The vectors file '{path}' does not start like a GloVe or word2vec file.")
        if has_header and _is_binary(file, size):
            yield from _binary_entries(path, file, int(fields[0]), size)
            return
        for number, line in enumerate(file if has_header else itertools.chain([first], file), start=1 + has_header):
            word, *numbers = line.rsplit(None, size) or [b""]  # from the right: some files have words with spaces
            if len(numbers) == size:
                yield word.decode(errors="replace"), numbers
            elif word and not line[:1].isspace():  # a word that is itself white space is of no use
                raise InputError(f"Line {number} of the vectors file '{path}' is not a word and {size} numbers.")


def _is_binary(file: BufferedIOBase, size: int) -> bool:
    start = file.tell()
    line = file.readline(100 * size + 1000)
    file.seek(start)
    numbers = line.partition(b" ")[2]
    return not (_TEXT.fullmatch(numbers) and len(line.split()) > min(size, 2))


def _binary_entries(path: Path, file: BufferedIOBase, count: int, size: int) -> Iterator[tuple[str, Vector]]:
    for _ in range(count):
        word = bytearray()
        while (letter := file.read(1)) not in (b" ", b""):
            word += letter
        numbers = file.read(4 * size)
        if len(numbers) < 4 * size:
            raise InputError(f"The vectors file '{path}' ends before the {count:,} words that its first line promises.")
        yield word.decode(errors="replace").strip(), np.frombuffer(numbers, dtype="<f4")


def _vector(path: Path, word: str, numbers: Vector | list[bytes]) -> Vector:
    try:
        vector = np.array(numbers, dtype=np.float32)
        if np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise InputError(f"In the vectors file '{path}', the vector of '{word[:40]}' is not all finite numbers.")
