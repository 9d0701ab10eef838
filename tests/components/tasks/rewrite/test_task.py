import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.tasks.rewrite.baselines import lead as lead_of
from seqarena.components.tasks.rewrite.schema import RewriteSpec
from seqarena.components.tasks.rewrite.task import Summarize, Translate
from seqarena.components.writing.evaluation import choose_tokenizer
from tests.components.text.toys import fit, prepare
from tests.components.writing.toys import counting, pairs


def marked(task_class, outputs, references):
    task = task_class(RewriteSpec())
    return task.score_outputs(outputs, {}, task.cases(pairs(["source"] * len(outputs), references).frame, None))


def test_the_translations_of_one_source_stay_on_one_side_as_the_file_grows():
    def parts(rows):
        prepared = prepare(pairs([f"source {i // 2}" for i in range(rows)], [f"target {i}" for i in range(rows)]))
        return [set(part["text"]) for part in (prepared.train, prepared.validation, prepared.test)]

    small, large = parts(200), parts(400)
    assert sum(map(len, small)) == 100
    assert all(before and before <= after for before, after in zip(small, large, strict=True))


def test_a_pair_with_an_empty_side_is_set_aside_and_a_leak_into_the_test_file_is_dropped():
    data = pairs(["a", " ", "c", "d", "e", "f", "g"], ["A", "B", "", "D", "E", "F", "G"])
    prepared = prepare(data, pairs(["v"], ["V"]), pairs(["t", "a"], ["T", "A"]))
    assert list(prepared.train["text"] + prepared.train["target"]) == ["dD", "eE", "fF", "gG"]
    assert prepared.warnings[0] == "Set aside 2 pairs of the data with an empty source or target: lines 3, 4."
    assert "Dropped 1 pair of the data with a duplicate or near copy in the test file: line 2." in prepared.notes


@pytest.mark.parametrize(
    ("data", "message"), [(pairs(["a", "b"], ["A", "B"]), "Too few pairs"), (pairs(["a"], [""]), "No row of the data")]
)
def test_a_file_with_nothing_to_learn_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        prepare(data)


def test_bleu_and_chrf_are_sacrebleus_with_any_number_of_references():
    outputs = ["The cat sat on the mat.", "A dog, barking loudly, ran home.", ""]
    first, second = ["The cat sat on a mat.", "A dog ran home, barking loudly.", "Yes."], ["the cat sat on the mat."]
    card = marked(Translate, outputs, [[first[0], second[0]], first[1], first[2]])
    streams = [first, [*second, None, None]]
    bleu, chrf = sacrebleu.corpus_bleu(outputs, streams), sacrebleu.corpus_chrf(outputs, streams)
    assert card.metrics == pytest.approx({"bleu": bleu.score, "chrf": chrf.score})
    assert card.details()["signature"].startswith("nrefs:var|case:mixed|eff:no|tok:13a|smooth:exp|")
    assert card.details()["samples"][0] == {"source": "source", "output": outputs[0], "reference": first[0]}


def test_chinese_is_scored_by_the_character():
    output, reference = "我今天很想吃苹果。", "我今天很想吃香蕉。"
    expected = sacrebleu.corpus_bleu([output], [[reference]], tokenize="zh").score
    assert marked(Translate, [output], [reference]).metrics["bleu"] == pytest.approx(expected)
    assert marked(Summarize, [output], [reference]).metrics["rouge_l"] == pytest.approx(75)
    assert prepare(pairs([f"text {i}" for i in range(20)], [reference] * 20)).task.spec.bleu_tokenizer == "zh"


@pytest.mark.parametrize(
    ("text", "name"), [("今日はりんごを食べたい。", "char"), ("He wrote 猫 on the board today.", "13a")]
)
def test_the_bleu_tokenizer_follows_the_main_script(text, name):
    assert choose_tokenizer([text]) == name


def test_rouge_is_the_librarys_on_ascii_and_keeps_other_letters():
    output, references = "We study self-attention_maps, in 3 parts.", ["Nothing alike.", "we study attention in parts"]
    expected = RougeScorer(["rougeL", "rouge1", "rouge2"]).score_multi(references, output)
    assert list(marked(Summarize, [output], [references]).metrics.values()) == pytest.approx(
        [100 * score.fmeasure for score in expected.values()]
    )
    assert marked(Summarize, ["Кошка спит"], ["кошка ест"]).metrics["rouge_1"] == pytest.approx(50)


def test_the_interval_holds_the_score_and_the_paired_test_is_one_sided():
    targets = list(counting(40).frame["target"])
    good, poor = (marked(Translate, targets[:right] + ["no"] * (40 - right), targets) for right in (30, 10))
    low, high = good.interval("bleu")
    assert low < good.metrics["bleu"] < high
    assert good.p_value(poor, "bleu") < 0.01 < 0.9 < poor.p_value(good, "bleu")


@pytest.mark.parametrize(
    ("text", "lead"),
    [
        ("We use e.g. cats. They purr.", "We use e.g. cats."),
        ("we use cats . they purr .", "we use cats ."),
        ("我们用猫。它们很好。", "我们用猫。"),
        ("a b c d e f g h", "a b c d e f"),
        ("", ""),
    ],
)
def test_the_lead_is_the_first_sentence(text, lead):
    assert lead_of(text, 1, 6) == lead


@pytest.mark.parametrize(
    ("task", "family", "output"), [("summarize", "lead", "A b. C d."), ("translate", "copy", "A b. C d. E f.")]
)
def test_a_baseline_reloads_and_answers_every_input(task, family, output, tmp_path):
    data = pairs([f"Text {i}. Two more. And again. The end." for i in range(30)], ["Four words in all."] * 30, task)
    fit(prepare(data), family).bundle.save(tmp_path / "bundle")
    predictions = Bundle.load(tmp_path / "bundle").predict(["A b. C d. E f.", {"text": ""}])
    assert predictions == [{"text": output}, {"text": ""}]
