"""No part of a source is passed over, however long it is."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import seqarena
from seqarena.components.base.errors import InputError
from tests.components.imported.test_models import imported
from tests.components.imported.tiny import edit, write_model, write_writer

SENTENCES = ["the cat sat.", "a dog ran on.", "who is it.", "it is on a mat."]
STORED = Path(__file__).parents[3] / "stored/v1"
TINY = {"width": 16, "layers": 1, "epochs": 0.5, "beam_size": 1, "max_source_length": 24, "max_length": 24}


def texts(model, *sources, **parameters):
    return [prediction["text"] for prediction in model.predict(list(sources), **parameters)]


def spy(bundle):
    """The list to which each text that the encoder reads is added."""
    writer, read = bundle.model.writer, []
    begin = writer.begin

    def noting(source, mask):
        read.extend(writer.text(row[real].tolist()) for row, real in zip(source, mask, strict=True))
        return begin(source, mask)

    writer.begin = noting
    return read


@pytest.fixture(scope="module")
def bart(tmp_path_factory):
    """It reads 32 tokens, and each character is one."""
    folder = write_writer(tmp_path_factory.mktemp("bart"), "bart")
    edit(folder / "generation_config.json", max_length=6)
    return folder


@pytest.fixture(scope="module")
def translator(bart, tmp_path_factory):
    return imported(bart, "translate", tmp_path_factory.mktemp("scratch"))


def test_a_long_source_is_translated_sentence_by_sentence_and_keeps_its_paragraphs(translator):
    alone = texts(translator, *SENTENCES)
    assert texts(translator, "{} {}\n\n{} {}".format(*SENTENCES)) == ["{} {}\n\n{} {}".format(*alone)]


@pytest.mark.parametrize(
    ("source", "pieces"),
    [
        ("the cat sat. a dog ran.", ["the cat sat. a dog ran."]),
        ("Dr. Li met J. Ng, e.g. Bo. It\nrained! Why?", ["Dr. Li met J. Ng, e.g. Bo.", "It\nrained!", "Why?"]),
        ("猫坐着。狗跑了。谁来了？", ["猫坐着。", "狗跑了。", "谁来了？"]),
        ("one two three four, five six seven eight", ["one two three four,", "five six seven eight"]),
        ("a" * 20 + "b" * 20, ["a" * 20, "b" * 20]),
    ],
)
def test_only_a_source_beyond_the_limit_is_split_and_at_its_best_breaks(source, pieces, bart, tmp_path):
    read = spy(bundle := imported(bart, "translate", tmp_path))
    bundle.predict([source])
    assert sorted(read) == sorted(pieces)


def test_a_summary_reads_everything_in_pieces_as_long_as_the_model_takes(bart, tmp_path):
    read = spy(bundle := imported(bart, "summarize", tmp_path))
    bundle.predict([" ".join(sentences := [f"Cat {i} sat." for i in range(10, 20)])])
    assert " ".join(sorted(read)) == " ".join(sentences)
    assert len(read) <= 6


def test_each_piece_repeats_the_prefix_that_the_text_began_with(tmp_path):
    edit((folder := write_writer(tmp_path / "t5", "t5")) / "config.json", n_positions=32)
    read = spy(bundle := imported(folder, "translate", tmp_path))
    bundle.predict(["to german: " + " ".join(SENTENCES)], {"max_new_tokens": 1})
    assert sorted(read) == sorted(f"to german: {sentence}" for sentence in SENTENCES)


def test_a_prefix_that_leaves_no_room_is_refused(bart, tmp_path):
    with pytest.raises(InputError, match="no room for text"):
        imported(bart, "translate", tmp_path, "x" * 40).predict(["a cat"])


def test_a_translation_that_outgrows_the_decoder_is_written_again_by_sentence(bart, tmp_path):
    folder = Path(shutil.copytree(bart, tmp_path / "model"))
    edit(folder / "generation_config.json", max_length=200, suppress_tokens=[2])  # it never stops by itself
    bundle = imported(folder, "translate", tmp_path)
    assert texts(bundle, "a cat. a dog. a mat.") == [" ".join(texts(bundle, "a cat.", "a dog.", "a mat."))]


@pytest.mark.parametrize("name", ["translate-gru", "translate-hf-t5"])
def test_a_stored_model_translates_all_of_a_long_source(name):
    model = seqarena.load(STORED / name)
    first, last = texts(model, *(sentences := ["the cat sat on a mat.", "who ran in paris?"]))
    assert texts(model, " ".join([sentences[0]] * 80 + sentences[1:])) == [" ".join([first] * 80 + [last])]


def test_a_fine_tuned_model_reads_as_much_as_it_was_made_for(tmp_path):
    folder = write_model(tmp_path / "t5", "t5", "AutoModelForSeq2SeqLM")
    rows = pd.DataFrame(
        {"source": [f"{letter} " + "cat " * 80 for letter in "abcdefghijklmnopqrst"], "target": ["a cat", "a dog"] * 10}
    )
    settings = {"epochs": 0.1, "beam_size": 1}
    fit = seqarena.fit(rows, family=f"hf:{folder}", task="summarize", settings=settings, output=tmp_path / "bundle")
    assert json.loads((tmp_path / "bundle/manifest.json").read_text())["settings"]["max_source_length"] is None
    assert not [note for note in fit.notes if "tokens" in note]


def pairs(long_target):
    short = [(f"wort {chr(97 + i)}{chr(97 + i // 2)}", "word") for i in range(20)]
    long = [(f"nummer {i}. " + "ein hund lief. " * 9, long_target) for i in range(100, 130)]
    return pd.DataFrame(short + long, columns=["source", "target"])


def test_long_training_pairs_are_split_into_matching_sentences():
    fit = seqarena.fit(pairs("number. " + "a dog ran. " * 9), family="gru", task="translate", settings=TINY)
    assert any("could be split into matching sentences, and 0 had to be left out" in note for note in fit.notes)


def test_training_pairs_that_mostly_cannot_be_learnt_are_refused():
    with pytest.raises(InputError, match=r"Most training pairs do not fit.*max_source_length"):
        seqarena.fit(pairs("a dog ran.").iloc[15:], family="gru", task="translate", settings=TINY)
