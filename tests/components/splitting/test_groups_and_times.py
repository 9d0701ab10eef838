"""Rows of text that have a group, a time or an id, from the file to the parts."""

import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_frame
from tests import toys
from tests.components.text.toys import prepare

TICKETS = toys.tickets()
TEXT = {"text_column": "subject,body", "target": "queue"}


def read(rows=TICKETS, task=None, **options):
    return read_frame(rows, ReadOptions(**options), task)


def parts(rows=TICKETS, test_size=None, **options):
    prepared = prepare(read(rows, **TEXT, **options), test_size=test_size)
    return prepared.train, prepared.validation, prepared.test


def are_disjoint(found, column):
    return sum(part[column].nunique() for part in found) == pd.concat(found)[column].nunique()


def test_a_group_stays_in_one_part_with_its_near_copies_however_it_is_spelt():
    rows = TICKETS.copy()
    rows.loc[::7, "customer"] = rows["customer"].str.upper()
    rows.loc[100:103, ["subject", "body"]] = rows.loc[:3, ["subject", "body"]].to_numpy()
    found = [part.assign(group=part["group"].str.lower()) for part in parts(rows, group="customer")]
    assert sum(map(len, found)) == len(rows)
    assert all(map(len, found))
    assert are_disjoint(found, "group")
    assert are_disjoint(found, "text")


def test_a_stock_phrase_of_every_customer_does_not_make_them_one_group():
    thanks = TICKETS.drop_duplicates("customer").assign(subject="", body="thank you very much")
    train, validation, test = found = parts(pd.concat([TICKETS, thanks], ignore_index=True), group="customer")
    assert min(len(validation), len(test)) > 10
    assert "thank you very much" in set(train["text"])
    assert are_disjoint(found, "group")
    assert are_disjoint(found, "text")


def test_the_latest_rows_are_held_out_whatever_the_order_and_form_of_the_file():
    rows = TICKETS.assign(created=pd.to_datetime(TICKETS["created"]).dt.strftime("%d/%m/%Y")).sample(
        frac=1, random_state=0
    )
    train, validation, test = parts(rows, test_size=30, time="created", id="ticket")
    assert train["time"].max() < validation["time"].min() <= validation["time"].max() < test["time"].min()
    assert sorted(test["row_id"]) == list(TICKETS["ticket"][-30:])
    assert len(validation) == 36


def test_with_both_the_latest_groups_are_held_out():
    found = parts(group="customer", time="created")
    train, validation, test = (part.groupby("group")["time"].max() for part in found)
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert are_disjoint(found, "group")


def test_rows_without_a_group_are_each_their_own():
    assert all("" in set(part["group"]) for part in parts(TICKETS.assign(customer=["", "a"] * 120), group="customer"))


def test_groups_of_a_test_file_leave_the_data():
    data, test = (read(rows, **TEXT, group="customer") for rows in (TICKETS[:230], TICKETS[230:]))
    prepared = prepare(data, test=test)
    assert len(prepared.test) == 10
    assert are_disjoint([prepared.train, prepared.validation, prepared.test], "group")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"customer": "a"}, {"group": "customer"}, "--group leaves the training part empty: there is 1 group"),
        ({"customer": ["a", "b"] * 120}, {"group": "customer"}, "--group leaves the training part empty"),
        ({"customer": "a"}, {"group": "customer", "time": "created"}, "--group leaves the validation part empty"),
        ({"created": "2024-01-01"}, {"time": "created"}, "only 1 different time"),
        ({}, {"time": "customer"}, "Cannot read the times in 'customer'"),
        ({}, {"group": "custmer"}, "no column 'custmer' for --group. Did you mean 'customer'"),
        ({}, {"group": "queue"}, "--target and --group both name the column 'queue'"),
        ({}, {"id": "body"}, "--text-column and --id both name the column 'body'"),
    ],
)
def test_a_split_that_cannot_be_made_gets_one_message(changes, options, message):
    with pytest.raises(InputError, match=message):
        parts(TICKETS.assign(**changes), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"id": "ticket", "time": "created", "group": "customer"},
        {"time": "created", "group": "customer"},
        {"id": "ticket", "group": "customer"},
    ],
)
def test_these_columns_are_neither_text_nor_label_nor_a_sign_of_series(options):
    rows = TICKETS.drop(columns="subject").rename(columns={"queue": "label"}).assign(minutes=np.arange(240) * 1.7)
    data = read(rows, **options)
    assert (data.task, data.roles.text_column, data.roles.target) == ("classify", "body", "label")
    assert read(TICKETS.drop(columns="subject"), **options).roles.target == "queue"  # a customer could be a label too


def test_several_columns_are_one_text_even_with_commas_in_their_names():
    rows = TICKETS.rename(columns={"subject": "subject, short"})
    texts = read(rows, text_column="subject, short,Body", target="queue").frame["text"]
    assert list(texts[:2]) == [TICKETS["body"][0], f"{TICKETS['subject'][1]}\n{TICKETS['body'][1]}"]
    assert list(read(rows, text_column="subject, short", target="queue").frame["text"]) == list(TICKETS["subject"])
    alike = read(TICKETS.assign(subject_body="x"), text_column=["subject", "body"], target="queue")
    assert list(alike.frame["text"]) == list(texts)


def test_a_table_of_tokens_keeps_its_sentences_when_their_column_is_the_id():
    rows = pd.DataFrame(
        {"id": f"s{n}", "doc": f"d{n // 3}", "form": word, "tag": tag}
        for n in range(30)
        for word, tag in [("Ada", "B-PER"), ("left", "O")]
    )
    frame = read(rows, id="id", group="doc").frame
    assert frame.drop(columns="line").iloc[4].tolist() == [["Ada", "left"], ["B-PER", "O"], "s4", "d1"]
