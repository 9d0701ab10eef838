"""Question answering: its split, its windows, its spans and its scores."""

import json
import random

import numpy as np
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.families.tokenization.tokenizer import build_tokenizer, learn_vocabulary
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.answer.evaluation import score_answer
from seqarena.components.tasks.answer.reading import QuestionTokenizer, bert_span
from seqarena.components.tasks.answer.schema import GoldAnswers, Question
from seqarena.components.text.windows import Template
from tests.components.text.toys import FILLERS, dataset, fit, prepare, tiny

NAMES = ["Ada", "Alan Turing", "Paris", "New York"]
ODD = [
    {"question": "", "context": ""},
    {"question": "good? " * 200, "context": " \u200b "},
    {"question": "谁 [SEP]", "context": "未知 🙂 e\u0301 [CLS]\n"},
    {"question": "good?", "context": "we saw it today. " * 60 + "so good Paris."},
]


def questions(rows=120, titles=20):
    """The answer is the name after the question's word. A quarter of the contexts lack that word."""
    rng, table = random.Random(0), []
    for row in range(rows):
        cue, *others = rng.sample(["good", "bad", "null"], 3)
        facts = dict(zip([cue, others[0]] if row % 4 else others, rng.sample(NAMES, 2), strict=True))
        sentences = [" ".join([*rng.choices(FILLERS, k=2), *fact]) + "." for fact in facts.items()]
        context = " ".join(rng.sample(sentences, 2))
        answers = [facts[cue]] if cue in facts else []
        table.append((f"{cue}?", context, answers, list(map(context.index, answers)), f"article {row % titles}"))
    columns = map(list, zip(*table, strict=True))
    return dataset("answer", **dict(zip(["question", "context", "answers", "starts", "title"], columns, strict=True)))


@pytest.fixture(scope="module", params=["transformer", "bert"])
def fitted(request):
    family = request.getfixturevalue("bert") if request.param == "bert" else request.param
    return fit(prepare(questions()), family, **{**tiny(family), "batch_size": 8, "max_length": 24})


def test_learns_to_answer_and_to_abstain(fitted):
    assert fitted.scorecard.metrics["exact_match"] >= 0.9
    context = "we saw good Alan Turing. so it bad Paris."
    found, absent = fitted.bundle.predict([{"question": q, "context": context} for q in ("good?", "null?")])
    assert (found["text"], absent["text"]) == ("Alan Turing", "")


def test_any_request_gets_a_part_of_its_context_alone_or_reloaded(fitted, tmp_path):
    fitted.bundle.save(tmp_path / "saved")
    reloaded, naive = Bundle.load(tmp_path / "saved"), fit(prepare(questions()), "overlap").bundle
    together = fitted.bundle.predict(ODD)
    for request, answer in zip(ODD * 2, together + naive.predict(ODD), strict=True):
        assert answer["text"] == request["context"][answer["start"] : answer["end"]]
        assert 0 <= json.loads(json.dumps(answer, allow_nan=False))["score"] <= 1
    for request, answer in zip(ODD, together, strict=True):
        assert reloaded.predict([request]) == [answer | {"score": pytest.approx(answer["score"], abs=1e-4)}]


def test_attention_is_over_the_question_and_its_context(fitted):
    seen = fitted.bundle.model.attention(Question("good", "we saw"))
    assert seen.queries == seen.keys == ["[CLS]", "good", "[SEP]", "we", "saw", "[SEP]"]
    assert np.allclose(seen.layers[0].sum(-1), 1, atol=1e-5)


@pytest.mark.parametrize("word", [0, 11, 12, 57, 99])
def test_any_word_of_a_long_context_can_be_the_answer(word):
    context = " ".join(f"w{i}" for i in range(100))
    tokenizer = build_tokenizer(learn_vocabulary([context] * 2, 500, cased=False), cased=False)
    reading = QuestionTokenizer(Template(tokenizer, 20, pair=True)).read(Question("w w", context))
    wanted = tokenizer.token_to_id(f"w{word}")
    span = bert_span(reading, [np.outer(np.equal(window.ids, wanted), [20, 20]) for window in reading.windows])
    assert max(len(window.ids) for window in reading.windows) <= 20
    assert (context[span.start : span.end], span.score) == (f"w{word}", pytest.approx(1, abs=1e-3))


