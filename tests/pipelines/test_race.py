"""The planners, against a simulated clock and made-up trials."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from seqarena.components.base.settings import Range, Settings
from seqarena.components.training.context import History, Point
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.ledger import Ledger
from seqarena.pipelines.search.race import PooledRace, Race
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_FILE, Trial, TrialSpec
from seqarena.pipelines.search.timed_race import SoloRace, TimedRace

ERRORS = {"naive": 9, "lstm": 1, "cnn": 2, "transformer": 3, "dense": 4, "gru": 5, "rnn": 6, "hf:x": 0.5}
SCRATCH = ["dense", "cnn", "rnn", "gru", "lstm", "transformer"]


class Knobs(Settings):
    rate: float = 0.5
    epochs: float = 10


def candidates(*names):
    def one(name):
        kind = {"naive": "naive", "hf:x": "pretrained"}.get(name, "neural")
        return CandidateFamily(
            name, kind, Knobs, Knobs().model_dump(), {} if name == "naive" else {"rate": Range(low=0.0, high=1.0)}
        )

    return [one(name) for name in ("naive", *names)]


class World:
    """Runs a race in which a full trial takes `cost` seconds, or as much of that as it is allowed."""

    def __init__(self, cost, scoring=0.0):
        self.cost, self.scoring, self.now = cost, scoring, 0.0

    def timed(self, names, budget, refits=False, plan=TimedRace, **search):
        allowance = Budget(budget, budget, 10, 1, 0.2, refits, clock=lambda: self.now)
        return plan(candidates(*names), [], Search(**search), 2, allowance, rows=5000, can_pool_cores=True)

    def run(self, race):
        ends = {}
        while True:
            while order := race.propose():
                race.start(order)
                trial = self.outcome(order)
                ends[order.key] = (self.now + (trial.fit_seconds if trial.lacked_time else trial.seconds), trial)
            if not ends:
                return race
            self.now, trial = ends.pop(min(ends, key=lambda key: ends[key][0]))
            race.finish(trial)

    def outcome(self, order):
        if not order.is_neural:
            return Trial(order=order, status="scored", error=ERRORS[order.family])
        cost = self.cost(order)
        seconds = min(cost, order.seconds - self.scoring * order.scoring_passes if order.seconds else cost)
        if seconds <= 0:
            return Trial(order=order, status="skipped", reason="too slow", fit_seconds=1, scoring_seconds=self.scoring)
        error = ERRORS[order.family] + (order.settings["rate"] - 0.3) ** 2 + 0.5 * (1 - seconds / cost)
        point = Point(step=1, epoch=10 * seconds / cost, progress=1, seconds=seconds, train_loss=1, error=error)
        ended = "completed" if seconds == cost else "deadline"
        history = History(curve=[point], best=point, ended=ended, epoch_seconds=cost / 10)
        return Trial(
            order=order,
            status="scored",
            error=error,
            history=history,
            fit_seconds=seconds,
            scoring_seconds=self.scoring,
        )


def configurations(race):
    return {trial.order.key: (trial.order.settings, trial.order.bar) for trial in race.trials}


@pytest.mark.parametrize("slots", [1, 2, 8])
def test_with_trials_alone_the_seed_decides_and_timing_does_not(slots):
    def race(timing, seed=0):
        pace = random.Random(timing)
        return World(lambda _: pace.uniform(1, 9)).run(
            Race(candidates("cnn", "lstm"), [], Search(trials=8, seed=seed), slots)
        )

    assert Counter(trial.order.family for trial in race(0).trials) == {"naive": 1, "cnn": 8, "lstm": 8}
    assert configurations(race(1)) == configurations(race(2))
    assert configurations(race(1)) != configurations(race(1, seed=1))


def test_a_larger_trial_count_extends_a_search_as_if_it_had_never_stopped():
    def race(trials, finished=()):
        return World(lambda _: 1).run(Race(candidates("cnn", "lstm"), finished, Search(trials=trials), 2))

    assert configurations(race(7, race(3).trials)) == configurations(race(7))
    assert configurations(race(3, race(7).trials)) == configurations(race(3))


def test_train_without_a_budget_gives_its_network_every_core_once_the_baseline_is_done():
    race = PooledRace(candidates("cnn"), [], Search(trials=1, seeds=2), 2)
    race.start(naive := race.propose())
    assert race.propose() is None
    world = World(lambda _: 1)
    race.finish(world.outcome(naive))
    orders = [trial.order for trial in world.run(race).trials]
    assert [(order.family, order.all_cores) for order in orders] == [("naive", False), ("cnn", True), ("cnn", True)]


def test_a_small_space_is_not_tried_twice():
    small = CandidateFamily("cnn", "neural", Knobs, Knobs().model_dump(), {"rate": [0.5, 0.1, 0.9]})
    race = World(lambda _: 1).run(Race([small], [], Search(trials=10), 1))
    assert sorted(trial.order.settings["rate"] for trial in race.trials) == [0.1, 0.5, 0.9]


@pytest.mark.parametrize("cost", [1, 10, 60, 1000])
@pytest.mark.parametrize("refits", [False, True])
def test_a_timed_race_leaves_time_for_the_closing_stages_and_the_refit(cost, refits):
    world = World(lambda _: cost)
    race = world.run(world.timed(SCRATCH, 300, refits))
    assert world.now + 10 + refits * race.leaders()[0].fit_seconds <= 300 * 1.02
    assert race.leaders()[0].order.family == "lstm"


def test_every_family_gets_its_default_and_the_leader_gets_most_of_the_rest():
    world = World(lambda _: 10)
    race = world.run(world.timed(SCRATCH, 300))
    counts = Counter(trial.order.family for trial in race.trials)
    assert race.skipped() == []
    assert counts["lstm"] > counts["cnn"] > counts["rnn"] == 1


def test_a_race_ends_early_when_the_leaders_stop_improving():
    world = World(lambda _: 0.1)
    world.run(world.timed(SCRATCH, 300))
    assert world.now < 100


def test_slow_data_gives_few_families_a_useful_trial_and_lists_the_others():
    world = World(lambda _: 600)
    race = world.run(world.timed(SCRATCH, 300))
    assert {absent.family for absent in race.skipped()} >= {"rnn", "gru"}
    assert all("budget" in absent.reason for absent in race.skipped())


@pytest.mark.parametrize("scoring", [15, 20])
def test_defaults_whose_first_slice_could_not_hold_their_scoring_get_a_longer_one(scoring):
    world = World(lambda _: 1000, scoring)
    race = world.run(world.timed(SCRATCH, 110))
    assert [trial.order.family for trial in race.leaders()] == ["lstm", "cnn", "naive"]
    assert race.best("lstm").order.settings == Knobs().model_dump()
    assert world.now + 10 <= 110


def test_a_family_whose_scoring_fits_no_slice_is_tried_once():
    world = World(lambda _: 1000, scoring=200)
    race = world.run(world.timed(SCRATCH, 110))
    assert [trial.order.family for trial in race.leaders()] == ["naive"]
    assert all(trial.order.number == 0 for trial in race.trials)


def test_a_pretrained_model_gets_most_of_the_time_and_every_core():
    world = World(lambda order: 5000 if order.kind == "pretrained" else 15)
    race = world.run(world.timed([*SCRATCH, "hf:x"], 600))
    assert race.best("hf:x").order.all_cores
    assert race.best("hf:x").fit_seconds > 0.6 * 600
    assert race.skipped() == []


def test_a_tiny_budget_runs_the_baselines_alone():
    world = World(lambda _: 10)
    assert [trial.order.family for trial in world.run(world.timed(SCRATCH, 5)).trials] == ["naive"]


def test_the_family_that_train_asks_for_runs_even_on_a_tiny_budget():
    world = World(lambda _: 10)
    race = world.run(world.timed(["lstm"], 5, plan=SoloRace, trials=1))
    assert race.best("lstm").history.ended == "completed"


def test_time_is_kept_for_the_finalists_other_seeds():
    world = World(lambda _: 10)
    race = world.run(world.timed(SCRATCH, 300, seeds=3))
    repeats = sorted((trial.order.family, trial.order.seed) for trial in race.trials if trial.order.repeat)
    assert repeats == [("cnn", 1), ("cnn", 2), ("lstm", 1), ("lstm", 2)]
    assert world.now < 300


def test_the_ledger_returns_finished_trials_and_keeps_only_bundles_that_could_win(tmp_path):
    field, ledger = candidates("lstm"), Ledger(tmp_path, "problem")
    ledger.open(field, Search(trials=6))
    race = World(lambda _: 1).run(Race(field, [], Search(trials=6), 1))
    for trial in race.trials:
        (tmp_path / "draft" / TRIAL_BUNDLE).mkdir(parents=True)
        (tmp_path / "draft" / TRIAL_FILE).write_text(trial.model_dump_json())
        ledger.add(trial, tmp_path / "draft")

    assert Ledger(tmp_path, "problem").open(field, Search(trials=6)) == race.trials
    assert len(Ledger(tmp_path, "problem").open(field, Search(trials=1, budget="1h"))) == 1  # naive alone
    assert Ledger(tmp_path, "another").open(field, Search(trials=6)) == []
    errors = [trial.error for trial in race.finished("lstm")]
    records = [error < min(errors[:number], default=99) for number, error in enumerate(errors)]
    assert [ledger.bundle(trial).exists() for trial in race.finished("lstm")] == records


def fitted_in(family, kind, seconds, **more):
    order = TrialSpec(family=family, kind=kind, number=0, settings={}, seed=0, per_series=family == "ets")
    return Trial(order=order, status="scored", error=1, fit_seconds=seconds, **more)


def test_an_ensembles_members_are_refitted_side_by_side_unless_each_is_a_train_job():
    members = [fitted_in("gbm", "baseline", 30), *(fitted_in(name, "neural", 20) for name in ("cnn", "gru"))]
    members += [fitted_in("ets", "baseline", 99), fitted_in("chronos", "zero_shot", 99)]  # nothing to refit
    budget = Budget(300, 300, 10, 0, 0, True, clock=lambda: 0, cores=2, has_ensemble=True)
    assert budget.left(members) == 300 - 10 - (35 + 5)
    assert replace(budget, has_ensemble=False).left(members) == 300 - 10 - 30
    assert replace(budget, train_job_seconds=15).refit_seconds(members) == 30 + 20 + 15 + 20


def test_the_test_of_a_per_series_model_is_planned_over_every_core():
    budget = Budget(300, 300, 0, 8, 0.2, False, clock=lambda: 0, cores=4)
    assert budget.left([fitted_in("ets", "baseline", 0, scoring_seconds=10)]) == 300 - 20 - 8
    assert budget.left([fitted_in("cnn", "neural", 0, scoring_seconds=10)]) == 300 - 80
