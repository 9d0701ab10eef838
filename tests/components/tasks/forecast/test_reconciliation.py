import asyncio
import json

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.cli import main
from seqarena.components.base.errors import InputError
from seqarena.components.tasks.forecast.reconciliation.coherence import _min_trace
from seqarena.pipelines.experiment.tables import joined
from tests.components.tasks.forecast import toys
from tests.components.tasks.forecast.shops import DAYS, HORIZON, instance, prepare, sales, version
from tests.serving.harness import serving

SALES = sales()
BOTTOM = [f"{store}/{item}" for store in ("S1", "S2", "S3") for item in "ABC"]
STORE = "region=north/store=S1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return version(tmp_path_factory.mktemp("shops"), SALES, "ets", "min_trace")


@pytest.fixture(scope="module")
def model(folder):
    return seqarena.load(folder)


@pytest.fixture(scope="module")
def full(model):
    return {one["id"]: one for one in model.predict()}


def assert_adds_up(table):
    sums = table.groupby(["level", "time"])["mean"].sum().unstack()
    assert len(sums) > 2
    assert sums.to_numpy() == pytest.approx(np.tile(sums.loc["bottom"], (len(sums), 1)), rel=1e-12)


def test_the_means_of_every_level_add_up_and_the_table_has_the_users_columns(model):
    table = model.predict_frame(parameters={"total": True})
    assert_adds_up(table)
    assert list(table)[:8] == ["id", "store", "item", "region", "category", "level", "reconciled", "time"]
    assert table[table["id"] == STORE].iloc[0, 1:7].tolist() == ["S1", None, "north", None, "region/store", True]
    totals = table.drop_duplicates("id").groupby("level")["total_mean"].sum()
    assert totals.tolist() == pytest.approx([totals["total"]] * len(totals))


def test_a_series_gets_one_answer_by_its_id_from_a_table_and_among_some_of_the_others(model, full):
    assert model.predict({"id": STORE}) == [full[STORE]]
    assert {one["id"]: one for one in model.predict(SALES.iloc[::-1])} == full
    assert model.predict([instance(SALES, "S2/B"), {"id": "total"}]) == [full["S2/B"], full["total"]]


def test_values_in_a_request_replace_the_stored_ones_in_its_sums_and_in_no_other_request(model, full):
    doubled, total = model.predict([instance(SALES, "S3/C", 2), {"id": "total"}])
    rise = sum(total["mean"]) - sum(full["total"]["mean"])
    assert rise == pytest.approx(sum(doubled["mean"]) / 2, rel=0.05)
    assert model.predict({"id": "total"}) == [full["total"]]


def test_later_values_of_some_series_give_only_the_sums_that_they_complete(model):
    later = sales(DAYS + 7)
    with pytest.warns(UserWarning, match="Left out the sums 'total'"):
        table = model.predict_frame(later[later["store"] == "S1"])
    means = table.groupby("id")["mean"].sum()
    assert ("total" in means, table["time"].min()) == (False, "2024-04-01")
    assert means[STORE] == pytest.approx(means[BOTTOM[:3]].sum())
    assert model.predict(instance(later, "S1/A"))[0]["reconciled"] is False
    with pytest.raises(InputError, match=r"'total' is a sum over 'S1/B', .* up to 2024-03-31"):
        model.predict([instance(later, "S1/A"), {"id": "total"}])


def test_an_upper_series_in_a_request_must_add_up(model):
    with pytest.raises(InputError, match="does not add up"):
        model.predict(instance(SALES, "S1/A") | {"id": STORE})


def test_a_bundle_alone_reconciles_a_whole_request_and_refuses_an_id_alone(folder, full):
    alone = seqarena.load(folder.parents[1] / "alone")
    assert alone.predict([*(instance(SALES, key) for key in BOTTOM), {"id": "total"}])[-1] == full["total"]
    with pytest.raises(InputError, match="no stored history"):
        alone.predict({"id": "total"})


def test_evaluate_scores_the_upper_series_of_later_bottom_ones(model, full):
    later = sales(DAYS + 7)
    assert model.evaluate(later[later["date"] > SALES["date"].max()]).scored["used"] == len(full) * HORIZON


def test_an_ended_series_counts_as_zero_and_a_late_or_new_one_is_summed(tmp_path):
    frame = sales(planned=True)
    key, date = frame["store"] + "/" + frame["item"], frame["date"]
    frame.loc[(key == "S1/B") & (date >= "2024-03-23"), "units"] = np.nan
    frame = frame[~((key == "S1/A") & (date > "2024-02-01")) & ~((key == "S2/A") & (date < "2024-03-04"))]
    model = seqarena.load(version(tmp_path, frame, method="min_trace", known_covariates="price,promo"))
    with pytest.warns(UserWarning, match="count as zero: 'S1/A'"):
        table = model.predict_frame()
    assert_adds_up(table)
    assert (model.ended, table["time"].nunique(), table["reconciled"].all()) == (["S1/A"], HORIZON, True)
    assert model.predict({"id": "S1/A"})[0]["mean"] == [0] * HORIZON
    means = model.predict_frame(frame).groupby("id")["mean"].sum()
    assert means.to_dict() == pytest.approx({"S1/A": 0, **table.groupby("id")["mean"].sum()})


def test_min_trace_leaves_no_negative_mean_for_slow_items(tmp_path):
    frame = SALES.assign(units=np.random.default_rng(0).poisson(np.where(SALES["item"] == "A", 0.1, 3)))
    table = seqarena.load(version(tmp_path, frame, "tsb", "min_trace")).predict_frame()
    assert_adds_up(table)
    assert table.filter(regex="mean|quantiles").min().min() >= 0


