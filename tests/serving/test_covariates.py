from types import SimpleNamespace

from fastapi.testclient import TestClient

from seqarena.serving.routes import build_app
from tests.components.tasks.forecast.test_covariates import GIVEN, prepared, shop
from tests.components.tasks.forecast.toys import fitted


def test_covariates_are_taken_over_http_and_a_past_one_from_the_future_gets_422():
    bundle = fitted(prepared(shop()), "naive").bundle

    async def predict(instances, parameters):
        return bundle.predict(instances, parameters)

    client = TestClient(build_app({"shop": SimpleNamespace(version=1, bundle=bundle, predict=predict)}, None))
    good, bad = (
        client.post("/v1/models/shop:predict", json={"instances": [{"values": [1, 2, 3], "covariates": covariates}]})
        for covariates in (GIVEN, {**GIVEN, "load": [1, 2, 3, 4, 5]})
    )
    assert good.json()["predictions"][0]["forecast"] == [3, 3]
    assert bad.status_code == 422
    assert "instances[0]: The past covariate 'load' has 5 entries" in bad.json()["error"]
