import numpy as np
import pytest
from scipy.stats import binomtest

from seqarena.components.evaluation.counts import CountScorecard, ratio


class Accuracy(CountScorecard):
    def __init__(self, right):
        super().__init__(np.c_[right, np.ones(len(right))])

    def measure(self, totals):
        return {"accuracy": ratio(totals[..., 0], totals[..., 1])}

    def details(self):
        return {}


def test_the_interval_is_the_binomials_and_the_same_on_every_call():
    card = Accuracy(np.arange(2000) < 1600)
    assert card.interval("accuracy") == pytest.approx(tuple(binomtest(1600, 2000).proportion_ci()), abs=0.003)
    assert card.interval("accuracy") == card.interval("accuracy")


@pytest.mark.parametrize(("wins", "losses"), [(3, 0), (15, 5), (5, 15), (40, 30)])
def test_the_paired_test_on_accuracy_is_the_exact_sign_test(wins, losses):
    mine, theirs = (Accuracy([first] * wins + [not first] * losses + [True] * 50) for first in (True, False))
    exact = binomtest(wins, wins + losses, alternative="greater").pvalue
    assert mine.p_value(theirs, "accuracy") == pytest.approx(exact, abs=0.02)


def test_the_interval_of_a_difference_is_paired():
    mine, theirs = Accuracy(np.arange(2000) < 1100), Accuracy(np.arange(2000) < 1000)
    expected = tuple(binomtest(100, 2000).proportion_ci())  # they differ on 100 cases, all in one direction
    assert mine.difference_interval(theirs, "accuracy") == pytest.approx(expected, abs=0.002)


def test_a_model_does_not_beat_itself():
    card = Accuracy([True, False] * 20)
    assert card.p_value(card, "accuracy") == 1


def test_too_few_cases_give_neither_interval_nor_test():
    card = Accuracy([True] * 5)
    assert (card.interval("accuracy"), card.p_value(card, "accuracy")) == (None, None)
