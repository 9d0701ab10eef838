"""Pretraining: its examples, its score, and the backbone that it leaves."""

import math
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.families.bert.family import Bert, BertConfig
from seqarena.components.tasks.fill.mlm_batches import FOLLOWS, UNRELATED, MLMDataset
from seqarena.components.tasks.fill.model import FillModel
from seqarena.components.tasks.fill.schema import Passage
from seqarena.components.tasks.fill.unigram import Unigram
from tests.components.text.toys import dataset, fit, prepare, reviews, sentences

SAYINGS = ["we saw Ada today .", "the film was good .", "it is very bad .", "null and Paris too ."]
LINES = [f"{saying}\n" for saying in random.Random(0).choices(SAYINGS, k=600)]
TINY = {"width": 32, "layers": 1, "heads": 2, "positions": 64}


@pytest.fixture(scope="module")
def prepared():
    return prepare(dataset("fill", text=LINES))


@pytest.fixture(scope="module")
def pretrained(prepared):
    return fit(prepared, "bert", **TINY, epochs=10, batch_size=8, max_length=32, learning_rate=0.01)


@pytest.fixture(scope="module")
def folder(pretrained, tmp_path_factory):
    pretrained.bundle.save(saved := tmp_path_factory.mktemp("pretrained") / "bundle")
    return saved / "model"


def untrained(lines, **settings):
    torch.manual_seed(0)
    return Bert().encoder(BertConfig(**{**TINY, **settings}), lines, cased=False).eval()


@pytest.mark.parametrize("lines", [LINES, ["".join(LINES).replace("\n", " ")]], ids=["lines", "one line"])
def test_the_corpus_is_split_by_position(lines):
    split = prepare(dataset("fill", text=lines))
    parts = ["".join(part["text"]) for part in (split.train, split.validation, split.test)]
    assert "".join(parts) == "".join(lines)
    assert len(parts[2]) == pytest.approx(len("".join(lines)) / 10, rel=0.1)


def test_beats_the_unigram_model_by_far(prepared, pretrained):
    naive = fit(prepared, "unigram").scorecard
    assert pretrained.scorecard.metrics["masked_loss"] < 0.5 * naive.metrics["masked_loss"]
    assert any("Next-sentence accuracy" in note for note in pretrained.bundle.model.notes)
    cases = prepared.task.cases(prepared.train, None)
    ours, theirs = (
        prepared.task.score(bundle.predict(cases.instances), cases)
        for bundle in (pretrained.bundle, fit(prepared, "unigram").bundle)
    )
    assert ours.p_value(theirs, "masked_loss") < 0.01 < 0.9 < theirs.p_value(ours, "masked_loss")


def test_a_blank_is_filled_as_in_transformers(pretrained, folder):
    from transformers import pipeline

    text = "The film [MASK] good."
    theirs = pipeline("fill-mask", str(folder), device="cpu")(text)[0]
    bundle = Bundle.load(folder.parent)
    short, long = bundle.predict([text, "".join(LINES[:40]) + text + " " + "".join(LINES[:40])], {"top_k": 2})
    assert short["candidates"][0] == {"text": "was", "score": pytest.approx(theirs["score"], abs=1e-4)}
    assert [len(short["candidates"]), long["candidates"][0]["text"]] == [2, "was"]
    assert bundle.model.attention(bundle.task.parse(text)).keys[1:4] == ["the", "film", "[MASK]"]


@pytest.mark.parametrize("text", ["no blank", "[MASK] and [MASK]"])
def test_a_request_needs_one_blank(prepared, text):
    with pytest.raises(InputError, match="exactly one"):
        prepared.task.parse(text)


@pytest.mark.parametrize("toy", [reviews, sentences])
def test_other_tasks_fine_tune_from_it_with_their_defaults(toy, folder):
    tuned = fit(prepare(toy()), f"hf:{folder}")
    assert next(iter(tuned.scorecard.metrics.values())) >= 0.9
    seen = tuned.bundle.model.attention(tuned.bundle.task.parse("We saw"))
    assert (seen.keys, seen.layers[0].shape) == (["[CLS]", "we", "saw", "[SEP]"], (2, 4, 4))


def test_pretraining_goes_on_from_a_folder(prepared, pretrained, folder):
    continued = fit(prepared, f"hf:{folder}", epochs=0.2, learning_rate=1e-6)
    # Not exactly the same: a continued model reads as much text around a word as its positions allow.
    assert continued.scorecard.metrics == pytest.approx(pretrained.scorecard.metrics, abs=0.05)
    assert continued.bundle.model.encoder.has_nsp_head


