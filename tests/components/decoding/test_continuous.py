"""Generations that join and leave a batch, against the same ones alone."""

import itertools

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from seqarena.components.decoding import continuous
from seqarena.components.decoding.generation import GenerationBatch, IteratedGeneration
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.sampling import sample, sample_stably
from seqarena.components.decoding.search import decode
from seqarena.components.decoding.streaming import WriterBatch, WriterGeneration
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.families.pretrained.writer_loading import read_writer
from tests.components.families import builders
from tests.components.imported.tiny import edit, write_writer

PROMPTS = [[5, 6, 7, 8, 9, 10, 11, 12, 13], [], [14], [15, 16, 17], [18, 19, 20], [21, 22, 23, 24, 25]]
JOINS = [0, 2, 3, 5, 5, 14]
LIMITS = [8, 12, 40, 3, 9, 10]
SCRATCH = [
    ("transformer", "causal", {}),
    ("transformer", "causal", {"relative_bias": 2, "attention_window": 3, "positions": "learned"}),
    ("transformer", "seq2seq", {}),
    ("lstm", "causal", {}),
    ("gru", "seq2seq", {"attention": "bahdanau"}),
    ("dynamicconv", "seq2seq", {}),
]


def published(folder, kind, **config):
    edit(write_writer(folder, kind) / "config.json", **config)
    return read_writer(Checkpoint("tiny", folder), None, None).eval()


def varied(writer):
    for parameter in writer.parameters():  # or an untrained network repeats one token, whatever it has read
        torch.nn.init.normal_(parameter, std=0.5)
    return writer


def generations(writer, *, sourced=False, **settings):
    found = []
    for seed, (tokens, limit) in enumerate(zip(PROMPTS, LIMITS, strict=True)):
        options = Decoding(max_new_tokens=limit, seed=seed, **settings)
        found.append(WriterGeneration(writer, [] if sourced else tokens, [*tokens, 4] if sourced else None, options))
    return found


def together(writer, own, joins=JOINS):
    """Run them to their ends, and return the shape of what the writer read at each call."""
    batch, shapes, step = WriterBatch(writer), [], writer.step
    writer.step = lambda ids, cache: shapes.append(tuple(ids.shape)) or step(ids, cache)
    for turn in itertools.count():
        if all(one.finish_reason for one in own):
            break
        live = [one for one, join in zip(own, joins, strict=True) if join <= turn and not one.finish_reason]
        assert all(isinstance(piece, str) for piece in batch.step(live))
    del writer.step
    return shapes


def check_against_decode(writer, *, sourced, merges):
    assert continuous.merges_correctly(writer, with_source=sourced) == merges
    shapes = together(writer, own := generations(writer, sourced=sourced))
    for one in own:
        row = one.draft.row
        assert [one.draft.tokens] == decode(writer, [row.prompt[1:]], row.source and [row.source], one.draft.options)
    assert (max(rows for rows, _ in shapes) > 2) == merges


@pytest.mark.parametrize(("name", "mode", "settings"), SCRATCH, ids=str)
def test_our_networks_write_in_a_shared_batch_what_they_write_alone(name, mode, settings):
    writer = varied(builders.writer(name, mode, layers=2, max_length=24, **settings))
    check_against_decode(writer, sourced=mode == "seq2seq", merges=True)


@pytest.mark.parametrize(
    ("kind", "config"),
    [("gpt2", {}), ("llama", {}), ("llama", {"model_type": "mistral", "sliding_window": 4}), ("t5", {}), ("bart", {})],
    ids=str,
)
def test_published_networks_do_too_or_take_turns_if_padding_would_move_their_positions(kind, config, tmp_path):
    check_against_decode(published(tmp_path, kind, **config), sourced=kind in ("t5", "bart"), merges=kind != "bart")


@pytest.fixture(scope="module")
def writer():
    return varied(builders.writer("transformer", "causal", layers=1, max_length=64))


@pytest.mark.parametrize("stable", [False, True])
def test_a_seed_gives_one_text_whatever_else_is_written(writer, stable):
    alone, shared = (generations(writer, do_sample=True, temperature=3, top_p=0.9) for _ in range(2))
    for one in (*alone, *shared) if stable else ():
        one.use_stable_sampling()
    assert (max(rows for rows, _ in together(writer, shared)) > 1) == stable
    assert [one.text for one in shared] == ["".join(WriterBatch(writer).pieces(one)) for one in alone]


