import os
from contextlib import chdir, suppress
from datetime import UTC, datetime

import pytest

from seqarena.cli.commands import schedule as commands
from seqarena.components.base.errors import GateError, InputError, StageError
from seqarena.pipelines.schedules import firing, scheduled_run
from seqarena.pipelines.schedules.records import Schedule
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.workspace import Workspace
from tests.cli.conftest import command  # noqa: F401 (a fixture)

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    """That of the workspace which `command` uses."""
    return Store(Workspace.at(tmp_path / "arena"))


@pytest.fixture
def add(store, tmp_path):
    """Stores a schedule that has been due since New Year. Its experiment file is missing, so a real run fails fast."""

    def add(name="sales", **settings):
        usual = {"cron": "@daily", "experiment": f"{name}.yaml", "directory": str(tmp_path), "since": NEW_YEAR}
        store.add(schedule := Schedule(name=name, **{**usual, **settings}))
        return schedule

    return add


@pytest.fixture
def stuck(tmp_path):
    """An experiment file that a real run waits on for ever, at no cost: a pipe."""
    os.mkfifo(tmp_path / "stuck.yaml")
    yield tmp_path / "stuck.yaml"
    os.close(os.open(tmp_path / "stuck.yaml", os.O_RDWR))  # lets a run that a failed test left behind end


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Performs firings in this process, and scripts their runs, which really take a minute; test_whole.py has those.

    Each reply is what the next run, call to the cluster or gate returns or raises. The list returned gets the calls.
    """
    replies, calls = [], []

    def scripted_call(name):
        def call(*arguments, **_):
            calls.append((name, *arguments))
            if isinstance(reply := replies.pop(0), BaseException):
                raise reply
            return reply

        return call

    def perform(store, request, *_):
        schedule = request.schedule
        if schedule.jobs_url:
            methods = {name: staticmethod(scripted_call(name)) for name in ("running", "submit", "follow", "stop")}
            monkeypatch.setattr("seqarena.pipelines.jobs.client.Jobs", lambda url: type("Jobs", (), methods))
        if schedule.promote:
            monkeypatch.setattr("seqarena.pipelines.schedules.promotion.promote", scripted_call("promote"))
        store.log(request.firing).touch()
        try:
            with chdir(tmp_path), suppress(KeyboardInterrupt):
                experiment = commands._experiment(schedule.experiment, schedule.flags)
                firing.perform(store, request, experiment, print, lambda result: None)
                return 0
        except (InputError, StageError, GateError) as error:
            store.log(request.firing).write_text(f"seqarena: error: {error}\n")
            return 2
        return None

    monkeypatch.setattr(firing, "run_experiment", scripted_call("run"))
    monkeypatch.setattr(scheduled_run, "_perform", perform)

    def scripted(*more):
        if not (file := tmp_path / "sales.yaml").exists():
            file.write_text("data: sales.csv")
        replies[:] = more
        return calls

    return scripted


def result(version, alias="challenger", search="ran", refit="ran", register="ran"):
    """The reply of a run that ended well."""
    stages, winner = {"search": search, "refit": refit, "register": register}, {"version": version, "alias": alias}
    return {"name": "sales", "sentence": "ets beats naive.", "stages": stages, "winner": winner}


def unchanged(version, alias="challenger"):
    return result(version, alias, search="skipped", refit="skipped", register="skipped")


def fire(store, name="sales"):
    return scheduled_run.fire(store, store.get(name), None, lambda: False)


def outcomes(store, name="sales"):
    return [one.outcome for one in store.history(name)]
