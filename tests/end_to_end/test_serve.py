import json
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import toys
from tests.end_to_end.product import approximately, document, eventually, http, started

INSTANCES = {
    "sales": [{"id": "north", "values": list(toys.sales()["sales"][:40])}, {"values": [3.0, None, 4.0, 5.0]}],
    "promotions": [{"values": [50, 61, 49, 50] * 9, "covariates": {"promotion": [0, 1, 0, 0] * 9 + [0, 1]}}],
    "reviews": ["a superb story", {"text": "the ending was really dull"}, "null", ""],
    "places": ["Mei Lin visited Oslo.", {"tokens": ["Jon", "visited", "Lima"]}],
}


@pytest.fixture(scope="module")
def url(sales, reviews, places, promotions, workspace):
    with started("serve", "sales", "reviews@champion", "places/1", "promotions", "--workspace", workspace) as server:
        yield server["url"]


@pytest.mark.parametrize("name", INSTANCES)
def test_cli_pyfunc_and_http_predictions_agree(name, url, sales, workspace, tmp_path, monkeypatch):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(instance) + "\n" for instance in INSTANCES[name]))
    by_cli = document("predict", name, tmp_path / "in.jsonl", "--workspace", workspace)
    assert len(by_cli["predictions"]) == len(INSTANCES[name])

    status, text = http(f"{url}/v1/models/{name}:predict", {"instances": INSTANCES[name]})
    assert (status, json.loads(text)) == (200, approximately(by_cli))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", sales["mlflow"]["tracking_uri"])
    pyfunc = mlflow.pyfunc.load_model(f"models:/{name}@champion")
    assert pyfunc.predict(INSTANCES[name]) == approximately(by_cli["predictions"])
    if name == "reviews":
        assert pyfunc.predict(pd.DataFrame({"text": INSTANCES[name][:1]})) == approximately(by_cli["predictions"][:1])


def test_the_other_routes_answer(url):
    assert json.loads(http(f"{url}/v1/models")[1])["models"] == ["sales", "reviews", "places", "promotions"]
    status = json.loads(http(f"{url}/v1/models/sales")[1])
    assert (
        status.items() >= {"name": "sales", "ready": True, "version": 1, "task": "forecast", "family": "lstm"}.items()
    )
    assert [http(f"{url}/{route}")[0] for route in ("healthz", "docs", "openapi.json", "v1/models/x")] == [
        200,
        200,
        200,
        404,
    ]
    http(f"{url}/v1/models/places:predict", {"instances": ["Ada"]})
    samples = [s for family in text_string_to_metric_families(http(f"{url}/metrics")[1]) for s in family.samples]
    assert any(s.name == "seqarena_requests_total" and s.labels["model"] == "places" and s.value for s in samples)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{not json", "not valid JSON"),
        (b'{"instances": [{"values": [NaN]}]}', "not valid JSON"),
        ([1], "must be an object"),
        ({"instance": []}, "Did you mean 'instances'"),
        ({"instances": []}, "from 1 to 1024"),
        ({"instances": [{"values": [1, 2]}, {"values": ["x"]}]}, "instances[1]"),
        ({"instances": [{"values": [1]}], "parameters": {"beam": 2}}, "parameters.beam"),
    ],
)
def test_a_bad_request_gets_422_and_its_cause(url, body, cause):
    status, text = http(f"{url}/v1/models/sales:predict", body)
    assert status == 422
    assert cause in json.loads(text)["error"]


def test_concurrent_requests_each_get_their_own_answer_and_a_bad_one_fails_alone(url):
    instances = [42 if i % 5 == 0 else f"the film was {'great' if i % 2 else 'awful'}" for i in range(40)]

    def ask(instance):
        status, text = http(f"{url}/v1/models/reviews:predict", {"instances": [instance]})
        return status, json.loads(text)

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(ask, instances))
    assert together == [(status, approximately(answer)) for status, answer in map(ask, instances)]
    assert [status for status, _ in together] == [422 if instance == 42 else 200 for instance in instances]


@pytest.mark.slow
def test_ui_opens_mlflow_on_the_workspace(sales, workspace):
    with started("ui", "--workspace", workspace) as ui:

        def answer():
            try:
                return http(f"{ui['url']}/api/2.0/mlflow/registered-models/get?name=sales")
            except OSError:
                return None

        eventually(answer)
        assert json.loads(answer()[1])["registered_model"]["name"] == "sales"
