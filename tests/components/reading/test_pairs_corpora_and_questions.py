"""Parallel text, tables of pairs, corpora, questions and scored pairs."""

import gzip
import hashlib
import json

import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import read_instances
from seqarena.components.reading.reader import read_dataset, read_frame
from tests.shared import shared_file

EN = [f"the {'very ' * (n % 7)}old dog number {n} sleeps." for n in range(100, 130)]
DE = [f"der {'sehr ' * (n % 7)}alte Hund Nummer {n}0 schläft." for n in range(100, 130)]
CONTEXT = " Ann met Anna in Oslo. Later Ann left Oslo."


def rows(header, *columns, delimiter="\t"):
    return header + "".join(delimiter.join(row) + "\n" for row in zip(*columns, strict=True))


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def squad(*questions):
    return json.dumps({"data": [{"title": "Trip", "paragraphs": [{"context": CONTEXT, "qas": list(questions)}]}]})


@pytest.fixture
def pair(save, tmp_path):
    def pair(source, target, task=None, names=("a.de", "a.en"), sha256=None):
        location = f"{save(source, names[0])},{save(target, names[1])}"
        return read_dataset(parse_source(location).fetch(tmp_path / "copy", sha256), ReadOptions(), task)

    return pair


def test_blank_lines_tabs_and_stray_line_marks_keep_the_pairing(pair):
    data = pair(gzip.compress("eins\tzwei\n\ndrei\rvier\u2028x\nfünf".encode()), "1 2\r\nlost\r\n3 4\r\n5\r\n")
    assert data.task == "translate"
    assert data.frame["text"].tolist() == ["eins\tzwei", "", "drei vier\u2028x", "fünf"]
    assert data.frame["references"].tolist() == [["1 2"], ["lost"], ["3 4"], ["5"]]
    assert data.frame["line"].tolist() == [1, 2, 3, 4]


def test_parallel_files_may_share_a_name_lie_in_a_folder_with_a_comma_and_differ_in_encoding(pair):
    data = pair("grüße an alle\n".encode("cp1252"), "hello\n", "summarize", names=("x,de/a.txt", "x,en/a.txt"))
    assert data.frame[["text", "target"]].to_numpy().tolist() == [["grüße an alle", "hello"]]
    assert "cp1252" in data.notes[0]


def test_parallel_files_are_refused_if_uneven_altered_or_for_another_task(pair):
    with pytest.raises(InputError, match=r"a\.de has 2 lines and a\.en has 1"):
        pair("a\nb\n", "a\n")
    with pytest.raises(InputError, match="translate or summarize, not classify"):
        pair("a\n", "b\n", "classify")
    with pytest.raises(InputError, match=r"SHA-256 of a\.en"):
        pair("a\n", "b\n", sha256=",".join([hashlib.sha256(b"a\n").hexdigest()] * 2))


def test_a_comma_in_a_name_is_no_pair_and_a_missing_half_is_named(save, tmp_path):
    half, whole = save("x\n", "a"), save("y\n1\n", "a,b.csv")
    assert parse_source(str(whole)).fetch(tmp_path / "copy").read_text() == "y\n1\n"
    with pytest.raises(InputError, match=r"The file gone\.en does not exist"):
        parse_source(f"{half},gone.en").fetch(tmp_path / "copy")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", rows("en\tde\tcredit\n", EN, DE, [f"by some user {n}" for n in range(30)])),
        ("a.tsv", rows("", EN, DE)),
        ("a.csv", rows("source,target\n", EN, DE, delimiter=",")),
        ("a.jsonl", jsonl({"translation": {"en": en, "de": de}} for en, de in zip(EN, DE, strict=True))),
        ("a.parquet", pd.DataFrame({"translation": pd.DataFrame({"en": EN, "de": DE}).to_dict("records")})),
    ],
    ids=["languages", "no header", "source and target", "nested", "struct"],
)
def test_two_languages_are_for_translation(read, name, content):
    options = {"text_column": "en"} if name.endswith("parquet") else {}
    data = read(content.to_parquet() if options else content, name, **options)
    assert (data.task, data.frame["text"].tolist(), data.frame["target"].tolist()) == ("translate", EN, DE)
    assert data.notes[0].startswith("Took the task to be translate")


def test_a_short_first_pair_is_no_header_and_stray_quotes_are_text(read):
    data = read(rows("", ["Go.", '"Run, he said', *EN], ["Geh.", 'Lauf" er', *DE]), "a.tsv", "translate")
    assert data.frame["text"].tolist() == ["Go.", '"Run, he said', *EN]


def test_naming_the_target_turns_the_direction_round():
    data = read_frame(pd.DataFrame({"en": EN, "de": DE}), ReadOptions(target="en"))
    assert (data.task, data.roles.text_column) == ("translate", "de")


def test_summaries_keep_their_references_with_the_target_first(read):
    data = read(jsonl({"text": a, "summary": b, "references": ["other", b]} for a, b in zip(EN, DE, strict=True)))
    assert (data.task, data.frame["references"][0]) == ("summarize", [DE[0], "other"])
    listed = read(jsonl([{"source": ["One here.", "Two."], "target": ["a b", "c d"]}] * 2), task="summarize").frame
    assert listed.iloc[0].tolist() == ["One here. Two.", "a b", ["a b", "c d"], 1]


def test_two_texts_in_one_language_need_a_task_and_labelled_ones_stay_labelled(read):
    with pytest.raises(InputError, match="--task"):
        read(rows("before\tafter\n", EN, EN[::-1]))
    data = read(rows("text\tsummary\tlabel\n", EN, DE, "ab" * 15))
    assert data.task == "classify"
    assert "--task summarize" in data.warnings[0]


