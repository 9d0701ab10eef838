import random

import pytest
from seqeval.metrics import classification_report

from seqarena.components.base.errors import InputError
from seqarena.components.tasks.tag import baselines
from seqarena.components.tasks.tag.evaluation import TagScorecard
from seqarena.components.tasks.tag.words import WordRules
from tests.components.text.toys import dataset, fit, prepare, sentences, tiny

TASK = prepare(sentences()).task


def test_scores_equal_seqevals_in_all_and_by_type():
    rng = random.Random(0)
    tags = ["O", "O", "B-PER", "I-PER", "B-creative-work", "I-creative-work"]
    truth = [rng.choices(tags, k=rng.randint(1, 9)) for _ in range(200)]
    predicted = [[tag if rng.random() < 0.8 else rng.choice([*tags, "I-LOC"]) for tag in row] for row in truth]
    card, report = (
        TagScorecard(predicted, truth),
        classification_report(truth, predicted, output_dict=True, zero_division=0),
    )
    ours = {row["type"]: row for row in card.details()["by_type"]}
    assert ours.keys() == {"PER", "creative-work", "LOC"}
    for kind, row in (ours | {"micro avg": card.metrics}).items():
        expected = [report[kind][name] for name in ("precision", "recall", "f1-score")]
        assert [row["precision"], row["recall"], row["f1"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("corpus", "text", "words"),
    [
        ("it's well-known", "It's well-known, (really)...", "It's well-known , ( really ) ..."),
        ("it 's well - known", "John's well-known, isn't he?", "John 's well - known , is n't he ?"),
        ("it 's", "John 's O'Shea said 'so'", "John 's O'Shea said ' so '"),
        ("some words", "U.S. pays $1,000.50 at 9:30.", "U.S. pays $ 1,000.50 at 9:30 ."),
        ("some words", "@ada: see https://a.b/c?d=1, #now", "@ada : see https://a.b/c?d=1 , #now"),
        ("some words", "cafe\u0301 हिन्दी 在Paris", "cafe\u0301 हिन्दी 在 Paris"),
        ("张 三 1 9", "李四 2001年", "李 四 2 0 0 1 年"),
    ],
)
def test_raw_text_is_split_like_the_training_data(corpus, text, words):
    assert [text[start:end] for start, end in WordRules.learn([corpus.split()]).split(text)] == words.split()


def test_offsets_point_into_the_text_as_it_was_sent():
    text = "🙂 we saw  Alan\nTuring, today"
    (prediction,) = fit(prepare(sentences()), "lookup").bundle.predict([{"text": text}])
    assert prediction["entities"] == [{"type": "PER", "text": "Alan\nTuring", "start": 10, "end": 21}]


@pytest.mark.parametrize("family", ["feature_crf", "lstm"])
def test_chinese_is_tagged_by_character(family):
    rng = random.Random(0)
    rows = [["".join(rng.choices("我们在的了去", k=rng.randint(1, 4))) for _ in range(2)] for _ in range(80)]
    tokens = [list(f"{before}北京{after}") for before, after in rows]
    tags = [["O"] * len(before) + ["B-LOC", "I-LOC"] + ["O"] * len(after) for before, after in rows]
    bundle = fit(prepare(dataset("tag", tokens=tokens, tags=tags)), family, **tiny(family)).bundle
    raw, split, empty = bundle.predict(["我们去北京了", {"tokens": list("我们去北京了")}, ""])
    assert raw["entities"] == split["entities"] == [{"type": "LOC", "text": "北京", "start": 3, "end": 5}]
    assert empty == {"tokens": [], "tags": [], "entities": []}


def test_a_model_of_lower_case_text_reads_capitals():
    data = sentences()
    data.frame["tokens"] = [[word.lower() for word in words] for words in data.frame["tokens"]]
    (prediction,) = fit(prepare(data), "lookup").bundle.predict(["We saw NEW York"])
    assert [entity["text"] for entity in prediction["entities"]] == ["NEW York"]


def test_tags_are_repaired_and_punctuation_that_never_ended_an_entity_is_left_out():
    (prediction,) = TASK.postprocess([TASK.parse("Ada Paris!")], [["I-PER", "I-LOC", "I-LOC"]], {})
    assert prediction["tags"] == ["B-PER", "B-LOC", "O"]


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ({}, "either 'text' or 'tokens'"),
        ({"text": "a", "tokens": ["a"]}, "not both"),
        ({"tokens": "a b"}, "must be a list, not a string"),
        ({"tokens": ["a", 1]}, r"tokens\[1\] must be a string, not a number"),
        ({"token": ["a"]}, "Did you mean 'tokens'"),
    ],
)
def test_a_bad_instance_is_refused(instance, message):
    with pytest.raises(InputError, match=message):
        TASK.parse(instance)


def test_the_feature_crf_out_of_time_does_less_and_says_so(monkeypatch):
    monkeypatch.setattr(baselines, "_PILOT_WORDS", 200)
    model = fit(prepare(sentences()), "feature_crf", deadline=1.0, validate=False).bundle.model
    assert model.notes[0].startswith("There was time for 5 of 20 iterations")


def test_the_feature_crf_can_maximise_the_likelihood():
    assert fit(prepare(sentences()), "feature_crf", algorithm="lbfgs").scorecard.metrics["f1"] == 1
