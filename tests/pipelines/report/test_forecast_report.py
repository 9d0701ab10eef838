"""What a forecast's report says of the future, against `predict` and by hand."""

import base64
import gzip
import hashlib
import html
import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.tasks.forecast.report.outlook import Outlook, SeriesOutlook
from seqarena.pipelines.evaluation.evaluate import read_labelled
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.experiment.tables import joined
from tests.pipelines.report.test_report import page

HOSTILE = "=1</script><b>"
DAYS, HORIZON = 140, 7


def shop(*, planned=HORIZON, unit=1):
    """Two stores sell two items, twice as much on promotion. A third item, once the largest, has stopped."""
    rng, frames = np.random.default_rng(0), []
    for store, item, level in [(s, i, n) for s in ("north", HOSTILE) for i, n in [("a", 50), ("b", 5), ("gone", 900)]]:
        promo = (rng.random(DAYS + planned) < 0.3).astype(int)
        units = rng.poisson(level * (1 + promo)) * float(unit)
        units[DAYS - 18 :] *= item != "gone"
        units[DAYS:] = np.nan
        dates = pd.date_range("2025-01-01", periods=len(units))
        frames.append(pd.DataFrame({"store": store, "item": item, "date": dates, "units": units, "promo": promo}))
    return pd.concat(frames)


def reported(tmp_path, data, family="naive", affordable=1000, **options):
    """The page, the data of its picker, and the model."""
    flags = {"id": "store,item", "target": "units", "horizon": HORIZON, "known_covariates": "promo", "test_size": 21}
    model = seqarena.fit(data, family=family, **flags, **options).model
    trained, bundle = model._trained, model._bundle
    cases = bundle.task.cases(trained.part("test"), joined(trained.part("train"), trained.part("validation")))
    card = bundle.task.score(bundle.predict(cases.instances), cases)
    table = bundle.task.history(
        trained.history(), lambda: {"path": read_labelled(data, ReadOptions(), bundle.manifest)}
    )
    shipped = SimpleNamespace(bundle=bundle.with_history(lambda: table), history=lambda: table)
    preview = bundle.task.preview(shipped, affordable)
    details = card.details() | card.breakdown()
    text = page(Project(tmp_path), "forecast", family, "naive", card.metrics, details, preview=preview)
    return text, unpacked(text), model


def unpacked(text):
    if not (found := re.search('data-gzip="([^"]+)"', text)):
        return None
    data = json.loads(gzip.decompress(base64.b64decode(found[1])))
    curves = {row[0]: dict(zip(data["fields"], row, strict=True)) for row in data["curves"]}
    return curves, pd.DataFrame(data["table"]["data"], columns=data["table"]["columns"]).set_index("id")


def section(text, title):
    return text.partition(f"<h3>{title}</h3>")[2].partition("<h")[0]


def test_the_future_is_that_of_predict_and_a_store_is_the_sum_of_its_items(tmp_path):
    text, (curves, table), model = reported(tmp_path, shop(), "gbm")
    predictions = {
        one["id"]: one for one in model.predict(shop(), parameters={"quantiles": [0.1, 0.9, 0.95], "total": True})
    }
    assert curves.keys() == predictions.keys()
    for key, one in predictions.items():
        assert curves[key]["times"] == one["time"]
        assert curves[key]["high"] == pytest.approx(one["quantiles"]["0.9"], abs=0.06)
        assert table.loc[key, "total_0.95"] == pytest.approx(one["total"]["quantiles"]["0.95"], rel=1e-4)
    north = sum(one["total"]["mean"] for key, one in predictions.items() if key.startswith("north/"))
    assert table.loc["store north", "total_mean"] == pytest.approx(north, rel=1e-4)
    assert table["level"].unique().tolist() == ["total", "store", "item", "bottom"]
    assert f"<td>{north:,.0f}</td>" in section(text, "Totals by level")
    assert 60 < int(re.search(r">\+(\d+)%<", section(text, "What the covariates do"))[1]) < 140