def test_a_corpus_is_read_to_the_byte(read):
    text = 'ANN:\n  Well, "this is how it goes, my friend.\n\n\nBOB:\nAnd so it went on\tfor a while; then it ended'
    data = read(text, "play.txt")
    assert (data.task, "".join(data.frame["text"]), data.rows) == ("generate", text, 6)


def test_a_corpus_may_be_a_folder_or_a_column(read, save):
    save("one, two", "books/a.txt"), save("a,b\n1,2\n", "books/list.csv")
    folder = save("three\n", "books/more/b.txt").parents[1]
    assert read_dataset(folder, ReadOptions(), "fill").frame["text"].tolist() == ["one, two\n", "three\n"]
    assert read(rows("id\ttext\n", "12", EN[:2]), task="generate").frame["text"].tolist() == [f"{t}\n" for t in EN[:2]]


def test_labelled_folders_that_lie_too_deep_are_not_taken_for_a_corpus(save):
    with pytest.raises(InputError, match="more than one folder deep"):
        read_dataset(save(EN[0], "reviews/train/good/a.txt").parents[2], ReadOptions())


def test_squad_offsets_are_checked_and_an_impossible_question_has_no_answer(read):
    data = read(
        squad(
            {"question": "Where?", "answers": [{"text": "Oslo", "answer_start": 38}]},
            {"question": "Who left?", "answers": [{"text": "Ann", "answer_start": 27}]},
            {"question": "Why?", "answers": [], "is_impossible": True},
            {"question": "When?", "answers": [{"text": "in May", "answer_start": 3}]},
        ),
        "a.json",
    )
    assert (data.task, data.rows, set(data.frame["title"])) == ("answer", 4, {"Trip"})
    assert data.frame["answers"].tolist() == [["Oslo"], ["Ann"], []]
    assert data.frame["starts"].tolist() == [[38], [29], []]
    assert "line 4 ('in May')" in data.warnings[0]
    assert "line 2" in data.warnings[1]


@pytest.mark.parametrize(
    "answer",
    [
        {"answers": {"text": ["Anna"], "answer_start": [9]}},
        {"answers": [{"text": " Anna", "answer_start": 8}]},
        {"answers": "{'text': ['Anna'], 'answer_start': [9]}"},
        {"answers": ["anna"]},
        {"answer": "Anna", "answer_start": 9},
    ],
)
def test_flat_questions_take_answers_in_every_usual_form(read, answer):
    data = read(jsonl([{"question": "Whom did Ann meet?", "context": CONTEXT, **answer}] * 2), "a.jsonl", "answer")
    assert (data.frame["answers"][0], data.frame["starts"][0], data.warnings) == (["Anna"], [9], [])


def test_answers_that_are_not_in_their_contexts_and_broken_squad_are_refused(read):
    with pytest.raises(InputError, match="word for word"):
        read("question,context,answer\nIs it so?,It is said to be.,yes\n", task="answer")
    with pytest.raises(InputError, match="Question 1 needs a string 'question'"):
        read(squad({"answers": []}), "a.json")


def test_scored_pairs_lose_only_the_rows_with_no_score(read):
    data = read(rows("sentence1\tsentence2\tscore\n", EN, DE, ["n/a", *["2.5"] * 29]), task="embed")
    assert data.frame.iloc[0].tolist() == [EN[1], DE[1], 2.5, 3]
    assert "line 2" in data.warnings[0]


@pytest.mark.parametrize(
    ("task", "name", "content", "expected"),
    [
        ("translate", "a.de", "ja, gut\n\nein\tTab\n", ["ja, gut", "", "ein\tTab"]),
        ("translate", "a.tsv", "en\tde\nGo.\tGeh.\n\tNichts.\nGo.\tLos.\n", ["Go.", "", "Go."]),
        ("translate", "a.jsonl", jsonl([{"translation": {"en": "Go.", "de": "Geh."}}]), ["Go."]),
        ("summarize", "a.jsonl", jsonl([{"id": "x", "text": EN[0], "summary": "dog"}] * 2), [EN[0]] * 2),
        ("generate", "a.txt", "ROMEO:\n\nWell, sir\n", ["ROMEO:", "", "Well, sir"]),
        ("embed", "a.csv", "id,text\n1,river bank\n", ["river bank"]),
        ("answer", "a.json", squad({"question": "Who?"}), [{"question": "Who?", "context": CONTEXT}]),
        ("answer", "a.csv", "context,question\nAnn left.,Who?\n", [{"question": "Who?", "context": "Ann left."}]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_each_input_to_predict_is_one_instance(save, task, name, content, expected):
    assert read_instances(save(content, name), task, Roles(), ReadOptions()) == expected


@pytest.mark.parametrize(
    ("name", "task", "count"),
    [
        ("translate/tatoeba_en_zh.tsv.gz", "translate", 29_155),
        ("lm/tiny_shakespeare.txt", "generate", 40_000),
        ("lm/wikitext2_valid.txt", "generate", 3_760),
        ("qa/xquad_en.json", "answer", 1_190),
        ("summarize/scitldr_dev.jsonl", "summarize", 619),
    ],
)
def test_public_files_need_no_flag(name, task, count):
    data = read_dataset(shared_file(name), ReadOptions())
    assert (data.task, len(data.frame), data.warnings) == (task, count, [])
