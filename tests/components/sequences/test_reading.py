"""Tables of every shape give the same sequences, and series to forecast are not taken for them."""

import json

import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.inputs import frame_instances, read_instances
from seqarena.components.reading.reader import read_dataset, read_frame
from seqarena.components.sequences.values import unpacked
from tests.components.sequences.toys import long, prepared, waves, wide

ONE, THREE = waves(12), waves(12, channels=3)
START = pd.Timestamp("2024-03-01 08:00")


def read(table, task=None, **options):
    return read_frame(table, ReadOptions(**options), task)


def saved(table, path, task=None, options=None, **how):
    table.to_csv(path, **{"index": False, **how})
    return read_dataset(path, ReadOptions(**options or {}), task)


def assert_holds(dataset, made, by_id=True):
    frame = dataset.frame.set_index("row_id").loc[[one[0] for one in made]] if by_id else dataset.frame
    assert dataset.task == "classify_series"
    assert list(frame["label"]) == [one[2] for one in made]
    for found, (_, values, *_) in zip(unpacked(frame), made, strict=True):
        np.testing.assert_allclose(found, values)


def listed(made, change=lambda values: values.tolist()):
    return pd.DataFrame([{"id": name, "values": change(values), "label": label} for name, values, label, _ in made])


def stamped(table, unit):
    return table.assign(timestamp=START + pd.to_timedelta(table["step"], unit)).drop(columns="step")


LONG = {
    "as it is": lambda table: table,
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "in row order": lambda table: table.drop(columns="step"),
    "timestamps": lambda table: stamped(table.assign(step=20 * table["step"]), "ms").sample(frac=1, random_state=0),
    "dates": lambda table: stamped(table, "D").sample(frac=1, random_state=0),
    "seconds": lambda table: table.assign(time=table["step"] / 50).drop(columns="step")[::-1],
    "a time of another name": lambda table: table.assign(elapsed_time=table["step"] / 50).drop(columns="step")[::-1],
    "a clock": lambda table: table.assign(step=[f"10:00:{step:02}" for step in table["step"]])[::-1],
    "a label on the first row": lambda table: table.assign(label=table["label"].where(table["step"] == 0)),
    "a label misspelt": lambda table: table.assign(label=table["label"].mask(table.index == 3, "Fast")),
    "a repeated row": lambda table: pd.concat([table, table[3:4]]),
    "a subject and an age": lambda table: table.assign(subject_id=table["id"].str[-1], age=table["id"].str.len()),
    "other names": lambda table: table.rename(columns={"id": "recording", "step": "frame", "label": "activity"}),
}


@pytest.mark.parametrize("change", LONG)
def test_a_long_table_is_recognised(change, tmp_path):
    assert_holds(saved(LONG[change](long(THREE)), tmp_path / "data.csv"), THREE)


def test_a_saved_index_and_decimal_commas_change_nothing(tmp_path):
    shuffled = long(THREE).sample(frac=1, random_state=0)
    assert_holds(saved(shuffled, tmp_path / "data.csv", index=True, sep=";", decimal=","), THREE)
    assert_holds(saved(wide(ONE), tmp_path / "data.csv", index=True, sep=";", decimal=","), ONE)


@pytest.mark.parametrize("name", ["t{}", "{}", "V{}", "step_{}", "x{}"])
def test_numbered_columns_are_steps_in_the_order_of_their_numbers(name, tmp_path):
    table = wide(ONE, name)
    assert_holds(saved(table, tmp_path / "data.csv"), ONE)
    assert_holds(read(table[sorted(table)]), ONE)


@pytest.mark.parametrize("name", ["{channel}_t{step}", "ch{number}_{step}", "t{step}_ch{number}"])
def test_numbered_columns_may_have_several_channels(name):
    rows = [
        {name.format(channel="abc"[c], number=c, step=step): value for (step, c), value in np.ndenumerate(values)}
        | {"id": own, "label": label}
        for own, values, label, _ in THREE
    ]
    assert_holds(read(pd.DataFrame(rows)), THREE)


def test_numbered_channels_of_a_long_table_are_not_steps():
    made = waves(12, channels=9)
    tables = (
        pd.DataFrame(values).add_prefix("sensor_").assign(unit=name, cycle=range(len(values)), label=label)
        for name, values, label, _ in made
    )
    assert_holds(read(pd.concat(tables, ignore_index=True)), made)


@pytest.mark.parametrize("last", [False, True])
def test_a_file_without_a_header_is_read_and_predicted_with_or_without_its_labels(last, tmp_path):
    made = [(name, values, str(index % 3 + 1), 0) for index, (name, values, *_) in enumerate(ONE)]
    values, path = wide(made).drop(columns="id"), tmp_path / "data.tsv"
    labels = values.pop("label").astype(float).map("{:.7e}".format)
    table = pd.concat([values, labels] if last else [labels, values], axis=1)
    dataset = saved(table, path, sep="\t", header=False, na_rep="NaN")
    assert_holds(dataset, made, by_id=False)
    for new in (table, values):
        new[:3].to_csv(path, sep="\t", header=False, index=False, na_rep="NaN")
        instances = read_instances(path, dataset.task, dataset.roles, ReadOptions())
        np.testing.assert_array_equal(instances[1]["values"], made[1][1])


