import json
import re
import shlex

import jsonschema
import pytest
import yaml

from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.schedules.kubernetes import JOBS_URL
from tests.cli.conftest import command  # noqa: F401 (a fixture)
from tests.infra.files import INFRA, MANIFESTS, PINNED, documents, kuberay_schema, manifest, mappings, values

KINDS = ["RayCluster", "RayJob", "RayService"]


def cluster(kind):
    (spec,) = (mapping for mapping in mappings(manifest(kind)) if "headGroupSpec" in mapping)
    return spec


def errors(document, schema):
    return [f"{e.json_path}: {e.message}" for e in jsonschema.Draft4Validator(schema).iter_errors(document)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_manifest_fits_kuberays_schema_and_a_misspelt_key_would_not(kind):
    document, schema = manifest(kind), kuberay_schema(kind)
    assert document["apiVersion"] == "ray.io/v1"
    assert errors(document, schema) == []
    assert errors(json.loads(json.dumps(document).replace("mountPath", "mountpath")), schema)


def test_the_cron_jobs_pod_fits_the_schema_of_a_pod():
    pod = kuberay_schema("RayJob")["properties"]["spec"]["properties"]["submitterPodTemplate"]
    assert errors(manifest("CronJob")["spec"]["jobTemplate"]["spec"]["template"], pod) == []


def test_the_cron_job_is_what_the_commands_in_its_comment_write(command, tmp_path):  # noqa: F811
    path = INFRA / "kubernetes" / "cronjob.yaml"
    (tmp_path / "reviews.yaml").write_text(documents(path)[0]["data"]["experiment.yaml"])
    _, printed = (command(*shlex.split(line)) for line in re.findall(r"^# +seqarena (.*)", path.read_text(), re.M))
    assert list(yaml.safe_load_all(printed)) == documents(path)


def test_the_serve_config_is_what_the_command_in_its_comment_writes(command, tmp_path):  # noqa: F811
    from ray.serve.schema import ServeDeploySchema

    (line,) = re.findall(r"# From: seqarena (.*)", (INFRA / "kubernetes" / "rayservice.yaml").read_text())
    command(*shlex.split(line))
    config = yaml.safe_load(manifest("RayService")["spec"]["serveConfigV2"])
    assert config == yaml.safe_load((tmp_path / "serve.yaml").read_text())
    assert ServeDeploySchema.model_validate(config).http_options.port == 8000  # which KubeRay's Service expects


def test_the_cron_job_submits_to_the_cluster_with_its_token():
    ray = manifest("RayCluster")
    assert f"http://{ray['metadata']['name']}-head-svc:8265" == JOBS_URL
    token = {"name": ray["spec"]["authOptions"]["secretName"], "key": "auth_token"}
    assert token in values("secretKeyRef", manifest("CronJob"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cluster_has_our_ray_a_token_autoscaler_v2_and_a_head_that_runs_no_work(kind):
    spec = cluster(kind)
    assert spec["rayVersion"] == PINNED["ray"]
    assert spec["authOptions"]["mode"] == "token"
    assert (spec["enableInTreeAutoscaling"], spec["autoscalerOptions"]["version"]) == (True, "v2")
    assert spec["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob"])
def test_gpu_workers_scale_from_zero_and_they_alone_use_the_cuda_image(kind):
    groups = cluster(kind)["workerGroupSpecs"]
    (gpu,) = (group for group in groups if values("nvidia.com/gpu", group))
    assert gpu["minReplicas"] == 0 < gpu["maxReplicas"]
    assert [group for group in groups if values("image", group)[0].endswith("-cuda")] == [gpu]


@pytest.mark.parametrize("kind", [*KINDS, "CronJob"])
def test_each_pod_runs_as_the_images_user_and_has_what_it_mounts(kind):
    user = int(re.search(r"^USER (\d+)", (INFRA / "Dockerfile").read_text(), re.M)[1])
    maps = {document["metadata"]["name"] for document in documents(*MANIFESTS) if document["kind"] == "ConfigMap"}
    pods = [mapping for mapping in mappings(manifest(kind)) if "containers" in mapping]
    assert pods
    for pod in pods:
        assert pod["securityContext"].items() >= {"runAsNonRoot": True, "runAsUser": user, "fsGroup": user}.items()
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        mounts = {mount["name"]: mount["mountPath"] for found in values("volumeMounts", pod) for mount in found}
        assert mounts.keys() == {volume["name"] for volume in pod.get("volumes", [])}
        assert not {"ray-head", "ray-worker"} & {*values("name", pod)} or "/dev/shm" in mounts.values()
        assert {found["name"] for found in values("configMap", pod) + values("configMapRef", pod)} <= maps


@pytest.mark.parametrize("kind", [*KINDS, "CronJob"])
def test_each_pod_has_the_service_account_and_no_container_has_privileges(kind):
    account, document = manifest("ServiceAccount"), manifest(kind)
    assert account["imagePullSecrets"]
    pods = [mapping for mapping in mappings(document) if "containers" in mapping]
    assert {pod["serviceAccountName"] for pod in pods} == {account["metadata"]["name"]}
    with_token = [pod["containers"][0]["name"] for pod in pods if pod.get("automountServiceAccountToken", True)]
    assert with_token == ["ray-head"] * (kind != "CronJob")
    containers = [container for pod in pods for container in pod["containers"] + pod.get("initContainers", [])]
    for container in containers + values("autoscalerOptions", document):
        assert container["securityContext"] == {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    assert bool(values("submitterPodTemplate", document)) == (kind == "RayJob")


def test_a_new_image_replaces_the_standing_clusters_pods():
    assert cluster("RayCluster")["upgradeStrategy"] == {"type": "Recreate"}


def test_the_experiments_in_the_manifests_are_valid(tmp_path):
    for text in values("experiment.yaml", documents(*MANIFESTS)):
        (tmp_path / "experiment.yaml").write_text(text)
        assert Experiment.build(str(tmp_path / "experiment.yaml"), {}).data.path.startswith("s3://")
