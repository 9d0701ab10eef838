from datetime import timedelta

from seqarena.pipelines.schedules.daemon import Daemon
from seqarena.runtime.store import open_store
from tests import toys
from tests.pipelines.registry.conftest import Model
from tests.pipelines.registry.test_series import PLAIN, months
from tests.pipelines.schedules.conftest import NEW_YEAR, result


def tick(store, day):
    (daemon := Daemon(store, lambda: False, print)).tick(NEW_YEAR + timedelta(days=day))
    daemon.join()


def test_a_schedule_updates_daily_and_runs_monthly_and_when_there_is_no_champion(store, add, scripted, tmp_path):
    model = Model(store.workspace, open_store(store.workspace), None)
    add(model.name, cron="@monthly", update_cron="@daily", experiment="sales.csv", flags=(f"--name={model.name}",))
    scripted(result(1, "champion"), result(3))
    tick(store, 1)
    model.add(months(96), "naive", **PLAIN)
    for day, count in [(2, 96), (3, 97), (4, 97), (33, 98)]:  # the run of the 1st of February was missed
        months(count).to_csv(tmp_path / "sales.csv", index=False)
        tick(store, day)
    assert [(one.action, one.outcome, one.version) for one in store.history(model.name)] == [
        ("run", "trained", 1),
        ("update", "unchanged", None),
        ("update", "trained", 2),
        ("update", "unchanged", 2),
        ("run", "trained", 3),
    ]


def test_updates_are_refused_where_they_cannot_be_made(command):
    toys.sales().to_csv("sales.csv", index=False)
    toys.reviews().to_csv("reviews.csv", index=False)
    add = ["schedule", "add", "--cron=@monthly", "--update-cron=@daily"]
    assert "Only a forecaster" in command(*add, "reviews.csv", status=2)
    assert "--jobs-url" in command(*add, "sales.csv", "--jobs-url=http://127.0.0.1:1", status=2)
    assert "Updates: At 00:00" in command(*add, "sales.csv")
    assert "updates @daily" in command("schedule", "list")
    assert "cannot be exported" in command("schedule", "export", "sales", status=2)
    command("schedule", "add", "sales.csv", "--cron=@monthly", "--replace")
    assert "no --update-cron" in command("schedule", "trigger", "sales", "--update", status=2)