def test_an_answer_never_cuts_a_word_or_ends_before_it_starts():
    template = Template(build_tokenizer(["a", "b", "##b", "c"], cased=False), 16, pair=True)
    reading = QuestionTokenizer(template).read(Question("c", "c ab c"))
    logits = np.zeros((8, 2))  # [CLS] c [SEP] c a ##b c [SEP]
    logits[3:7] = [(0, 9), (5, 9), (9, 6), (0, 0)]
    assert bert_span(reading, [logits])[:2] == (2, 4)


def test_overlap_answers_from_the_sentence_most_like_the_question():
    bundle = fit(prepare(questions()), "overlap").bundle
    context = "Rivers flow north. Penicillin was discovered by Fleming. Bakers sell bread."
    assert (
        bundle.predict([{"question": "Penicillin was discovered by whom?", "context": context}])[0]["text"] == "Fleming"
    )


@pytest.mark.parametrize(
    ("given", "answers", "f1", "exact"),
    [
        ("The Eiffel tower!", ["Paris", "eiffel Tower"], 1, 1),
        ("tower of London", ["the tower"], 0.5, 0),
        ("北京大学。", ["北京"], 2 / 3, 0),
        ("", [], 1, 1),
        ("Paris", [], 0, 0),
        ("", ["Paris"], 0, 0),
    ],
)
def test_scores_are_those_of_squad(given, answers, f1, exact):
    assert score_answer(given, answers) == (pytest.approx(f1), exact)


def test_many_questions_on_few_contexts_are_too_little_evidence():
    task = prepare(questions(40)).task

    def cards(contexts):
        cases = EvaluationSet([Question(str(i), str(i % contexts)) for i in range(60)], [GoldAnswers(["x"], None)] * 60)
        return [task.score([{"text": answer}] * 60, cases) for answer in "xy"]

    (few, rival), (many, other) = cards(3), cards(30)
    assert (few.p_value(rival, "f1"), few.interval("f1")) == (None, None)
    assert many.p_value(other, "f1") < 0.01


@pytest.mark.parametrize(("titles", "unit"), [(20, "article"), (1, "context")])
def test_no_paragraph_is_on_two_sides(titles, unit):
    data = questions(titles=titles)
    data.frame.loc[::10, "context"] = "good Ada. bad Alan Turing. null Paris. New York."
    prepared = prepare(data)
    parts = [set(part["context"]) for part in (prepared.train, prepared.validation, prepared.test)]
    assert all(parts)
    assert sum(map(len, parts)) == data.frame["context"].nunique()
    assert f"hash of the {unit}" in prepared.notes[0]


def test_a_wrong_offset_is_mended_and_a_missing_answer_reported():
    rows = questions().frame.drop(columns="line").rename(columns={"starts": "answer_start"})
    rows["answer_start"] = [[0] * len(answers) for answers in rows["answers"]]
    rows.loc[1, "context"] = "no name here"
    data = read_frame(rows, ReadOptions(), "answer")
    cases = prepare(data).task.cases(data.frame, None)
    found = [
        (q.context[slice(*g.span)], g.answers[0]) for q, g in zip(cases.instances, cases.truth, strict=True) if g.span
    ]
    assert len(found) == 89
    assert all(piece == answer for piece, answer in found)
    assert any("1 answer that the context does not hold" in warning for warning in data.warnings)


@pytest.mark.parametrize(
    ("instance", "message"),
    [("text", "must be an object"), ({"question": "q"}, "'context'"), ({"question": 1, "context": ""}, "a string")],
)
def test_a_bad_instance_is_refused(instance, message):
    with pytest.raises(InputError, match=message):
        prepare(questions(40)).task.parse(instance)
