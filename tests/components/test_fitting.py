"""The probe that gives a slow family up, against a simulated clock."""

from types import SimpleNamespace

import pytest

from seqarena.components import fitting
from seqarena.components.base.errors import SkippedError


def predict_in_time(monkeypatch, cost_of_chunk, allowed, passes=1):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(fitting, "time", SimpleNamespace(time=lambda: clock.now))

    def predict(chunk):
        clock.now += cost_of_chunk(chunk)
        return list(chunk)

    try:
        return fitting._predict_in_time(SimpleNamespace(predict=predict), range(1000), allowed, passes), clock.now
    except SkippedError as error:
        return str(error), clock.now


@pytest.mark.parametrize(("each", "passes"), [(0.1, 1), (0.01, 10)])
def test_a_family_that_cannot_finish_validation_and_test_is_given_up_early(monkeypatch, each, passes):
    reason, spent = predict_in_time(monkeypatch, lambda chunk: each * len(chunk), allowed=40, passes=passes)
    assert "about 100 s" in reason
    assert spent < 4


def test_a_late_import_or_the_overhead_of_small_batches_is_not_taken_for_its_pace(monkeypatch):
    outputs, _ = predict_in_time(monkeypatch, lambda chunk: 3 * (len(chunk) == 2) + 0.2 + 0.02 * len(chunk), allowed=40)
    assert outputs == list(range(1000))


def test_cheap_series_at_the_top_of_the_file_do_not_hide_the_others_cost(monkeypatch):
    reason, spent = predict_in_time(monkeypatch, lambda chunk: sum(0.2 * (case >= 100) for case in chunk), allowed=40)
    assert "would take about" in reason
    assert spent < 10
