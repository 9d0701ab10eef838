"""Nothing that is held out has a copy in training, whoever made the split."""

import random
import time

import pandas as pd
import pytest

import seqarena
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.tables import read_table
from seqarena.pipelines.intake.datasets import read_files, split
from seqarena.pipelines.streaming import sharding
from tests import toys

WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "bdgklmnprt"]
HAN = [chr(0x4E00 + code) for code in range(600)]


def texts(count, length=12, seed=0, vocabulary=WORDS, gap=" "):
    rng = random.Random(seed)
    return [gap.join(rng.choices(vocabulary, k=length)) for _ in range(count)]


def edited(text, edits, rng):
    words = text.split()
    for _ in range(edits):
        place = rng.randrange(len(words))
        words[place : place + rng.randint(0, 1)] = [rng.choice(WORDS)] * rng.choice([0, 1, 1])
    return " ".join(words)


def labelled(*versions):
    """The versions of one text share a random label."""
    labels = random.Random(1).choices("ab", k=len(versions[0]))
    return pd.DataFrame({"text": [text for version in versions for text in version], "label": labels * len(versions)})


def prepared(folder, task, data, stream=None, **held_out):
    """The parts, and the rows of the shards."""
    files = {}
    for part, rows in {"path": data, **held_out}.items():
        if isinstance(rows, str):
            (file := folder / f"{part}.txt").write_text(rows)
        else:
            rows.to_json(file := folder / f"{part}.jsonl", orient="records", lines=True)
        files[part] = file
    experiment = Experiment.build(str(files["path"]), {"task": task, "stream": stream})
    parts = split(experiment, read_files(experiment, files, folder / "shards"))
    return parts, [read_table(file) for file in sorted(folder.glob("shards/*.parquet"))]


def assert_apart(originals, parts, shards=()):
    """Of a file that lists `originals` texts and then each version of them, in the same order."""
    trained = pd.concat([parts.train, *shards])
    seen = [set(part["line"] % originals) for part in (trained, parts.validation, parts.test)]
    assert sum(map(len, seen)) == len(set.union(*seen)) == originals
    assert 0.08 < len(parts.test) / (len(parts.train) + len(parts.validation) + len(parts.test)) < 0.25


def test_random_labels_score_at_chance_though_each_text_has_copies():
    plain, rng = texts(400), random.Random(0)
    rows = labelled(plain, [f"{text}." for text in plain], [f"{edited(text, 2, rng)}!" for text in plain])
    assert seqarena.fit(rows, family="tfidf").test["accuracy"] < 0.65


@pytest.mark.parametrize(
    ("plain", "vary"),
    [
        (texts(200, 2), lambda text, rng: f"“{text.upper().replace(' ', ', ')}…”"),
        (texts(200, 5), lambda text, rng: f"{text} {rng.choice(WORDS)}"),
        (texts(200, 7), lambda text, rng: edited(text, 2, rng)),
        (texts(200, 300, vocabulary=WORDS[:40]), lambda text, rng: edited(text, 2, rng)),
        (texts(200, 14, vocabulary=HAN, gap=""), lambda text, rng: f"{text[:4]}很好，{text[6:]}{rng.choice(HAN)}吧。"),
        ([f"this is review number {n} of the shop" for n in range(200)], lambda text, rng: f"{text} thanks again"),
    ],
    ids=["punctuation", "appended", "edited", "long", "unspaced", "template"],
)
def test_near_copies_stay_in_one_part(tmp_path, plain, vary):
    rng = random.Random(0)
    rows = labelled(plain, *([vary(text, rng) for text in plain] for _ in range(2)))
    assert_apart(200, prepared(tmp_path, "classify", rows)[0])


def table(task, inputs):
    if task == "tag":
        tokens = [text.split() for text in inputs]
        return pd.DataFrame({"tokens": tokens, "tags": [["B-X"] + ["O"] * (len(row) - 1) for row in tokens]})
    if task == "answer":
        return pd.DataFrame({"question": "Which?", "context": inputs, "answer": [text[:3] for text in inputs]})
    if task == "classify":
        return labelled(inputs)
    return pd.DataFrame({"text": inputs, "target": [text[::-1] for text in inputs]})


