"""Titles, headers, footers, quoting and ragged rows."""

import pytest

from seqarena.components.base.errors import InputError
from tests.components.data.tables import LABELS, TEXTS, labelled, lines, values_of, warned

DAYS = [f"2020-01-0{day},{day}.5" for day in range(1, 7)]
VALUES = [day + 0.5 for day in range(1, 7)]


@pytest.mark.parametrize(
    "top",
    [
        ["Weights by day", "", "when,kg"],
        ["Exported by,Ann", "Exported on,2024-01-31", "Rows,6", "", "when,kg"],
        ["# made by a scale", "# version 2, metric", "when,kg"],
        ["when,kg", "(UTC),(metric)"],
        ["Calendar,", "when,kg"],
        ["sep=,", "when,kg"],
        ["when,kg,,"],
    ],
)
def test_the_header_is_found_among_the_rows_above_the_data(read, top):
    dataset = read(lines(*top, *DAYS))
    assert (dataset.columns, values_of(dataset)) == (["when", "kg"], VALUES)
    assert dataset.frame["line"][0] == len(top) + 1


@pytest.mark.parametrize("foot", [["Total,24"], ["", "Source: a scale"], [",", ","], ["Mean of six,4"], ["```"]])
def test_a_footer_is_not_data(read, foot):
    assert values_of(read(lines("when,kg", *DAYS, *foot))) == VALUES


def test_a_total_is_not_the_last_step(read):
    dataset = read(lines("name,kg", "a,1.5", "b,2.5", "c,4.5", "Total,8.5"), task="forecast")
    assert values_of(dataset) == [1.5, 2.5, 4.5]
    assert "line 5" in warned(dataset)


def test_a_file_with_no_header_keeps_its_first_row(read):
    assert values_of(read(lines(*DAYS))) == VALUES
    assert values_of(read(lines(*VALUES))) == VALUES
    assert read(labelled()).frame["text"].tolist() == TEXTS
    assert read(labelled("{1}\t{0}"), "data.txt").frame["label"].tolist() == LABELS


@pytest.mark.parametrize("first", ["a very odd one,rare", "odd,", "odd,rare"])
@pytest.mark.parametrize("header", ["text,label", "v1,v2"])
def test_an_unusual_first_row_is_not_taken_for_a_header(read, header, first):
    dataset = read(lines(header, first) + labelled())
    assert (dataset.columns, dataset.rows) == (header.split(","), 9)


def test_a_header_repeated_by_joining_files_is_set_aside(read):
    dataset = read(2 * ("text,label\n" + labelled()))
    assert dataset.frame["label"].tolist() == 2 * LABELS
    assert "line 10" in warned(dataset)


def test_a_row_with_more_fields_never_shifts_columns(read):
    dataset = read("text,label\nlate, and broken too,bad\n" + labelled())
    assert dataset.frame["label"].tolist() == LABELS
    assert "line 2 " in warned(dataset)


def test_many_rows_with_more_fields_are_refused(read):
    with pytest.raises(InputError, match="more fields than the 2 of the header"):
        read(lines("when,kg", *(day.replace(".", ",") for day in DAYS)))


def test_row_names_with_no_header_are_an_index(read):
    assert values_of(read(lines("when,kg", *(f'"{n}",{day}' for n, day in enumerate(DAYS, 1))))) == VALUES


def test_columns_may_be_aligned_with_spaces(read):
    assert values_of(read(lines("when   kg", *(f" {day.replace(',', '   ')} " for day in DAYS)), "data.txt")) == VALUES


def test_line_numbers_count_the_breaks_inside_fields(read):
    dataset = read('text,label\n"one\nmore line",good\n\n' + labelled())
    assert (dataset.frame["text"][0], dataset.frame["line"][:2].tolist()) == ("one\nmore line", [2, 5])


def test_stray_quotes_in_a_tab_separated_file_swallow_no_rows(read):
    texts = ['"so it begins', "in the middle", 'so it ends"', *TEXTS]
    assert read(lines("text\tlabel", *(f"{text}\tgood" for text in texts))).frame["text"].tolist() == texts


def test_quotes_may_be_escaped_with_backslashes(read):
    assert read('text,label\n"say \\"hi\\", now",good\n' + labelled()).frame["text"][0] == 'say "hi", now'


def test_a_quote_that_never_closes_is_refused_with_its_line(read):
    with pytest.raises(InputError, match="quote on line 2"):
        read('text,label\n"late, and lost,bad\n' + labelled())


@pytest.mark.parametrize(("content", "message"), [(" \n", "is empty"), ("date,sales\n", "no data rows")])
def test_a_file_with_no_data_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_questionnaire_has_phrases_for_headers(read):
    assert read("What did you think of it,Mood of the reply\n" + labelled()).frame["label"].tolist() == LABELS
