"""What must hold for every from-scratch writer, as a language model and as an encoder-decoder."""

import itertools
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor, nn
from torch.testing import assert_close

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Range, combine
from seqarena.components.core import catalog
from seqarena.components.core.family import Mode
from seqarena.components.decoding.beam import beam_search
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.search import decode
from seqarena.components.decoding.state import Row
from seqarena.components.decoding.writer import Writer
from seqarena.components.families.scratch.blocks import Transformer
from seqarena.components.writing.learner import WritingConfig
from tests.components.families.builders import TEXTS, WIDTH, batch, config, family, writer, writer_config

VARIANTS: list[tuple[str, dict[str, Any]]] = [
    *((name, {}) for name in catalog.FAMILIES),
    ("cnn", {"kernel": 4, "dilation": 2}),
    ("lightconv", {"kernel": 1}),
    ("dynamicconv", {"dilation": 3}),
    ("transformer", {"relative_bias": 2, "attention_window": 3}),
    ("transformer", {"norm": "post", "positions": "learned", "max_positions": 12}),
]
CASES = [
    *((name, mode, settings) for name, settings in VARIANTS for mode in ("causal", "seq2seq")),
    *((name, "seq2seq", {"attention": kind}) for name in ("gru", "lstm") for kind in ("none", "bahdanau")),
]
OUTPUTS = [[0, 9, 8, 7, 30, 31, 5, 9, 40], [0], [0, 4, 4, 20]]
SOURCES = [[5, 1], [6, 7, 8, 9, 10, 11, 1], [1]]


class Case:
    """An untrained writer, and sources if it reads any."""

    def __init__(self, name: str, mode: Mode, settings: dict[str, Any]) -> None:
        self.name, self.mode, self.settings = name, mode, {"layers": 2, "max_length": 10, **settings}
        self.writer = writer(name, mode, **self.settings)
        self.sources = SOURCES if mode == "seq2seq" else None

    def source(self, *rows: int) -> tuple[Tensor | None, Tensor | None]:
        return batch([SOURCES[row] for row in rows]) if self.sources else (None, None)

    def logits(self, output: list[int], row: int = 0) -> Tensor:
        return self.writer(*batch([output]), *self.source(row))


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request: pytest.FixtureRequest) -> Case:
    return Case(*request.param)


def test_padding_and_neighbours_change_nothing(case: Case) -> None:
    together = case.writer(*batch(OUTPUTS), *case.source(0, 1, 2))
    assert_close(together, torch.cat([case.logits(output, row) for row, output in enumerate(OUTPUTS)]))


def test_the_future_cannot_change_an_output(case: Case) -> None:
    before, after = case.logits(OUTPUTS[0]), case.logits([*OUTPUTS[0][:4], 50, 51, 52])
    assert_close(after[:4], before[:4])
    assert not torch.allclose(after[4], before[4])


def test_cached_steps_equal_the_full_pass_while_rows_are_reordered(case: Case) -> None:
    outputs = [OUTPUTS[0], OUTPUTS[0][::-1]]
    expected = torch.stack([case.logits(output, row) for row, output in enumerate(outputs)])
    rows, cache = torch.arange(2), case.writer.begin(*case.source(0, 1))
    for first, end, kept in [(0, 2, [0, 1]), (2, 3, [1, 0, 1]), (3, 7, [2, 1]), (7, 8, [1]), (8, 9, [0])]:
        logits, cache = case.writer.step(torch.tensor(outputs)[rows, first:end], cache)
        assert_close(logits, expected[rows, end - 1])
        rows, cache = rows[kept], cache.select(torch.tensor(kept))


def test_a_beam_of_one_is_greedy(case: Case) -> None:
    rows = [Row([0, 7 + i], case.sources and case.sources[i], 4) for i in range(3)]
    greedy = decode(case.writer, [[7], [8], [9]], case.sources, Decoding(max_new_tokens=4))
    assert beam_search(case.writer, rows, Decoding()) == greedy


def test_seeded_sampling_repeats_whatever_the_neighbours(case: Case) -> None:
    prompts, options = [[5, 6, 7, 8, 9, 10], [], [8]], Decoding(max_new_tokens=6, do_sample=True, seed=3)
    together = decode(case.writer, prompts, case.sources, options)
    assert decode(case.writer, prompts[:1], case.sources and case.sources[:1], options) == together[:1]


