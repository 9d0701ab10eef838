import json

import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import read_instances
from seqarena.components.tasks.forecast.reading.instances import series_instances
from tests.components.data.tables import ids_of, labelled, lines, times_of, values_of

SHOPS = lines(
    "store,date,units,promo,visits,region",
    "a,2024-01-01,10,no,100,north",
    "a,2024-01-02,11,yes,110,",
    "a,2024-01-04,12,no,120,north",
    "a,2024-01-05,,yes,999,",
    "b,2024-01-01,20,no,200,",
    "b,2024-01-02,21,no,210,NA",
    "b,2024-01-03,,,220,",
)
NAMED = {"known_covariates": "promo", "past_covariates": "visits", "static_covariates": "region"}


def instances(dataset):
    return series_instances(dataset.frame, dataset.roles, dataset.future)


def test_gaps_are_missing_and_trailing_rows_with_known_covariates_are_the_future(read):
    dataset = read(SHOPS, **NAMED)
    assert dataset.roles == Roles(target="units", time="date", id="store", **NAMED)
    a, b = instances(dataset)
    assert a["values"] == [10, 11, None, 12]
    assert a["covariates"] == {
        "promo": ["no", "yes", None, "no", "yes"],
        "visits": [100, 110, None, 120],
        "region": "north",
    }
    assert (b["values"], b["covariates"]["region"]) == ([20, 21, None], "NA")


def test_a_table_to_predict_is_read_by_the_names_of_training(read, save):
    trained = read(SHOPS, **NAMED)
    found = read_instances(save(SHOPS.replace("promo", "Promo")), "forecast", trained.roles, ReadOptions())
    assert found == instances(trained)
    with pytest.raises(InputError, match="no column for: 'promo'"):
        read_instances(save(SHOPS.replace("promo", "other")), "forecast", trained.roles, ReadOptions())


def test_columns_are_no_covariates_unless_named_and_the_note_says_how(read):
    dataset = read(SHOPS, target="units")
    assert list(dataset.frame) == list(dataset.future) == ["id", "time", "value", "line"]
    assert any("'visits' unused; --known-covariates" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known_covariates": "prono"}, "no column 'prono' for --known-covariates. Did you mean 'promo'"),
        ({"known_covariates": "promo", "past_covariates": ["Promo"]}, "both --known-covariates and --past-covariates"),
        ({"known_covariates": "date", "time": "date"}, "both --time and --known-covariates"),
        ({"past_covariates": "store", "id": "store"}, "both --id and --past-covariates"),
        ({"past_covariates": "units", "target": "units"}, "'units' is the target"),
        ({"past_covariates": "units,visits"}, "The target cannot be a covariate"),
        ({"static_covariates": "visits"}, "changes within the series 'a': '100' on line 2, then '110' on line 3"),
    ],
)
def test_a_covariate_that_cannot_be_one_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(SHOPS, **options)


def test_covariates_are_refused_for_text(read):
    with pytest.raises(InputError, match="is for forecasting, and the task is classify"):
        read("text,label,size\n" + labelled("{},{},3"), static_covariates="size")


def test_a_part_of_the_name_may_be_a_static_covariate(read):
    dataset = read(SHOPS, target="units", id="store", static_covariates="store")
    assert [one["covariates"] for one in instances(dataset)] == [{"store": "a"}, {"store": "b"}]


def test_the_series_of_a_wide_table_share_its_covariates(read):
    text = lines("month,North,South,price", "2024-01,1,2,5", "2024-02,3,4,6", "2024-03,,,7")
    dataset = read(text, known_covariates="price")
    assert (ids_of(dataset), values_of(dataset)) == (["North", "South"], [1, 3, 2, 4])
    assert [one["covariates"] for one in instances(dataset)] == [{"price": [5, 6, 7]}] * 2


def test_instances_can_be_read_as_a_table(read):
    record = {"id": "a", "values": [1, 2], "covariates": {"promo": [0, 1, 1], "visits": [5, None], "region": "north"}}
    assert instances(read(json.dumps(record), "data.jsonl", **NAMED)) == [{**record, "time": [1, 2]}]


def test_a_series_in_each_row_takes_static_covariates_alone(read):
    text = lines("country,zone,2019,2020,2021", "x,east,1,2,3", "y,west,4,5,6")
    assert [one["covariates"]["zone"] for one in instances(read(text, static_covariates="zone"))] == ["east", "west"]
    with pytest.raises(InputError, match="give it to --static-covariates"):
        read(text, known_covariates="zone")


def test_a_blank_future_counts_where_only_the_odd_row_is_marked(read):
    dataset = read(lines("t,y,holiday", "1,5,", "2,6,Easter", "3,7,", "4,,", "5,,"), known_covariates="holiday")
    assert (times_of(dataset), list(dataset.future["time"])) == ([1, 2, 3], [4, 5])


def test_codes_that_are_mostly_zero_are_words(read):
    text = lines("t,y,holiday", *(f"{step},{step % 7},{'a' if step == 9 else 0}" for step in range(40)))
    assert list(read(text, past_covariates="holiday").frame["covariate:holiday"].cat.categories) == ["0", "a"]