@pytest.mark.parametrize("task", ["classify", "tag", "translate", "summarize", "answer"])
def test_in_every_task_copies_stay_together_and_those_of_a_given_file_are_dropped(tmp_path, task):
    plain, rng = texts(150), random.Random(0)
    copies = [f"{edited(text, 1, rng)} !" for text in plain]
    assert_apart(150, prepared(tmp_path, task, table(task, plain + copies))[0])

    test, validation = table(task, copies[:30]), table(task, plain[30:50])
    parts, _ = prepared(tmp_path, task, table(task, plain), test=test, validation=validation)
    assert (len(parts.train), len(parts.validation), len(parts.test)) == (100, 20, 30)
    assert [note.split()[:2] for note in parts.notes[1:]] == [["Dropped", "20"], ["Dropped", "30"]]


@pytest.mark.parametrize(("task", "names"), [("classify", ["text", "text_pair"]), ("translate", ["text", "target"])])
def test_swapped_pairs_stay_in_one_part(tmp_path, task, names):
    one, other = texts(150), texts(150, seed=1)
    rows = pd.DataFrame(dict(zip(names, (one + other, other + one), strict=True)))
    assert_apart(150, prepared(tmp_path, task, rows.assign(label=["a", "b"] * 150) if task == "classify" else rows)[0])