def test_a_long_prompt_is_read_in_parts_and_shares_no_cache_with_short_ones(writer, monkeypatch):
    monkeypatch.setattr(continuous, "_CHUNK", 16)
    monkeypatch.setattr(continuous, "_FREE_PADDING", 0)
    prompts, options = [list(range(3, 53)), [3], [4], [5]], Decoding(max_new_tokens=8)
    shapes = together(writer, own := [WriterGeneration(writer, one, None, options) for one in prompts], [0] * 4)
    assert [one.draft.tokens for one in own] == decode(writer, prompts, None, options)
    assert (max(rows for rows, _ in shapes), max(time for _, time in shapes)) == (3, 16)


def test_beam_searches_with_unlike_limits_end_in_one_step(writer):
    own = generations(writer, beam_size=2)
    WriterBatch(writer).step(own)
    assert all(one.finish_reason for one in own)
    for one, prompt in zip(own, PROMPTS, strict=True):
        assert [one.draft.tokens] == decode(writer, [prompt], None, one.draft.options)


def test_a_prompt_that_fails_harms_no_other(writer):
    good, bad = (WriterGeneration(writer, prompt, None, Decoding()) for prompt in ([3], [10**6, 3]))
    outcomes = WriterBatch(writer).step([good, bad])
    assert [type(outcome) for outcome in outcomes] == [str, IndexError]


@pytest.mark.parametrize(
    ("settings", "weights"),
    [({}, [1, 4, 2, 3]), ({"temperature": 0.5}, [1, 16, 4, 9]), ({"top_p": 0.75}, [0, 4, 2, 3])],
    ids=str,
)
def test_stable_sampling_draws_in_the_stated_proportions(settings, weights):
    logits = torch.tensor([1.0, 4, 2, 3]).log().expand(10_000, -1)
    drawn = sample_stably(logits, [np.random.default_rng(0)] * len(logits), Decoding(**settings))
    assert_close(drawn.bincount(minlength=4) / len(logits), torch.tensor(weights) / sum(weights), atol=0.02, rtol=0)


def test_only_stable_sampling_is_deaf_to_rounding_errors():
    logits = torch.zeros(50, 20_000)
    logits[:, 0] = 8
    rounded = logits.index_fill(1, torch.tensor(0), 8.001)
    usual = [sample(one, [i / 50 for i in range(50)], Decoding()) for one in (logits, rounded)]
    stable = [sample_stably(one, [np.random.default_rng(0)] * 50, Decoding()) for one in (logits, rounded)]
    assert (torch.equal(*usual), torch.equal(*stable)) == (False, True)


@pytest.mark.parametrize(
    ("tokens", "stop", "strip", "pieces", "count", "reason"),
    [
        (["a", "b", "c"], [], False, ["a", "b", "c"], 3, "stop"),
        (list("abcdefg"), [], False, list("abcde"), 5, "length"),
        (["x E", "N", "D y", "z"], ["END"], False, ["x "], 3, "stop"),
        (["x E", "N", "T", "E"], ["END"], False, ["x ", "ENT", "E"], 4, "stop"),
        (["a", "a", "a", "b"], ["aab"], False, ["a"], 4, "stop"),
        (["one, two. three"], [".", ","], False, ["one"], 1, "stop"),
        (["a", "b", "c", "d", "E", "ND"], ["END"], False, list("abcdE"), 5, "length"),
        (["\n", " a ", " ", "b\n"], [], True, ["a", "  b"], 4, "stop"),
        (["\n", "a ", "\n", "b"], ["\n"], True, ["a", " "], 3, "stop"),
    ],
)
def test_no_part_of_a_stop_string_is_given_out(tokens, stop, strip, pieces, count, reason):
    generation = IteratedGeneration(tokens, 0, limit=5, strip=strip)
    generation.stop = stop
    assert list(GenerationBatch().pieces(generation)) == pieces
    assert (generation.text, generation.completion_tokens, generation.finish_reason) == ("".join(pieces), count, reason)
