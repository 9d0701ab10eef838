"""Which races try frozen and contrastive embeddings, on which encoder, and when."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from seqarena.components.core.folds import Folds
from seqarena.components.hub import choice, snapshots
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.pretrained import ready_families
from seqarena.pipelines.search.timed_allocator import TimedAllocator
from seqarena.pipelines.search.trial import TrialData
from seqarena.runtime.storage import Storage
from tests.components.text.toys import prepare, reviews
from tests.pipelines.search.test_allocator import SCRATCH, World, allocator, candidates

MINILM, MPNET = (f"hf:sentence-transformers/all-{name}" for name in ("MiniLM-L6-v2", "mpnet-base-v2"))


@pytest.fixture
def ready(tmp_path, monkeypatch):
    """Gives each pretrained family's first trials, and the skipped families, for 150 texts on a slow machine."""
    monkeypatch.setattr(choice, "cpu_flops", lambda **_: 1e10)
    monkeypatch.setattr(snapshots, "download", lambda *_, **__: None)
    prepared = prepare(reviews(400), test_size=0)
    train, validation = prepared.train[:120], prepared.validation[:30]
    data = TrialData(prepared.task, "accuracy", train, validation, folds=Folds.of(train, validation))

    def first_trials(seconds, named=None, command="run", **search):
        experiment = SimpleNamespace(search=Search(budget=f"{seconds}s", **search), families=named)
        project = SimpleNamespace(
            experiment=experiment, invocation=SimpleNamespace(command=command), extend_deadline=float
        )
        budget = Budget(seconds, seconds, 0, 0, 0, False, clock=float, refits_before_test=True)
        field, skipped, _ = ready_families(
            named or {}, data, project, Storage(str(tmp_path)), budget, gpu_memory=0, echo=print
        )
        ways = {
            one.name: ["contrastive" if probe["contrastive"] else "frozen" for probe in one.probes]
            + ["default"] * (not one.only_probes)
            for one in field
        }
        return ways, {absent.family: absent.reason for absent in skipped}

    return first_trials


def test_each_use_gets_the_strongest_encoder_that_it_has_time_for(ready):
    assert ready(200)[0] == {MPNET: ["frozen"], MINILM: ["frozen", "contrastive"]}
    assert ready(13)[0] == {MINILM: ["frozen"]}
    assert ready(20_000)[0][MPNET] == ["frozen", "contrastive"]
    ways, skipped = ready(2)
    assert (ways, list(skipped)) == ({}, [MINILM])


@pytest.mark.parametrize(
    ("stated", "options", "ways"),
    [
        ({}, {}, ["frozen", "contrastive", "default"]),
        ({}, {"trials": 2}, ["frozen", "default"]),
        ({}, {"command": "train"}, ["default"]),
        ({"frozen": False}, {}, ["default"]),
        ({"lora": 8}, {}, ["default"]),
        ({"batch_size": [8, 16]}, {}, ["default"]),
    ],
)
def test_a_named_encoder_is_probed_unless_the_user_has_said_how_to_use_it(ready, stated, options, ways):
    assert ready(600, {MINILM: stated}, **options)[0] == {MINILM: ways}


def race(*, probe, is_small=False, alone=False):
    """A race of 600 s in which a probe takes 25 s, and no other trial has time to finish."""
    world, (*others, encoder) = World(lambda order: 25 if order.probe else 2000), candidates(*SCRATCH, "hf:x")
    encoder = replace(encoder, probes=({**encoder.first, "rate": 1.0},) * probe, only_probes=alone)
    budget = Budget(600, 600, 10, 1, 0.2, False, clock=lambda: world.now, refits_before_test=is_small)
    timing = {"budget": budget, "training_rows": 5000}
    return world.run(allocator([*others, encoder], 2, kind=TimedAllocator, timing=timing)).trials


def test_a_probe_runs_before_any_other_network_and_is_never_varied():
    _naive, probe, *later = race(probe=True, is_small=True, alone=True)
    assert (probe.order.probe, probe.order.all_cores) == (True, True)
    assert later
    assert all(trial.order.family != "hf:x" for trial in later)


def test_the_probes_that_train_nothing_come_first_and_a_late_one_is_not_started():
    def order(seconds):
        world, (naive, encoder) = World(lambda _: 25), candidates("hf:x")
        frozen, tuned = {**encoder.first, "frozen": True}, {**encoder.first, "contrastive": True}
        field = [naive, replace(encoder, probes=(frozen, tuned), only_probes=True)]
        field.append(replace(encoder, name="lstm", probes=(frozen,), only_probes=True))
        budget = Budget(seconds, seconds, 10, 0, 0, False, clock=lambda: world.now, refits_before_test=True)
        race = world.run(allocator(field, 2, kind=TimedAllocator, timing={"budget": budget, "training_rows": 500}))
        return [trial.order.label for trial in race.trials[1:]], race.untried_probes()

    assert order(600) == (["hf:x #1", "lstm #1", "hf:x #2"], [])
    assert order(12) == (["hf:x #1"], ["hf:x was not tried with 'contrastive: true': the budget had no room for it."])


def test_on_a_large_file_fine_tuning_keeps_its_share_beside_a_probe():
    probe, fine_tuning = (trial for trial in race(probe=True) if trial.order.family == "hf:x")
    assert probe.order.seconds <= 0.05 * 600
    assert fine_tuning.seconds > 0.8 * 600
