import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.tasks.forecast.data.series import series_of
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.tables import joined
from seqarena.pipelines.jobs import job_package
from tests.components.tasks.forecast import toys
from tests.components.tasks.forecast.shops import prepare, read, sales

A, B, C = (toys.seasonal(60, seed=seed) for seed in range(3))
TREE = (("all", "ab"), ("all", "c"), ("ab", "a"), ("ab", "b"))


def whole(parts):
    return series_of(joined(parts.train, parts.validation, parts.test), parts.task.spec.covariates)


def test_a_formula_gives_a_level_for_each_crossing_and_the_bottom_series_keep_their_ids():
    parts = prepare(frame := sales())
    hierarchy, series = parts.task.spec.hierarchy, whole(parts)
    assert {level.name: len(level.series) for level in hierarchy.levels} == {
        **{"total": 1, "region": 2, "category": 2, "region/store": 3, "region,category": 4, "category/item": 3},
        **{"region/store,category": 6, "region,category/item": 6},
    }
    assert hierarchy.bottom[:2] == ("S1/A", "S1/B")
    own = frame[(frame["region"] == "north") & (frame["category"] == "food")].groupby("date")["units"].sum()
    assert series["region=north/category=food"].values.tolist() == own.tolist()


def test_an_item_may_recur_under_each_store():
    hierarchy = prepare(sales(), hierarchy="store/item").task.spec.hierarchy
    assert list(hierarchy.upper) == ["total", "store=S1", "store=S2", "store=S3"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("store/region", "'region' is not nested in 'store': 'north' lies under 'S1', 'S2'"),
        ("region/item", "'item' is not nested in 'region'"),
        ("regoin/store", "Did you mean 'region'"),
        ("store,store", "'store' twice"),
        ("store//item", "give columns"),
        ("date", "given for both --time"),
    ],
)
def test_a_bad_formula_gets_one_message(formula, message):
    with pytest.raises(InputError, match=message):
        prepare(sales(), hierarchy=formula)


@pytest.mark.parametrize(
    ("pairs", "series", "message"),
    [
        (TREE, {"ab": A + B + 1}, "does not add up: at 1 the series 'ab' is"),
        ((*TREE, ("a", "all")), {}, "has a cycle"),
        ((*TREE, ("ab", "d")), {}, "the data does not have: 'd'"),
        (TREE, {"d": A}, "leaves out series of the data: 'd'"),
    ],
)
def test_bad_pairs_get_one_message(pairs, series, message):
    with pytest.raises(InputError, match=message):
        toys.prepare({"a": A, "b": B, "c": C, **series}, horizon=4, hierarchy=pairs)


@pytest.mark.parametrize("header", ["", "parent,child\n", "unique_id,bottom_id\n"])
def test_a_file_of_pairs_may_lack_a_header_and_the_total_and_the_data_may_hold_upper_series(tmp_path, header):
    (file := tmp_path / "pairs.csv").write_text(header + "ab,a\nab,b\nc,c\n")
    parts = toys.prepare({"ab": A + B, "a": A, "b": B, "c": C}, horizon=4, hierarchy=str(file))
    hierarchy = parts.task.spec.hierarchy
    assert hierarchy.level_of == {"total": "total", "ab": "level 1", "a": "bottom", "b": "bottom", "c": "bottom"}
    assert whole(parts)["total"].values == pytest.approx(A + B + C)
    again = toys.prepare({"a": A, "b": B, "c": C}, horizon=4, hierarchy=hierarchy.declaration)
    assert again.task.spec.hierarchy == hierarchy


def test_a_series_counts_as_zero_before_it_begins_and_after_it_ends_and_a_gap_as_the_value_before():
    ones = np.ones(60)
    series = {
        "a": np.where(np.arange(60) == 30, np.nan, 1),
        "b": 10 * ones[:20],
        "c": np.r_[[np.nan] * 25, 100 * ones[25:]],
    }
    parts = toys.prepare(series, "D", horizon=4, hierarchy=TREE)
    assert whole(parts)["all"].values.tolist() == [11] * 20 + [1] * 5 + [101] * 35
    assert parts.task.spec.hierarchy.ended == ("b",)


def test_series_on_different_calendars_are_refused():
    data = toys.dataset({"a": A, "b": B, "c": C}, "W")
    data.frame.loc[data.frame["id"] == "b", "time"] += pd.Timedelta(days=2)
    with pytest.raises(InputError, match="other times than the rest"):
        Forecast.prepare(data, toys.SplitOptions(horizon=4, hierarchy=TREE))


def test_an_upper_series_has_the_mean_of_numbers_and_booleans_and_only_the_words_that_all_share():
    parts = prepare(sales(planned=True), known_covariates="price,promo")
    store = whole(parts)["region=north/store=S1"].covariates
    assert store.known[:2] == pytest.approx(np.array([[2, 1 / 3], [3, 0]]))
    assert parts.task.spec.covariates_of("static")[0].categories[int(store.static[0])] == "north"
    assert np.isnan(store.static[1])


def test_upper_series_are_split_where_a_test_file_begins():
    frame = sales()
    (data, options), later = read(frame[frame["date"] < "2024-03-11"]), read(frame[frame["date"] >= "2024-03-11"])[0]
    test = Forecast.prepare(data, options, None, later).test
    assert set(test.groupby("id", observed=True).size().items()) >= {("total", 14), ("S1/A", 14)}


def test_a_file_of_pairs_is_found_from_the_experiment_file_and_travels_with_a_job(tmp_path, monkeypatch):
    monkeypatch.setattr(job_package, "_add_wheel", lambda folder: None)
    (tmp_path / "pairs.csv").write_text("ab,a\nab,b\n")
    (tmp_path / "sales.csv").write_text("a,b\n1,2\n")
    (file := tmp_path / "shops.yaml").write_text("data: {path: sales.csv, hierarchy: pairs.csv}")
    (job := tmp_path / "job").mkdir()
    job_package.pack(Experiment.build(str(file), {}), job)
    (tmp_path / "pairs.csv").unlink()
    packed = Experiment.build(str(job / job_package.EXPERIMENT), {})
    assert packed.data.hierarchy_file == str(job / "hierarchy" / "pairs.csv")
    with pytest.raises(InputError, match=r"no file .*pairs\.csv, which --hierarchy names"):
        Experiment.build(str(file), {})
