import json
import re

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from seqarena.serving.replicas.coordinator import Coordinator
from tests import toys
from tests.end_to_end.product import CHECKOUT
from tests.serving.harness import FIRST, SECOND, STORED, point, serving

pytestmark = pytest.mark.anyio


async def test_any_replica_speaks_for_all_and_the_counts_of_one_that_left_remain(arena):
    async with serving("reviews", workspace=arena, coordinator=(coordinator := Coordinator())) as one:
        async with serving("reviews", workspace=arena, coordinator=coordinator) as other:
            for server in (one, other, other):
                await server.ask("fine", "dull")
            for server in (one, other):
                assert await server.total("requests_total", model="reviews", version=FIRST, status=200) == 3
                assert await server.total("request_seconds_bucket", le="+Inf") == 3
                assert await server.total("instances_total") == 6
                assert len((await server.status())["replicas"]) == await server.total("replicas") == 2
        assert (await one.total("request_seconds_count"), await one.total("replicas")) == (3, 1)


async def test_without_the_coordinator_requests_are_answered_and_no_false_figures_are_given():
    class Gone:
        def __getattr__(self, _):
            raise ConnectionError

    async with serving(STORED / "classify-tfidf", coordinator=Gone()) as server:
        assert (await server.ask("fine")).status_code == 200
        assert (await server.status())["ready"]
        assert (await server.client.get("/metrics")).status_code == 503


async def test_drift_shows_in_the_status_the_metrics_and_one_warning(arena):
    async with serving("reviews", workspace=arena) as server:
        await server.ask(*toys.reviews(seed=1)["text"])
        assert not any(signal["drifted"] for signal in (await server.until(lambda status: status["drift"]))["drift"])
        assert await server.take_notices() == []
        for _ in range(2):
            await server.ask(*["zyzzyva"] * 500)
            await server.until(lambda status: any(signal["drifted"] for signal in status["drift"]))
            await server.endpoint.run_periodic_tasks()
        assert await server.total("drifted", signal="text_length", version=FIRST) == 1
        assert await server.total("drift_score", signal="unknown_words") > 1
        (warning,) = await server.take_notices()
        assert warning.startswith("Warning: the requests to reviews version 1 drift")


async def test_the_dashboard_queries_only_metrics_and_labels_that_are_exported(arena):
    point(arena, challenger=SECOND)
    async with serving("reviews", workspace=arena, shadow=True) as server:
        await server.until_challenger("active")
        await server.ask(*toys.reviews()["text"])
        await server.until(lambda status: status["drift"] and server.endpoint.rollout._latencies)
        families = list(text_string_to_metric_families((await server.client.get("/metrics")).text))
    endings = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_count", "_sum"]}
    exported = {family.name + ending for family in families for ending in endings[family.type]}
    labels = {label for family in families for sample in family.samples for label in sample.labels}

    dashboard = json.loads((CHECKOUT / "infra" / "grafana" / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(queries) > 10
    for query in queries:
        assert set() < set(re.findall(r"seqarena_\w+", query)) <= exported
        grouped = [label for group in re.findall(r"by \(([^)]*)\)", query) for label in group.split(", ")]
        assert {*grouped, *re.findall(r'(\w+)(?:=~|!=|=)"', query)} <= labels


@pytest.mark.parametrize(
    "names",
    [
        ["forecast-seasonal_naive", "classify-tfidf", "tag-lookup", "generate-ngram", "answer-cnn", "translate-gru"],
        pytest.param(sorted(folder.name for folder in STORED.iterdir()), marks=pytest.mark.slow),
    ],
)
async def test_real_requests_and_replies_fit_the_openapi_document(names):
    async with serving(*(STORED / name for name in names), runtime="pytorch") as server:
        document = (await server.client.get("/openapi.json")).json()

        def fits(value, described):
            schema = {**described["content"]["application/json"]["schema"], "components": document["components"]}
            return jsonschema.Draft202012Validator(schema).is_valid(value)

        for name in names:
            own, general = (document["paths"][f"/v1/models/{key}:predict"]["post"] for key in (name, "{name}"))
            stored = {"instances": json.loads((STORED / name / "expected.json").read_text())["instances"]}
            for body in (stored, own["requestBody"]["content"]["application/json"]["example"]):
                reply = (await server.ask(*body["instances"], name=name)).json()
                assert all(fits(body, one["requestBody"]) for one in (own, general))
                assert all(fits(reply, one["responses"]["200"]) for one in (own, general))
            assert not fits({"instances": [7]}, own["requestBody"])
            assert not fits({**reply, "predictions": [{"other": 1}]}, own["responses"]["200"])
            assert fits({**stored, "parameters": {"top_p": 0.5}}, own["requestBody"]) == name.startswith("generate")
            assert (f"/v1/models/{name}:stream" in document["paths"]) == name.startswith("generate")
