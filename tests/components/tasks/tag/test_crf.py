from itertools import product

import pytest
import torch

from seqarena.components.data.values.tagging_schemes import to_iob2
from seqarena.components.tasks.tag.crf import Crf

TAGS = ["O", "B-X", "I-X", "B-Y", "I-Y"]
LENGTHS = [4, 1, 3, 2]
MASK = torch.arange(4) < torch.tensor(LENGTHS)[:, None]


def brute_force(crf, emissions):
    """Every legal path, and its score."""
    every = product(range(len(TAGS)), repeat=len(emissions))
    paths = torch.tensor([path for path in every if to_iob2(tags := [TAGS[i] for i in path]) == tags])
    scores = emissions[torch.arange(len(emissions)), paths].sum(1) + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + crf.start[paths[:, 0]] + crf.end[paths[:, -1]]


@pytest.mark.parametrize("spread", [1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_likelihood_gradient_and_best_path_equal_brute_force(seed, spread):
    torch.manual_seed(seed)
    crf = Crf(TAGS)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    emissions = (spread * torch.randn(4, 4, len(TAGS))).requires_grad_()
    targets, expected, best = torch.zeros(4, 4, dtype=torch.long), [], []
    for row, length in enumerate(LENGTHS):
        paths, scores = brute_force(crf, emissions[row, :length])
        chosen = int(torch.randint(len(paths), ()))
        targets[row, :length] = paths[chosen]
        expected.append(scores.log_softmax(0)[chosen])
        best.append(paths[scores.argmax()].tolist())
    found, inputs = crf.log_likelihood(emissions, targets, MASK), [emissions, *crf.parameters()]
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=1e-5)
    gradients = [torch.autograd.grad(total, inputs) for total in (found.sum(), sum(expected))]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    assert crf.decode(emissions, MASK) == best


def test_overwhelming_scores_for_an_illegal_tag_neither_break_the_rules_nor_overflow():
    emissions = torch.zeros(1, 500, len(TAGS))
    emissions[0, ::2, 2] = emissions[0, 1::2, 4] = 1e4
    crf, mask = Crf(TAGS, learn=False), torch.ones(1, 500, dtype=torch.bool)
    tags = [TAGS[i] for i in crf.decode(emissions, mask)[0]]
    assert tags == to_iob2(tags)
    assert crf.log_likelihood(emissions, torch.zeros(1, 500, dtype=torch.long), mask).isfinite().all()


def test_with_many_tags_a_batch_is_decoded_in_parts_to_the_same_paths():
    torch.manual_seed(0)
    crf = Crf(["O", *(f"{edge}-{kind}" for kind in range(200) for edge in "BI")])
    emissions, mask = torch.randn(400, 2, 401), torch.ones(400, 2, dtype=torch.bool)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        paths = crf.decode(emissions, mask)
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 4 * 400 * 401**2 / 3
    assert paths[::57] == crf.decode(emissions[::57], mask[::57])