def test_a_model_without_a_next_sentence_head_learns_masked_words_alone(prepared, folder, tmp_path):
    from transformers import AutoTokenizer, DistilBertConfig, DistilBertForMaskedLM

    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2, "max_position_embeddings": 16}
    DistilBertForMaskedLM(DistilBertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(tmp_path)
    continued = fit(prepared, f"hf:{tmp_path}", epochs=1, learning_rate=0.02)
    assert continued.scorecard.metrics["masked_loss"] < math.log(len(tokenizer))
    assert "no next-sentence head" in continued.bundle.model.notes[-1]


def test_a_model_without_a_masked_word_head_is_refused(prepared, bert):
    with pytest.raises(InputError, match="has no weights for"):
        fit(prepared, bert)


def test_tokens_are_chosen_and_hidden_in_berts_proportions_afresh_each_epoch():
    lines = [" ".join(f"w{(i * 7 + j) % 200}" for j in range(9)) + "\n" for i in range(1500)]
    encoder, rng = untrained(lines), np.random.default_rng(0)
    train_batches = MLMDataset(lines, encoder, 64)
    first, second = (
        train_batches.epoch(32, rng) and train_batches.collate(np.arange(len(train_batches))) for _ in range(2)
    )
    text = ~torch.isin(first["originals"], torch.tensor([*encoder.special]))
    shown, hidden = first["ids"][first["chosen"]], first["originals"][first["chosen"]]
    assert len(shown) / text.sum() == pytest.approx(0.15, abs=0.005)
    assert (shown == encoder.mask).float().mean() == pytest.approx(0.8, abs=0.03)
    assert (shown == hidden).float().mean() == pytest.approx(0.1, abs=0.03)
    assert not (first["chosen"] & ~text).any()
    assert torch.equal(first["ids"][~first["chosen"]], first["originals"][~first["chosen"]])
    assert not torch.equal(first["chosen"], second["chosen"])


def test_half_of_the_pairs_follow_on_within_a_document():
    lines = [f"w{n}\n" + "\n" * (n % 40 == 39) for n in range(800)]
    encoder = untrained(lines * 2)
    train_batches = MLMDataset(lines, encoder, 13)
    train_batches.epoch(32, np.random.default_rng(0))
    batch, seen = train_batches.collate(np.arange(len(train_batches))), Counter()
    for ids, relation in zip(batch["originals"].tolist(), batch["relation"].tolist(), strict=True):
        numbers = [int(word[1:]) for word in encoder.tokenizer.decode(ids).split() if word.startswith("w")]
        follows = set(np.diff(numbers)) == {1} and numbers[0] // 40 == numbers[-1] // 40
        assert follows == (relation == FOLLOWS)
        seen[relation] += 1
    assert train_batches.has_documents
    assert seen[FOLLOWS] == pytest.approx(seen[UNRELATED], rel=0.3)


def test_new_heads_look_at_their_neighbours():
    encoder = untrained(LINES, width=128, heads=4)
    ids = torch.tensor(encoder.tokenizer.encode("".join(LINES[:8])).ids)
    looks = encoder.attention(ids, torch.zeros_like(ids))[0].argmax(-1) - torch.arange(len(ids))
    assert looks.mode(1).values.tolist() == [-1, 1, -2, 2]


def test_no_tokenizer_gets_a_word_for_nothing():
    """Were the number of masks free, each length of word would have a whole distribution to itself."""
    model = FillModel(untrained(["a b ab ba aa bb " * 50], vocabulary=1), pieces_in_a_word=1.7)
    words = ["a", "b", "aa", "ab", "ba", "bb", "未"]
    guesses = model.predict([Passage(f"a {word} b", ((2, 2 + len(word)),)) for word in words])
    assert sum(math.exp(-guess.loss) for (guess,) in guesses) < 1
    assert guesses[-1][0].loss > 3 * math.log(256)


def test_the_unigram_model_spells_out_a_new_word():
    passage = Passage("The tea teaetea", ((0, 3), (4, 7), (8, 15)))
    unigram = Unigram(SimpleNamespace(spec=None), None)
    unigram.train({"text": ["the " * 6 + "eat eat"]})
    known, new, longer = unigram.predict([passage])[0]
    assert (known.loss, known.correct) == (pytest.approx(math.log(10 / 6)), True)
    assert math.log(10 / 2) < new.loss < longer.loss
