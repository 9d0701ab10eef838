"""Split text in any script into words, without a trained tokenizer."""

import re
import unicodedata
from functools import cache

from seqarena.components.base.unicode import normalized

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
"""Scripts that put no space between words, as the inside of a character class: Thai to Khmer, kana and Han."""


@cache
def marks() -> str:
    """The combining marks, as the inside of a character class. `\\w` lacks them, and would cut Hindi at each vowel."""
    return "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c).startswith("M"))


def letters() -> str:
    """A pattern for a run of letters and digits of a script that uses spaces."""
    return rf"(?:[^\W{UNSPACED}]+[{marks()}]*)+"


def split_words(text: str) -> list[str]:
    """Words and punctuation marks. Each character of an unspaced script counts as a word."""
    return _word().findall(text)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each of `split_words` starts and ends."""
    return [word.span() for word in _word().finditer(text)]


def sentence_ends(text: str) -> list[int]:
    """The offset just past each mark or line break that ends a sentence."""
    return [mark.end() for mark in _SENTENCE_END.finditer(text)]


def fold(text: str) -> str:
    """The text without its differences of case, character width and spacing."""
    return " ".join(normalized("NFKC", text).casefold().split())


def count_words(text: str) -> int:
    """The length of a text as people count it: words, or characters in Chinese."""
    return len(_COUNTED.findall(text))


_SENTENCE_END = re.compile(r"[.!?][\"')\]]*(?=\s)|[。！？]+|\n")
_COUNTED = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


@cache
def _word() -> re.Pattern[str]:
    return re.compile(rf"{letters()}|\S[{marks()}]*")
