"""A head, a CPU node and two nodes with two logical GPUs each, of which another job holds one on each node.

The user has only HTTP and S3 in common with them.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import yaml
from mlflow import MlflowClient

from tests import toys
from tests.cluster import servers
from tests.cluster.machines import Machine, bare_python, build_network
from tests.end_to_end.product import SEQARENA, eventually, seqarena

_HEAD = "10.77.0.10"
_OTHER_JOB = (
    "import ray, signal; ray.init(); "
    "held = ray.util.placement_group([{'GPU': 1}] * 2, 'STRICT_SPREAD', name='other'); signal.pause()"
)


class Cluster:
    def __init__(self, root, python, stack):
        self.root, self.python, self.stack, self.machines = root, python, stack, []
        s3 = stack.enter_context(servers.s3(root))
        tracking_uri = stack.enter_context(servers.mlflow(root, s3))
        self.s3, self.mlflow, self.url = servers.client(s3), MlflowClient(tracking_uri), f"http://{_HEAD}:8265"
        self.on_nodes = os.environ | s3 | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self.environment = self.on_nodes | {"MLFLOW_TRACKING_URI": tracking_uri, "SEQARENA_JOBS_URL": self.url}
        self.environment["SEQARENA_STORAGE"] = f"s3://{servers.BUCKET}/seqarena"
        self.on_nodes["DATA_PASSWORD"] = secrets.token_hex(16)  # which the user's environment lacks
        self._headers = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
        (root / "user").mkdir()
        toys.sales().to_csv(root / "user" / "sales.csv", index=False)
        toys.reviews().to_csv(root / "user" / "reviews.csv", index=False)
        self.head = self._start("--head", "--num-cpus=0", f"--dashboard-host={_HEAD}")
        self.workers = [self.add_node(cpus=2, gpus=gpus) for gpus in (0, 2, 2)]
        self.gpu_nodes = self.workers[1:]
        job = {"entrypoint": f'python -c "{_OTHER_JOB}"'}
        requests.post(f"{self.url}/api/jobs/", json=job, headers=self._headers, timeout=60).raise_for_status()
        eventually(lambda: any(group["state"] == "CREATED" for group in self.state("placement_groups")))

    def add_node(self, cpus, gpus):
        return self._start(f"--address={_HEAD}:6379", f"--num-cpus={cpus}", f"--num-gpus={gpus}")

    def stop_jobs(self):
        for job in self.state("jobs"):
            if job["status"] == "RUNNING" and (name := job["submission_id"] or "").startswith("seqarena-"):
                requests.post(f"{self.url}/api/jobs/{name}/stop", headers=self._headers, timeout=60)

    def groups(self, *states):
        """seqarena's placement groups that are in one of the `states`."""
        return [one for one in self.state("placement_groups") if one["name"] != "other" and one["state"] in states]

    def after_the_search(self, result):
        """The resources and the node's address of each Ray task that scored or refitted for the job."""
        (job,) = (job["job_id"] for job in self.state("jobs") if job["submission_id"] == result["job"])
        tasks = self.state("tasks", name="_run_on_copies", job_id=job)
        return [(task["required_resources"], self.nodes()[task["node_id"]]) for task in tasks]

    def state(self, what, **filters):
        """What Ray's state API lists."""
        query = {"detail": 1, "limit": 1000, "filter_keys": list(filters), "filter_values": list(filters.values())}
        query["filter_predicates"] = ["="] * len(filters)
        answer = requests.get(f"{self.url}/api/v0/{what}", query, headers=self._headers, timeout=60)
        return answer.json()["data"]["result"]["result"] if answer.ok else []

    def nodes(self):
        return {node["node_id"]: node["node_ip"] for node in self.state("nodes") if node["state"] == "ALIVE"}

    def stored(self, prefix):
        """The objects under a prefix of the storage, each with a mark that changes if it is written again."""
        found = self.s3.list_objects_v2(Bucket=servers.BUCKET, Prefix=f"seqarena/{prefix}").get("Contents", [])
        return {file["Key"]: (file["ETag"], file["LastModified"]) for file in found}

    def run(self, *arguments, **changes):
        environment = {name: value for name, value in (self.environment | changes).items() if value}
        return seqarena(*arguments, cwd=self.root / "user", env=environment)

    def document(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def experiment(self, name, families, trials, data="reviews.csv", **resources):
        document = {"data": data, "families": families, "search": {"trials": trials}, "resources": resources}
        (self.root / "user" / f"{name}.yaml").write_text(yaml.safe_dump(document))
        return f"{name}.yaml"

    def submit(self, experiment):
        """The process that follows the job."""
        options = {"cwd": self.root / "user", "env": self.environment, "text": True}
        command = [*SEQARENA, "submit", experiment, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)

    def trials(self, result):
        """The tags of each trial's MLflow run, by its label."""
        parent = self.mlflow.get_run(result["mlflow"]["run_id"]).info
        runs = self.mlflow.search_runs([parent.experiment_id], f"tags.mlflow.parentRunId = '{parent.run_id}'")
        assert len({run.info.run_name for run in runs}) == len(runs)
        return {run.info.run_name: run.data.tags for run in runs}

    def _start(self, *arguments):
        """One at a time, since Ray gives a node a fixed 30 s to come up."""
        self.machines.append(node := Machine(self.root, self.python, 10 + len(self.machines), arguments, self.on_nodes))
        self.stack.callback(node.pull_the_plug)
        log = node.folder / "start.log"
        eventually(lambda: node.process.poll() is not None or "Ray runtime started" in log.read_text(), seconds=300)
        assert node.process.poll() is None, log.read_text()
        return node


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.geteuid():
        pytest.skip("needs a network of its own; make test-cluster gives it one")
    servers.program("ip")
    build_network()
    root = Path(tempfile.mkdtemp(prefix="sq", dir="/tmp"))  # short, for the paths of Ray's sockets
    with ExitStack() as stack:
        if not os.environ.get("SEQARENA_KEEP_CLUSTER_LOGS"):
            stack.callback(shutil.rmtree, root, ignore_errors=True)
        yield Cluster(root, bare_python(tmp_path_factory.mktemp("python")), stack)


@pytest.fixture(autouse=True)
def no_job_is_left(cluster):
    """The job of a test that failed would hold the GPUs of the next."""
    yield
    cluster.stop_jobs()
