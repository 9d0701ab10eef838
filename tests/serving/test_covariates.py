import jsonschema
import pytest

from tests.components.tasks.forecast.data.test_covariates import GIVEN, prepared, shop
from tests.components.tasks.forecast.toys import fitted
from tests.serving.harness import serving

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def forecaster(tmp_path_factory):
    fitted(prepared(shop()), "naive").bundle.save(folder := tmp_path_factory.mktemp("covariates") / "shop")
    return folder


async def test_covariates_are_taken_over_http_and_a_past_one_from_the_future_gets_422(forecaster):
    async with serving(forecaster) as server:
        good = await server.ask({"values": [1, 2, 3], "covariates": GIVEN})
        bad = await server.ask({"values": [1, 2, 3], "covariates": {**GIVEN, "load": [1, 2, 3, 4, 5]}})
    assert good.json()["predictions"][0]["forecast"] == [3, 3]
    assert bad.status_code == 422
    assert "instances[0]: The past covariate 'load' has 5 entries" in bad.json()["error"]


async def test_a_known_covariate_that_is_blank_for_the_horizon_gets_422_with_the_name_of_the_series(forecaster):
    async with serving(forecaster) as server:
        blank = {**GIVEN, "price": [1, 2, 3, None, None]}
        reply = await server.ask({"id": "north", "values": [1, 2, 3], "covariates": blank})
    assert reply.status_code == 422
    assert reply.json()["error"].startswith("The series 'north': The known covariate 'price' is blank")


async def test_an_answer_warns_of_a_price_in_cents_and_a_new_series_needs_no_values(forecaster):
    async with serving(forecaster) as server:
        cents = await server.ask({"values": [1, 2, 3], "covariates": {**GIVEN, "price": [450] * 5}})
        new = await server.ask({"values": [], "covariates": {"region": GIVEN["region"]}})
    assert "'price' is 450, far outside" in cents.json()["predictions"][0]["warnings"][0]
    assert new.json()["predictions"][0]["time"] == [41, 42]


async def test_the_openapi_document_tells_of_a_model_and_its_covariates_only_with_the_key(forecaster):
    body, key = {"instances": [{"values": [1, 2, 3], "covariates": GIVEN}]}, {"Authorization": "Bearer secret"}
    async with serving(forecaster, key="secret") as server:
        full, general, mistaken = [
            await server.client.get("/openapi.json", headers=headers)
            for headers in (key, {}, {"Authorization": "Bearer wrong"})
        ]
        reply = (await server.client.post("/v1/models/shop:predict", json=body, headers=key)).json()
    for word in ("shop", "forecast", *(f'"{name}"' for name in GIVEN)):
        assert (word in full.text, word in general.text) == (True, False), word
    assert (mistaken.status_code, mistaken.text) == (200, general.text)

    for document in (full.json(), general.json()):
        predict = document["paths"]["/v1/models/{name}:predict"]["post"]
        assert predict["security"] == [{"key": []}]
        for value, described in [(body, predict["requestBody"]), (reply, predict["responses"]["200"])]:
            schema = described["content"]["application/json"]["schema"]
            jsonschema.validate(value, {**schema, "components": document["components"]})
