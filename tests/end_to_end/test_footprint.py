"""Runs that start their own Ray: what they touch, and what they leave."""

import json
import re
import shutil
import signal
import subprocess

import pytest
from ray.tune import ExperimentAnalysis

import seqarena
from tests import toys
from tests.end_to_end.product import SEQARENA, eventually, marked_environment, survivors

RUN = [*SEQARENA, "run", "sales.csv", "--horizon=2", "--set=families={dense: {width: 16, epochs: 2}}", "--json"]
RUN += ["--scheduler=asha"]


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
        said = ""
        while not re.search(after, said):
            line = run.stderr.readline()
            assert line, f"The run ended early:\n{said}"
            said += line
        assert any("raylet" in command for command in survivors(environment))
        run.send_signal(number)
        return run.stderr.read(), run.wait(), environment


@pytest.fixture(scope="module")
def interrupted(here):
    return stopped(here, signal.SIGINT, after=r"dense #2 +mase")


def test_ctrl_c_leaves_no_process_and_no_traceback(interrupted):
    said, status, environment = interrupted
    assert survivors(environment) == []
    assert status == 1
    assert "Interrupted" in said
    assert "Traceback" not in said


def test_kill_9_leaves_no_process(here, interrupted):
    *_, environment = stopped(here, signal.SIGKILL, after="going on from")
    eventually(lambda: not survivors(environment), seconds=30)


def finished_dense_trials(here):
    """Their numbers as printed. Trials end in any order."""
    trials = seqarena.trials("sales", workspace=here / "arena")["trials"]
    return {trial["number"] for trial in trials if trial["family"] == "dense"}


def test_an_unfinished_search_lists_its_trials(here, interrupted):
    assert 2 in finished_dense_trials(here)


def test_a_traced_run_resumes_stays_on_loopback_and_leaves_nothing(here, interrupted):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", "/dev/null", "true"]).returncode:
        pytest.skip("needs strace, and the right to use it")
    environment = marked_environment(HOME=str(here / "home"))
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind,sendto", "-s", "0", "-o", "trace.txt"]
    finished = finished_dense_trials(here)
    wanted = max(finished) + 2
    done = subprocess.run(
        [*trace, *RUN, f"--trials={wanted}"], cwd=here, env=environment, capture_output=True, text=True
    )

    if "strace: ptrace(" in done.stderr:
        pytest.skip("strace lost a process that Ray was ending, and interrupted the run")
    assert done.returncode == 0, done.stderr
    assert survivors(environment) == []
    ran = {int(number) for number in re.findall(r"dense #(\d+) ", done.stderr)}
    assert ran == set(range(1, wanted + 1)) - finished
    assert {row["family"]: row["trials"] for row in json.loads(done.stdout)["leaderboard"]}["dense"] == wanted
    analysis = ExperimentAnalysis(json.loads(done.stdout)["tune"]["path"])
    scored = [t for t in analysis.trials if t.config["family"] == "dense" and "validation_mase" in t.last_result]
    assert sorted(trial.config["trial_number"] for trial in scored) == list(range(wanted))
    assert all(analysis.trial_dataframes[trial.trial_id]["epoch"].min() == 1 for trial in scored)
    assert not re.search(r"\(pid=|INFO|WARNING|Traceback", done.stderr)

    calls = [line for line in (here / "trace.txt").read_text().splitlines() if "AF_INET" in line]
    addresses = {re.search(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', line)[1] for line in calls if " bind(" not in line}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert list((here / "home").glob(".ray*")) == []
    assert {path.name for path in here.iterdir()} == {"arena", "home", "sales.csv", "trace.txt"}
