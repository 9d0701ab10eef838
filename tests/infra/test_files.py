"""The Dockerfile, the VM launcher's file, and what must hold of every file."""

import json
import re
import shlex
import tomllib
from importlib.metadata import distribution, version

import jsonschema
import pytest

from seqarena.cli.parser import build_parser
from tests.end_to_end.product import CHECKOUT
from tests.infra.files import INFRA, YAML_FILES, documents, mappings, values

DOCKERFILE = (INFRA / "Dockerfile").read_text()
SECRET = re.compile(r"PASSWORD|SECRET_|TOKEN$|API_KEY|KEY_ID")


def test_the_vm_file_fits_rays_own_schema():
    schema = json.loads(distribution("ray").locate_file("ray/autoscaler/ray-schema.json").read_text())
    (cluster,) = documents(INFRA / "ray-aws.yaml")
    jsonschema.validate(cluster, schema)
    assert cluster["auth_mode"] == "token"
    assert cluster["max_workers"] == sum(values("max_workers", cluster["available_node_types"]))


def test_each_vm_has_a_security_group_so_that_ray_opens_no_ssh_to_the_internet():
    assert all(node["SecurityGroupIds"] for node in values("node_config", documents(INFRA / "ray-aws.yaml")))


def test_the_image_has_the_compilers_that_torch_compile_calls():
    assert {"gcc", "g++"} <= set(re.search(r"apt-get install (.*)", DOCKERFILE)[1].split())


def test_composes_gpu_worker_is_not_limited_to_a_few_cpus():
    assert "--num-cpus" not in documents(INFRA / "compose.yaml")[0]["services"]["ray-gpu-worker"]["command"]


def test_the_build_context_holds_all_that_the_wheel_and_the_dockerfile_need():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    copied = {word for line in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.M) for word in line.split()}
    needed = {*project["tool"]["hatch"]["build"]["only-include"], project["project"]["readme"], "LICENSE", *copied}
    assert set(re.findall(r"^!(.*)", (CHECKOUT / ".dockerignore").read_text(), re.M)) == needed
    assert re.search(r"--extra (\w+)", DOCKERFILE)[1] in project["project"]["optional-dependencies"]


def test_every_image_of_ours_has_the_projects_version():
    texts = [path.read_text() for path in [*YAML_FILES, INFRA / "Dockerfile", CHECKOUT / "docs" / "infra.md"]]
    assert set(re.findall(r"seqarena:(\d[\d.]*\d)", "\n".join(texts))) == {version("seqarena")}


def test_our_parser_takes_every_seqarena_command():
    everything = documents(*YAML_FILES)
    commands = values("command", everything) + values("entrypoint", everything)
    words = [shlex.split(command) if isinstance(command, str) else command for command in commands]
    parsed = [build_parser().parse_args(arguments) for program, *arguments in words if program == "seqarena"]
    assert {arguments.command for arguments in parsed} == {"run", "schedule"}


@pytest.mark.parametrize("path", [*YAML_FILES, INFRA / "Dockerfile"], ids=lambda path: path.name)
def test_a_file_holds_no_secret_and_names_no_registry(path):
    text = path.read_text()
    assert not re.search(r"://[^/\s]*:[^/\s]*@|AKIA|PRIVATE KEY|kind: Secret", text)
    assert not [name for name in re.findall(r"(\w+)=", text) if SECRET.search(name)]
    assert not re.search(r"(image: |IMAGE=|FROM )[^/\s]*[.:][^/\s]*/|index-url", text)
    for mapping in mappings(documents(path) if path in YAML_FILES else []):
        assert not (SECRET.search(str(mapping.get("name"))) and "value" in mapping)
        assert all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for key, value in mapping.items() if SECRET.search(key))
