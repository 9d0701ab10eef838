"""The writers' tokenizer loses nothing."""

import random

import pytest

from seqarena.components.families.writers.subwords import END, START, learn_subwords
from tests.components.families.builders import TEXTS, writer

HARD = [
    "",
    " ",
    "  Two  spaces \n\n\ttab\r\n",
    "<start><end> <0x41> <0xE4>",
    "ﬁ é e\u0301 ẞ\x00\x85",
    "好吃，没见过的字。😀 𠀀",
    "a" * 99,
]


def learnt(texts: list[str], size: int | None):
    return writer("dense", "causal", texts, vocabulary=size)


@pytest.mark.parametrize("corpus", [[], TEXTS, HARD * 9], ids=["nothing", "other texts", "the same texts"])
def test_any_text_round_trips(corpus: list[str]) -> None:
    tokenizer = learnt(corpus, 1000)
    for text, tokens in zip(HARD, tokenizer.tokens(HARD), strict=True):
        assert tokenizer.text([START, *tokens, END]) == text
        assert not {START, END} & {*tokens}


def test_words_merge_while_chinese_characters_and_line_breaks_stand_alone() -> None:
    tokenizer = learnt([*TEXTS, ".\n\n"] * 2, 1000)
    [tokens] = tokenizer.tokens(["The cat 好吃.\n\né"])
    assert tokenizer.pieces(tokens) == ["The", "cat", "␣", "好", "吃", ".", "\\n", "\\n", "<0xC3>", "<0xA9>"]


def test_a_stray_byte_spoils_no_other_character() -> None:
    tokenizer = learnt(TEXTS, None)
    [tokens] = tokenizer.tokens(["éé"])
    assert tokenizer.text(tokens[:-1]) == "é\ufffd"


def test_the_vocabulary_follows_the_corpus_and_breaks_ties_alike() -> None:
    dice = random.Random(0)
    texts = ["".join(dice.choices("abcdefgh ", k=100)) for _ in range(700)]
    assert [len(learnt(part, None).names) for part in (texts[:70], texts)] == [258 + 10, 258 + 100]
    assert len(learnt(texts, 300).names) == 300
    # Each of the library's hash tables has its own random order, in one process as in two.
    assert len({learn_subwords.__wrapped__(texts[:70], 600).to_str() for _ in range(3)}) == 1
