"""Text files as users save them keep every label, and their labels mean what the user meant."""

import json
from collections import Counter

import pytest

import seqarena
from seqarena.components.data.tables import limits
from tests import toys
from tests.components.data.tables import ids_of, json_lines, lines, values_of

ROWS = list(toys.reviews(90).itertuples(index=False))
MIXED = [f"the lamp works, but invoice {number},000 is wrong ,sadly" for number in range(1, 7)]


def table(counts, held_out=False):
    labels = [label for label, count in counts.items() for _ in range(count)]
    texts = (
        [f"an unseen report on order {n}" for n in range(len(labels))]
        if held_out
        else toys.reviews(len(labels))["text"]
    )
    return lines("label,text", *(f"{label},{text}" for label, text in zip(labels, texts, strict=True)))


def labels_of(dataset):
    return Counter(dataset.frame["label"])


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(limits, "LARGE_BYTES", 5000)


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("label,text", "{label},{text}"),
        ("", "{label},{text}"),
        ("v1,v2,,,", "{label},{text},,,"),
        ("label, text", "{label}, {text}"),
        ("who,label,text", '"Lee, Ann",{label},{text}'),
        ("label,premise,hypothesis", "{label},so it is said {text:.9},{text}"),
    ],
)
@pytest.mark.parametrize("plain", [90, 3])
def test_unquoted_commas_in_a_last_text_column_are_text(read, header, pattern, plain):
    mixed = [text.replace(",000", "").replace(" ,", ", ") for text in MIXED] if header == "label, text" else MIXED
    rows = [*ROWS[:plain], *((text, "mixed") for text in mixed)]
    frame = read(lines(header, *(pattern.format(text=text, label=label) for text, label in rows))).frame
    assert list(zip(frame.get("text_pair", frame["text"]), frame["label"], strict=True)) == list(map(tuple, rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines("text,label", *map(",".join, ROWS), *(f"{text},mixed" for text in MIXED)), "'mixed'.* 6 of its 6"),
        (lines("text,label", *map(",".join, ROWS), *["fine,odd"] * 2, *["well, fine,odd"] * 5), "'odd'.* 5 of its 7"),
        (lines("text,label", *map(",".join, ROWS), *["well, fine,good", "no, dull,bad"] * 2), "no delimiter"),
        (table({"good": 40, "bad": 40, "good, or bad": 2}), "'good, or bad'.* 2 of its 2"),
        (lines("day,sales", *(f"2020-01-{day:02},{day * 33:,}" for day in range(1, 32))), "largest numbers"),
        (lines("text,label", '"a,good', *map(",".join, ROWS[:9]), 'b",bad', *map(",".join, ROWS)), "swallowed"),
    ],
    ids=["whole label", "most of a label", "longer texts", "comma in a label", "thousands", "stray quotes"],
)
def test_rows_are_not_set_aside_if_that_biases_the_data(read, content, message):
    with pytest.raises(seqarena.InputError, match=message):
        read(content)


def test_a_large_file_with_unquoted_commas_is_streamed_and_predicted_whole(save, small_chunks):
    path = save(table({"good": 300, "bad": 300}) + lines(*(f"mixed,{text}" for text in MIXED)))
    assert seqarena.inspect(path, task="classify", stream=1000)["labels"] == {"good": 300, "bad": 300, "mixed": 6}
    model = seqarena.fit(toys.reviews(60), family="majority").model
    assert sum(map(len, model.predict_file(path))) == len(model.predict(path)) == 606


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"A": 20, "a": 15, "B": 9}, {"A": 20, "a": 15, "B": 9}),
        ({"AA": 9, "Aa": 20, "aa": 9}, {"AA": 9, "Aa": 20, "aa": 9}),
        ({"A": 30, "a": 1, "B": 9}, {"A": 31, "B": 9}),
        ({"A": 9, "a": 9, "Other": 9, "other": 8}, {"A": 9, "a": 9, "Other": 17}),
        ({"yes": 9, "Yes": 8, "no": 9, "NO": 8}, {"yes": 17, "no": 17}),
        ({"pos": 9, "POS": 8, "neg": 9}, {"pos": 17, "neg": 9}),
        ({"0": 9, "1": 9, "2": 9, "-1": 12}, {"0": 9, "1": 9, "2": 9}),
        ({"0.0": 9, "1.0": 9, "2.0": 9, "-1.0": 3}, {"0": 9, "1": 9, "2": 9}),
        ({"0": 9, "1": 9, "2": 9, "-1": 3, "n/a": 1}, {"0": 9, "1": 9, "2": 9, "n/a": 1}),
        ({"1": 20, "-1": 4}, {"1": 20, "-1": 4}),
        ({"0": 20, "1": 20, "-1": 4}, {"0": 20, "1": 20, "-1": 4}),
        (dict.fromkeys(["-2", "-1", "0", "1", "2"], 5), dict.fromkeys(["-2", "-1", "0", "1", "2"], 5)),
    ],
)
def test_labels_are_merged_or_dropped_only_where_that_was_meant(read, written, expected):
    assert labels_of(read(table(written))) == expected


def test_missing_says_which_labels_are_none(read):
    content = table({"0": 9, "1": 9, "2": 9, "-1": 30})
    with pytest.raises(seqarena.InputError, match=r"--missing -1 .* --missing none"):
        read(content)
    assert labels_of(read(content, missing="none"))["-1"] == 30
    assert labels_of(read(content, missing="-1,2")) == {"0": 9, "1": 9}
    assert labels_of(read(table({"good": 9, "bad": 9, "Unsure": 2}), missing="unsure")) == {"good": 9, "bad": 9}


def test_streamed_labels_are_settled_over_the_whole_file(save, small_chunks):
    numbered = save(table({"-1": 150, "0": 300, "1": 300, "2": 300}))
    assert seqarena.inspect(numbered, task="classify", stream=2000)["labels"] == {"0": 300, "1": 300, "2": 300}
    coded = save(table({"A": 300, "Other": 100, "a": 300, "other": 300}))
    assert seqarena.inspect(coded, task="classify", stream=2000)["labels"] == {"A": 300, "a": 300, "other": 400}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_later_files_are_read_by_the_labels_of_training(save):
    train = save(table({"0": 40, "1": 9, "2": 9, "-1": 5}), "train.csv")
    test = save(table({"0": 6, "1": 2, "-1": 20}, held_out=True), "test.csv")
    fitted = seqarena.fit(train, family="majority", test=test)
    with pytest.warns(UserWarning, match="Set aside 20 rows labelled '-1'"):
        assert fitted.test["accuracy"] == fitted.model.evaluate(test)["accuracy"] == 0.75

    train = save(table({"Good": 40, "A": 9, "a": 9, "n/k": 5}), "train.csv")
    test = save(table({"good": 6, "a": 1, "A": 1, "n/k": 20}, held_out=True), "test.csv")
    fitted = seqarena.fit(train, family="majority", test=test, missing="n/k")
    assert fitted.test["accuracy"] == fitted.model.evaluate(test)["accuracy"] == 0.75
    assert fitted.model.evaluate(test, missing="none")["accuracy"] == pytest.approx(6 / 28)


def test_a_series_is_not_split_by_the_case_of_a_word(read):
    def named(first, second):
        return read(
            lines("shop,date,units", *(f"{(first, second)[day > 4]},2020-01-0{day},{day}" for day in range(1, 8))),
            id="shop",
        )

    assert (ids_of(merged := named("North", "north")), values_of(merged)) == (["North"], [1, 2, 3, 4, 5, 6, 7])
    assert ids_of(named("A", "a")) == ["A", "a"]
    assert ids_of(named("A/north", "a/north")) == ["A/north", "a/north"]


@pytest.mark.parametrize("pattern", ["__label__{1} {0}", "__label__{1}\t{0}", "{0} __label__{1}", "__label__{1} , {0}"])
def test_fasttext_is_read(read, pattern):
    rows = [*map(tuple, ROWS), *((text, "mixed") for text in MIXED)]
    dataset = read(lines(*(pattern.format(*row) for row in rows), ""), "data.txt")
    assert (dataset.task, list(zip(dataset.frame["text"], dataset.frame["label"], strict=True))) == ("classify", rows)


def test_fasttext_is_trained_on_scored_and_predicted_without_its_labels(save, small_chunks):
    train, test = (toys.reviews(200, seed=seed) for seed in (0, 1))
    paths = [
        save(lines(*"__label__" + rows["label"] + " " + rows["text"]), f"{len(rows.iloc[0, 0])}{n}.txt")
        for n, rows in enumerate((train, test))
    ]
    model = seqarena.fit(paths[0], family="tfidf").model
    expected = model.predict(list(test["text"]))
    assert model.predict(paths[1]) == expected == [one for batch in model.predict_file(paths[1]) for one in batch]
    assert model.evaluate(paths[1])["accuracy"] > 0.9


def dataturks(start, end, kind, text):
    return {"label": [kind], "points": [{"start": start, "end": end, "text": text[start : end + 1]}]}