@pytest.mark.parametrize(
    "template", ["set an alarm for {n} please", "book a table for a{a} at b{b} in c{c} and tell me when it is done"]
)
def test_the_texts_of_a_template_are_not_copies(template):
    rows = labelled([template.format(n=n, a=n % 10, b=n // 10 % 10, c=n // 100) for n in range(1000)])
    rows = rows.sample(frac=1, random_state=0)
    assert seqarena.inspect(rows)["split"] == pytest.approx({"train": 700, "validation": 150, "test": 150}, abs=40)
    sizes = seqarena.inspect(rows[:800], test=rows[800:])["split"]
    assert (sizes["train"] + sizes["validation"], sizes["test"]) == (800, 200)


@pytest.mark.slow
def test_the_time_grows_with_the_rows_and_not_with_their_square(tmp_path):
    def seconds(count):
        began = time.process_time()
        prepared(tmp_path, "classify", labelled([f"play song number {n} on the speaker" for n in range(count)]))
        return time.process_time() - began

    assert seconds(100_000) < 25 * seconds(10_000)


def test_the_parts_do_not_depend_on_the_order_of_the_rows(tmp_path):
    rows = labelled(plain := texts(150), [f"well {text}" for text in plain])
    forwards, backwards = (prepared(tmp_path, "classify", order)[0] for order in (rows, rows[::-1]))
    assert set(forwards.test["text"]) == set(backwards.test["text"])


def test_random_labels_score_at_chance_on_a_test_file_that_repeats_the_data():
    rows = labelled(texts(500))
    assert seqarena.fit(rows, test=rows[:150], family="tfidf").test["accuracy"] < 0.65
    with pytest.raises(seqarena.InputError, match=r"Dropped 500 rows .* in the test file.* Too few rows"):
        seqarena.inspect(rows, test=rows)


def test_the_test_file_cannot_choose_the_winner_through_the_validation_file():
    rows = labelled(texts(300))

    def sizes(validation):
        return list(seqarena.inspect(rows[:100], validation=validation, test=rows[200:])["split"].values())

    assert sizes(rows[100:202]) == [100, 102, 100]
    assert sizes(rows[150:250]) == [100, 50, 100]
    with pytest.raises(seqarena.InputError, match="Leave out --validation"):
        sizes(rows[200:])


def test_copies_of_two_rows_get_no_test_score():
    rows = pd.DataFrame({"text": ["a fine film", "a dull plot"] * 30, "label": ["good", "bad"] * 30})
    assert seqarena.fit(rows, family="tfidf").test is None
    with pytest.raises(seqarena.InputError, match="2 different texts"):
        seqarena.inspect(rows, test_size=0.2)


def corpus(lines):
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize("task", ["generate", "fill"])
def test_a_corpus_loses_the_lines_of_a_given_file_and_no_other(tmp_path, task):
    lines, rng = texts(200), random.Random(0)
    test, validation = corpus(edited(line, 2, rng) for line in lines[:100:4]), corpus(lines[150:])
    parts, _ = prepared(tmp_path, task, corpus(lines), test=test, validation=validation)
    assert ["".join(part["text"]) for part in (parts.train, parts.validation, parts.test)] == [
        corpus(line for line in lines[:150] if line not in lines[:100:4]),
        validation,
        test,
    ]
    with pytest.raises(seqarena.InputError, match=r"in the test file\. Too little text"):
        prepared(tmp_path, task, corpus(lines), test=corpus(lines))
    with pytest.raises(seqarena.InputError, match="Leave out --validation"):
        prepared(tmp_path, task, corpus(lines), test=validation, validation=validation)


@pytest.mark.parametrize("wrap", [corpus, " ".join], ids=["lines", "one line"])
def test_a_corpus_that_repeats_itself_is_not_trained_on_its_held_out_end(tmp_path, wrap):
    lines = texts(300)
    parts, _ = prepared(tmp_path, "generate", wrap(lines * 2))
    train, validation, test = ("".join(part["text"]) for part in (parts.train, parts.validation, parts.test))
    assert not [line for line in lines if sum(line in part for part in (train, validation, test)) > 1]
    assert len(train) > 0.9 * len(wrap(lines))


def test_a_corpus_of_a_few_stock_lines_loses_none(tmp_path):
    parts, _ = prepared(tmp_path, "generate", toys.corpus())
    assert "".join(pd.concat([parts.train, parts.validation, parts.test])["text"]) == toys.corpus()


@pytest.mark.parametrize("batch_bytes", [2**13, 2**22])
def test_no_shard_has_a_copy_of_a_held_out_row(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(sharding, "_COMPARED_BYTES", batch_bytes, raising=False)
    plain, rng = texts(500), random.Random(0)
    rows = labelled(plain, [f"{text}!" for text in plain], [edited(text, 2, rng) for text in plain])
    parts, shards = prepared(tmp_path, "classify", rows, stream=300)
    assert_apart(500, parts, shards)
    assert sum(map(len, shards)) == pytest.approx(1200, abs=5)


@pytest.mark.parametrize("task", ["classify", "generate"])
def test_no_shard_has_a_row_of_the_test_file(tmp_path, task):
    lines, write = texts(600), labelled if task == "classify" else corpus
    parts, shards = prepared(tmp_path, task, write(lines), stream=150, test=write(lines[::10]))
    kept = pd.concat([parts.train, parts.validation, *shards])["text"].str.strip()
    assert (set(kept), len(parts.test)) == (set(lines) - set(lines[::10]), 60)


@pytest.mark.parametrize("task", ["classify", "tag"])
def test_a_rare_label_of_streamed_data_is_in_the_training_part(tmp_path, task):
    rows, rare = table(task, texts(3000)), [f"R{n % 8}" for n in range(96)]
    if task == "tag":
        rows.loc[:95, "tags"] = pd.Series([[f"B-{kind}", *["O"] * 11] for kind in rare])
    else:
        rows.loc[:95, "label"] = rare
    parts, _ = prepared(tmp_path, task, rows, stream=100)
    assert set(rare) < set(parts.task.count_labels(parts.train))


def test_a_series_is_tested_only_on_the_times_after_the_data():
    sales = toys.sales().query("shop == 'north'")
    assert seqarena.inspect(sales[:84], test=sales[72:])["split"] == {"train": 72, "validation": 12, "test": 12}
    with pytest.raises(seqarena.InputError, match="must continue the series"):
        seqarena.inspect(sales, test=sales[72:])


def test_many_variants_of_each_short_text_stay_in_one_part(tmp_path):
    originals = texts(100, length=6)
    variants = [[f"{text} ref{copy}x{row}" for row, text in enumerate(originals)] for copy in range(20)]
    assert_apart(100, prepared(tmp_path, "classify", labelled(originals, *variants))[0])


def test_two_added_words_make_a_near_copy_where_every_word_is_common(tmp_path):
    originals = texts(400, length=6, vocabulary=WORDS[:20])
    data = labelled(originals, [f"{text} thank you" for text in originals])
    assert_apart(400, prepared(tmp_path, "classify", data)[0])


@pytest.mark.parametrize("length", [4, 12])
def test_a_corpus_loses_its_recurring_lines_if_a_given_file_is_made_of_them(tmp_path, length):
    recurring, others = texts(40, length), texts(300, seed=1)
    parts, _ = prepared(tmp_path, "generate", corpus(recurring * 20 + others), test=corpus(recurring))
    assert "".join(pd.concat([parts.train, parts.validation])["text"]) == corpus(others)


def test_one_short_passage_repeated_is_trained_on_with_a_warning(tmp_path):
    parts, _ = prepared(tmp_path, "generate", text := "the quick brown fox jumps over the lazy dog. " * 200)
    assert "".join(pd.concat([parts.train, parts.validation, parts.test])["text"]).strip() == text.strip()
    assert "say nothing about new text" in parts.warnings[0]
