"""The writers' tokenizer: byte-pair encoding that keeps case and spaces, with byte fallback for unknown characters."""

import json
from collections import Counter
from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from seqarena.components.families.tokenization.tokenizer import cached_by_corpus

START, END = range(2)
_SPECIAL = ("<start>", "<end>")
_BYTES = {f"<0x{byte:02X}>": bytes([byte]) for byte in range(256)}
_MIN_COUNT = 2  # a character seen once is left in bytes, which is how the bytes get trained
_BYTES_PER_SUBWORD = 700  # of training text; with less, rare subwords are seen too seldom and only slow the softmax
_MAX_SUBWORDS = 32_000

# No piece crosses these: a Chinese character, a run of other letters, of digits or of marks, each with the space
# before it; a line break; other white space. Marks never join letters, so no text can spell a special or a byte token.
_WORD = (
    r" ?\p{Han}| ?[\p{L}\p{M}&&[^\p{Han}]]{1,32}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}\p{Han}]{1,8}"
    r"|[^\S\n]{1,32}(?!\S)|\s"
)


def token_bytes(name: str) -> bytes:
    """The UTF-8 bytes that the token called `name` stands for."""
    return b"" if name in _SPECIAL else _BYTES.get(name) or name.encode()


@cached_by_corpus
def learn_subwords(texts: Sequence[str], size: int | None) -> Tokenizer:
    """A lossless tokenizer of at most `size` tokens, which always keeps the bytes and the texts' characters."""
    counts = Counter("".join(texts))
    rare = {letter for letter, count in counts.items() if count < _MIN_COUNT}
    # A byte below 128 is a whole character, and needs no second token if that character has one.
    fallback = [name for name, byte in _BYTES.items() if byte[0] >= 128 or counts[chr(byte[0])] < _MIN_COUNT]
    if size is None:
        length = sum(len(letter.encode()) * count for letter, count in counts.items())
        subwords = min(length // _BYTES_PER_SUBWORD, _MAX_SUBWORDS)
    else:
        subwords = max(size - len(_SPECIAL) - len(fallback) - (len(counts) - len(rare)), 0)

    # Without a word prefix or an alphabet limit, the trainer's result does not depend on hash order.
    trainer = trainers.BpeTrainer(vocab_size=len(counts) + subwords, min_frequency=_MIN_COUNT, show_progress=False)
    draft = _word_tokenizer(models.BPE())
    draft.train_from_iterator(texts, trainer)
    model = json.loads(draft.to_str())["model"]
    pieces = [piece for piece in sorted(model["vocab"], key=model["vocab"].get) if piece not in rare]
    ids = {name: i for i, name in enumerate([*_SPECIAL, *fallback, *pieces])}
    return _word_tokenizer(models.BPE(ids, [tuple(pair) for pair in model["merges"]], byte_fallback=True))


def _word_tokenizer(model: models.Model) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), behavior="isolated")
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer
