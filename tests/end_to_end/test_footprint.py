"""Runs that start their own Ray: what they touch, and what they leave."""

import json
import re
import shutil
import signal
import subprocess

import pytest

from tests import toys
from tests.end_to_end.product import SEQARENA, eventually, marked_environment, survivors

RUN = [*SEQARENA, "run", "sales.csv", "--horizon=2", "--set=families={dense: {width: 16, epochs: 2}}", "--json"]


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footprint")
    toys.sales().to_csv(folder / "sales.csv", index=False)
    (folder / "home").mkdir()
    return folder


def stopped(here, number, after):
    """Start a long search, and send it alone the signal once it has printed `after`."""
    environment = marked_environment(HOME=str(here / "home"))
    with subprocess.Popen([*RUN, "--trials=500"], cwd=here, env=environment, stderr=subprocess.PIPE, text=True) as run:
        assert any(after in line for line in run.stderr)
        assert any("raylet" in command for command in survivors(environment))
        run.send_signal(number)
        return run.stderr.read(), run.wait(), environment


@pytest.fixture(scope="module")
def interrupted(here):
    return stopped(here, signal.SIGINT, after="dense #2")


def test_ctrl_c_leaves_no_process_and_no_traceback(interrupted):
    said, status, environment = interrupted
    assert survivors(environment) == []
    assert status == 1
    assert "Interrupted" in said
    assert "Traceback" not in said


def test_kill_9_leaves_no_process(here, interrupted):
    *_, environment = stopped(here, signal.SIGKILL, after="going on from")
    eventually(lambda: not survivors(environment), seconds=30)


def test_a_traced_run_resumes_stays_on_loopback_and_leaves_nothing(here, interrupted):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", "/dev/null", "true"]).returncode:
        pytest.skip("needs strace, and the right to use it")
    environment = marked_environment(HOME=str(here / "home"))
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind,sendto", "-s", "0", "-o", "trace.txt"]
    wanted = len(list(here.glob("arena/experiments/sales/trials/*/*/*/trial.json")))  # two more than dense has had
    done = subprocess.run(
        [*trace, *RUN, f"--trials={wanted}"], cwd=here, env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert survivors(environment) == []
    assert "dense #1 " not in done.stderr
    assert f"dense #{wanted} " in done.stderr
    assert {row["family"]: row["trials"] for row in json.loads(done.stdout)["leaderboard"]}["dense"] == wanted
    assert not re.search(r"\(pid=|INFO|WARNING|Traceback", done.stderr)

    calls = [line for line in (here / "trace.txt").read_text().splitlines() if "AF_INET" in line]
    addresses = {re.search(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', line)[1] for line in calls if " bind(" not in line}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert list((here / "home").glob(".ray*")) == []
    assert {path.name for path in here.iterdir()} == {"arena", "home", "sales.csv", "trace.txt"}
