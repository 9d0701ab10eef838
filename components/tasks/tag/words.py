"""Cutting raw text into words as the training data was cut."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Self

from seqarena.components.base.settings import Settings
from seqarena.components.data.values.words import UNSPACED, letters, marks

_JOINERS = "-/&'’"
_CLITIC = r"(?:['’](?:s|m|d|re|ve|ll)|n['’]t)\b"
_ADDRESS = r"(?:https?://|www\.)\S*[\w/]|[\w.+-]{1,64}@\w+(?:[.-]\w+)+|[@#]\w+"


class WordRules(Settings):
    """The rules for splitting text into words that differ from corpus to corpus."""

    by_character: bool = False
    joiners: str = _JOINERS
    """Marks that stay inside a word, as in `well-known` and `AT&T`."""
    clitics: bool = False
    """Whether `'s` and `n't` are words of their own."""

    @classmethod
    def learn(cls, sentences: Iterable[Sequence[str]]) -> Self:
        words = Counter(word.lower() for sentence in sentences for word in sentence)

        def count(pattern: str) -> int:
            return sum(times for word, times in words.items() if re.search(pattern, word))

        if count("^.$") >= 0.99 * words.total():
            return cls(by_character=True)
        # A mark that stands alone is often a dash or a quote, so it takes a clear majority to overrule the others.
        joiners = "".join(mark for mark in _JOINERS if words[mark] <= 10 * count(rf"\w{mark}\w"))
        return cls(joiners=joiners, clitics=count(f"^{_CLITIC}$") > count(rf"\w{_CLITIC}$"))

    def split(self, text: str) -> list[tuple[int, int]]:
        """Return the start and the exclusive end of each word."""
        spans = []
        for word in _pattern(self).finditer(text):
            start, end = word.span()
            clitic = re.search(f"(?i){_CLITIC}$", word.group()) if self.clitics else None
            cut = start + clitic.start() if clitic else start
            spans += [(start, cut), (cut, end)] if cut > start else [(start, end)]
        return spans


def has_unspaced_word(text: str) -> bool:
    """Whether `text` has adjacent characters of a script in which only a dictionary could find the ends of words."""
    return bool(re.search(f"[{UNSPACED}]{{2}}", text))


@cache
def _pattern(rules: WordRules) -> re.Pattern[str]:
    if rules.by_character:
        return re.compile(r"\S")
    inside = rf"[{re.escape(rules.joiners + '.')}]|(?<=\d)[,:](?=\d)"
    initials = r"(?:[^\W\d_]\.){2,32}(?!\w)"  # bounded, or a long run that fails is read again from each letter
    return re.compile(
        rf"(?a:{_ADDRESS})(?![^\W{UNSPACED}])|{initials}|(?i:{_CLITIC})|{letters()}(?:(?:{inside}){letters()})*"
        rf"|\.{{2,}}|\S[{marks()}]*"
    )