def test_a_totals_test_error_is_that_of_the_backtest(tmp_path):
    _, (_, table), model = reported(tmp_path, shop())
    rows = model.backtest().rows.query("store == 'north'")
    totals = rows.groupby("origin")[["actual", "mean"]].sum()
    surplus = (totals["mean"] - totals["actual"]) / totals["actual"].sum()
    found = table.loc["store north", ["test_total_error", "test_bias"]]
    assert list(found) == pytest.approx([surplus.abs().sum(), surplus.sum()], rel=1e-3)


def test_an_item_that_has_stopped_is_neither_drawn_nor_among_the_hardest(tmp_path):
    text = reported(tmp_path, shop())[0]
    for title in ("Forecasts on the test window", "The hardest series"):
        assert ("north/a" in section(text, title), "/gone" in section(text, title)) == (True, False)


def test_users_text_stays_text_and_only_the_pages_own_script_may_run(tmp_path):
    text, (curves, _), _ = reported(tmp_path, shop())
    assert (HOSTILE in text, html.escape(HOSTILE) in text, f"{HOSTILE}/a" in curves) == (False, True, True)
    (script,) = re.findall("<script[^>]*>(.*?)</script>", text, re.S)
    assert f"script-src 'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'\"" in text


def test_a_hierarchys_sums_are_its_own_forecasts(tmp_path):
    _, (curves, table), model = reported(tmp_path, shop(), hierarchy="store")
    (north,) = (one for one in model.predict(shop(), parameters={"total": True}) if one["id"] == "store=north")
    assert table.loc["store=north", "total_0.9"] == pytest.approx(north["total"]["quantiles"]["0.9"], rel=1e-4)
    assert (table.index[0], next(iter(curves))) == ("total", "total")


def test_a_hierarchys_effects_are_those_of_its_bottom_series(tmp_path):
    text, _, model = reported(tmp_path, shop(), "gbm", hierarchy="store")
    assert (model.explain()["contrasts"], ">from 0 to 1<" in text) == ({"promo": "from 0 to 1"}, True)


def test_values_that_are_no_quantities_are_not_summed(tmp_path):
    text, (_, table), _ = reported(tmp_path, shop(unit=0.37))
    assert ("Totals by level" in text, "<th>latest</th>" in text, set(table["level"])) == (False, True, {"bottom"})


@pytest.mark.parametrize(
    ("data", "options", "shown", "reason"),
    [
        ({"planned": 0}, {}, None, "does not go that far"),
        ({}, {"affordable": 2}, {"north/a", f"{HOSTILE}/a"}, "These are the largest 2"),
        ({}, {"affordable": 2, "hierarchy": "store"}, None, "would take too long"),
    ],
)
def test_it_says_why_some_or_all_of_the_future_is_missing(tmp_path, data, options, shown, reason):
    text, picker, _ = reported(tmp_path, shop(**data), **options)
    assert (picker and set(picker[0]), reason in text, "Totals by level" in text) == (shown, True, False)


def test_the_page_of_ten_thousand_series_has_them_all_in_a_few_megabytes(tmp_path):
    rng, times, forecasts = np.random.default_rng(0), list(range(1, 29)), []
    for number, level in enumerate(rng.lognormal(3, 1.5, 10_000)):
        mean = level * rng.uniform(0.8, 1.2, 28)
        bands = {
            key: (mean * factor * rng.uniform(0.9, 1.1, 28)).tolist() for key, factor in [("0.1", 0.6), ("0.9", 1.4)]
        }
        total = {"mean": mean.sum(), "quantiles": {key: mean.sum() * float(key) for key in ("0.1", "0.9", "0.95")}}
        prediction = {"id": f"item {number}", "time": times, "mean": mean.tolist(), "quantiles": bands, "total": total}
        forecasts.append(SeriesOutlook(prediction, rng.poisson(level, 84).astype(float), range(-83, 1)))
    preview = Outlook(28, forecasts, is_summed=True)
    text = page(Project(tmp_path), "forecast", "naive", "naive", {"mase": 1.0}, tested=False, preview=preview)
    curves, table = unpacked(text)
    assert (len(table), {len(curve["mean"]) for curve in curves.values()}) == (10_000, {28})
    assert len(text.encode()) < 5e6
