import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from seqarena import InputError
from seqarena.pipelines.schedules import scheduled_run
from seqarena.pipelines.schedules import store as store_module
from seqarena.runtime.store import open_store
from tests.pipelines.schedules.conftest import fire, outcomes, result, unchanged

CLUSTER = "http://head:8265"
SUBMITTED = (None, "seqarena-1")
"""No job is running, and a new one is taken."""
PASSED = SimpleNamespace(refused=False, score=1.0, reason="It is not worse.")
REFUSED = SimpleNamespace(refused=True, score=1.2, reason="sales/2 is worse than the champion.")
NOT_COMPARED = SimpleNamespace(refused=True, score=None, reason="sales/3 cannot be loaded.")


def test_the_history_tells_new_versions_from_unchanged_data(store, add, scripted):
    add()
    refitted, in_a_new_workspace = result(2, search="skipped"), result(2, search="skipped")
    scripted(result(1, "champion"), unchanged(1, "champion"), refitted, in_a_new_workspace)
    told = [(one.outcome, one.version) for one in (fire(store) for _ in range(4))]
    assert told == [("trained", 1), ("unchanged", 1), ("trained", 2), ("unchanged", 2)]
    assert all(one.started <= one.ended and store.log(one).exists() for one in store.history("sales"))


def test_a_schedule_with_a_jobs_url_submits_and_follows_the_job(store, add, scripted):
    add(jobs_url=CLUSTER, flags=["--trials=1"])
    calls = scripted(*SUBMITTED, result(1, search="skipped", refit="skipped"))
    assert fire(store).outcome == "unchanged"
    _, submit, follow = calls
    assert (submit[0], submit[1].name, submit[1].search.trials) == ("submit", "sales", 1)
    assert follow[:2] == ("follow", "seqarena-1")


@pytest.mark.parametrize("stop", [{}, InputError("No Ray Jobs API answers.")])
def test_a_firing_that_is_stopped_stops_its_job_or_says_that_it_could_not(store, add, scripted, stop):
    calls = scripted(*SUBMITTED, KeyboardInterrupt(), stop)
    ended = scheduled_run.fire(store, add(jobs_url=CLUSTER), None, lambda: True)
    assert (ended.outcome, "may still be running" in ended.message) == ("interrupted", stop != {})
    assert calls[-1] == ("stop", "seqarena-1")


def test_a_firing_is_skipped_if_the_cluster_still_runs_the_model_and_fails_if_it_is_refused(store, add, scripted):
    add(jobs_url=CLUSTER)
    scripted("seqarena-1", None, InputError("No."))
    assert [(ended.outcome, ended.message) for ended in (fire(store), fire(store))] == [
        ("skipped", "The job seqarena-1 is still running 'sales'."),
        ("failed", "No."),
    ]


def test_an_evicted_pod_leaves_its_job_running_and_the_next_pod_follows_it(store, add, scripted, command):
    calls = scripted(*SUBMITTED, KeyboardInterrupt(), "seqarena-1", result(1))
    evicted = scheduled_run.fire(store, add(jobs_url=CLUSTER), None, lambda: True, attach=True)
    assert (evicted.outcome, "seqarena-1 goes on" in evicted.message) == ("interrupted", True)
    assert "trained sales/1" in command("schedule", "trigger", "sales", "--attach")
    assert [call[0] for call in calls] == ["running", "submit", "follow", "running", "follow"]
    assert calls[-1][1] == "seqarena-1"


def test_a_pod_that_meets_its_timeout_stops_its_job(store, add, scripted):
    calls = scripted(*SUBMITTED, KeyboardInterrupt(), {})
    ended = scheduled_run.fire(store, add(jobs_url=CLUSTER, timeout_seconds=1e-9), None, lambda: False, attach=True)
    assert (ended.outcome, calls[-1]) == ("failed", ("stop", "seqarena-1"))


def test_each_new_challenger_meets_the_gate_once_and_a_refusal_is_no_failure(store, add, scripted, tmp_path):
    add(promote=True, on_failure="touch alerted")
    calls = scripted(result(1, "champion"), result(2), REFUSED, unchanged(2), result(3), PASSED)
    firings = [fire(store) for _ in range(4)]
    assert [one.outcome for one in firings] == ["trained", "refused", "unchanged", "promoted"]
    assert (firings[1].version, firings[1].message) == (2, "sales/2 is worse than the champion.")
    assert [call[2] for call in calls if call[0] == "promote"] == ["sales/2", "sales/3"]
    assert not (tmp_path / "alerted").exists()


def test_a_gate_that_broke_is_tried_again_by_a_pod_with_no_history_but_not_on_a_version_trained_by_hand(
    store, add, scripted
):
    registry = open_store(store.workspace)
    registry.create_registered_model("sales")

    def register():
        registry.create_model_version("sales", "s3://bucket/model")

    def fire_in_a_new_pod(*replies):
        shutil.rmtree(store.workspace.root / "schedules", ignore_errors=True)
        add(promote=True)
        scripted(*replies)
        return fire(store).outcome

    register(), register()
    assert fire_in_a_new_pod(unchanged(2)) == "unchanged"
    assert fire_in_a_new_pod(result(3), InputError("Cannot use the MLflow store.")) == "failed"
    register()
    assert fire_in_a_new_pod(unchanged(3), NOT_COMPARED) == "failed"
    assert fire_in_a_new_pod(unchanged(3), REFUSED) == "refused"
    assert fire_in_a_new_pod(unchanged(3)) == "unchanged"


def test_a_clusters_version_is_never_promoted_in_the_local_registry(store, add):
    add(promote=True, jobs_url=CLUSTER, experiment="sales.csv")
    firing = fire(store)
    assert (firing.outcome, "MLFLOW_TRACKING_URI" in firing.message) == ("failed", True)


def test_a_run_that_hangs_fails_at_its_timeout(store, add, stuck):
    add("stuck", timeout_seconds=0.1)
    firing = fire(store, "stuck")
    assert (firing.outcome, firing.message) == ("failed", "It was ended at its timeout of 0.1 s.")


def test_a_lost_working_directory_is_named_and_still_alerts(store, add, tmp_path):
    add(directory=str(tmp_path / "gone"), on_failure="true")
    firing = fire(store)
    assert (firing.outcome, str(tmp_path / "gone") in firing.message) == ("failed", True)
    assert [alert.error for alert in firing.alerts] == [None]


@pytest.mark.parametrize(("recorded", "outcome"), [("trained", "trained"), ("running", "interrupted")])
def test_a_firing_that_nobody_saw_end_is_settled_by_what_its_process_recorded(store, add, recorded, outcome):
    add()
    with store.turn("sales", None, datetime.now(UTC)) as (firing, _):
        assert outcomes(store) == ["running"]
        store.record(firing.but(outcome=recorded))
    assert outcomes(store) == [outcome]


def test_old_firings_are_forgotten_but_never_a_running_one(store, add, monkeypatch):
    monkeypatch.setattr(store_module, "KEPT_FIRINGS", 2)
    add()
    with store.turn("sales", None, datetime.now(UTC)):
        assert [fire(store).outcome for _ in range(4)] == ["skipped"] * 4
        assert [one.number for one in store.history("sales")] == [1, 4, 5]


def test_a_damaged_record_does_not_end_the_schedule(store, add, scripted):
    add()
    scripted(result(1), result(2))
    store.log(fire(store)).with_suffix(".json").write_text("")
    with pytest.warns(UserWarning, match="1.json cannot be read"):
        assert fire(store).number == 2
