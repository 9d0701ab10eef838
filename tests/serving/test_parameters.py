import pytest
from fastapi.testclient import TestClient

from seqarena.runtime.models import Located
from seqarena.serving.routes import build_app
from seqarena.serving.served import Served, answer_together
from tests.written import saved

SAMPLING = {"do_sample": True, "seed": 3, "max_new_tokens": 30}


@pytest.fixture(scope="module")
def models():
    return {
        task: Served(Located(task, 1, saved(task, family)))
        for task, family in [("generate", "ngram"), ("translate", "copy")]
    }


def test_each_model_takes_the_parameters_of_its_own_task(models, monkeypatch):
    for model in models.values():  # Serve batches only inside a replica

        async def alone(request, bundle=model.bundle):
            return answer_together(bundle, [request])[0]

        monkeypatch.setattr(model, "_answer", alone)
    with TestClient(build_app(models, None)) as client:

        def post(name, parameters):
            return client.post(f"/v1/models/{name}:predict", json={"instances": ["the"], "parameters": parameters})

        assert post("generate", SAMPLING).json()["predictions"] == models["generate"].bundle.predict(["the"], SAMPLING)
        assert post("translate", None).json()["predictions"] == [{"text": "the"}]
        for name, parameters in [("translate", SAMPLING), ("generate", {"top_p": 2}), ("generate", [1])]:
            refusal = post(name, parameters)
            assert (refusal.status_code, "'parameters" in refusal.json()["error"]) == (422, True)


def test_requests_with_unlike_parameters_share_a_batch(models):
    bundle, asked = models["generate"].bundle, [SAMPLING, None, {"max_new_tokens": 2}]
    together = answer_together(bundle, [bundle.parse(["the"], parameters) for parameters in asked])
    assert together == [bundle.predict(["the"], parameters) for parameters in asked]
    assert len({answer[0]["text"] for answer in together}) == 3


def test_openapi_describes_the_parameters_of_the_tasks_that_are_served(models):
    body = build_app(models, None).openapi()["paths"]["/v1/models/{name}:predict"]["post"]["requestBody"]
    generate, translate, _ = body["content"]["application/json"]["schema"]["properties"]["parameters"]["anyOf"]
    assert "top_p" in generate["properties"]
    assert "beam_size" in translate["properties"]
    assert "$ref" not in str(body)
