"""The decoder, over a writer whose every probability is known."""

import itertools
import random
from collections.abc import Sequence
from typing import Any, Self

import pytest
import torch
from torch import Tensor, nn
from torch.testing import assert_close

from seqarena.components.base.errors import InputError
from seqarena.components.decoding.beam import beam_search
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.sampling import sample
from seqarena.components.decoding.search import decode
from seqarena.components.decoding.state import Row
from seqarena.components.decoding.writer import Cache

PROMPTS = [[], [2], [3, 2, 2], [2, 3] * 30, [3, 3, 2], [2, 2, 3, 2, 3]]


class Read(Cache):
    def __init__(self, rows: list[list[int]] | None) -> None:
        self.rows = rows

    def select(self, rows: Tensor) -> Self:
        return type(self)([self.rows[row] for row in rows.tolist()])


class Dice(nn.Module):
    """Its logits are a random function of all that it has read, the source included."""

    start, end = 0, 1

    def __init__(self, max_length: int = 12, ending: float = 0.0) -> None:
        super().__init__()
        self.max_length, self.bias = max_length, nn.Parameter(torch.tensor([-1.0, ending, 0, 0]))
        self.shapes: list[tuple[int, int]] = []

    def logits(self, read: Sequence[int]) -> Tensor:
        dice = random.Random(str(list(read)))
        return torch.tensor([dice.gauss() for _ in self.bias]) + self.bias.detach()

    def begin(self, source: Tensor | None, mask: Tensor | None) -> Read:
        return Read(None if source is None else [row[real].tolist() for row, real in zip(source, mask, strict=True)])

    def step(self, ids: Tensor, cache: Read) -> tuple[Tensor, Read]:
        rows = [old + new for old, new in zip(cache.rows or [[]] * len(ids), ids.tolist(), strict=True)]
        self.shapes.append((len(rows), len(rows[0])))
        return torch.stack([self.logits(row) for row in rows]), Read(rows)


def test_greedy_takes_the_likeliest_token_and_finished_rows_leave_the_batch() -> None:
    writer, sources = Dice(max_length=99), [[2], [3], [2, 3], [3, 3, 3], [2, 2]]
    outputs = decode(writer, [[]] * 5, sources, Decoding())
    for source, output in zip(sources, outputs, strict=True):
        chosen = [int(writer.logits([*source, 0, *output[:i]]).argmax()) for i in range(len(output) + 1)]
        assert chosen == [*output, writer.end]
    assert sum(rows for rows, _ in writer.shapes) == sum(len(output) + 1 for output in outputs)


@pytest.mark.parametrize("penalty", [0.0, 1.0, 2.0])
@pytest.mark.parametrize("source", [[2], [3], [2, 3], [3, 3]])
def test_a_beam_that_holds_everything_finds_the_best_output(source: list[int], penalty: float) -> None:
    writer = Dice()

    def score(tokens: tuple[int, ...]) -> float:
        steps = [writer.logits([*source, 0, *tokens[:i]]).log_softmax(0)[token] for i, token in enumerate(tokens)]
        return float(sum(steps)) / len(tokens) ** penalty

    ended = [(*tokens, 1) for length in range(3) for tokens in itertools.product([0, 2, 3], repeat=length)]
    best = max([*ended, *itertools.product([0, 2, 3], repeat=3)], key=score)
    options = Decoding(max_new_tokens=3, beam_size=16, length_penalty=penalty)
    assert decode(writer, [[]], [source], options) == [[token for token in best if token != 1]]


def test_a_beam_of_one_is_greedy() -> None:
    sources = [list(source) for source in itertools.product([2, 3], repeat=4)]
    beams = beam_search(Dice(), [Row([0], source, 6) for source in sources], Decoding())
    assert beams == decode(Dice(), [[]] * 16, sources, Decoding(max_new_tokens=6))


@pytest.mark.parametrize("settings", [{}, {"beam_size": 3}, {"do_sample": True, "seed": 5, "top_p": 0.9}], ids=str)
def test_unlike_prompts_slide_their_windows_as_they_would_alone(settings: dict[str, Any]) -> None:
    writer, options = Dice(ending=-30), Decoding(max_new_tokens=20, **settings)
    together = decode(writer, PROMPTS, None, options)
    assert together == [decode(writer, [prompt], None, options)[0] for prompt in PROMPTS]
    assert {len(output) for output in together} == {20}
    assert max(length for _, length in writer.shapes) == writer.max_length


@pytest.mark.parametrize("beam_size", [1, 2])
def test_the_tightest_limit_binds(beam_size: int) -> None:
    options = Decoding(max_new_tokens=9, beam_size=beam_size)
    outputs = decode(Dice(ending=-30), [[], [], [], [2] * 5], [[2]] * 4, options, limits=[0, 3, 50, 50])
    assert [len(output) for output in outputs] == [0, 3, 9, 7]
    assert decode(Dice(), [], None, options) == []


def test_sampling_varies_unless_it_is_seeded() -> None:
    def written(seed: int | None) -> list[list[int]]:
        return decode(Dice(ending=-30), [[]], None, Decoding(max_new_tokens=60, do_sample=True, seed=seed))

    assert written(1) == written(1) != written(2)
    assert written(None) != written(None)


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, [1, 4, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 1e-300}, [0, 1, 0, 0]),
        ({"top_k": 2}, [0, 4, 0, 3]),
        ({"top_k": 99}, [1, 4, 2, 3]),
        ({"top_p": 0.75}, [0, 4, 2, 3]),
        ({"top_p": 1e-9}, [0, 1, 0, 0]),
        ({"top_k": 2, "top_p": 0.5}, [0, 1, 0, 0]),
    ],
    ids=str,
)
def test_tokens_are_drawn_in_the_stated_proportions(settings: dict[str, Any], weights: list[int]) -> None:
    logits = torch.tensor([1.0, 4, 2, 3]).log().expand(1000, -1)
    drawn = sample(logits, [i / 1000 for i in range(1000)], Decoding(**settings))
    assert_close(drawn.bincount(minlength=4) / 1000, torch.tensor(weights) / sum(weights), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_new_tokens": 1025}, "less than or equal to 1024"),
        ({"beam_size": 17}, "less than or equal to 16"),
        ({"temperature": 0}, "greater than 0"),
        ({"do_sample": True, "beam_size": 2}, "do_sample needs a beam_size of 1"),
    ],
)
def test_bad_options_are_refused_with_their_limit(settings: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        Decoding.parse(settings)
