import numpy as np

from seqarena.components.tasks.forecast.data.spec import NORMAL
from seqarena.components.tasks.forecast.distribution.bands import apply_widths
from seqarena.components.tasks.forecast.evaluation.calibration import refit_calibration
from tests.components.tasks.forecast.toys import fitted, prepare, quantiles


def test_data_that_is_never_negative_gets_no_negative_forecast_unless_the_request_is():
    counts = np.random.default_rng(0).poisson(0.7, 200)
    own, shifted = fitted(prepare(counts, horizon=4), "naive").bundle.predict([{"values": counts - n} for n in (0, 1)])
    assert quantiles(own).min() == 0
    assert quantiles(shifted).min() < -1


def test_a_refit_that_widened_its_own_bands_is_not_widened_twice():
    calibration, before = {"band_widths": [1.1, 1.2, 1.3, 1.4]}, np.tile(NORMAL, (5, 3, 1))
    before[0] = 0  # a constant series
    after = 1.25 * before
    carried = refit_calibration(calibration, before, after)
    np.testing.assert_allclose(
        *(apply_widths(q, own["band_widths"]) for q, own in [(after, carried), (before, calibration)])
    )