def test_min_trace_is_weighted_least_squares_however_the_series_differ_in_size():
    from scipy.sparse import csr_matrix

    upper, errors = np.array([[1.0, 1, 1], [1, 1, 0]]), np.array([1e6, 3, 1, 2, 1e6])
    base, summing = np.array([5e6, 40, 10, 20, 4e6]), np.vstack([upper, np.eye(3)])
    expected = np.linalg.lstsq(summing / errors[:, None], base / errors)[0]
    shift = _min_trace(csr_matrix(upper), (base[:2] - upper @ base[2:])[:, None], errors[:2], errors[2:])
    assert base[2:] + shift[:, 0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("common", [0.0, 0.9])
def test_the_interval_of_a_sum_holds_whether_or_not_its_series_move_together(common):
    shared = np.sqrt(common) * toys.noise(1500, seed=99)
    series = {f"s{n}": 50 + shared + np.sqrt(1 - common) * toys.noise(1500, seed=n) for n in range(8)}
    parts = toys.prepare(series, horizon=5, season=1, hierarchy=[(f"g{n % 2}", f"s{n}") for n in range(8)])
    bundle = toys.fitted(parts, "naive").bundle
    cases = parts.task.cases(parts.test, joined(parts.train, parts.validation))
    levels = parts.task.score(bundle.predict(cases.instances), cases).details()["by_level"]
    assert [(row["level"], row["series"]) for row in levels] == [("total", 1), ("level 1", 2), ("bottom", 8)]
    assert [row["coverage"] for row in levels] == pytest.approx([0.8] * 3, abs=0.08)


def test_the_method_with_the_lower_validation_error_is_kept():
    result = toys.fitted(prepare(SALES), "ets")
    chosen = result.bundle.manifest.calibration["reconciliation"]
    assert chosen["methods"]["bottom_up"] != chosen["methods"]["min_trace"]
    assert result.scorecard.metrics["mase"] == chosen["methods"][chosen["method"]] == min(chosen["methods"].values())


def test_a_large_hierarchy_is_validated_on_a_sample_that_adds_up():
    series = {f"s{n}": 20 + toys.noise(24, seed=n) for n in range(600)}
    parts = toys.prepare(series, horizon=2, season=1, hierarchy=[(f"g{n % 3}", f"s{n}") for n in range(600)])
    cases = parts.task.cases(parts.validation, parts.train, thin=True)
    ids = np.array([one.id for one in cases.instances])
    assert 300 < len(set(ids)) <= 400
    assert cases.truth.actual[ids == "total"].sum() == pytest.approx(
        cases.truth.actual[np.char.startswith(ids, "s")].sum()
    )


@pytest.mark.anyio
async def test_requests_that_share_a_batch_or_are_sliced_keep_their_own_answers(folder, model, full):
    requests = [[instance(SALES, "S1/A", factor), {"id": "total"}] for factor in (2, 3)] + [
        [{"id": key} for key in full]
    ]
    async with serving(folder) as server:
        replies = await asyncio.gather(*(server.ask(*request) for request in requests))
        unknown = await server.ask({"id": "S1/D"})
    assert [reply.json()["predictions"] for reply in replies] == list(map(model.predict, requests))
    assert (unknown.status_code, "no stored series 'S1/D'" in unknown.json()["error"]) == (422, True)


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    frame = sales(planned=True).replace({"store": {"S1": "1", "S2": "2", "S3": "30"}, "item": {"C": "1/2 kg"}})
    return version(tmp_path_factory.mktemp("flat"), frame, hierarchy=None, known_covariates="price")


def test_without_a_hierarchy_an_id_alone_continues_the_stored_series(flat):
    model = seqarena.load(flat)
    assert model.predict({"id": "2/A"}, parameters={"horizon": 2}) == [model.predict(parameters={"horizon": 2})[3]]
    with pytest.raises(InputError, match="needs the key 'values'"):
        model.predict({"id": "2/A", "covariates": {"price": [1] * HORIZON}})


def test_id_columns_keep_their_numbers_and_slashes(flat):
    table = seqarena.load(flat).predict_frame({"id": "30/1/2 kg"})
    assert table.iloc[0, :3].tolist() == ["30/1/2 kg", 30, "1/2 kg"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_predict_takes_a_file_of_ids_and_writes_the_id_columns(folder, full, tmp_path, suffix):
    (asked := tmp_path / "asked.json").write_text(json.dumps([{"id": "S2/A"}, {"id": STORE}]))
    output = tmp_path / f"out{suffix}"
    assert main(["predict", str(folder), str(asked), "--output", str(output)]) == 0
    table = pd.read_csv(output) if suffix == ".csv" else pd.read_parquet(output)
    assert table[["store", "item"]].fillna("").drop_duplicates().to_numpy().tolist() == [["S2", "A"], ["S1", ""]]
    assert table["mean"].tolist() == pytest.approx(full["S2/A"]["mean"] + full[STORE]["mean"])


def test_upper_series_get_holidays_and_the_summed_weights_of_those_under_them(tmp_path):
    folder = version(
        tmp_path, SALES.assign(value=np.where(SALES["store"] == "S1", 4, 1)), holidays="US", weight="value"
    )
    model, series = seqarena.load(folder), json.loads((folder / "manifest.json").read_text())["spec"]["series"]
    assert series["total"]["weight"] / series["S2/A"]["weight"] == pytest.approx(18)
    assert_adds_up(model.predict_frame())
    later = sales(DAYS + 7).assign(value=1)
    assert model.evaluate(later).scored["used"] == len(series) * HORIZON
