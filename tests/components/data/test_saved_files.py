"""Files as users save them, each held to its reading in `expected.json`, with no flags."""

import json
from pathlib import Path

import pytest

import seqarena
from seqarena.components.base.errors import InputError

INPUTS = Path(__file__).parents[2] / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
# Of the files that may be refused, only these are: nothing in them says in which calendar year a month lies.
REFUSED = dict.fromkeys(
    ("fiscal_year_month_names.csv", "fiscal_months_across.csv", "sap_period_trailing_minus.csv"), "--fiscal-start"
)


def names(key):
    return [name for name in EXPECTED if key in EXPECTED[name] and name not in REFUSED]


def cut_to(expected, found, key=None):
    """`found` with only the keys that `expected` has, and its times no longer than the expected ones."""
    if isinstance(expected, dict) and key != "labels":
        return {name: cut_to(value, found[name], name) for name, value in expected.items()}
    if isinstance(expected, list):
        return [cut_to(*pair, key) for pair in zip(expected, found, strict=True)]
    return found[: len(expected)] if key == "time" else found


@pytest.mark.parametrize("name", names("inspect"))
def test_a_saved_file_is_read_rightly(name):
    expected = EXPECTED[name]["inspect"]
    assert cut_to(expected, seqarena.inspect(INPUTS / name)) == expected


@pytest.mark.parametrize("name", [*names("refusal_mentions"), *REFUSED])
def test_a_faulty_or_ambiguous_file_is_refused_with_the_cause(name):
    mention = REFUSED[name] if EXPECTED[name].get("may_refuse") else EXPECTED[name]["refusal_mentions"]
    with pytest.raises(InputError, match=mention):
        seqarena.inspect(INPUTS / name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", names("forecast"))
def test_the_forecast_of_a_saved_file_starts_at_the_right_times(name):
    expected = EXPECTED[name]["forecast"]
    times, values = expected["next_times"], expected.get("values", [])
    for prediction in seqarena.fit(INPUTS / name, family="ets").model.predict(INPUTS / name):
        assert cut_to(times, prediction["time"][: len(times)], "time") == times
        assert prediction["forecast"][: len(values)] == pytest.approx(values, rel=expected.get("within"))
