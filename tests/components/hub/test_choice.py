"""The choice of a pretrained encoder, on a machine whose speed is given."""

import pytest

from seqarena.components.hub import choice
from seqarena.components.hub.choice import Choice, choose_pretrained, cpu_flops, detect_language

ENGLISH = ["What is the capital of France, and how far is it from the sea?"] * 5000
CHINESE = ["这家店很好吃，送餐也快，下次还点 pizza。"] * 5000


@pytest.fixture(autouse=True)
def two_cores(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(choice, "cpu_flops", lambda **_: 1.8e11)


def choose(texts: list[str], seconds: float | None, *, cased: bool = False, gpu: bool = False) -> Choice:
    return choose_pretrained(texts, cased=cased, seconds=seconds, gpu=gpu)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (ENGLISH[0], "English"),
        ("add this song to my playlist", "English"),
        (CHINESE[0], "Chinese"),
        ("高 勇 ： 男 ， 中 国 国 籍", "Chinese"),
        ("東京は日本の首都です。人口が多い都市です。", "multilingual"),
        ("Ein Mann mit einem Hut steht in der Stadt an der Ecke.", "multilingual"),
        ("La comida estaba muy buena y el servicio fue excelente.", "multilingual"),
        ("Это очень хороший фильм", "multilingual"),
        ("12 34", "multilingual"),
    ],
)
def test_the_language_is_recognised(text: str, language: str) -> None:
    assert detect_language([text]) == language


def test_more_time_less_data_or_a_gpu_buys_a_stronger_model() -> None:
    assert choose(ENGLISH, 100).name.endswith("all-MiniLM-L6-v2")
    for roomy in (choose(ENGLISH, 7200), choose(ENGLISH[:50], 100), choose(ENGLISH, 100, gpu=True)):
        assert roomy.name.endswith("/roberta-base")


def test_chinese_bert_loses_layers_as_time_gets_short() -> None:
    choices = [choose(CHINESE, seconds) for seconds in (200, 600, 7200)]
    assert {found.name for found in choices} == {"google-bert/bert-base-chinese"}
    assert [found.settings.get("layers") for found in choices] == [2, 6, None]
    assert "cut to 6 of its layers" in choices[1].reason


@pytest.mark.parametrize(
    ("texts", "seconds", "model"),
    [
        (ENGLISH, 240, "distilroberta-base"),
        (ENGLISH * 10, 300, "distilroberta-base"),
        (ENGLISH, 60, "all-MiniLM-L6-v2"),
        ([text.lower() for text in ENGLISH], 240, "e5-small-v2"),
    ],
)
def test_a_tagger_sees_capitals_if_the_texts_have_them_and_there_is_time_to_learn(texts, seconds, model) -> None:
    assert choose(texts, seconds, cased=True).name.endswith(model)
    assert not choose(texts, seconds).name.endswith("roberta-base")


def test_a_hopeless_budget_gets_the_smallest_model_and_says_so() -> None:
    found = choose(ENGLISH, 1)
    assert found.name.endswith("all-MiniLM-L6-v2")
    assert "makes only 0.0 passes" in found.reason


def test_a_run_without_a_budget_still_plans_to_end() -> None:
    assert choose(ENGLISH * 100, None).name.endswith("all-MiniLM-L6-v2")


def test_the_probe_gives_a_speed() -> None:
    assert cpu_flops(seconds=0) > 0


def test_a_writer_joins_only_on_english_text_and_within_the_budget(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(choice, "cpu_flops", lambda **_: 1e11)
    english, german = ["the cat sat with the dog\n"] * 5000, ["der Hund lief im Garten umher\n"] * 5000
    assert choice.choose_language_model(english, english[:500], seconds=600, gpu=False).name == choice.LANGUAGE_MODEL
    assert choice.choose_encoder_decoder(english, english, 80, seconds=600, gpu=False).name == choice.SUMMARIZER
    hurried = choice.choose_language_model(english, english[:500], seconds=20, gpu=False)
    foreign = choice.choose_encoder_decoder(german, german, 80, seconds=None, gpu=True)
    assert hurried.settings is foreign.settings is None
    assert "its share is 20 s" in hurried.reason
    assert "only English" in foreign.reason