def test_rows_without_a_header_may_have_any_length(tmp_path):
    made = [(name, values, str(index % 3), 0) for index, (name, values, *_) in enumerate(ONE)]
    (tmp_path / "data.tsv").write_text("\n".join("\t".join([one[2], *map(str, one[1][:, 0])]) for one in made))
    assert_holds(dataset := read_dataset(tmp_path / "data.tsv", ReadOptions()), made, by_id=False)
    assert dataset.warnings == []


def test_lists_are_read_from_json_parquet_and_text(tmp_path):
    for made, table in [
        (ONE, listed(ONE, lambda values: values[:, 0].tolist())),
        (THREE, listed(THREE)),
        (THREE, listed(THREE, lambda values: values.T.tolist())),
    ]:
        table.to_json(tmp_path / "data.jsonl", orient="records", lines=True)
        table.to_parquet(tmp_path / "data.parquet")
        table.to_csv(tmp_path / "data.csv", index=False)
        for name in ("data.jsonl", "data.parquet", "data.csv"):
            assert_holds(read_dataset(tmp_path / name, ReadOptions()), made)
    columns = {name: [one[1][:, c].tolist() for one in THREE] for c, name in enumerate("xyz")}
    assert_holds(read(listed(THREE).drop(columns="values").assign(**columns)), THREE)


def test_a_missing_row_is_a_gap_as_a_blank_and_a_code_are():
    table = long(ONE)
    blank = read(table.assign(a=table["a"].mask(table.index == 5)))
    assert np.isnan(unpacked(blank.frame)[0][5, 0])
    assert "Interpolated the missing values of 1 sequence" in blank.warnings[0]
    for other in (
        read(table.drop(index=5)),
        read(table.assign(a=table["a"].mask(table.index == 5, -99)), missing="-99"),
    ):
        np.testing.assert_array_equal(unpacked(other.frame)[0], unpacked(blank.frame)[0])


def test_a_weekend_and_irregular_times_are_no_gaps():
    table = long(ONE)
    assert_holds(read(table.assign(step=pd.bdate_range("2024-01-01", periods=40)[table["step"]])), ONE)
    assert_holds(read(table.assign(step=table["step"] ** 1.5)), ONE)


def test_with_a_task_the_target_is_the_column_that_is_constant_in_each_sequence():
    table = long(THREE).rename(columns={"a": "x", "b": "y", "c": "z"})
    assert_holds(read(table.rename(columns={"label": "condition"}), "classify_series"), THREE)
    machines = table.rename(columns={"id": "machine", "label": "fault"})
    assert_holds(read(machines, "classify_series"), THREE)
    assert_holds(read(machines.assign(machine=table["id"].str[3:].astype(int)), target="fault"), THREE, by_id=False)
    assert read(table.assign(score=table["id"].str.len()), "regress_series").roles.target == "score"


def test_several_columns_may_make_the_id():
    number = (table := long(ONE)).pop("id").str[3:].astype(int)
    table = table.assign(subject_id=number // 4, trial=number % 4)
    assert_holds(read(table), ONE, by_id=False)
    assert list(read(table, id="subject_id,trial").frame["row_id"][:2]) == ["0/0", "0/1"]


@pytest.mark.parametrize("options", [{}, {"group": "subject"}, {"time": "step"}])
def test_a_trial_that_every_subject_makes_is_a_sequence_for_each(options):
    number = (table := long(ONE)).pop("id").str[3:].astype(int)
    dataset = read(table.assign(subject=number // 3, trial=number % 3), **options)
    assert_holds(dataset, ONE, by_id=False)
    assert (dataset.roles.id, dataset.roles.channels) == ("subject,trial", ("a",))


def test_a_score_makes_a_regression_and_class_numbers_do_not():
    table = long(ONE, "score")
    assert list(read(table).frame["target"]) == [one[3] for one in ONE]
    assert read(table.rename(columns={"score": "wear"}), target="wear", id="id", time="step").task == "regress_series"
    assert read(table.rename(columns={"score": "wear"}), "regress_series").roles.target == "wear"
    assert read(long(ONE).replace({"fast": "0", "slow": "1", "still": "2"})).task == "classify_series"


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ({"label": "region"}, {}),
        ({"label": "category"}, {"id": "id", "time": "date"}),
        ({"label": "class"}, {}),
        ({"y": "sales"}, {}),
        ({}, {"target": "y"}),
        ({}, {"static_covariates": "label"}),
    ],
)
def test_series_with_a_static_covariate_stay_a_forecast(names, options):
    table = long(ONE).rename(columns={"a": "y"})
    table = table.assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.pop("step"), "D")).rename(
        columns=names
    )
    assert read(table, **options).task == "forecast"
    assert read(table, target=names.get("label", "label")).task == "classify_series"


