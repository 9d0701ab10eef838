"""Tables in the shapes that brokers, banks, statistical offices, spreadsheets and labelling tools give them."""

import json
import logging
from datetime import datetime

import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import read_instances
from tests.components.data.tables import (
    LABELS,
    TEXTS,
    ids_of,
    json_lines,
    labelled,
    lines,
    times_of,
    values_of,
    warned,
    workbook,
)

DAYS = [f"2023-01-{day}" for day in range(16, 21)]
VALUES = [10.5, 11.25, 10.75, 12.5, 12.25]
POINTS = list(zip(DAYS, VALUES, strict=True))


def daily(header, pattern, *foot):
    return lines(*header.split("\n"), *(pattern.format(*point) for point in POINTS), *foot)


SERIES = {
    "previous close.csv": daily("Date,Open Price,High Price,Prev Close,Last Price", "{},1,20,3,{}"),
    "terminal.csv": daily("Security,SPX\n\nDate,PX_OPEN,PX_LAST", "{},1,{}"),
    "french.csv": daily("Date;Dernier;Ouv.;Plus Haut", "{};{};1;20").replace(".", ","),
    "japanese.csv": daily("日付,始値,終値,調整後終値", "{},1,2,{}").encode("cp932"),
    "korean.csv": daily("일자,종가,시가", "{},{},1").encode("cp949"),
    "russian.csv": daily("Дата;Цена;Откр.", "{};{};1").encode("cp1251"),
    "bars with no header.csv": lines(*(f"{day},11.5,13,10,{value},700" for day, value in POINTS)),
    "dividend.csv": daily("Date,Open,Close", "{},1,{}", f"{DAYS[2]},0.23 Dividend,"),
    "source below.txt": daily("日期\t开盘\t收盘", "{}\t1\t{}", "数据来源:行情").encode("gbk"),
    "statement.csv": daily(
        'Konto:;DE00;\nVon:;16.01.2023;\nBis:;20.01.2023;\n\n"Buchungstag";"Art";"Betrag";', "{};Lastschrift;{};"
    ),
    "guarded.csv": daily("when,kg", '="{}",="{}"'),
    "rows in quotes.csv": daily('"date,kg"', '"{},{}"'),
    "rows in cells.xlsx": workbook([["date;kg"], *([f"{day};{value}"] for day, value in POINTS)]),
    "shuffled index.csv": pd.DataFrame({"when": DAYS, "kg": VALUES}, index=[7, 2, 9, 0, 4]).to_csv(),
    "series.json": pd.Series(VALUES, DAYS, name="kg").to_json(orient="split"),
    "sheet.json": json.dumps({"range": "A1:B6", "majorDimension": "ROWS", "values": [["date", "kg"], *POINTS]}),
    "paged.json": json.dumps([{"page": 1}, [{"date": d, "kg": v, "about": {"scale": 2}} for d, v in POINTS]]),
    "by day.json": json.dumps({"Meta": {"Symbol": "X"}, "Daily": {d: {"open": 1, "close": v} for d, v in POINTS}}),
    "columns within.json": json.dumps({"latitude": 52.5, "daily": {"time": DAYS, "rain": VALUES}}),
    "records within.json": json.dumps({"symbol": "X", "history": [{"date": d, "close": v} for d, v in POINTS]}),
}


@pytest.mark.parametrize("name", SERIES)
def test_an_export_gives_the_series_of_a_clean_file(read, name):
    dataset = read(SERIES[name], name)
    assert (times_of(dataset), values_of(dataset)) == (DAYS, VALUES)


def across(header, *rows, delimiter=","):
    return lines(*(delimiter.join(map(str, row)) for row in (header, *rows)))


MONTHS = pd.date_range("2020-01", periods=36, freq="MS")
GRIDS = {
    "quarters of a year": (
        across(["Year", "Q1", "Q2", "Q3", "Q4"], *([2020 + row, *range(4 * row, 4 * row + 4)] for row in range(9))),
        pd.date_range("2020-01", periods=36, freq="QS"),
    ),
    "years of a month": (
        across(["Month", 2020, 2021, 2022], *([f"{m:%b}", *range(m.month - 1, 36, 12)] for m in MONTHS[:12])),
        MONTHS,
    ),
    "hours of a day": (
        across(
            ["Day", *(f"{h}:00" for h in range(0, 24, 2))], *([DAYS[d], *range(12 * d, 12 * d + 12)] for d in range(3))
        ),
        pd.date_range(DAYS[0], periods=36, freq="2h"),
    ),
    "unnamed years and months": (
        across(["", "", "Index"], *([m.year, f"{m:%B}", n] for n, m in enumerate(MONTHS))),
        MONTHS,
    ),
}


