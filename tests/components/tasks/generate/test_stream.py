"""`Bundle.stream`, for every kind of model that generates."""

from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, decoders, models

from seqarena.components.base.errors import InputError
from seqarena.components.decoding.search import detokenize
from tests.components.imported.test_models import imported
from tests.components.imported.tiny import write_writer
from tests.components.text.toys import fit, prepare, reviews
from tests.components.writing.toys import TINY, running

CORPUS = "".join(f"the {word} 是 {number}🙂。\n" for number in range(20) for word in ("cat", "猫", "chät"))
GREEDY, SAMPLED = {"max_new_tokens": 36}, {"max_new_tokens": 36, "do_sample": True, "temperature": 3, "seed": 1}


@pytest.fixture(scope="module", params=["ngram", "lstm", "transformer", "hf:gpt2", "gpt2", "llama"])
def bundle(request, tmp_path_factory):
    kind, folder = request.param, tmp_path_factory.mktemp("writer")
    if kind in ("gpt2", "llama"):
        return imported(write_writer(folder / "m", kind), "generate", folder)
    if kind == "hf:gpt2":
        kind, settings = f"hf:{write_writer(folder, 'gpt2')}", {"epochs": 1}
    else:
        settings = {} if kind == "ngram" else {**TINY, "epochs": 1, "max_length": 16}
    return fit(prepare(running(CORPUS)), kind, validate=False, **settings).bundle


@pytest.mark.parametrize("parameters", [GREEDY, SAMPLED])
def test_the_pieces_are_the_predicted_text(bundle, parameters):
    prompts = ["", "the 猫 是"]
    streams = [list(bundle.stream(prompt, parameters)) for prompt in prompts]
    assert [{"text": "".join(pieces)} for pieces in streams] == bundle.predict(prompts, parameters)
    assert all(piece for pieces in streams for piece in pieces)
    assert not any(piece.endswith("\ufffd") for pieces in streams for piece in pieces[:-1])


def test_streams_that_take_turns_on_changing_threads_do_not_disturb_each_other(bundle):
    requests = [("the", SAMPLED), ("the cat 是", {**SAMPLED, "seed": 2})]
    expected = [list(bundle.stream(*request)) for request in requests]
    assert min(map(len, expected)) > 1
    streams = [bundle.stream(*request) for request in requests]
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for turn, pieces in enumerate(zip_longest(*expected)):
            threads = (one, other) if turn % 2 else (other, one)
            asked = [thread.submit(next, stream, None) for thread, stream in zip(threads, streams, strict=True)]
            assert tuple(future.result() for future in asked) == pieces
            assert one.submit(torch.is_grad_enabled).result()


def test_nothing_is_computed_before_it_is_asked_for_or_after_closing(tmp_path):
    bundle, steps = imported(write_writer(tmp_path / "m", "llama"), "generate", tmp_path), []
    bundle.model.writer.model.register_forward_hook(lambda *_: steps.append(torch.is_grad_enabled()))
    stream = bundle.stream("the", SAMPLED)
    assert steps == []
    assert next(stream)
    stream.close()
    assert (list(stream), steps) == ([], [False])


def test_a_character_in_several_tokens_comes_whole():
    spelt = ["▁a", *(f"<0x{byte:02X}>" for byte in "猫猫猫🙂".encode()), "▁b", "<0xE7>"]
    ids = {token: i for i, token in enumerate(dict.fromkeys(spelt))}
    tokenizer = Tokenizer(models.BPE(ids, [], byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    pieces = detokenize(SimpleNamespace(text=tokenizer.decode), [ids["▁b"]], map(ids.get, spelt))
    assert list(pieces) == [" a", "猫", "猫", "猫", "🙂", " b", "\ufffd"]


def test_bad_requests_are_refused_at_the_call():
    bundle = fit(prepare(running(CORPUS)), "ngram", validate=False).bundle
    with pytest.raises(InputError, match="must be a string"):
        bundle.stream(3)
    with pytest.raises(InputError, match="max_new_tokens"):
        bundle.stream("the", {"max_new_tokens": 0})
    with pytest.raises(InputError, match="task is classify"):
        fit(prepare(reviews()), "majority").bundle.stream("good")
