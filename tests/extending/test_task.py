"""A task that the product has never heard of, added by one file and one table line."""

import json

import jsonschema
import pytest

import seqarena
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.drift import Monitor, write_profile
from seqarena.components.evaluation.verdict import compare
from seqarena.components.reading.reader import read_frame
from seqarena.pipelines.experiment.project import Project
from tests.extending.additions import TASK_LINE, prices
from tests.pipelines.report.test_report import page
from tests.serving.harness import serving

OPTIONS = {"task": "appraise", "target": "price"}
TEXTS = ["the plot was awful", "a fine story"]


@pytest.fixture(scope="module")
def folder(add_to_tree, tmp_path_factory):
    add_to_tree(catalog.TASKS, *TASK_LINE)
    return tmp_path_factory.mktemp("appraise")


@pytest.fixture(scope="module")
def fitted(folder):
    settings = {"width": 16, "epochs": 12, "vectors": None, "embedding_dropout": 0, "word_dropout": 0}
    return seqarena.fit(prices(), family="cnn", settings=settings, output=folder / "cnn", **OPTIONS)


@pytest.fixture(scope="module")
def cards(folder, fitted):
    seqarena.fit(prices(), family="mean", output=folder / "mean", **OPTIONS)
    rows, cards = read_frame(prices(seed=1), ReadOptions(target="price"), "appraise").frame, {}
    for family in ("mean", "cnn"):
        bundle = Bundle.load(folder / family)
        cases = bundle.task.cases(rows, None)
        cards[family] = bundle.task.score(bundle.predict(cases.instances), cases)
    return cards


def test_every_task_declares_the_layout_that_the_catalog_gives(folder):
    assert all(catalog.layout(name) == catalog.task_class(name).layout for name in catalog.TASKS)
    assert read_frame(prices(), ReadOptions(target="price"), "appraise").task == "appraise"


def test_it_learns_and_its_reloaded_bundle_predicts_and_evaluates(folder, fitted):
    assert fitted.test["rmse"] < prices()["price"].std() / 2
    model = seqarena.load(folder / "cnn")
    cheap, dear = model.predict(TEXTS)
    assert cheap["value"] < 120 < 150 < dear["value"]
    assert model.predict(prices(5, seed=1)) == fitted.model.predict(list(prices(5, seed=1)["advert"]))
    assert model.evaluate(prices(seed=1))["rmse"] < prices()["price"].std() / 2


def test_the_verdict_knows_that_less_is_better(cards):
    rmse = catalog.task_class("appraise").metrics["rmse"]
    assert compare(cards, "cnn", "mean", "rmse", rmse).verdict == "beats_baseline"
    assert compare(cards, "mean", "cnn", "rmse", rmse).p_value > 0.95


def test_the_report_shows_the_details_that_it_knows(cards, tmp_path):
    text = page(Project(tmp_path), "appraise", "cnn", "neural", cards["cnn"].metrics, cards["cnn"].details())
    assert all(part in text for part in ("Leaderboard by rmse", "Test rmse by input length"))
    assert "Confusion" not in text


def test_the_command_line_predicts_a_file_in_any_format(folder, fitted, command, tmp_path):
    prices(4).to_csv(tmp_path / "new.csv", index=False)
    values = [prediction["value"] for prediction in fitted.model.predict(prices(4))]
    heading, *printed = command("predict", folder / "cnn", "new.csv").split()
    command("predict", folder / "cnn", "new.csv", "--output", "out.txt")
    assert heading == "value"
    for lines in (printed, (tmp_path / "out.txt").read_text().split()):
        assert list(map(float, lines)) == pytest.approx(values)
    assert json.loads(command("evaluate", folder / "cnn", "new.csv", "--json"))["metrics"].keys() == {"rmse", "mae"}


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_the_server_describes_and_answers_it(folder, fitted):
    async with serving(folder / "cnn") as server:
        document = (await server.client.get("/openapi.json")).json()
        operation = document["paths"][f"/v1/models/{server.name}:predict"]["post"]
        reply = (await server.ask(*TEXTS)).json()
    for value, described in [({"instances": TEXTS}, operation["requestBody"]), (reply, operation["responses"]["200"])]:
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, {**schema, "components": document["components"]})
    cheap, dear = reply["predictions"]
    agree = catalog.task_class("appraise").Response.agree
    assert (agree(cheap, cheap), agree(cheap, dear)) == (True, False)


def test_its_requests_are_watched_for_drift(folder, fitted):
    write_profile(folder / "cnn", read_frame(prices(), ReadOptions(target="price"), "appraise").frame)
    bundle = Bundle.load(folder / "cnn")
    monitor, foreign = Monitor.of(folder / "cnn", bundle), bundle.parse(["ganz andere Worte stehen hier"] * 200)
    monitor.observe(foreign, bundle.predict(foreign))
    assert "unknown_words" in {signal.name for signal in monitor.signals() if signal.drifted}


def test_what_it_cannot_do_is_refused_by_name(folder, tmp_path):
    words = prices().astype(str).assign(price=lambda frame: frame["price"].mask(frame.index == 6, "free"))
    with pytest.raises(seqarena.InputError, match="line 7, 'free', is not a number"):
        seqarena.fit(words, family="mean", **OPTIONS)
    with pytest.raises(seqarena.InputError, match="is for forecasting, and the task is appraise"):
        seqarena.fit(prices(), family="mean", known_covariates="advert", **OPTIONS)
    with pytest.raises(seqarena.InputError, match="--stream needs --task, as one of classify"):
        seqarena.inspect("prices.csv", stream=10_000, **OPTIONS)
    with pytest.raises(seqarena.InputError, match="No model can be imported for the task 'appraise'"):
        seqarena.import_model("maker/model", task="appraise", workspace=tmp_path)
