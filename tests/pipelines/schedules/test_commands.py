import json
import shutil
from pathlib import Path

import pytest

from tests import toys
from tests.pipelines.schedules.conftest import result

STORED = Path(__file__).parents[2] / "stored" / "schedules-v1"


@pytest.fixture
def experiment(tmp_path):
    toys.sales().to_csv(tmp_path / "sales.csv", index=False)
    (tmp_path / "sales.yaml").write_text("data: {path: sales.csv, horizon: 2}\nfamilies: [naive]")
    return tmp_path / "sales.yaml"


@pytest.fixture
def schedule(command):
    return lambda *arguments: json.loads(command("schedule", *arguments, "--json"))


def test_a_schedule_is_added_listed_fired_replaced_and_removed(command, schedule, experiment, store, scripted):
    assert schedule("list") == {"schedules": [], "daemon": False}
    printed = command("schedule", "add", "sales.yaml", "--cron", "30 2 * * MON", "--timezone", "Asia/Tokyo", "--seed=3")
    assert "At 02:30 on Monday (Asia/Tokyo)" in printed
    assert "seqarena schedule daemon" in printed

    calls = scripted(result(1, "champion"))
    firing = schedule("trigger", "sales")
    assert (firing["outcome"], firing["version"], firing["due"]) == ("trained", 1, None)
    assert [(name, experiment.search.seed) for name, experiment, *_ in calls] == [("run", 3)]
    assert store.get("sales").flags == ("--seed=3",)  # the zone is the timetable's, and not the data's
    assert "trained sales/1" in command("schedule", "history")

    assert "--replace" in command("schedule", "add", "sales.yaml", "--cron", "@daily", status=2)
    schedule("add", "sales.yaml", "--cron", "@daily", "--replace")
    (listed,) = schedule("list")["schedules"]
    assert (listed["cron"], listed["flags"], listed["last"]) == ("@daily", [], firing)

    schedule("remove", "sales")
    assert schedule("list")["schedules"] == []
    assert schedule("history", "sales") == {"firings": [firing]}


def test_a_firing_from_another_folder_reads_the_experiment_file_as_it_is_now(
    command, schedule, experiment, store, monkeypatch
):
    schedule("add", "sales.yaml", "--cron", "@daily")
    experiment.write_text("data: {path: sales.csv, horizont: 2}")
    monkeypatch.chdir("/")
    printed = command("schedule", "trigger", "sales", "--workspace", store.workspace.root, status=1)
    assert "sales #1: failed. Unknown key 'data.horizont'" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sale.csv"], "Did you mean 'sales.csv'"),
        (["sales.yaml", "--set", "search.budgett=1m"], "Unknown key"),
        (["sales.yaml", "--target", "sale"], "sale"),
        (["sales.yaml", "--families", "lstn"], "Did you mean 'lstm'"),
        (["sample:airline", "--families", "lstn"], "Did you mean 'lstm'"),
        (["sales.yaml", "--metric", "accuracy"], "cannot pick a winner"),
        (["sales.yaml", "--families", "naive", "--scheduler", "asha"], "needs a family that trains in epochs"),
        (["sales.yaml", "--timeout", "soon"], "--timeout"),
        (["sales.yaml", "--webhook", "chat.example/SECRET"], "--webhook takes"),
        (["sales.yaml", "--jobs-url", "http://me:SECRET@head:8265"], "'http://me:${PASSWORD}@head:8265'"),
        (["sales.yaml", "--jobs-url", "http://head:port"], "--jobs-url takes"),
        (["sales.yaml", "--jobs-url", "http://head:8265", "--address", "auto"], "not both"),
        (["sales.yaml", "--on-failure", "https://chat.example/SECRET"], "as --webhook"),
    ],
)
def test_a_schedule_that_could_not_run_is_refused_when_added(command, experiment, store, arguments, words):
    refusal = command("schedule", "add", *arguments, "--cron", "@daily", status=2)
    assert words in refusal
    assert "SECRET" not in refusal
    assert not store.workspace.root.exists()


@pytest.mark.parametrize("action", ["trigger", "remove", "history", "export"])
def test_an_unknown_name_gets_the_nearest_one(command, add, action):
    add()
    assert "Did you mean 'sales'?" in command("schedule", action, "sale", status=2)


def test_a_schedule_and_history_that_a_release_stored_still_open_and_fire(schedule, store, scripted):
    shutil.copytree(STORED / "schedules", store.workspace.root / "schedules")
    (listed,) = schedule("list")["schedules"]
    assert (listed["flags"], listed["next"]) == (["--trials=1"], "2026-03-30T00:30:00+00:00")
    firings = schedule("history", "sales")["firings"]
    assert [(one["outcome"], one["version"]) for one in firings] == [("trained", 1), ("failed", None), ("trained", 2)]
    assert firings[1]["alerts"] == [{"hook": "command", "error": "The failure command exited with 1."}]
    scripted(result(3, "champion"))
    assert schedule("trigger", "sales")["number"] == 4


def test_a_newer_format_is_refused_and_can_still_be_removed(command, add, store):
    add()
    (store.workspace.root / "schedules" / "sales" / "schedule.json").write_text('{"format_version": 2}')
    assert "Upgrade seqarena" in command("schedule", "trigger", "sales", status=2)
    command("schedule", "remove", "sales")
    assert store.names() == []
