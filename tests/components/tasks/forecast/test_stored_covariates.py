"""Holidays, weights and new series, in requests by id, in a hierarchy and in an update."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.tasks.forecast.updating.updater import ForecastUpdater
from tests.components.tasks.forecast.promotions import HORIZON, LEVELS, item, shop
from tests.components.tasks.forecast.toys import fitted

ROLES = ReadOptions(
    id="item", time="date", target="units", known_covariates="promo", static_covariates="kind", weight="w"
)
TABLE = shop(item("next", 100, days=0, start="2024-10-07"))
TABLE["w"] = np.where(TABLE["kind"] == "fast", 3, 1)


@dataclass
class Stored:
    bundle: object
    table: pd.DataFrame
    label: str = "the model"

    def history(self):
        return self.table


def stored(**options):
    data = read_frame(TABLE, ROLES, "forecast")
    done = Forecast.prepare(data, SplitOptions(horizon=HORIZON, holidays="CA-BC", transform="none", **options))
    table, bundle = done.task.history(data.frame, lambda: {"path": data}), fitted(done, "seasonal_naive").bundle
    bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"roles": data.roles}))
    return Stored(bundle.with_history(lambda: table), table)


@pytest.mark.parametrize("hierarchy", [None, "kind/item"])
def test_a_stored_series_gets_its_holidays_and_a_new_one_is_forecast_by_id_and_without_data(hierarchy):
    bundle = (model := stored(hierarchy=hierarchy)).bundle
    (series,) = bundle.parse([{"id": "a"}])
    assert not np.isnan(series.covariates.known[-HORIZON:]).any()
    predictions = {one["id"]: one for one in bundle.predict(bundle.task.Request.from_history(model))}
    assert predictions["next"] == bundle.predict([{"id": "next"}])[0]
    assert predictions["next"]["time"][0] == "2024-10-07"
    assert 80 < np.mean(predictions["next"]["mean"]) < 160


def test_a_sum_has_the_weight_of_its_parts_and_is_no_peer():
    spec = stored(hierarchy="kind/item").bundle.task.spec
    assert spec.weight_of(spec.hierarchy.total) == pytest.approx(sum(map(spec.weight_of, LEVELS)))
    assert len(spec.peers.series) == len(LEVELS)


def test_an_update_keeps_the_weights_and_the_holidays_and_codes_the_peers_as_the_champion_does():
    model = stored()
    # More slow series make "slow" the commonest word, and so the first of a fresh encoding.
    later = pd.concat([item("d", 4, days=7, start="2024-10-07"), item("g", 5), item("h", 5)])
    for rows in (later[later["item"] == "d"], later.assign(w=1)):
        data = read_frame(rows, ReadOptions(), "forecast", model.bundle.manifest.roles)
        spec = ForecastUpdater().extend(model, data, SplitOptions()).task.spec
        assert spec.weight_of("a") == pytest.approx(3 * spec.weight_of("d"))
        assert spec.covariates[-1].holidays.country == "CA-BC"
        fast = spec.covariates_of("static")[0].categories.index("fast")
        assert all((peer.static == (fast,)) == (peer.level > 50) for peer in spec.peers.series)
