"""Reading saved files again, the samples, and public data sets."""

import pytest

from seqarena.components.data.sources.samples import write_sample
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_dataset
from tests.components.data.test_saved_files import INPUTS, names
from tests.shared import shared_file


@pytest.mark.parametrize("name", names("inspect"))
def test_the_roles_that_were_guessed_read_the_file_again(name):
    first = read_dataset(INPUTS / name, ReadOptions())
    again = read_dataset(INPUTS / name, ReadOptions(**first.roles.model_dump()), first.task)
    assert again.frame.equals(first.frame)


SAMPLE_FACTS = {
    "airline": (144, "MS", 112),
    "sp500": (5031, "B", 1228.099976),
    "nasdaq": (5031, "B", 2208.050049),
    "wti": (8611, "B", 25.56),
    "co2": (2284, "W-SAT", 316.1),
    "sunspots": (309, "YS-JAN", 5),
}


@pytest.mark.parametrize("name", SAMPLE_FACTS)
def test_a_sample_reads_with_no_flags_and_no_warnings(name, tmp_path):
    dataset = read_dataset(write_sample(name, tmp_path), ReadOptions())
    assert (len(dataset.frame), dataset.frequency, dataset.frame["value"][0]) == SAMPLE_FACTS[name]
    assert dataset.warnings == []


@pytest.mark.parametrize(
    ("name", "task", "rows", "target"),
    [
        ("forecast/ohlcv.csv", "forecast", 3969, "Adj Close"),
        ("forecast/tourism_quarterly_test.csv", "forecast", 3416, "y"),
        ("classify/polarity_v2.csv.gz", "classify", 2000, "label"),
        ("classify/waimai_10k.csv", "classify", 11987, "label"),
        ("tag/wnut17_test.conll", "tag", 1287, None),
        ("tag/resume_zh_dev.conll", "tag", 463, None),
    ],
)
def test_a_public_data_set_keeps_every_row(name, task, rows, target):
    dataset = read_dataset(shared_file(name), ReadOptions())
    assert (dataset.task, len(dataset.frame), dataset.roles.target, dataset.warnings) == (task, rows, target, [])
