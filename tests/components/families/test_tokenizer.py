"""The tokenizer that is learnt from the training texts, and the embeddings over it."""

import json
import random
import subprocess
import sys

import pytest
import torch
from tokenizers import Tokenizer

from seqarena.components.families.tokenization.tokenizer import END, START, UNKNOWN, build_tokenizer, learn_vocabulary
from tests.components.families.builders import TEXTS, config, family, tokenize


def learn(texts: list[str] = TEXTS, *, cased: bool = False) -> Tokenizer:
    # Through JSON, as it is served.
    return Tokenizer.from_str(build_tokenizer(learn_vocabulary(texts, 500, cased=cased), cased=cased).to_str())


def nonsense() -> list[str]:
    """Words over a few letters, whose pairs tie in frequency all the time."""
    rng = random.Random(0)
    return [" ".join("".join(rng.choices("abcdefg", k=rng.randint(2, 7))) for _ in range(8)) for _ in range(150)]


def test_a_pair_gets_special_tokens_and_two_segments() -> None:
    pair = learn().encode("the cat", "the dog")
    assert pair.tokens == ["[CLS]", "the", "cat", "[SEP]", "the", "dog", "[SEP]"]
    assert pair.type_ids == [0, 0, 0, 0, 1, 1, 1]
    assert pair.special_tokens_mask == [1, 0, 0, 1, 0, 0, 1]


def test_a_users_text_never_becomes_a_special_token() -> None:
    text = "[CLS] a [SEP] b [PAD] [UNK]"
    assert min(learn([text] * 5, cased=True).encode(text, add_special_tokens=False).ids) > END


def test_offsets_point_into_the_text_as_it_was_written() -> None:
    text = "ＴＨＥ  Cat😀很好吃dog"
    offsets = learn().encode(text, add_special_tokens=False).offsets
    assert [text[start:end] for start, end in offsets] == ["ＴＨＥ", "Cat", "😀", "很", "好", "吃", "dog"]


def test_an_unseen_word_is_spelt_in_pieces_and_an_unseen_character_costs_one_token() -> None:
    tokenizer = learn()
    unseen = tokenizer.encode("catwalk", add_special_tokens=False)
    assert unseen.tokens[0] == "cat"
    assert tokenizer.decode(unseen.ids) == "catwalk"
    assert tokenizer.encode("很难吃", add_special_tokens=False).tokens == ["很", "[UNK]", "吃"]


def test_a_long_run_without_spaces_is_not_lost() -> None:
    assert UNKNOWN not in learn(["ありがとう"] * 2).encode("ありがとう" * 100).ids


@pytest.mark.parametrize("cased", [True, False])
def test_case_is_kept_on_request(cased: bool) -> None:
    words = learn(cased=cased).encode(["The", "the", "mat."], is_pretokenized=True)
    assert words.word_ids == [None, 0, 1, 2, 2, None]
    assert (words.ids[1] != words.ids[2]) == cased


def test_the_vocabulary_keeps_to_its_size_but_can_always_spell_the_texts() -> None:
    assert len(learn_vocabulary(nonsense(), 100, cased=False)) == 100 - 4
    tiny = build_tokenizer(learn_vocabulary(TEXTS, 1, cased=False), cased=False)
    assert UNKNOWN not in tiny.encode(" ".join(TEXTS)).ids


def test_another_process_learns_the_same_vocabulary() -> None:
    script = (
        "import json, sys; from seqarena.components.families.tokenization.tokenizer import learn_vocabulary;"
        "print(json.dumps(learn_vocabulary(json.load(sys.stdin), 300, cased=False)))"
    )
    for _ in range(2):
        other = subprocess.check_output([sys.executable, "-c", script], input=json.dumps(nonsense()), text=True)
        assert tuple(json.loads(other)) == learn_vocabulary(nonsense(), 300, cased=False)


def test_a_process_learns_each_vocabulary_once() -> None:
    requests = [(["once", "more"], 9), (["once", "more"], 9), (["oncemore"], 9), (["once", "more"], 10)]
    first, *later = (learn_vocabulary(texts, size, cased=False) for texts, size in requests)
    assert [vocabulary is first for vocabulary in later] == [True, False, False]


def test_the_encoder_tells_the_two_texts_of_a_pair_apart() -> None:
    encoder = family("dense").encoder(config("dense"), TEXTS, cased=False).eval()
    states = encoder(*tokenize(encoder, ("cat", "cat")))[0]
    assert not torch.allclose(states[1], states[3])


def test_word_dropout_spares_special_tokens_and_ends_with_training() -> None:
    encoder = family("dense").encoder(config("dense", word_dropout=0.9), TEXTS, cased=False)
    seen: list[list[int]] = []
    encoder.get_submodule("tokens").register_forward_pre_hook(lambda _, ids: seen.append(ids[0][0].tolist()))
    batch = tokenize(encoder, "the cat " * 20)
    encoder.train()(*batch)
    encoder.eval()(*batch)
    assert (seen[0][0], seen[0][-1]) == (START, END)
    assert UNKNOWN in seen[0]
    assert UNKNOWN not in seen[1]
