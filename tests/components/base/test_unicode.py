import random
import sys
import unicodedata

import pytest

from seqarena.components.base import unicode
from seqarena.components.base.unicode import normalized

MARKS = "\u0301\u0316\u0323\u0327\u0344\u0345\u0f73\u0f75\u3099\uff9e\uff9f\U0001d165"
OTHERS = "ae\u1e69\uff76\u1100\u1161\u0e33 .=\u0338\u2260\u00a8\u2026\u0bc6\u0bbe\u200b\U0001d15f\ud800"


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_it_gives_what_the_standard_library_does(form):
    rng = random.Random(0)
    for _ in range(300):
        runs = (rng.choices(rng.choice([MARKS, OTHERS, MARKS + OTHERS]), k=rng.choice([1, 3, 50])) for _ in range(5))
        text = "".join(map("".join, runs))
        assert normalized(form, text) == unicodedata.normalize(form, text)


def test_every_character_that_decomposes_into_a_mark_counts_towards_a_run():
    letters = filter(str.isalnum, map(chr, range(sys.maxunicode + 1)))
    marks = [letter for letter in letters if unicodedata.combining(unicodedata.normalize("NFKD", letter)[0])]
    assert marks
    assert all(unicode._LONG_RUN.fullmatch(mark * 100) for mark in marks)
