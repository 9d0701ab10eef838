"""The default races of the tasks whose networks learn slowly, against a simulated clock."""

from dataclasses import replace
from functools import cache

import pytest

from seqarena.components.core import catalog
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import candidate_family
from seqarena.pipelines.search.focus import Focus
from seqarena.pipelines.search.records import Trial
from seqarena.pipelines.search.timed_allocator import TimedAllocator
from seqarena.pipelines.search.trial import TrialData
from tests import written
from tests.components.text.toys import prepare
from tests.components.writing.toys import counting
from tests.pipelines.search.test_allocator import World, allocator, candidates

MULTI30K = Focus("seq2seq", tokens=1e6, alphabet=90, seconds=600, cores=2, gpu=False)


@cache
def field():
    task = prepare(counting(60)).task
    task = type(task)(task.spec.model_copy(update={"rows": 29_000, "source_words": 12}))
    return task, [candidate_family(task, name, {}) for name in catalog.family_names(task)]


def narrowed(focus, pretrained=False):
    task, everyone = field()
    racing, skipped = focus.narrow(task, [*everyone, *candidates("hf:x")[1:] * pretrained])
    networks = {one.name: one.first for one in racing if one.kind == "neural"}
    assert networks.keys() | skipped.keys() == catalog.FAMILIES.keys()
    assert all("--families" in reason for reason in skipped.values())
    return networks


@pytest.mark.parametrize(
    ("changes", "pretrained", "networks"),
    [
        ({}, False, {"lstm"}),
        ({"seconds": 1800}, False, {"transformer"}),
        ({"tokens": 1e5}, False, {"lstm", "transformer"}),
        ({"tokens": 1e4}, False, set(catalog.FAMILIES)),
        ({"gpu": True}, False, {"transformer", "lstm", "gru"}),
        ({"tokens": 2.7e6, "seconds": 1800}, True, {"lstm"}),
        ({"tokens": 2.7e6}, True, {"lstm"}),
        ({"tokens": 1.3e7, "mode": "encode"}, True, {"lstm"}),
    ],
)
def test_the_networks_are_those_that_the_time_can_make_useful(changes, pretrained, networks):
    assert narrowed(replace(MULTI30K, **changes), pretrained).keys() == networks


def test_a_network_that_makes_about_one_pass_is_narrow_and_has_no_dropout():
    usual, brief = (narrowed(replace(MULTI30K, seconds=seconds))["lstm"] for seconds in (600, 150))
    assert (usual["width"], usual["dropout"], brief["width"], brief["dropout"]) == (256, 0.2, 128, 0)


@pytest.mark.parametrize("task", ["translate", "generate", "answer"])
def test_the_size_of_a_race_is_read_from_its_training_text(task):
    parts = written.prepared(task)
    data = TrialData(parts.task, "", parts.train, parts.validation)
    focus = Focus.of(data, Budget(600, 600, 10, 1, 0.2, False), gpu=False)
    assert focus.tokens == pytest.approx(len("".join(parts.task.texts(parts.train))) / 4)


def core_seconds(names, family, slots, focus=None, trains_one=False):
    """The most training that `family` gets in one trial of a 10-minute race that cuts every fit short."""
    world = World(lambda _: 3000, scoring=5)
    timing = {"budget": Budget(600, 600, 10, 1, 0.2, False, clock=lambda: world.now), "training_rows": 29_000}
    search = {"trials": 1} if trains_one else {}
    race = allocator(candidates(*names), slots, (), trains_one, TimedAllocator, timing | {"focus": focus}, **search)
    world.run(race)
    assert world.now <= (600 if focus else 660)  # any race may take a tenth more than its budget
    trials = [trial for trial in race.trials if trial.order.family == family]
    return max(trial.fit_seconds * (slots if trial.order.all_cores else 1) for trial in trials)


@pytest.mark.parametrize("slots", [2, 16])
def test_the_one_network_trains_for_as_long_as_it_would_alone(slots):
    alone = core_seconds(["lstm"], "lstm", slots, trains_one=True)
    assert core_seconds(["lstm"], "lstm", slots, MULTI30K) >= 0.98 * alone
    assert core_seconds(["lstm", "cnn", "gru", "transformer", "dense", "rnn"], "lstm", slots) < 0.55 * alone


def test_a_focused_race_ranks_a_network_that_the_clock_cut_far_short():
    world = World(lambda _: 30_000, scoring=5)
    budget = Budget(600, 600, 10, 1, 0.2, False, clock=lambda: world.now)
    timing = {"budget": budget, "training_rows": 29_000, "focus": replace(MULTI30K, tokens=3e5)}
    world.run(race := allocator(candidates("lstm", "hf:x"), 2, (), False, TimedAllocator, timing))
    assert {trial.order.family for trial in race.finalists() if trial.was_cut_far_short} == {"lstm", "hf:x"}


def test_on_a_small_file_a_pretrained_model_has_nearly_all_the_time():
    alone = core_seconds(["hf:x"], "hf:x", 2, trains_one=True)
    assert core_seconds(["lstm", "hf:x"], "hf:x", 2, replace(MULTI30K, tokens=3e5)) >= 0.8 * alone


class SlowPretrained(World):
    def outcome(self, order):
        if order.family == "hf:x":
            return Trial(order=order, status="skipped", reason="too slow", fit_seconds=8, scoring_seconds=0)
        return super().outcome(order)


def race_with_a_reserve(world):
    budget = Budget(600, 600, 10, 1, 0.2, False, clock=lambda: world.now)
    timing = {"budget": budget, "training_rows": 29_000, "focus": replace(MULTI30K, tokens=2.7e6)}
    return world.run(allocator(candidates("lstm", "hf:x"), 2, (), False, TimedAllocator, timing))


def test_the_network_in_reserve_takes_no_time_from_a_pretrained_model_that_runs():
    race = race_with_a_reserve(World(lambda _: 3000, scoring=5))
    assert {trial.order.family for trial in race.trials} == {"naive", "hf:x"}
    assert "too short to train a network from scratch" in race.skipped()[0].reason


def test_the_network_in_reserve_gets_the_time_of_a_pretrained_model_that_proves_too_slow():
    race = race_with_a_reserve(world := SlowPretrained(lambda _: 3000, scoring=5))
    (network,) = (trial for trial in race.trials if trial.order.family == "lstm")
    assert network.order.all_cores
    assert network.fit_seconds > 500
    assert world.now <= 600