def test_a_restored_writer_agrees(case: Case, tmp_path: Path) -> None:
    case.writer.save(tmp_path)
    settings = writer_config(case.name, case.mode, **case.settings)
    restored = family(case.name).restore_writer(type(settings).parse(settings.model_dump()), case.mode, tmp_path).eval()
    restored.load_state_dict(case.writer.state_dict())
    assert restored.tokens(TEXTS) == case.writer.tokens(TEXTS)
    assert_close(restored(*batch(OUTPUTS[:1]), *case.source(0)), case.logits(OUTPUTS[0]))


def test_every_parameter_gets_a_finite_gradient_under_bfloat16(case: Case) -> None:
    with torch.autocast("cpu", torch.bfloat16):
        logits = case.writer(*batch(OUTPUTS), *case.source(0, 1, 2))
    gradients = torch.autograd.grad(logits.float().logsumexp(-1).sum(), list(case.writer.parameters()))
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_attention_maps_are_distributions_over_the_source_or_the_past(case: Case) -> None:
    maps = case.writer.attention(torch.tensor(OUTPUTS[0]), torch.tensor(SOURCES[1]) if case.sources else None)
    assert bool(maps) == (case.settings.get("attention") != "none" if case.sources else case.name == "transformer")
    for weights in maps:
        assert weights.shape[1:] == (9, 7 if case.sources else 9)
        assert_close(weights.sum(-1), torch.ones(weights.shape[:2]))
        assert case.sources or not weights.triu(1).any()


@pytest.mark.parametrize("name", ["transformer", "lstm"])
def test_an_encoder_shows_its_self_attention_if_it_has_any(name: str) -> None:
    encoder, ids = family(name).encoder(config(name), TEXTS, cased=False).eval(), torch.tensor([2, 5, 6, 7, 3])
    maps = encoder.attention(ids, torch.zeros_like(ids))
    assert [weights.shape for weights in maps] == [(4, 5, 5)] * (2 if name == "transformer" else 0)


def test_a_mixer_without_a_cache_still_steps_rightly() -> None:
    class RunningMean(nn.Module):
        def forward(self, x: Tensor, mask: Tensor) -> Tensor:
            return x.cumsum(1) / mask.cumsum(1)[..., None]

    class Averaging(Transformer):
        def mixer(self, config: Any, depth: int, *, causal: bool) -> nn.Module:
            return RunningMean()

    network: Writer = Averaging().writer(writer_config("transformer", "causal"), "causal", TEXTS).eval()
    ids, mask = batch(OUTPUTS[:1])
    _, cache = network.step(ids[:, :6], network.begin(None, None))
    assert_close(network.step(ids[:, 6:], cache)[0][0], network(ids, mask, None, None)[-1])


def test_a_source_is_never_empty_and_never_cut() -> None:
    network = writer("gru", "seq2seq", max_source_length=4)
    assert network.source_tokens(["", TEXTS[1]]) == [[network.end], [*network.tokens(TEXTS)[1], network.end]]


def test_a_preset_gives_way_to_explicit_settings() -> None:
    transformer = family("transformer")
    settings, defaults = (
        combine(transformer.writer_config("seq2seq"), WritingConfig),
        transformer.writer_defaults("seq2seq"),
    )
    base = settings.parse(defaults | {"preset": "base"})
    assert (base.layers, base.width, base.heads, base.feed_forward * base.width) == (6, 512, 8, 2048)
    assert base.learning_rate < settings.parse(defaults).learning_rate != WritingConfig().learning_rate
    narrow = settings.parse(defaults | {"preset": "base", "width": WIDTH})
    assert (narrow.layers, narrow.width) == (6, WIDTH)
    with pytest.raises(InputError, match="'huge' for 'preset'"):
        settings.parse({"preset": "huge"})


@pytest.mark.parametrize("mode", ["causal", "seq2seq"])
@pytest.mark.parametrize("name", catalog.FAMILIES)
def test_the_defaults_and_every_corner_of_the_space_are_valid(name: str, mode: Mode) -> None:
    settings = combine(family(name).writer_config(mode), WritingConfig)
    defaults = family(name).writer_defaults(mode)
    ends = {key: [v.low, v.high] if isinstance(v, Range) else v for key, v in family(name).writer_space(mode).items()}
    assert settings.parse(defaults).vocabulary is None
    for values in itertools.product(*ends.values()):
        settings.parse(defaults | dict(zip(ends, values, strict=True)))
