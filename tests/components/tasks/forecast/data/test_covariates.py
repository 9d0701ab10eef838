import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.forecast.data.covariates import MAX_CATEGORIES
from seqarena.components.tasks.forecast.data.series import series_of
from seqarena.components.tasks.forecast.data.splitting import Timeline
from seqarena.components.tasks.forecast.task import Forecast
from tests.components.tasks.forecast.toys import prepare, seasonal, walk

NAMED = ReadOptions(target="y", known_covariates="price,promo", past_covariates="load", static_covariates="region")
GIVEN = {"price": [1, 2, 3, 4, None], "promo": [True, False, 1, "no", "yes"], "load": [7, None, 9], "region": "north"}


def shop(name="a", region="north", steps=40):
    """Each covariate gives away its step: `price` is the step, and `load` its negative."""
    step = np.arange(1, steps + 1)
    columns = {"id": name, "step": step, "y": walk(steps), "price": step, "promo": step % 3 == 0, "load": -step}
    return pd.DataFrame({**columns, "region": region})


def prepared(table, validation=None, test=None, **options):
    files = [None if one is None else read_frame(one, NAMED) for one in (table, validation, test)]
    return Forecast.prepare(files[0], SplitOptions(horizon=2, **options), *files[1:])


@pytest.fixture(scope="module")
def task():
    return prepared(pd.concat([shop(), shop("b", "south")])).task


def test_a_case_has_known_covariates_for_its_horizon_and_past_ones_up_to_its_origin():
    done = prepared(shop(), test_size=5)
    cases = done.task.cases(done.test, pd.concat([done.train, done.validation]))
    assert [len(one) for one in cases.instances] == [35, 37, 39]
    for one in cases.instances:
        np.testing.assert_array_equal(one.covariates.past[:, 0], -one.time)
        np.testing.assert_array_equal(one.covariates.known[:, 0], [*range(1, 41), np.nan][: len(one) + 2])
    (train,) = series_of(done.train, done.task.spec.covariates).values()
    assert len(train.covariates.known) == len(train.covariates.past) == len(train) == 29


def test_scales_and_categories_come_from_the_training_part():
    table = shop().assign(promo=["a", "b", "b"] * 10 + ["late"] * 10)
    done = prepared(table, test_size=4)
    price, promo, *_ = done.task.spec.covariates
    assert (price.centre, promo.categories) == (15.5, ("b", "a"))
    assert np.isnan(done.task.cases(done.validation, done.train).instances[0].covariates.known[-2:, 1]).all()


def test_too_many_words_are_capped_with_a_warning():
    done = prepared(shop(steps=300).assign(promo=[f"w{n}" for n in range(300)]))
    assert len(done.task.spec.covariates[1].categories) == MAX_CATEGORIES
    assert "the rest count as missing" in " ".join(done.warnings)


def test_the_future_is_in_no_part_and_comes_from_the_file_that_ends_the_series():
    table = shop(steps=50)
    first, later = table[:32].assign(y=table["y"][:30]), table[33:].assign(y=table["y"][:47], region=None)
    done = prepared(first, test=later)
    assert list(done.test["time"]) == list(range(31, 48))
    assert done.test["covariate:price"].isna().tolist() == [True] * 3 + [False] * 14
    assert set(done.test["covariate:region"]) == {"north"}
    future = Timeline(read_frame(first, NAMED), None, read_frame(later, NAMED)).future
    assert list(future["time"]) == list(future["covariate:price"]) == [48, 49, 50]


@pytest.mark.parametrize(
    ("change", "message"), [({"region": "south"}, "changes within the series"), ({"load": "high"}, "held numbers")]
)
def test_a_test_file_that_contradicts_the_data_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        prepared(shop()[:30], test=shop()[30:].assign(**change))


def test_a_request_is_encoded_as_a_table_is_and_its_gaps_are_missing(task):
    series = task.parse({"values": [1, 2, 3], "time": [1, 2, 4], "covariates": GIVEN})
    nan = np.nan
    np.testing.assert_array_equal(series.covariates.known.T, [[1, 2, nan, 3, 4, nan], [1, 0, nan, 1, 0, 1]])
    np.testing.assert_array_equal(series.covariates.past.T, [[7, nan, nan, 9]])
    assert list(series.covariates.static) == [0]
    assert np.isnan(task.parse({"values": [1, 2, 3], "covariates": {**GIVEN, "region": "new"}}).covariates.static)
    assert task.parse(task.Request.example(task.spec)).covariates is not None


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (None, r"lacks 'price' \(a list of 5.*'load' \(a list of 3.*'region' \(one value"),
        ([1], "must be an object"),
        ({**GIVEN, "prise": []}, "Did you mean 'price'"),
        ({**GIVEN, "price": [1, 2, 3, 4]}, "has 4 entries, and needs a list of 5"),
        ({**GIVEN, "price": 1}, "'covariates.price' must be a list"),
        ({**GIVEN, "load": [1, 2, 3, 4]}, "Its future is never read"),
        ({**GIVEN, "load": [1, 2]}, "has 2 entries"),
        ({**GIVEN, "load": [1, "high", 3]}, r"covariates.load\[1\] is 'high', not a number"),
        ({**GIVEN, "load": [1, [2], 3]}, r"covariates.load\[1\] is \[2\]"),
        ({**GIVEN, "load": [1, 2, np.inf]}, "must be finite"),
        ({**GIVEN, "region": ["north"]}, "takes one value"),
    ],
)
def test_bad_covariates_are_refused_with_their_fault(task, covariates, message):
    with pytest.raises(InputError, match=message):
        task.parse({"values": [1, 2, 3], "covariates": covariates})


def test_a_model_without_covariates_refuses_them():
    with pytest.raises(InputError, match="trained without covariates"):
        prepare(walk(50)).task.parse({"values": [1], "covariates": {"promo": [1]}})


@pytest.mark.parametrize(
    ("trained", "sent", "message"),
    [
        ("MS", "D", "1 day apart, but the model was trained on steps of 1 month"),
        ("D", "W", "7 days apart"),
        ("h", "15min", "15 minutes apart"),
        ("B", "D", None),
        ("D", "B", None),
        ("MS", "ME", None),
    ],
)
def test_dates_of_another_frequency_are_refused(trained, sent, message):
    task = prepare(walk(60), trained, horizon=2).task
    instance = {"values": [1] * 9, "time": pd.date_range("2024-01-01", periods=9, freq=sent).to_numpy()}
    if message is None:
        task.parse(instance)
    else:
        with pytest.raises(InputError, match=message):
            task.parse(instance)


def test_a_series_that_had_another_frequency_in_training_may_keep_it():
    parts = {"a": "MS", "b": "MS", "odd": "D"}
    times = {key: pd.date_range("2020-01-01", periods=40, freq=step) for key, step in parts.items()}
    table = pd.concat(pd.DataFrame({"id": key, "date": time, "y": walk(40)}) for key, time in times.items())
    task = Forecast.prepare(read_frame(table, ReadOptions()), SplitOptions(horizon=2)).task
    daily = {"values": [1] * 40, "time": times["odd"].to_numpy()}
    task.parse({**daily, "id": "odd"})
    with pytest.raises(InputError, match="1 day apart"):
        task.parse({**daily, "id": "a"})


def test_the_week_of_hourly_data_is_a_long_season():
    done = prepare(seasonal(1500, 24) + seasonal(1500, 168, seed=1), "h")
    assert list(done.task.spec.seasons) == done.findings["series"][0]["seasons"] == [24, 168]
    assert "168 steps" in done.notes[1]
