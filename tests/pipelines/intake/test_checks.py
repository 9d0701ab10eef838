"""A Great Expectations suite of the user's own."""

import json

import great_expectations as gx
import pytest

import seqarena
from tests import toys

BETWEEN = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "stars", "min_value": 1, "max_value": 5}}


@pytest.fixture
def inspect(tmp_path):
    def inspect(suite, stars=3, **options):
        rows = toys.reviews().assign(stars=[4, None, stars] + [2] * (len(toys.reviews()) - 3))
        rows.to_csv(tmp_path / "reviews.csv", index=False)
        if suite is not None:
            (tmp_path / "suite.json").write_text(suite if isinstance(suite, str) else json.dumps(suite))
        roles = {"task": "classify", "text_column": "text", "target": "label"}
        return seqarena.inspect(tmp_path / "reviews.csv", expectations=tmp_path / "suite.json", **roles, **options)

    return inspect


def test_a_suite_that_the_library_wrote_runs_beside_ours_on_a_column_that_no_model_reads(inspect):
    expectations = [gx.expectations.ExpectColumnValuesToBeBetween(**BETWEEN["kwargs"])]
    *ours, theirs = inspect(gx.ExpectationSuite("reviews", expectations).to_json_dict())["checks"]
    assert ours
    assert (theirs["column"], theirs["expectation"]) == ("stars", BETWEEN["type"])


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ({"name": "s", "expectations": [BETWEEN]}, r"column 'stars' of reviews.csv fails .* such as line 4 \('9.0'\)"),
        ({"name": "s", "expectations": [{**BETWEEN, "kwargs": {"column": "x", "min_value": 1}}]}, "the columns are"),
        ({"name": "s", "expectations": [BETWEEN, {"type": "expect_luck", "kwargs": {}}]}, "expect_luck not found"),
        ({"name": "s", "expectations": []}, "has no expectations"),
        ("{", "not a Great Expectations suite"),
        (None, "There is no file"),
    ],
)
def test_a_suite_that_fails_or_cannot_be_read_is_refused(inspect, suite, message):
    with pytest.raises(seqarena.InputError, match=message):
        inspect(suite, stars=9)


def test_it_is_refused_for_streamed_data(inspect):
    with pytest.raises(seqarena.InputError, match="cannot go with --stream"):
        inspect("{}", stream=100)
