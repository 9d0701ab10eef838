import time
from types import SimpleNamespace

import pytest
from safetensors.torch import load_file

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.tasks.generate.neural import windows
from seqarena.components.tasks.generate.schema import Prompt
from seqarena.components.training.context import FitContext
from seqarena.components.writing import teacher_forcing, timing
from tests.components.text.toys import fit, prepare
from tests.components.writing.toys import TINY, counting, echoes


@pytest.fixture(scope="module")
def translator():
    return fit(prepare(counting()), "transformer", **TINY, epochs=22)


@pytest.fixture(scope="module")
def author():
    return fit(prepare(echoes()), "transformer", **TINY, epochs=10, max_length=16)


def test_a_translator_learns_and_reloads_with_its_tied_weights_stored_once(translator, tmp_path):
    assert translator.scorecard.metrics["bleu"] > 80
    translator.bundle.save(tmp_path / "bundle")
    bundle, sources = Bundle.load(tmp_path / "bundle"), ["eins zwei drei vier", " ", "sechs fünf vier drei"]
    assert [p["text"] for p in bundle.predict(sources)] == ["one two three four", "", "six five four three"]
    stored = load_file(tmp_path / "bundle" / "model" / "weights.safetensors")
    assert sum(weights.numel() for weights in stored.values()) == bundle.model.parameters


def test_unlike_requests_share_a_batch(translator):
    bundle, source = translator.bundle, ["eins zwei drei vier"]
    parsed = bundle.parse(source, {"max_new_tokens": 2, "beam_size": 1}) + bundle.parse(source)
    assert bundle.predict(parsed) == [{"text": "one two"}, {"text": "one two three four"}]
    with pytest.raises(InputError, match="beam_size"):
        bundle.predict(source, {"beam_size": 0})


def test_attention_sets_the_output_against_the_source_or_a_prompt_against_itself(translator, author):
    for bundle, text in ((translator.bundle, "eins zwei drei vier"), (author.bundle, "eins and then")):
        attention = bundle.model.attention(bundle.task.parse(text))
        assert attention.layers[0].shape[1:] == (len(attention.queries), len(attention.keys))
        assert attention.layers[0].sum(-1) == pytest.approx(1, abs=1e-5)


def test_a_small_file_gets_enough_steps():
    prepared = prepare(counting(200))
    learner = catalog.learner(prepared.task, "transformer")
    config = learner.Config.parse(learner.defaults())
    assert config.epochs * len(prepared.train) * 5.5 / config.batch_tokens > 800


@pytest.mark.parametrize(("greedy_seconds", "beam_size"), [(1, 4), (100, 1)])
def test_the_beam_is_given_up_when_it_would_take_the_time_for_training(greedy_seconds, beam_size, monkeypatch):
    monkeypatch.setattr(timing, "scoring_seconds", lambda *_: greedy_seconds)
    model = fit(prepare(counting(40)), "transformer", deadline=time.time() + 600, **TINY, epochs=1).bundle.model
    assert model.search.beam_size == beam_size
    assert any("greedy" in note for note in model.notes) == (beam_size == 1)


def test_scoring_is_reserved_for_every_pass_and_refused_with_the_arithmetic(monkeypatch):
    monkeypatch.setattr(timing, "time", SimpleNamespace(time=lambda: 0.0, perf_counter=iter([0, 1, 1, 5]).__next__))
    fit_context = FitContext("bleu", deadline=100, scoring_passes=3)
    seconds = timing.scoring_seconds(list, range(100), 10, fit_context)
    assert timing.reserve(seconds, fit_context).deadline == 70
    with pytest.raises(SkippedError, match="about 90 s, and 100 s are left"):
        timing.reserve(90, fit_context)


@pytest.mark.parametrize(("left", "batches", "seconds"), [(5000, [10], 300), (500, [10, 40], 150), (50, [10], 300)])
def test_scoring_is_timed_again_on_a_larger_batch_if_it_matters_and_there_is_time(left, batches, seconds, monkeypatch):
    sizes = []
    clock = SimpleNamespace(time=lambda: 0.0, perf_counter=lambda: sum(2 + 0.1 * size for size in sizes))
    monkeypatch.setattr(timing, "time", clock)
    fit_context = FitContext("bleu", deadline=left)
    estimate = timing.scoring_seconds(lambda cases: sizes.append(len(cases)), range(1000), 10, fit_context)
    assert (sizes, estimate) == (batches, pytest.approx(seconds))


def test_tokenising_stops_at_its_share_of_the_time(monkeypatch):
    done = []
    monkeypatch.setattr(timing, "time", SimpleNamespace(time=lambda: len(done)))
    tokens = timing.tokenise_in_time(
        lambda part: done.extend(part) or part, range(90), 4, FitContext("bleu", deadline=100)
    )
    assert tokens == list(range(12))


def test_a_language_model_beats_the_ngram_and_reloads(author, tmp_path):
    naive = fit(prepare(echoes()), "ngram").scorecard.metrics["bits_per_byte"]
    assert author.scorecard.metrics["bits_per_byte"] == pytest.approx(author.bundle.model.history.best.error)
    assert author.scorecard.metrics["bits_per_byte"] < 0.8 * naive
    author.bundle.save(tmp_path / "bundle")
    [prediction] = Bundle.load(tmp_path / "bundle").predict(["eins and then eins.\nvier and"], {"max_new_tokens": 40})
    assert prediction["text"].startswith(" then ")


def test_only_sampling_varies_the_output(author):
    def write(**parameters):
        return author.bundle.predict(["", "zwei"], {"max_new_tokens": 40, **parameters})

    assert write() == write(seed=1, temperature=5)
    assert write(do_sample=True, seed=1) == write(do_sample=True, seed=1) != write(do_sample=True, seed=2)


def test_windows_score_each_token_once_and_after_half_a_window(author):
    writer, text = author.bundle.model.writer, "drei and then drei.\n" * 7
    found = list(windows(writer, Prompt(text, None, text)))
    assert [token for window in found for token in window.output[window.context :]] == writer.tokens([text])[0]
    assert all(window.context >= 8 and len(window.output) == 16 for window in found)
    alone = [teacher_forcing.bits(writer, [window])[0] for window in found]
    assert teacher_forcing.bits(writer, [teacher_forcing.Example([5]), *found])[1:] == pytest.approx(alone, abs=1e-3)
