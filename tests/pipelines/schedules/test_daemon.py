import json
import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta

from seqarena.pipelines.schedules.daemon import Daemon
from tests.end_to_end.product import SEQARENA, eventually, marked_environment, survivors
from tests.pipelines.schedules.conftest import NEW_YEAR, fire, outcomes, result

DAY = timedelta(days=1)
OVERDUE = {"cron": "0 0 29 2 *", "since": NEW_YEAR.replace(year=2000)}
"""For a daemon on the real clock: due at once, and not again at midnight."""


@contextmanager
def real_daemon(store, environment=None):
    command = [*SEQARENA, "schedule", "daemon", "--json", "--workspace", store.workspace.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd="/", env=environment) as process:
        try:
            assert json.loads(process.stdout.readline())["workspace"] == str(store.workspace.root)
            yield process
        finally:
            process.terminate()


@contextmanager
def being_read(pipe):
    """Waits until a run reads the pipe. It goes on waiting until the block ends, and then finds the file empty."""
    opened = []

    def has_reader():
        with suppress(OSError):
            opened.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        return opened

    eventually(has_reader)
    with os.fdopen(opened[0], "wb"):
        yield


def test_a_daemon_notices_added_and_removed_schedules_and_two_fire_once(store, add, scripted):
    scripted(result(1))
    daemons = [Daemon(store, lambda: False, print) for _ in range(2)]

    def tick(day):
        for daemon in daemons:
            daemon.tick(NEW_YEAR + day * DAY)
        for daemon in daemons:
            daemon.join()

    tick(1)
    add()
    tick(5)
    store.remove("sales")
    tick(9)
    assert [(one.outcome, one.due) for one in store.history("sales")] == [("trained", NEW_YEAR + DAY)]


def test_a_long_run_holds_up_only_its_own_schedule(store, add, stuck):
    add("stuck")
    stop = threading.Event()
    daemon = Daemon(store, stop.is_set, print)
    try:
        daemon.tick(NEW_YEAR + DAY)
        with being_read(stuck):
            add("other")
            daemon.tick(NEW_YEAR + 2 * DAY)
            eventually(lambda: outcomes(store, "other") == ["failed"])
            eventually(lambda: outcomes(store, "stuck") == ["running", "skipped"])
            stop.set()
            daemon.join()
    finally:
        stop.set()
    assert outcomes(store, "stuck") == ["interrupted", "skipped"]


def test_a_damaged_schedule_is_reported_once_and_stops_no_other(store, add, scripted):
    scripted(result(1))
    add("broken"), add()
    (store.workspace.root / "schedules" / "broken" / "schedule.json").write_text("{")
    said = []
    daemon = Daemon(store, lambda: False, said.append)
    for _ in range(2):
        daemon.tick(NEW_YEAR + DAY)
    daemon.join()
    assert outcomes(store) == ["trained"]
    assert sum("broken cannot fire" in line for line in said) == 1


def test_sigterm_ends_the_daemon_and_its_run_without_an_alert(store, add, stuck, tmp_path):
    add("stuck", on_failure="touch alerted", **OVERDUE)
    environment = marked_environment()
    with real_daemon(store, environment) as daemon, being_read(stuck):
        assert store.has_daemon
        daemon.terminate()
        assert daemon.wait(60) == 0
        assert not survivors(environment)
    assert outcomes(store, "stuck") == ["interrupted"]
    assert not store.has_daemon
    assert not (tmp_path / "alerted").exists()


def test_a_run_that_outlives_its_killed_daemon_still_keeps_others_out(store, add, stuck):
    add("stuck", **OVERDUE)
    with real_daemon(store) as daemon, being_read(stuck):
        daemon.kill()
        daemon.wait()
        assert fire(store, "stuck").outcome == "skipped"
        assert outcomes(store, "stuck") == ["running", "skipped"]
    eventually(lambda: outcomes(store, "stuck") == ["interrupted", "skipped"])
