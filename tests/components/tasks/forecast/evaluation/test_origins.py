import numpy as np
import pandas as pd

from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.forecast.evaluation.evaluator import align_with_history
from tests.components.tasks.forecast.toys import dataset, prepare, walk


def origins(cases):
    return [len(series) for series in cases.instances]


def test_origins_are_one_horizon_apart_and_the_last_window_may_be_partial():
    values = walk(100)
    prepared = prepare(values, horizon=5, test_size=12)
    cases = prepared.task.cases(prepared.test, pd.concat([prepared.train, prepared.validation]))
    assert origins(cases) == [88, 93, 98]
    np.testing.assert_array_equal(cases.truth.actual.ravel(), [*values[88:], np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(cases.instances[1].values, values[:93])
    assert np.shares_memory(cases.instances[0].values, cases.instances[2].values)
    assert prepared.task.parse(cases.instances[0]) is cases.instances[0]


def test_a_series_is_scored_after_its_past_if_it_has_one_and_else_on_its_end():
    values = walk(110)
    task = prepare(values[:100], "D", horizon=5).task
    assert origins(task.cases(dataset(values, "D").frame, dataset(values[:100], "D").frame)) == [100, 105]
    assert origins(task.cases(dataset(values[:100], "D").frame, None)) == [85, 90, 95]
    assert origins(task.cases(dataset({"new": values}, "D").frame, None)) == [95, 100, 105]


def test_held_out_rows_may_overlap_the_past():
    values = walk(110)
    task, past = prepare(values[:100], horizon=5).task, dataset(values[:100]).frame
    assert origins(task.cases(dataset(values[90:], start=91).frame, past)) == [100, 105]
    assert origins(task.cases(past, past)) == [85, 90, 95]


def test_steps_between_the_past_and_the_held_out_rows_are_missing():
    values = walk(110)
    task, past = prepare(values[:100], horizon=5).task, dataset(values[:100]).frame
    cases = task.cases(dataset(values[102:], start=103).frame, past)
    np.testing.assert_array_equal(cases.truth.actual[0], [np.nan, np.nan, *values[102:105]])


def test_window_with_no_value_is_not_a_case():
    values = walk(100)
    values[90:95] = np.nan
    prepared = prepare(values, horizon=5, test_size=0)
    assert origins(prepared.task.cases(prepared.validation, prepared.train)) == [85, 95]


def test_thinning_keeps_the_latest_origins_of_a_fixed_sample_of_series():
    task = prepare(walk(50), horizon=1).task
    frame = dataset({f"s{n}": walk(20, n) for n in range(600)}).frame
    first, again = (task.cases(frame[frame["time"] > 10], frame[frame["time"] <= 10], thin=True) for _ in range(2))
    assert origins(first) == [18, 19] * 500
    assert [series.id for series in first.instances] == [series.id for series in again.instances]


def test_a_later_file_without_ids_or_times_continues_the_series_unless_it_repeats_it():
    values = np.arange(100.0, 160)
    past = read_frame(pd.DataFrame({"sales": values[:50]}), ReadOptions()).frame
    for sent, times in [(values[50:], range(51, 61)), (values, range(1, 61))]:
        later = align_with_history(read_frame(pd.DataFrame({"revenue": sent}), ReadOptions()), past)
        assert (set(later["id"]), list(later["time"])) == ({"sales"}, list(times))