@pytest.mark.parametrize("form", [dataturks, lambda start, end, kind, _: [float(start), str(end), kind]])
def test_spans_that_end_at_their_last_character_are_tags(read, form):
    text = "Mei Lin flew to Oslo"
    record = {"content": text, "annotation": [form(0, 6, "PER", text), form(16, 19, "LOC", text)]}
    dataset = read(json_lines(record, record, {"content": "no one", "annotation": None}), "data.jsonl")
    assert (dataset.task, dataset.frame["tokens"][0]) == ("tag", text.split())
    assert dataset.frame["tags"].tolist() == [*[["B-PER", "I-PER", "O", "O", "B-LOC"]] * 2, ["O", "O"]]


def test_several_labels_in_a_cell_are_not_taken_for_classes(read):
    content = table({"late": 20, "broken": 20, "late#broken": 5, "broken#late": 5})
    assert read(content).task == "multilabel"
    assert len(labels_of(read(content, task="classify"))) == 4
    assert len(labels_of(read(table({"food#price": 20, "food#quality": 20, "drinks#price": 20})))) == 3


def test_linked_subfolders_are_read_once(tmp_path, save):
    for number, (text, label) in enumerate(ROWS):
        save(text, f"{'data' if label == 'good' else 'elsewhere'}/{label}/{number}.txt")
    links = {"bad": "elsewhere/bad", "alias": "data/good", "good/loop": "data", "up": "."}
    for name, target in links.items():
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    assert seqarena.inspect(tmp_path / "data")["labels"] == {"good": 45, "bad": 45}
    (tmp_path / "data" / "mixed").symlink_to(tmp_path / "unmounted")
    with pytest.raises(seqarena.InputError, match="mixed is a link to something that does not exist"):
        seqarena.inspect(tmp_path / "data")


def test_a_table_among_labelled_documents_does_not_displace_them(tmp_path, save):
    for number, (text, label) in enumerate(ROWS[:8]):
        save(text, f"data/{label}/{number}.txt")
    save(table({"x": 20, "y": 20}), "data/good/notes.csv")
    with pytest.raises(seqarena.InputError, match=r"good/notes\.csv"):
        seqarena.inspect(tmp_path / "data")


def test_a_model_of_pairs_refuses_one_text(save):
    rows = toys.reviews(60).rename(columns={"text": "premise"}).assign(hypothesis="it was good")
    model = seqarena.fit(rows, family="majority").model
    assert len(model.predict({"text": "fine", "text_pair": "good"})) == 1
    for single in (
        "fine",
        {"text": "fine"},
        {"text": "fine", "text_pair": None},
        {"text": "fine", "text_pair": " "},
        save("fine\n", "one.txt"),
        save(json.dumps({"text": "fine"}), "one.jsonl"),
        rows[["premise"]],
    ):
        with pytest.raises(seqarena.InputError, match="pairs of texts"):
            model.predict(single)
    with pytest.raises(seqarena.InputError, match="pairs of texts"):
        model.evaluate(toys.reviews(20, seed=1))


def test_a_model_of_single_texts_drops_no_second_text():
    model = seqarena.fit(toys.reviews(60), family="majority").model
    pairs = toys.reviews(20, seed=1).assign(text_pair="it was good")
    for ask in (model.predict, model.evaluate):
        with pytest.raises(seqarena.InputError, match="single texts"):
            ask(pairs)
    assert len(model.predict(pairs, text_column="text")) == 20
    with pytest.raises(seqarena.InputError, match="single texts"):
        seqarena.inspect(toys.reviews(60), test=pairs)


def test_a_comma_in_every_text_of_a_file_with_no_header_is_text(read):
    rows = [(f"{text}, as I said before", label) for text, label in ROWS]
    frame = read(lines(*(f"{label},{text}" for text, label in rows))).frame
    assert list(zip(frame["text"], frame["label"], strict=True)) == rows


def test_labels_that_are_made_of_other_labels_words_are_single_labels(read):
    counts = dict.fromkeys(["rock", "pop", "folk", "pop rock", "folk rock", "folk pop"], 15)
    assert labels_of(read(table(counts))) == counts


def test_entity_types_that_differ_in_case_are_one_type(save):
    def conll(kinds, word):
        return lines(*(f"{word} O\n{word}{n} B-{kind}\nLtd{n} I-{kind}\n" for n, kind in enumerate(kinds)))

    data, test = save(conll(["ORG", "ORG", "org"] * 20, "ask"), "a.conll"), save(conll(["Org"] * 9, "pay"), "b.conll")
    found = seqarena.inspect(data, test=test)
    assert found["labels"] == {"ORG": 60}
    assert not [warning for warning in found["warnings"] if "missing from training" in warning]
