import pytest
import torch

from seqarena.components.text.examples import Examples
from seqarena.components.text.operating_point import tune_background
from tests.components.text.toys import fit, prepare, sentences, tiny


@pytest.fixture(scope="module")
def tagger(bert):
    """A tagger that has learnt its toy, its validation examples, and the function that gives one minus their F1."""
    prepared = prepare(sentences())
    network, cases = (
        fit(prepared, bert, **tiny(bert)).bundle.model.network,
        prepared.task.cases(prepared.validation, None),
    )

    def error(outputs):
        return 1 - prepared.task.score_validation(outputs, {}, cases).metrics["f1"]

    return network, Examples(network.head.labelled(cases)), error


def test_a_tagger_that_finds_too_little_is_shifted_until_it_finds_more(tagger):
    network, checks, error = tagger
    learnt = error(network.infer(checks)[0])
    while error(network.infer(checks)[0]) < learnt + 0.3:
        network.head.background_bias().add_(0.25)
    shy = error(network.infer(checks)[0])

    (note,) = tune_background(network, checks, error)

    assert note.endswith("in favour of recall.")
    assert error(network.infer(checks)[0]) <= shy - 0.2


def test_a_shift_that_gains_nothing_is_not_made(tagger):
    network, checks, _ = tagger
    before = {name: value.clone() for name, value in network.state_dict().items()}
    assert tune_background(network, checks, lambda outputs: 0.5) == []
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
