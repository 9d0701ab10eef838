"""Ray nodes that share nothing but a network: each has its own network, mount and process namespaces."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from tests.end_to_end.product import eventually

HUB = "10.77.0.1"
"""This process's address on the bridge, where the S3 and MLflow servers listen."""
_ISOLATED = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def build_network():
    for command in ("link set lo up", "link add hub type bridge", f"addr add {HUB}/24 dev hub", "link set hub up"):
        ip(command)


def bare_python(folder):
    """An environment with our dependencies and without seqarena, which a job must therefore bring along."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


class Machine:
    """Runs `ray start`. Its own folder is mounted over `root`, which hides those of all the others and the user's."""

    def __init__(self, root, python, number, arguments, environment):
        self.address, self.folder = f"10.77.0.{number}", root / f"node{number}"
        (self.folder / "home").mkdir(parents=True)
        self.launcher_file = self.folder / "home" / "ray_bootstrap_config.yaml"
        self.launcher_file.write_text("{}\n")  # or Ray would ask cloud metadata addresses where it runs
        start = [python, "-m", "ray.scripts.scripts", "start", "--block", f"--node-ip-address={self.address}"]
        start += [f"--object-store-memory={200 * 2**20}", *arguments]
        script = f"""
            read _; ip link set lo up; ip addr add {self.address}/24 dev eth0; ip link set eth0 up
            ip route add default via {HUB}
            mount --bind {self.folder} {root}; cd {root}/home
            {shlex.join(map(str, start))}
        """
        own = {"HOME": f"{root}/home", "TMPDIR": str(root), "PATH": f"{python.parent}:{os.environ['PATH']}"}
        own |= {"GLOO_SOCKET_IFNAME": "eth0", "PYTHONPATH": "", "RAY_worker_niceness": "0", "PYTHONUNBUFFERED": "1"}
        with (self.folder / "start.log").open("w") as log:
            self.process = subprocess.Popen(
                [*_ISOLATED, "sh", "-ec", script], env=environment | own, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
        eventually(lambda: _network_of(self.process.pid) != _network_of("self"))
        ip(f"link add node{number} type veth peer name eth0 netns {self.process.pid}")
        ip(f"link set node{number} master hub up")
        self.process.stdin.write(b"\n")
        self.process.stdin.close()

    def processes(self, word):
        """Those of its processes that have `word` in their command line."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        return [process for process in family if word in " ".join(_command_line(process))]

    def pull_the_plug(self):
        """Its first process takes the whole namespace with it."""
        self.process.kill()
        self.process.wait()


def _network_of(process):
    return Path(f"/proc/{process}/ns/net").readlink()


def _command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []
