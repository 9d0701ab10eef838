import math

import numpy as np
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.splitting.corpus.cutting import text_of
from seqarena.components.tasks.generate.neural import TokenWindows
from seqarena.components.tasks.generate.schema import Continuation
from tests.components.text.toys import fit, prepare
from tests.components.writing.toys import echoes, running


@pytest.fixture(scope="module")
def ngram():
    return fit(prepare(echoes()), "ngram")


@pytest.mark.parametrize("separator", ["\n", " "])
def test_the_test_part_is_the_last_tenth_even_of_one_long_line(separator):
    text = "".join(f"line {i:04}{separator}" for i in range(1000))
    prepared = prepare(running(text), test_size=0.1)
    parts = [text_of(part) for part in (prepared.train, prepared.validation, prepared.test)]
    assert parts == [text[:8100], text[8100:9000], text[9000:]]


def test_a_whole_test_size_counts_lines_and_zero_keeps_none():
    assert [len(prepare(echoes(), test_size=size).test) for size in (25, 0)] == [25, 0]


@pytest.mark.parametrize(("text", "message"), [("A few words.\n", "Too little text"), ("\n\n", "There is no text")])
def test_a_corpus_with_nothing_to_learn_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        prepare(running(text))


@pytest.mark.parametrize("text", ["fünf  Äpfel\n\n" * 500, "没有空格的文字" * 500], ids=["spaced", "unspaced"])
def test_the_cases_hold_every_byte_once_after_the_text_before_it(ngram, text):
    cases = ngram.bundle.task.cases(running(text).frame, None)
    assert "".join(prompt.passage for prompt in cases.instances) == text
    assert sum(cases.truth) == len(text.encode())
    assert cases.instances[1].text == cases.instances[0].passage


def test_fewer_bits_win_the_paired_test(ngram):
    task = ngram.bundle.task
    cases = task.cases(echoes().frame, None)
    few, many = (
        task.score_outputs([Continuation(bits=rate * size) for size in cases.truth], {}, cases) for rate in (2, 3)
    )
    assert few.metrics == {"bits_per_byte": 2}
    assert few.p_value(many, "bits_per_byte") < 0.01 < 0.9 < many.p_value(few, "bits_per_byte")


@pytest.mark.parametrize("context", [b"the", b"zzn", b"\0\0\0"])
def test_the_ngram_gives_every_byte_a_share_of_one(ngram, context):
    shares = ngram.bundle.model.probabilities(256 * int.from_bytes(context) + np.arange(256))
    assert shares.sum() == pytest.approx(1)
    assert shares.min() > 0


def test_the_ngram_pays_for_little_but_what_it_cannot_see(ngram):
    floor = (2 * math.log2(6) + 2) / 20.3  # two words a line, and after each whether the line ends
    assert 0.95 * floor < ngram.scorecard.metrics["bits_per_byte"] < 1.1 * floor


def test_a_reloaded_ngram_scores_and_writes_as_it_did(ngram, tmp_path):
    ngram.bundle.save(tmp_path / "bundle")
    bundle = Bundle.load(tmp_path / "bundle")
    cases = bundle.task.cases(echoes(50).frame, None)
    assert bundle.predict(cases.instances) == ngram.bundle.predict(cases.instances)
    assert len(bundle.task.score(bundle.predict(cases.instances), cases).details()["samples"]) == 3
    assert bundle.predict(["eins a"], {"max_new_tokens": 8}) == [{"text": "nd then "}]


def test_the_ngram_samples_by_its_seed_and_narrows_to_the_greedy_choice(ngram):
    def write(**parameters):
        return ngram.bundle.predict([""], parameters)

    assert write(do_sample=True, seed=1) == write(do_sample=True, seed=1) != write(do_sample=True, seed=2)
    assert write() == write(seed=3) == write(do_sample=True, top_k=1) == write(do_sample=True, top_p=1e-6)


@pytest.mark.parametrize(
    ("instance", "parameters", "message"),
    [({"passage": "a"}, None, "Unknown key 'passage'"), ({}, None, "needs the key"), ("", {"top_p": 2}, "top_p")],
)
def test_a_bad_request_is_refused(ngram, instance, parameters, message):
    with pytest.raises(InputError, match=message):
        ngram.bundle.predict([instance], parameters)


def test_each_epoch_covers_the_text_with_windows_at_fresh_offsets():
    stream, rng = TokenWindows(np.arange(1001), 16, 64), np.random.default_rng(0)
    first, second = (stream.epoch(4096, rng) for _ in range(2))
    assert len(first) == len(second)
    assert set(np.concatenate(first)) != set(np.concatenate(second))
    assert set(stream.collate(np.concatenate(first))["targets"].flatten().tolist()) == set(range(1001))
