"""The tasks that write, answer and pretrain, through the same stages, registry and server as the others."""

import json
from pathlib import Path

import pytest

from tests import toys
from tests.end_to_end.conftest import ONE_WORKER
from tests.end_to_end.product import document, http, started
from tests.end_to_end.test_run import children, rows


@pytest.fixture(scope="module")
def translator(folder, race):
    for suffix, lines in zip(("src", "tgt"), zip(*toys.reversals(), strict=True), strict=True):
        (folder / f"pairs.{suffix}").write_text("\n".join(lines) + "\n")
    pair, settings = f"{folder}/pairs.src,{folder}/pairs.tgt", "families={gru: {width: 48, epochs: 20, dropout: 0}}"
    return race("run", pair, "--name=reverse", "--trials=1", f"--set={settings}", ONE_WORKER)


@pytest.fixture(scope="module")
def writer(folder, race):
    (folder / "opposites.txt").write_text(toys.corpus())
    settings = "families={transformer: {width: 32, layers: 1, epochs: 15}}"
    return race("run", folder / "opposites.txt", "--task=generate", "--trials=1", f"--set={settings}", ONE_WORKER)


@pytest.fixture(scope="module")
def pretrained(folder, race):
    (folder / "words.txt").write_text(toys.corpus())
    return race("pretrain", folder / "words.txt", "--trials=1", "--set=families.bert={width: 32, epochs: 25}")


@pytest.fixture(scope="module")
def answerer(folder, race, pretrained):
    (folder / "trips.json").write_text(json.dumps(toys.questions()))
    return race("run", folder / "trips.json", "--trials=1", "--families", pretrained["backbone"])


def test_a_translator_beats_copying_and_its_report_shows_attention(translator):
    assert (translator["task"], translator["comparison"]["baseline"]) == ("translate", "copy")
    assert (translator["winner"]["family"], translator["verdict"]) == ("gru", "beats_baseline")
    page = Path(translator["report"]).read_text()
    assert "tok:13a" in page
    assert 'href="data:image' in page


@pytest.mark.slow
def test_a_language_model_beats_the_ngram(writer):
    assert (writer["metric"], writer["comparison"]["baseline"]) == ("bits_per_byte", "ngram")
    assert (writer["winner"]["family"], writer["verdict"]) == ("transformer", "beats_baseline")


@pytest.mark.slow
def test_pretraining_runs_on_ray_train_and_another_task_fine_tunes_its_backbone(pretrained, answerer):
    assert pretrained["winner"]["test"]["masked_loss"] < rows(pretrained)["unigram"]["test"]["masked_loss"]
    (run,) = (run for run in children(pretrained)[2] if run.data.params["family"] == "bert")
    assert run.data.tags["launcher"] == "train"
    assert (answerer["task"], answerer["winner"]["family"]) == ("answer", pretrained["backbone"])
    assert answerer["verdict"] == "beats_baseline"


def ask(server, name, instance, **parameters):
    body = {"instances": [instance], "parameters": parameters}
    status, text = http(f"{server['url']}/v1/models/{name}:predict", body)
    return json.loads(text)["predictions"][0] if status == 200 else status


@pytest.mark.slow
def test_the_writers_are_served_with_their_own_parameters(translator, writer, workspace):
    with started("serve", "reverse", "opposites", "--workspace", workspace) as server:
        by_command = document("predict", "reverse", "--text=the film was quite", "--workspace", workspace)
        assert [ask(server, "reverse", "the film was quite")] == by_command["predictions"]
        sampled = [ask(server, "opposites", "", do_sample=True, temperature=3, seed=seed) for seed in (1, 1, 2)]
        assert sampled[0] == sampled[1] != sampled[2]


@pytest.mark.slow
def test_so_are_the_pretrained_model_and_the_answerer(pretrained, answerer, workspace):
    with started("serve", "words", "trips", "--workspace", workspace) as server:
        assert len(ask(server, "words", "great is [MASK] the same", top_k=3)["candidates"]) == 3
        trip = {"question": "Where to?", "context": "On day 1 Ada flew to Oslo and saw it."}
        assert ask(server, "trips", trip)["text"] == "Oslo"
        assert ask(server, "trips", trip, top_k=3) == 422
