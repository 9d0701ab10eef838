"""Files as users save them, through a whole run and back into its model."""

import math

import pytest

import seqarena
from tests.components.data.test_saved_files import EXPECTED, INPUTS, names
from tests.end_to_end.product import document
from tests.shared import shared_file

pytestmark = pytest.mark.slow

FAMILIES = {"forecast": "theta", "classify": "tfidf", "multilabel": "tfidf", "tag": "feature_crf", "respond": "nearest"}


@pytest.mark.parametrize("name", names("inspect"))
def test_a_saved_file_gets_through_a_run_and_its_model_reads_it_again(race, workspace, name):
    read = seqarena.inspect(INPUTS / name)
    result = race("run", INPUTS / name, "--trials", "1", "--families", FAMILIES[read["task"]])
    assert result["task"] == EXPECTED[name]["inspect"].get("task", read["task"])
    assert math.isfinite(result["winner"]["validation"][result["metric"]])
    predicted = document("predict", result["name"], INPUTS / name, "--workspace", workspace)
    assert len(predicted["predictions"]) == (len(read["series"]) if "series" in read else read["rows"])


def test_prices_with_null_rows_run_with_no_word_on_how_to_read_them(race, workspace):
    result = race("run", shared_file("forecast/ohlcv.csv"), "--budget", "90s")
    assert math.isfinite(result["winner"]["test"]["mase"])
    (prediction,) = document("predict", "ohlcv", "--workspace", workspace)["predictions"]
    assert (prediction["id"], prediction["time"][0]) == ("Adj Close", "2018-04-26")