def test_names_of_series_and_sparse_demand_stay_a_forecast():
    table = long(ONE).rename(columns={"a": "y"})
    assert read(table.assign(label="Shop " + table["id"])).task == "forecast"
    sparse = table.drop(columns="label").assign(units=(table.index == 3) * 2)
    assert read(sparse, target="units").task == "forecast"
    days = pd.DataFrame(
        {"date": (dates := pd.date_range("2024-01-01", periods=360)), "name of month": dates.month_name()}
    )
    monthly = days.assign(visits=dates.day**1.5, target=10.5 * dates.month)
    assert [read(monthly, target=name).task for name in (None, "target")] == ["forecast"] * 2


def changed(column, value, target="label"):
    table = long(ONE, target).astype({column: object})
    table.loc[table.index[table["id"] == "s0-4"][2], column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            changed("label", "fast"),
            {},
            r"sequence 's0-4' has two labels in 'label': see lines \d+ \('slow'\), \d+ \('fast",
        ),
        (changed("score", 3.0, "score"), {}, "sequence 's0-4' has two scores"),
        (changed("score", "high", "score"), {}, r"'score' must hold a number .*'high'"),
        (changed("step", 3), {}, "sequence 's0-4' has the same 'step' on lines"),
        (changed("a", np.inf), {}, "sequence 's0-4': It holds inf"),
        (changed("id", ""), {}, "Every row needs the id of its sequence"),
        (long(ONE), {"task": "classify_series", "channels": "aa"}, "no column 'aa' for --channels"),
        (long(ONE), {"task": "classify_series", "text_column": "a"}, "--text-column is for text"),
        (wide(ONE), {"task": "classify_series", "time": "id"}, "--time is for a table with a row for each step"),
        (long(ONE).drop(columns="label"), {"task": "classify_series"}, "no column with one label for each sequence"),
        (listed(ONE, lambda values: [1, "x"]), {}, r"sequence 's0-0': values\[1\] is 'x'"),
    ],
)
def test_bad_input_gets_one_message(table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


def test_channels_to_predict_go_by_name_and_a_table_without_ids_is_one_sequence():
    roles, table = read(long(THREE)).roles, long(THREE).drop(columns="label")
    instances = frame_instances(
        table[["c", "step", "b", "id", "a"]].assign(other=table.index), "classify_series", roles
    )
    assert [one["id"] for one in instances] == [one[0] for one in THREE]
    np.testing.assert_array_equal(instances[1]["values"], THREE[1][1])
    (alone,) = frame_instances(table[table["id"] == "s0-1"][["a", "b", "c"]], "classify_series", roles)
    np.testing.assert_array_equal(alone["values"], THREE[1][1])
    with pytest.raises(InputError, match="reads the channels 'a', 'b', 'c', and the data has no 'b'"):
        frame_instances(table.rename(columns={"b": "d"}), "classify_series", roles)


def test_a_model_of_one_shape_predicts_the_others(tmp_path):
    roles = read(long(ONE)).roles
    (tmp_path / "new.jsonl").write_text("".join(json.dumps({"values": one[1].tolist()}) + "\n" for one in ONE))
    from_file = read_instances(tmp_path / "new.jsonl", "classify_series", roles, ReadOptions())
    for instances in (from_file, *(frame_instances(one, "classify_series", roles) for one in (wide(ONE), listed(ONE)))):
        np.testing.assert_array_equal(instances[2]["values"], ONE[2][1])


def test_the_split_is_stratified_and_keeps_copies_together_whatever_the_order():
    made = waves(60)
    made += [(f"copy-{name}", *rest) for name, *rest in made[:9]] + [("odd", made[0][1] + 1, "rare", 0)]
    parts, again = prepared(long(made)), prepared(long(made[::-1]))
    for name in ("validation", "test"):
        part = getattr(parts, name)
        assert part.drop_duplicates("values")["label"].value_counts().to_dict() == dict.fromkeys(
            ["fast", "slow", "still"], 3
        )
        assert not set(part["values"]) & set(parts.train["values"])
        assert set(part["row_id"]) == set(getattr(again, name)["row_id"])
    assert "rare" in parts.task.spec.labels


def test_a_group_stays_in_one_part():
    table = long(waves(60))
    parts = prepared(table.assign(subject=table["id"].str[3:].astype(int) // 5), group="subject")
    groups = [set(part["group"]) for part in (parts.train, parts.validation, parts.test)]
    assert all(groups)
    assert sum(map(len, groups)) == len(set().union(*groups)) == 12
    assert parts.task.spec.names == ("a",)
