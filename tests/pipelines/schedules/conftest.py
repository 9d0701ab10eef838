import json
import os
import sys
from datetime import UTC, datetime

import pytest

from seqarena.cli.parser import build_parser
from seqarena.pipelines.schedules import commands, scheduled_run
from seqarena.pipelines.schedules.records import Schedule
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.workspace import Workspace
from tests.cli.conftest import command  # noqa: F401 (a fixture)

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)

_ACTOR = """
import json, pathlib, signal, sys
script = pathlib.Path(sys.argv[1])
(status, document, words), *rest = json.loads(script.read_text())
script.write_text(json.dumps(rest))
with script.with_suffix(".calls").open("a") as calls:
    print(json.dumps(sys.argv[2:]), file=calls)
if status == "hang":
    signal.pause()
print(json.dumps(document))
print(words, file=sys.stderr)
sys.exit(status)
"""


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
    """Puts a script in place of the seqarena command, whose real runs take a minute each; test_whole.py has those.

    Each reply is a status or "hang", a document and a message. What is returned lists the calls so far, parsed.
    """
    script, parse = tmp_path / "script.json", build_parser().parse_args
    monkeypatch.setattr(commands, "SEQARENA", [sys.executable, "-S", "-c", _ACTOR, str(script)])

    def scripted(*replies):
        script.write_text(json.dumps(replies))
        (calls := script.with_suffix(".calls")).touch()
        return lambda: [parse(json.loads(line)) for line in calls.read_text().splitlines()]

    return scripted


def result(version, alias="challenger", search="ran", refit="ran", register="ran"):
    """The reply of a run that ended well."""
    stages, winner = {"search": search, "refit": refit, "register": register}, {"version": version, "alias": alias}
    return 0, {"name": "sales", "sentence": "ets beats naive.", "stages": stages, "winner": winner}, ""


def unchanged(version, alias="challenger"):
    return result(version, alias, search="skipped", refit="skipped", register="skipped")


def fire(store, name="sales"):
    return scheduled_run.fire(store, store.get(name), None, lambda: False)


def outcomes(store, name="sales"):
    return [one.outcome for one in store.history(name)]
