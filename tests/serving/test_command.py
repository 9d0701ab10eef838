"""What `seqarena serve` does before it starts Ray."""

import socket

import pytest
import yaml
from ray._common.utils import import_attr
from ray.serve.schema import ServeDeploySchema

from seqarena import InputError
from seqarena.runtime.cluster import Node
from seqarena.serving.base.options import Options
from seqarena.serving.deploy.preflight import allocate_cpus
from seqarena.serving.http.proxy import ModelIdMiddleware
from tests.cli.conftest import command  # noqa: F401 (a fixture)
from tests.serving.harness import DAMAGED, STORED

CLASSIFIER = STORED / "classify-tfidf"


@pytest.fixture
def serve(command):  # noqa: F811
    return lambda *arguments, status=2: command("serve", *arguments, status=status)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "0.0.0.0"], "Set SEQARENA_API_KEY"),
        (["--haproxy"], "every interface"),
        (["--canary", "10"], "a share such as 10%"),
        (["--canary", "nan"], "a share such as 10%"),
        (["--canary", "10%", "--shadow"], "choose one"),
        (["--canary", "10%"], "are pinned"),
        (["--max-latency", "5ms"], "need --canary or --shadow"),
        (["--shadow", "--max-latency", "soon"], "for --max-latency: give a duration"),
        (["--replicas", "0"], "a range such as 1-4"),
        (["--replicas", "3-2"], "fewer than the least"),
        (["--gpus-per-replica", "0.5", "--runtime", "int8"], "is for CPUs"),
        (["--max-queue", "many"], "'max_queue'"),
        (["--all"], "either name the models"),
        (["--max-models", "5"], "--max-models needs --all"),
        (["--request-timeout", "0"], "for --request-timeout: give a duration"),
        ([CLASSIFIER], "called 'classify-tfidf'"),
    ],
)
def test_bad_flags_are_refused_with_their_cause(serve, flags, cause):
    assert cause in serve(CLASSIFIER, *flags)


def test_no_model_at_all_is_refused(serve):
    assert "either name the models" in serve()
    assert "nothing has been run" in serve("--all", "--workspace", "empty")


def test_an_exported_config_for_all_models_routes_by_model_and_builds(serve, tmp_path):
    serve("--all", "--max-models=50", "--replicas=2", "--request-timeout=2m", "--export-config=serve.yaml", status=0)
    config = ServeDeploySchema.model_validate(yaml.safe_load((tmp_path / "serve.yaml").read_text()))
    (application,) = config.applications
    assert application.args == {"all": True, "max_models": 50, "request_timeout_s": 120, "min_replicas": 2}
    callback = config.controller_options.runtime_env["env_vars"]["RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"]
    assert ModelIdMiddleware in [middleware.cls for middleware in import_attr(callback)()]
    assert import_attr(application.import_path)(application.args)._bound_deployment.num_replicas == 2


def test_haproxy_from_the_environment_needs_a_key_too(serve, monkeypatch):
    monkeypatch.setenv("RAY_SERVE_ENABLE_HA_PROXY", "1")
    assert "every interface" in serve("absent")


@pytest.mark.parametrize(("flags", "no_auth"), [([], False), (["--no-auth"], True)])
def test_an_exported_config_needs_a_key_even_on_loopback(serve, tmp_path, flags, no_auth):
    serve("sales", "--host=127.0.0.1", "--export-config=serve.yaml", *flags, status=0)
    (application,) = yaml.safe_load((tmp_path / "serve.yaml").read_text())["applications"]
    assert application["args"].get("no_auth", False) == no_auth


@pytest.mark.parametrize("flags", [[], ["--address=auto"], ["--export-config=serve.yaml"]])
def test_a_port_out_of_range_is_refused(serve, flags):
    assert "from 1 to 65535" in serve(CLASSIFIER, "--port=70000", *flags)


def test_a_port_in_use_is_refused(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in serve(CLASSIFIER, "--port", taken.getsockname()[1])


def test_a_model_that_is_absent_or_damaged_is_refused(serve, arena):
    assert "nothing has been run" in serve("reviews", "--workspace", "empty")
    assert "Did you mean 'reviews'" in serve("review", "--workspace", arena.root)
    assert "is damaged" in serve(f"reviews/{DAMAGED}", "--workspace", arena.root)


@pytest.mark.parametrize(("replicas", "cpus", "each"), [(1, 8, 8), (3, 8, 2), (3, 2, 0.666), (4, 2, 0.5)])
def test_the_cores_of_the_machine_are_shared_out(replicas, cpus, each):
    assert allocate_cpus(Options(models=["m"], max_replicas=replicas), Node(cpus, 0)).cpus_per_replica == each


@pytest.mark.parametrize(
    "asked", [{"min_replicas": 3, "cpus_per_replica": 1}, {"min_replicas": 3, "gpus_per_replica": 0.6}]
)
def test_replicas_that_cannot_fit_are_refused_with_the_arithmetic(asked):
    with pytest.raises(InputError, match=r"3 replicas with .* each do not fit the 2 "):
        allocate_cpus(Options(models=["m"], **asked), Node(2, 2))


def test_the_exported_config_is_valid_builds_and_holds_no_key(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("SEQARENA_API_KEY", "secret")
    flags = ["--replicas", "2-5", "--gpus-per-replica", "0.5", "--canary", "10%", "--haproxy"]
    serve("sales", "reviews@challenger", *flags, "--export-config", "serve.yaml", status=0)
    text = (tmp_path / "serve.yaml").read_text()
    config = ServeDeploySchema.model_validate(yaml.safe_load(text))
    (application,) = config.applications
    assert config.http_options.host == "0.0.0.0"
    assert application.runtime_env["env_vars"]["RAY_SERVE_ENABLE_HA_PROXY"] == "1"
    assert application.args == {
        "models": ["sales", "reviews@challenger"],
        "canary": 0.1,
        "min_replicas": 2,
        "max_replicas": 5,
        "gpus_per_replica": 0.5,
    }
    assert "secret" not in text

    deployment = import_attr(application.import_path)(application.args)._bound_deployment
    assert deployment.ray_actor_options["num_gpus"] == 0.5
    assert deployment._deployment_config.autoscaling_config.max_replicas == 5
