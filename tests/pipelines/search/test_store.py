"""The records and weights of a Tune experiment, without Tune."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from seqarena.components.core.bundle import Manifest, write_bundle
from seqarena.pipelines.search.records import TRIAL_BUNDLE, Trial, TrialSpec
from seqarena.pipelines.search.store import TrialStore, latest_records
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import write_atomically

KEYS = {"hf:some/model": "settings"}


def opened(folder, problem="problem", keys=KEYS):
    store = TrialStore(Storage(str(folder)), problem)
    return store, store.resume(keys)


def ended(store, number, error, status="scored", latency_ms=1.0):
    """As the worker and the driver leave a trial that saved its training once."""
    spec = TrialSpec(family="hf:some/model", kind="pretrained", number=number, settings={}, seed=0)
    where = {"tune_id": store.new_id(spec), "checkpoint": "checkpoint_000001" if status == "scored" else None}
    trial = Trial(order=spec, status=status, error=error, latency_ms=latency_ms, **where)
    for file in ("checkpoint_000000/training.pt", f"checkpoint_000001/{TRIAL_BUNDLE}/weights"):
        write_atomically(Path(store.tune.location, trial.tune_id, file), str(number))
    store.write(trial)
    store.keep_if_needed(trial)
    store.free_weights(trial.tune_id)
    return trial


def test_only_bundles_that_could_win_under_some_trial_count_or_latency_limit_stay(tmp_path):
    store, _ = opened(tmp_path)
    for number, (error, latency) in enumerate([(3, 1), (4, 1), (2, 1), (5, 0.5), (2, 1)]):
        ended(store, number, error, latency_ms=latency)
    ended(store, 5, 1, "stopped")
    opened(tmp_path)[0].tidy()
    assert sorted(file.read_text() for file in tmp_path.rglob("weights")) == ["0", "2", "3"]
    assert list(tmp_path.rglob("training.pt")) == []


def test_a_later_search_goes_on_from_trials_of_the_same_settings_that_were_not_skipped_or_failed(tmp_path):
    store, _ = opened(tmp_path)
    statuses = ["scored", "stopped", "diverged", "skipped", "failed"]
    trials = [ended(store, number, 1, status) for number, status in enumerate(statuses)]
    assert latest_records(Storage(str(tmp_path))) == trials
    assert opened(tmp_path)[1] == trials[:3]
    assert opened(tmp_path, keys={"hf:some/model": "another"})[1] == opened(tmp_path, "another")[1] == []


def test_a_family_with_a_damaged_bundle_starts_again(tmp_path):
    store, _ = opened(tmp_path)
    trials = [ended(store, number, error) for number, error in enumerate([1, 2])]
    shutil.rmtree(bundle := Path(store.tune.location, trials[0].tune_id, trials[0].checkpoint, TRIAL_BUNDLE))
    manifest = Manifest(task="any", family="any", spec={}, settings={}, calibration={})
    write_bundle(bundle, manifest, lambda model: (model / "weights").write_text("sound"))
    assert opened(tmp_path)[1] == trials
    (bundle / "model" / "weights").write_text("damaged")
    store, resumed = opened(tmp_path)
    store.tidy()
    assert (resumed, latest_records(Storage(str(tmp_path))), bundle.exists()) == ([], [], False)


def test_the_trials_of_the_last_three_problems_are_kept_and_those_of_release_0_4_give_way(tmp_path):
    write_atomically(tmp_path / "old" / "shelf" / "00000-0" / "trial.json", "{}")
    (tmp_path / "recent.json").write_text(json.dumps(["old"]))
    assert latest_records(Storage(str(tmp_path))) == []
    for problem in "abca":
        ended(opened(tmp_path, problem)[0], 0, 1)
    assert sorted(folder.name for folder in tmp_path.glob("*/")) == ["a", "b", "c"]


def test_a_restored_trial_whose_checkpoint_was_rotated_away_goes_on_from_the_next(tmp_path):
    store, _ = opened(tmp_path)
    for number in (3, 4):
        write_atomically(Path(store.tune.location, "trial", f"checkpoint_00000{number}", "training.pt"), "")
    found = [store.surviving(f"bucket/tune/trial/checkpoint_00000{number}") for number in (2, 3, 4)]
    assert found == [f"bucket/tune/trial/checkpoint_00000{number}" for number in (3, 3, 4)]


def test_a_bundle_that_shows_up_late_as_on_nfs_is_waited_for(tmp_path):
    store, _ = opened(tmp_path / "trials")
    trial = ended(store, 0, 1)
    checkpoint = Path(store.tune.location, trial.tune_id, trial.checkpoint)
    threading.Timer(0.1, checkpoint.rename(tmp_path / "hidden").rename, [checkpoint]).start()
    store.fetch(trial, tmp_path / "fetched")
    assert (tmp_path / "fetched" / TRIAL_BUNDLE / "weights").read_text() == "0"


@pytest.mark.parametrize("bar", [[], [[0.35, 1.0]]])
def test_a_trial_stored_with_its_pruning_bar_still_opens(bar):
    order = {"family": "cnn", "kind": "neural", "number": 0, "settings": {}, "seed": 0, "bar": bar}
    assert Trial.model_validate_json(json.dumps({"order": order, "status": "scored"})).order.label == "cnn #1"


def test_two_problems_give_tune_experiments_of_different_names(tmp_path):
    assert opened(tmp_path, "one")[0].tune.name != opened(tmp_path, "other")[0].tune.name
