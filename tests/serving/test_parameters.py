import json

import pytest

from seqarena.components.core.bundle import Bundle
from seqarena.serving.models.batching import answer_together
from tests.serving.harness import STORED, serving
from tests.written import saved

pytestmark = pytest.mark.anyio

SAMPLING = {"do_sample": True, "seed": 3, "max_new_tokens": 30}
GENERATOR = STORED / "generate-ngram"


async def test_each_model_takes_the_parameters_of_its_own_task():
    async with serving(GENERATOR, saved("translate", "copy")) as server:
        sampled = await server.ask("the", parameters=SAMPLING)
        assert sampled.json()["predictions"] == Bundle.load(GENERATOR).predict(["the"], SAMPLING)
        assert (await server.ask("the", name="translate_copy", parameters=None)).json()["predictions"] == [
            {"text": "the"}
        ]
        for name, parameters in [("translate_copy", SAMPLING), (None, {"top_p": 2}), (None, [1])]:
            refusal = await server.ask("the", name=name, parameters=parameters)
            assert (refusal.status_code, "'parameters" in refusal.json()["error"]) == (422, True)


def test_requests_with_unlike_parameters_share_a_batch():
    bundle, asked = Bundle.load(GENERATOR), [SAMPLING, None, {"max_new_tokens": 2}]
    together = answer_together(bundle, [bundle.parse(["the"], parameters) for parameters in asked])
    assert [one.predictions for one in together] == [bundle.predict(["the"], parameters) for parameters in asked]
    assert len({one.json for one in together}) == 3


async def test_the_limit_on_new_tokens_refuses_more_and_caps_the_default():
    async with serving(GENERATOR, max_new_tokens=5) as server:
        for verb in ("predict", "stream"):
            refusal = await server.ask("the", verb=verb, parameters={"max_new_tokens": 6})
            assert (refusal.status_code, "limit is 5" in refusal.json()["error"]) == (422, True)
        capped = (await server.ask("the")).json()["predictions"]
    assert capped == Bundle.load(GENERATOR).predict(["the"], {"max_new_tokens": 5})


async def test_the_limit_on_new_tokens_never_raises_a_models_own():
    bundle = Bundle.load(folder := saved("translate", "transformer"))
    usual = bundle.predict(["the dog"])
    assert usual != bundle.predict(["the dog"], {"max_new_tokens": 1000})
    for limit, expected in [(1000, usual), (2, bundle.predict(["the dog"], {"max_new_tokens": 2}))]:
        async with serving(folder, max_new_tokens=limit) as server:
            assert (await server.ask("the dog")).json()["predictions"] == expected


async def test_a_stream_gives_the_text_of_predict_in_pieces():
    async with serving(GENERATOR) as server:
        whole = (await server.ask("the", parameters=SAMPLING)).json()
        stream = await server.ask("the", verb="stream", parameters=SAMPLING)
        assert await server.total("requests_total", status=200) == 2
    assert stream.headers["Content-Type"] == "text/event-stream"
    events = [[line.partition(": ")[2] for line in event.splitlines()] for event in stream.text.strip().split("\n\n")]
    *pieces, end = [(kind, json.loads(data)) for kind, data in events]
    assert end == ("end", whole)
    assert len(pieces) > 1
    assert "".join(data["text"] for kind, data in pieces if kind == "text") == whole["predictions"][0]["text"]


async def test_a_stream_that_cannot_be_had_is_refused_before_it_begins():
    async with serving(GENERATOR, STORED / "classify-tfidf") as server:
        for instances, name, cause in [
            (["a", "b"], None, "one instance, not 2"),
            ([7], None, "instances[0]"),
            (["a"], "classify-tfidf", "Only the task generate or respond"),
        ]:
            refusal = await server.ask(*instances, name=name, verb="stream")
            assert (refusal.status_code, cause in refusal.json()["error"]) == (422, True)
