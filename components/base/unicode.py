"""Unicode normalisation that takes linear time on any text."""

import re
import unicodedata
from itertools import groupby
from typing import Literal

# Whatever decomposes into combining marks is no letter or digit, except for the two half-width voicing marks of kana.
_LONG_RUN = re.compile(r"[\W\uff9e\uff9f]{32,}")


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """The same as `unicodedata.normalize`.

    That orders adjacent combining marks by an insertion sort, which takes minutes on a long run of them. So such runs
    are put in order first.
    """
    if text.isascii():
        return text
    decomposition: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"

    def in_order(run: re.Match[str]) -> str:
        decomposed = "".join(unicodedata.normalize(decomposition, character) for character in run[0])
        groups = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
        return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)

    return unicodedata.normalize(form, _LONG_RUN.sub(in_order, text))
