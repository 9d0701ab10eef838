import numpy as np
import pytest

from seqarena.pipelines.experiment.tables import joined
from tests.components.tasks.forecast.toys import fitted, noise, prepare


def on_the_test_part(later_sigma):
    """Naive forecasts of random walks whose steps have the size `later_sigma` in the test part, and 1 before."""
    sigma = np.r_[np.ones(380), np.full(20, later_sigma)]
    series = {f"s{n}": (sigma * noise(400, n)).cumsum() for n in range(80)}
    prepared = prepare(series, horizon=4, season=1, test_size=20)
    bundle = fitted(prepared, "naive").bundle
    cases = prepared.task.cases(prepared.test, joined(prepared.train, prepared.validation))
    return prepared.task, bundle.model.predict(cases.instances), bundle.manifest.calibration, cases


def test_bands_tails_and_totals_hold_while_the_series_stay_as_they_were():
    task, *tested = on_the_test_part(1)
    checks = task.check_coverage(*tested)
    assert [check.name for check in checks] == [
        "80% interval",
        "0.95 quantile",
        "0.05 quantile",
        "90% interval of the total",
    ]
    assert all(check.holds for check in checks)


@pytest.mark.parametrize("later_sigma", [0.5, 2])
def test_a_promise_that_the_test_contradicts_is_found_and_mended(later_sigma):
    task, outputs, calibration, cases = on_the_test_part(later_sigma)
    assert not task.check_coverage(outputs, calibration, cases)[0].holds
    again = task.check_coverage(outputs, task.recalibrate(outputs, calibration, cases), cases)
    assert all(check.holds for check in again)
    assert again[0].observed == pytest.approx(0.8, abs=0.02)


def test_each_step_gets_its_own_width():
    """The bands of naive grow with the step, and the errors of noise do not."""
    prepared = prepare({f"s{n}": noise(500, n) for n in range(80)}, horizon=16, season=1, test_size=0)
    result = fitted(prepared, "naive")
    inside, counted = result.scorecard.terms("coverage")
    assert (inside.sum(0) / counted.sum(0))[[0, 3, 15]] == pytest.approx(0.8, abs=0.08)
