import socket

import pytest
from fastapi.testclient import TestClient

from seqarena import InputError
from seqarena.runtime.models import Located
from seqarena.serving import routes
from seqarena.serving.served import Served, answer_together
from seqarena.serving.server import serve_until_stopped
from tests.components.test_bundle import fitted_bundle


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "bundle"
    fitted_bundle().save(folder)
    return Located("reviews", 1, folder)


def test_with_a_key_every_route_but_health_needs_it(model):
    client = TestClient(routes.build_app({"reviews": Served(model)}, "secret"))
    assert client.get("/healthz").status_code == 200
    assert [client.get(route).status_code for route in ("/metrics", "/v1/models", "/v1/models/reviews")] == [401] * 3
    assert client.post("/v1/models/reviews:predict", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/v1/models", headers={"Authorization": "Bearer secret"}).status_code == 200


def test_a_body_past_the_limit_gets_413(model):
    client = TestClient(routes.build_app({"reviews": Served(model)}, None))
    assert client.post("/v1/models/reviews:predict", content=b" " * (routes.MAX_BODY_BYTES + 1)).status_code == 413


def test_a_request_that_fails_inside_a_batch_fails_alone():
    good, bad, other = answer_together(fitted_bundle(), [["superb", "awful"], [None], ["dull"]])
    assert [prediction["label"] for prediction in good + other] == ["good", "bad", "bad"]
    assert isinstance(bad, InputError)


def test_another_host_than_loopback_is_refused_without_a_key(model):
    with pytest.raises(InputError, match="SEQARENA_API_KEY"):
        serve_until_stopped([model], "0.0.0.0", 0, waive_key=False, on_ready=print)


def test_a_port_in_use_is_refused_before_ray_starts(model):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        serve_until_stopped([model], "127.0.0.1", taken.getsockname()[1], waive_key=False, on_ready=print)
