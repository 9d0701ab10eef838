"""Several Ray nodes on loopback, with logical GPUs. Ray reads its settings on import, so each test has its process."""

import functools
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.end_to_end.product import eventually


def in_own_process(test):
    """Run `test(cluster, folder)` on a `ray.cluster_utils.Cluster` whose head has no CPUs."""

    def wrapper():
        with tempfile.TemporaryDirectory(dir="/tmp") as home:  # short, for the paths of Ray's sockets
            (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")  # or Ray would ask metadata addresses
            own = {"HOME": home, "TMPDIR": home, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": "lo"}
            own |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_worker_niceness": "0"}
            call = f"import {test.__module__} as tests; tests.{test.__name__}.run()"
            options = {"env": os.environ | own, "cwd": Path(__file__).parents[3], "capture_output": True, "text": True}
            done = subprocess.run([sys.executable, "-c", call], timeout=900, **options)
        assert done.returncode == 0, done.stdout + done.stderr

    wrapper.run = functools.partial(_run, test)
    return wrapper


def free(kind):
    import ray

    return ray.available_resources().get(kind, 0)


def hold(**bundle):
    """As another job would."""
    from ray.util import placement_group

    before = {kind: free(kind) for kind in bundle}
    group = placement_group([bundle])
    assert group.wait(60)
    eventually(lambda: all(free(kind) < amount for kind, amount in before.items()))
    return group


def _run(test):
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster(head_node_args={"num_cpus": 0, "include_dashboard": False}, initialize_head=True, connect=True)
    try:
        test(cluster, Path.home())
    finally:
        ray.shutdown()
        cluster.shutdown()
