"""The subword tokenizer that the from-scratch families learn from the training texts."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

PAD, UNKNOWN, START, END = range(4)
_SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
_INSIDE = "##"
_MIN_COUNT = 2  # a word seen once is left in pieces, which is how the pieces of unseen words get trained

# A Chinese character, a run of other letters and digits, or any one other mark. Runs are capped so that scripts
# written without spaces stay within reach of the subword model.
_WORD = r"\p{Han}|[\p{L}\p{M}\p{N}&&[^\p{Han}]]{1,32}|\S"


class Splitter:
    """Normalises text and cuts it into the words that the tokenizer then cuts into pieces."""

    def __init__(self, *, cased: bool) -> None:
        tidy = normalizers.BertNormalizer(handle_chinese_chars=False, strip_accents=False, lowercase=not cased)
        self.normalizer = normalizers.Sequence([normalizers.NFKC(), tidy])
        self.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), behavior="removed", invert=True)

    def __call__(self, text: str) -> list[str]:
        return [word for word, _ in self.pre_tokenizer.pre_tokenize_str(self.normalizer.normalize_str(text))]


def cached_by_corpus(learn: FunctionT) -> FunctionT:
    """Keep the last four results of `learn(texts, ...)`, so that a reused process does not repeat it in every trial.

    The key is a hash of the texts, where `functools.lru_cache` would keep each corpus alive.
    """
    results: dict[tuple[Any, ...], Any] = {}

    @wraps(learn)
    def cached(texts: Sequence[str], *arguments: Any, **options: Any) -> Any:
        digest = hashlib.sha256()
        for text in texts:
            digest.update(json.dumps(text).encode())
        key = (digest.digest(), *arguments, *options.items())
        results[key] = results.pop(key) if key in results else learn(texts, *arguments, **options)
        if len(results) > 4:
            del results[next(iter(results))]
        return results[key]

    return cast(FunctionT, cached)


def build_tokenizer(pieces: Iterable[str], *, cased: bool) -> Tokenizer:
    """A longest-match tokenizer over `pieces`, which writes `[CLS] text [SEP]` or `[CLS] text [SEP] pair [SEP]`."""
    # The special tokens are plain entries, not "added tokens". No text can produce them, as brackets end a word.
    ids = {piece: i for i, piece in enumerate(dict.fromkeys([*_SPECIAL, *pieces]))}
    tokenizer = _word_tokenizer(
        models.WordPiece(ids, unk_token=_SPECIAL[UNKNOWN], continuing_subword_prefix=_INSIDE), cased
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(_SPECIAL[START], START), (_SPECIAL[END], END)],
    )
    tokenizer.decoder = decoders.WordPiece(_INSIDE)
    return tokenizer


@cached_by_corpus
def learn_vocabulary(texts: Sequence[str], size: int, *, cased: bool) -> tuple[str, ...]:
    """At most `size` pieces, though never fewer than it takes to spell the texts. The same in every process."""
    # The library's trainers number prefixed pieces in hash order and break ties by number, so two processes would
    # learn two vocabularies. Plain BPE has no such ties; the word-internal prefix is put on afterwards.
    bpe = _word_tokenizer(models.BPE(), cased)
    bpe.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, min_frequency=_MIN_COUNT, show_progress=False))

    split = Splitter(cased=cased)
    words = Counter(word for text in texts for word in split(text))
    uses: Counter[str] = Counter()
    for word, count in words.items():
        for i, token in enumerate(bpe.model.tokenize(word)):
            uses[_INSIDE * (i > 0) + token.value] += count

    inner = {letter for word in words if len(word) > 1 for letter in word}
    alphabet = sorted({word[0] for word in words} | inner | {_INSIDE + letter for letter in inner})
    for letter in alphabet:
        del uses[letter]
    common = sorted((piece for piece in uses if uses[piece] >= _MIN_COUNT), key=lambda piece: (-uses[piece], piece))
    return *alphabet, *common[: max(size - len(_SPECIAL) - len(alphabet), 0)]


def _word_tokenizer(model: models.Model, cased: bool) -> Tokenizer:
    split = Splitter(cased=cased)
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = split.normalizer, split.pre_tokenizer
    return tokenizer