@pytest.mark.parametrize("name", GRIDS)
def test_parts_of_a_time_make_one_series(read, name):
    frame = read(GRIDS[name][0]).frame
    assert (list(frame["time"]), list(frame["value"])) == (list(GRIDS[name][1]), list(range(36)))


def test_a_databank_table_has_a_series_for_each_country_and_indicator(read):
    header = ["Series Name", "Country Name", *(f"{year} [YR{year}]" for year in range(2000, 2012))]
    rows = [[kind, country, "..", *range(11)] for kind in ("GDP", "CPI") for country in ("Peru", "Mali")]
    dataset = read(across(header, *rows, [""] * 14, ["Data from a database", *[""] * 13], ["Updated in 2024"]))
    assert ids_of(dataset) == ["GDP/Peru", "GDP/Mali", "CPI/Peru", "CPI/Mali"]
    assert (times_of(dataset)[0], values_of(dataset)) == ("2000-01-01", 4 * [None, *range(11)])


def test_a_year_whose_values_are_all_flagged_is_kept(read):
    rows = ([f"A,{geo}", "1.5 ", ": ", "2.5 ", "3.5 p"] for geo in ("AT", "BE", "DE"))
    dataset = read(across(["freq,geo\\TIME_PERIOD", *range(2020, 2024)], *rows, delimiter="\t"), "data.tsv")
    assert values_of(dataset) == 3 * [1.5, None, 2.5, 3.5]


def test_the_date_of_the_export_is_not_the_time(read):
    dataset = read(lines("LAST UPDATE,TIME_PERIOD,OBS_VALUE", *(f"12/06/24 23:00,{year},1.5" for year in (1, 2, 3))))
    assert dataset.roles.time == "TIME_PERIOD"


def test_numbered_headers_beside_a_name_are_steps(read):
    dataset = read(across(["id", *(f"d_{step}" for step in range(1, 13))], *([name, *range(12)] for name in "abc")))
    assert (ids_of(dataset), times_of(dataset)) == (["a", "b", "c"], 3 * list(range(1, 13)))


def test_a_number_in_a_workbook_is_never_taken_for_thousands(read):
    rates = [1.101, 1.102, "1,5", 1.104, 1.105]
    rows = [["Datum", "Kurs"], *([datetime.fromisoformat(day), rate] for day, rate in zip(DAYS, rates, strict=True))]
    assert values_of(read(workbook(rows), "data.xlsx")) == [1.101, 1.102, 1.5, 1.104, 1.105]


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    rows = [
        [],
        [None, "text", "label"],
        *([None, text, label] for text, label in zip(TEXTS, sorted(LABELS), strict=True)),
    ]
    assert read(workbook(rows, merged=["C3:C6", "C7:C10"]), "data.xlsx").frame["label"].tolist() == sorted(LABELS)


def test_a_hidden_sheet_is_read_only_if_it_is_named(read):
    content = workbook([["date", "kg"], *POINTS], hidden=[["id", "value"], *([n, n] for n in range(9))])
    assert [read(content, "data.xlsx", sheet=sheet).rows for sheet in (None, "2")] == [5, 9]


ROWS = list(zip(TEXTS, LABELS, strict=True))
TASK = {"_task_hash": 1, "answer": "accept"}
LABELLED = {
    "studio.json": json.dumps(
        [
            *(
                {"id": 1, "data": {"text": t}, "annotations": [{"result": [{"value": {"choices": [y]}}]}]}
                for t, y in ROWS
            ),
            {"id": 2, "data": {"text": "passed over"}, "annotations": [{"was_cancelled": True, "result": []}]},
        ]
    ),
    "verdicts.jsonl": json_lines(
        *({"text": t, "label": y, **TASK} for t, y in ROWS), {"text": "no", "label": "good", **TASK, "answer": "reject"}
    ),
    "choices.jsonl": json_lines(
        *({"text": t, "accept": [y], **TASK} for t, y in ROWS), {"text": "no", "accept": [], **TASK, "answer": "ignore"}
    ),
    "cats.jsonl": json_lines(*({"text": t, "cats": {"good": y == "good", "bad": y == "bad"}} for t, y in ROWS)),
    "nested.jsonl": json_lines(*({"item": {"words": t}, "meta": {"mood": y}} for t, y in ROWS)),
    "with details.jsonl": json_lines(*({"text": t, "mood": y, "meta": {"shop": y * 2}} for t, y in ROWS)),
    "lists.csv": "text,label\n" + labelled("{},['{}']"),
    "joined.csv": "".join(f"\ufefftext,label\n{lines(*map(','.join, half))}" for half in (ROWS[:4], ROWS[4:])),
    "saved again.csv": "text,label\n" + labelled().replace(f"{TEXTS[2]},good", f'"""{TEXTS[2]}"",good"'),
}


