"""Tables for `classify` and `tag`."""

import json
import random

import pytest
from seqeval.metrics.sequence_labeling import get_entities

from seqarena.components.base.errors import InputError
from seqarena.components.data.values.tagging_schemes import entities, to_iob2
from tests.components.data.tables import LABELS, TEXTS, labelled, lines, warned

TOKENS = [["Ann", "Lee", "left"], ["to", "Oslo"]]
TAGS = [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("Kommentar,Urteil", "{},{}"),
        ("a,b,fold", "{1},{0},3"),
        ("date,tweet,airline_sentiment", "2020-01-01,{},{}"),
        ("title,body,category", "a title,{},{}"),
    ],
)
def test_the_text_and_the_label_are_found(read, header, pattern):
    frame = read(lines(header) + labelled(pattern)).frame
    assert (frame["text"].tolist(), frame["label"].tolist()) == (TEXTS, LABELS)
    assert "text_pair" not in frame


def test_dated_reviews_with_stars_are_text(read):
    rows = [f"{n},2020-01-0{n + 1},{text},{n % 3}.0" for n, text in enumerate(TEXTS)]
    dataset = read(lines("id,date,review,stars", *rows))
    assert (dataset.task, set(dataset.frame["label"])) == ("classify", {"0", "1", "2"})


def test_empty_cells_stay_for_the_checks_to_judge(read):
    frame = read(f"text,label\n{labelled()},good\nno label here,\n").frame
    assert frame[-2:].to_numpy().tolist() == [["", "good", 10], ["no label here", "", 11]]


def test_obvious_headers_make_pairs(read):
    dataset = read("premise,hypothesis,label\n" + labelled("{0},so {0},{1}"))
    assert (dataset.roles.text_pair_column, dataset.frame["text_pair"][0]) == ("hypothesis", f"so {TEXTS[0]}")


def test_two_possible_labels_need_the_flag(read):
    with pytest.raises(InputError, match=r"'mood', 'tone'.*--target"):
        read("text,mood,tone\n" + labelled("{0},{1},{1}"))


def test_a_label_with_a_stray_mark_is_pointed_out(read):
    assert "'good', 'good.' look alike" in warned(read(f"text,label\n{labelled()}fine,good.\n"))


def test_a_label_may_be_a_list_of_one(read):
    records = [{"text": text, "label": [label]} for text, label in zip(TEXTS, LABELS, strict=True)]
    assert read(json.dumps(records), "data.json").frame["label"].tolist() == LABELS
    with pytest.raises(InputError, match="Line 9 has several labels"):
        read(json.dumps([*records, {"text": "both", "label": ["good", "bad"]}]), "data.json", task="classify")


TAGGED = {
    "tabs.txt": "Ann\tB-PER\nLee\tI-PER\nleft\tO\n\nto\tO\nOslo\tB-LOC\n",
    "bioes.txt": "# id = 1\nAnn B-PER\nLee E-PER\nleft O\n \n\n# id = 2\nto O\nOslo S-LOC",
    "tag_first.bio": "B-PER\tAnn\nL-PER\tLee\nO\tleft\n\nO\tto\nU-LOC\tOslo\n",
    "numbered.tsv": "1\tAnn\tB-PER\tO\n2\tLee\tI-PER\tO\n3\tleft\tO\tO\n\n1\tto\tO\tO\n2\tOslo\tB-LOC\tO\n",
    "header.tsv": "token\ttag\nAnn\tPER\nLee\tPER\nleft\tO\n\nto\tO\nOslo\tLOC\n",
    "blank_lines.csv": "token,tag\nAnn,B-PER\nLee,I-PER\nleft,O\n\nto,O\nOslo,B-LOC\n",
    "sentences.csv": "Sentence #,Word,Tag\ns1,Ann,B-PER\n,Lee,I-PER\n,left,O\ns2,to,O\n,Oslo,B-LOC\n",
    "spaced.csv": "text,labels\nAnn Lee left,B-PER I-PER O\nto Oslo,O B-LOC\n",
    "python.csv": lines("tokens,tags", *(f'"{a}","{b}"' for a, b in zip(TOKENS, TAGS, strict=True))),
    "lists.jsonl": lines(*(json.dumps({"tokens": a, "ner_tags": b}) for a, b in zip(TOKENS, TAGS, strict=True))),
    "spans.jsonl": lines(
        '{"text": " Ann Lee left", "label": [[1, 8, "PER"]]}',
        '{"text": "to Oslo", "label": [{"start": 3, "end": 7, "label": "LOC"}]}',
    ),
}


@pytest.mark.parametrize("name", TAGGED)
def test_every_form_of_tagged_text_gives_the_same_sentences(read, name):
    dataset = read(TAGGED[name], name)
    assert (dataset.task, dataset.frame["tokens"].tolist(), dataset.frame["tags"].tolist()) == ("tag", TOKENS, TAGS)


@pytest.mark.parametrize("token", ["#", "#tag", '"', ",", "O", "null", "\u3000", "New York"])
@pytest.mark.parametrize("gap", [" ", "\t"])
def test_any_token_is_kept(read, token, gap):
    content = f"{token}{gap}O\n" + TAGGED["tabs.txt"].replace("\t", gap)
    assert read(content, "data.conll").frame["tokens"][0] == [token, *TOKENS[0]]


def test_parts_of_speech_are_not_joined_into_entities(read):
    assert read("big ADJ\nred ADJ\n\ngo VERB\n", "data.conll").frame["tags"][0] == ["B-ADJ", "B-ADJ"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conll", "Ann B-PER\nLee\nleft O\n", "Line 2"),
        ("a.conll", "Ann B-PER\nLee 0\nleft O\n", r"line 1 \('0'\)"),
        ("a.jsonl", '{"tokens": ["a", "b"], "tags": ["B-X"]}', "2 tokens but 1 tags"),
        ("a.jsonl", '{"tokens": ["a", "b"], "ner_tags": [0, 3]}', "tags are numbers"),
        ("a.jsonl", '{"text": "Ann Lee", "label": [[0, 7, "A"], [4, 7, "B"]]}', "overlaps"),
    ],
)
def test_faulty_tags_are_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("tags", ["I-A I-A B-A O I-B", "B-A E-A S-A O S-B", "B-A L-A U-A O U-B", "I-A E-A I-A O I-B"])
def test_every_scheme_becomes_iob2(tags):
    assert to_iob2(tags.split()) == ["B-A", "I-A", "B-A", "O", "B-B"]


def test_entities_agree_with_seqeval_on_ill_formed_tags():
    choices, rng = ["O", *(f"{prefix}-{kind}" for prefix in "BIES" for kind in ("A", "B-c"))], random.Random(0)
    for tags in (rng.choices(choices, k=8) for _ in range(500)):
        assert entities(tags) == [(kind, start, last + 1) for kind, start, last in get_entities(tags)]


def test_many_short_series_of_small_counts_are_not_taken_for_labelled_text(read):
    rows = [f"T{part},2020-{month:02d}-01,{(part + month) % 3}" for part in range(2500) for month in range(1, 13)]
    assert read(lines("unique_id,ds,y", *rows), target="y").task == "forecast"
