"""Every writer learns: an encoder-decoder to reverse its source, a language model to go on with a pattern."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import pytest
import torch

from seqarena.components.core import catalog
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.search import decode
from seqarena.components.decoding.writer import Writer
from seqarena.components.writing.teacher_forcing import Example, TeacherForcing, collate
from tests.components.families.builders import family, writer

_dice = random.Random(0)
SEQUENCES = list({tuple(_dice.sample(range(2, 12), _dice.randint(3, 5))): None for _ in range(3000)})
UNSEEN, SEEN = SEQUENCES[:40], SEQUENCES[40:]
QUIET = {"width": 32, "layers": 1, "dropout": 0, "embedding_dropout": 0}
CASES: list[tuple[str, dict[str, Any]]] = [
    *((name, {}) for name in catalog.FAMILIES),
    ("gru", {"attention": "none"}),
    ("gru", {"attention": "bahdanau"}),
]


def teach(network: Writer, examples: Sequence[Example], learnt: Callable[[], bool]) -> None:
    """Train until `learnt`, or give up."""
    train_batches, dice = TeacherForcing(network, 0.0).train(), random.Random(0)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, betas=(0.9, 0.98), fused=True)
    for step in range(1, 601):
        loss, terms = train_batches(collate(dice.choices(examples, k=32)))
        (loss / terms).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = 0.01 * min(2 - step / 300, 1)
        optimizer.step()
        optimizer.zero_grad()
        if step % 20 == 0 and learnt():
            break
    network.eval()


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_it_learns_to_reverse_and_its_attention_shows_the_anti_diagonal(name: str, settings: dict[str, Any]) -> None:
    network = writer(name, "seq2seq", **QUIET, **settings)
    sources = [[*tokens, network.end] for tokens in UNSEEN]

    def accuracy(beam_size: int = 1) -> float:
        outputs = decode(network, [[]] * len(sources), sources, Decoding(max_new_tokens=6, beam_size=beam_size))
        return sum(output == [*tokens[::-1]] for output, tokens in zip(outputs, UNSEEN, strict=True)) / len(UNSEEN)

    examples = [Example([*tokens[::-1], network.end], [*tokens, network.end]) for tokens in SEEN]
    teach(network, examples, lambda: accuracy() >= 0.95)
    assert min(accuracy(), accuracy(beam_size=3)) >= 0.9
    if settings.get("attention") == "none":
        return

    misses = []  # for each head and output token, from its mirror image to where the head looks hardest
    for tokens, source in zip(UNSEEN[:10], sources, strict=False):
        maps = network.attention(torch.tensor([network.start, *tokens[:0:-1]]), torch.tensor(source))
        misses.append(torch.cat(maps).argmax(-1) - torch.arange(len(tokens)).flip(0))
    # A convolution's state holds its neighbours as well as its own token, so the line may run one place aside.
    shifts = (-1, 0, 1) if "kernel" in family(name).Config.model_fields else (0,)
    assert max((torch.cat(misses, dim=1) == shift).float().mean(1).max() for shift in shifts) >= 0.8


@pytest.mark.parametrize("name", catalog.FAMILIES)
def test_a_language_model_goes_on_with_a_pattern_beyond_its_window(name: str) -> None:
    network = writer(name, "causal", **QUIET, max_length=8)
    # Which token follows a 2 depends on the one before it, which `dense` cannot see.
    pattern = ([2, 3, 4, 5] if name == "dense" else [2, 3, 2, 4]) * 5

    def goes_on() -> bool:
        return decode(network, [pattern[:3]], None, Decoding(max_new_tokens=17)) == [pattern[3:]]

    teach(network, [Example(pattern[first : first + 8]) for first in range(4)], goes_on)
    assert goes_on()