@pytest.mark.parametrize("name", LABELLED)
def test_an_export_gives_the_labels_of_a_clean_file(read, name):
    frame = read(LABELLED[name], name).frame
    assert (frame["text"].tolist(), frame["label"].tolist()) == (TEXTS, LABELS)


@pytest.mark.parametrize("name", ["studio.json", "verdicts.jsonl"])
def test_a_row_that_was_turned_down_is_shown_and_still_predicted(read, save, name):
    dataset = read(LABELLED[name], name)
    assert "line 9" in warned(dataset)
    assert len(read_instances(save(LABELLED[name], name), "classify", dataset.roles, ReadOptions())) == 9


def test_the_answers_to_one_question_are_the_labels(read):
    records = ({"text": t, "label": "LATE", **TASK, "answer": "accept" if y == "bad" else "reject"} for t, y in ROWS)
    assert read(json_lines(*records), "data.jsonl").frame["label"].tolist() == ["reject", "accept"] * 4


SPAN = {"start": 2, "end": 5, "labels": ["PER"]}
SPANS = {
    "studio.json": json.dumps(
        [
            {"data": {"text": "👍 Ann left"}, "annotations": [{"result": [{"value": SPAN}]}]},
            {"data": {"text": "no one"}, "annotations": [{"result": []}]},
        ]
    ),
    "studio.csv": pd.DataFrame({"text": ["👍 Ann left", "no one"], "label": [json.dumps([SPAN]), ""]}).to_csv(),
    "pairs.json": json.dumps(
        {
            "classes": ["PER"],
            "annotations": [["👍 Ann left", {"entities": [[2, 5, "PER"]]}], ["no one", {"entities": []}]],
        }
    ),
    "browser.jsonl": json_lines({"text": "👍 Ann left", "label": [[3, 6, "PER"]]}, {"text": "no one", "label": []}),
}


@pytest.mark.parametrize("name", SPANS)
def test_an_export_gives_the_tags_of_a_clean_file(read, name):
    frame = read(SPANS[name], name).frame
    assert frame["tokens"].tolist() == [["👍", "Ann", "left"], ["no", "one"]]
    assert frame["tags"].tolist() == [["O", "B-PER", "O"], ["O", "O"]]


def test_a_span_inside_a_word_is_pointed_out(read):
    assert "inside a word" in warned(read(json_lines({"text": "Annie left", "label": [[0, 3, "PER"]]}), "data.jsonl"))


def test_an_empty_last_column_hides_no_stray_delimiter(read):
    dataset = read("text,label,note\nlate, and broken too,bad,\n" + labelled("{},{},"))
    assert dataset.frame["label"].tolist() == LABELS
    assert "more fields than the 3 of the header: line 2 " in warned(dataset)
    assert read("text,label\nlate,bad,\n" + labelled()).rows == 9


def test_rows_between_two_stray_quotes_are_pointed_out(read):
    assert "swallowed the rows below it, on line 2" in warned(
        read('text,label\n"a,good\nb,bad\nc",good\n' + labelled())
    )


def test_a_file_that_mixes_encodings_is_refused(read):
    with pytest.raises(InputError, match="Line 3 is not utf-8 text, although line 2 is"):
        read("text,label\ncafé,good\n".encode() + labelled("{} café,{}").encode("cp1252"))


def test_a_lone_pound_sign_is_windows_1252(read):
    dataset = read("date,sales\n2023-01-01,£3\n2023-01-02,£4\n2023-01-03,£5\n".encode("cp1252"))
    assert list(dataset.frame["value"]) == [3, 4, 5]


def test_a_byte_order_mark_outranks_the_encoding_given_for_another_file(read):
    assert (
        read(("text,label\n" + labelled("{} café,{}")).encode("utf-8-sig"), encoding="gbk").frame["text"][0][-1] == "é"
    )


def test_a_column_of_one_remark_does_not_make_translations_labelled(read):
    assert read("de,en,remark\n" + labelled("das Paket {0},{0},checked")).task == "translate"


def test_predict_tells_its_guesses_and_what_it_skipped(save, caplog):
    path = save(("Reviews of May\n\nid,Kommentar\n" + labelled("1,{} café")).encode("cp1252"))
    with caplog.at_level(logging.INFO, "seqarena.reader"), pytest.warns(UserWarning, match="line 1 .'Reviews of May'"):
        assert len(read_instances(path, "classify", Roles(text_column="body"), ReadOptions())) == 8
    assert all(guess in caplog.text for guess in ("as cp1252", "Took the text from 'Kommentar'"))


def test_a_record_with_more_items_than_the_header_is_refused(read):
    with pytest.raises(InputError, match="Record 3 has more items"):
        read(json.dumps([["date", "kg"], POINTS[0], [*POINTS[1], 5]]), "data.json")
