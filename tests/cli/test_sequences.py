"""The tasks on sequences through the command line, the Python API and HTTP."""

import json

import jsonschema
import pandas as pd
import pytest

import seqarena
from tests.components.sequences.toys import long, waves
from tests.serving.harness import serving

NEW = waves(24, channels=2, seed=1)
IDS = [one[0] for one in NEW]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("sequences"), {"features": 400}
    for target, options in [("label", {"min_precision": 0.8}), ("score", {})]:
        table = long(waves(60, channels=2), target)
        seqarena.fit(table, family="minirocket", settings=settings, output=folder / target, **options)
    return folder


def test_inspect_says_what_it_read(command, tmp_path):
    long(NEW).to_csv(tmp_path / "waves.csv", index=False)
    outline = json.loads(command("inspect", "waves.csv", "--channels", "b", "--json"))
    assert (outline["task"], outline["sequences"], outline["channels"]) == ("classify_series", 24, 1)
    assert outline["roles"] == {"target": "label", "time": "step", "id": "id", "channels": ["b"]}
    assert outline["labels"] == {"fast": 8, "slow": 8, "still": 8}
    refusal = command("inspect", "waves.csv", "--task", "classify_series", "--horizon", 3, status=2)
    assert "--horizon is for forecasting" in refusal


def test_a_long_table_gets_a_row_for_each_id(folder, command, tmp_path):
    table = long(NEW).drop(columns="label")
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "new.csv", index=False)
    command("predict", folder / "label", "new.csv", "--output", "out.csv", "--min-confidence", 0)
    written = pd.read_csv(tmp_path / "out.csv").set_index("id").loc[IDS].reset_index()
    assert list(written) == ["id", "label", "confidence"]
    assert list(written["label"]) == [one[2] for one in NEW]
    model = seqarena.load(folder / "label")
    pd.testing.assert_frame_equal(model.predict_frame(table, parameters={"min_confidence": 0}), written)
    assert model.predict(NEW[0][1][None], parameters={"min_confidence": 1})[0]["label"] is None
    assert list(seqarena.load(folder / "score").predict_frame(table)) == ["id", "value"]
    assert "give DATA" in command("predict", folder / "label", status=2)


def test_evaluate_scores_sequences_and_lists_the_wrong_ones(folder, command, tmp_path):
    table = long(NEW)
    table.assign(label=table["label"].mask(table["id"] == IDS[0], "slow")).to_csv(tmp_path / "new.csv", index=False)
    document = json.loads(command("evaluate", folder / "label", "new.csv", "--errors", "wrong.csv", "--json"))
    assert document["metrics"]["accuracy"] == pytest.approx(23 / 24)
    assert len(document["per_class"]) == 3
    assert list(pd.read_csv(tmp_path / "wrong.csv")["id"]) == IDS[:1]
    long(NEW, "score").to_csv(tmp_path / "new.csv", index=False)
    assert json.loads(command("evaluate", folder / "score", "new.csv", "--json"))["metrics"]["pearson"] > 0.9


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("target", ["label", "score"])
async def test_the_server_describes_and_answers_it(folder, target):
    instances = [{"id": 7, "values": NEW[0][1].tolist()}, {"values": [[1, None], [2, 3]]}]
    async with serving(folder / target) as server:
        document = (await server.client.get("/openapi.json")).json()
        operation = document["paths"][f"/v1/models/{server.name}:predict"]["post"]
        reply, refusal = (await server.ask(*instances)).json(), await server.ask({"values": [1, 2, 3]})
    for value, described in [
        ({"instances": instances}, operation["requestBody"]),
        (reply, operation["responses"]["200"]),
    ]:
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, {**schema, "components": document["components"]})
    assert [one.get("id") for one in reply["predictions"]] == [7, None]
    assert refusal.is_client_error
    assert "the model reads 2" in refusal.text
