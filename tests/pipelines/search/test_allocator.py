"""The allocator and the searchers, against a simulated clock and made-up trials."""

import math
import random
import statistics
from collections import Counter
from dataclasses import replace

import pytest

from seqarena.components.base.settings import Range, Settings
from seqarena.components.training.context import History, Point
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.allocator import Allocator
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.family_trials import FamilyTrials
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.pipelines.search.timed_allocator import TimedAllocator
from seqarena.pipelines.search.tuning.searchers import searcher_for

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


class Cores:
    """The `Capacity` of one machine."""

    def __init__(self, cores):
        self.cores = cores

    def slots(self, resources):
        return self.cores

    def has_room(self, resources, running):
        return len(running) < self.cores

    def pooled(self, resources):
        return replace(resources, cpus=self.cores)


def allocator(field, slots, finished=(), trains_one=False, kind=Allocator, timing=None, **search):
    search = Search(**search)
    families = {each.name: FamilyTrials(each, TrialResources(), searcher_for(each, search), search) for each in field}
    return kind(families, finished, search, Cores(slots), trains_one, **timing or {})


class World:
    """Runs a race in which a full trial takes `cost` seconds, or as much of that as it is allowed."""

    def __init__(self, cost, scoring=0.0):
        self.cost, self.scoring, self.now = cost, scoring, 0.0

    def timed(self, names, budget, refits=False, slots=2, has_ensemble=False, **search):
        allowance = Budget(budget, budget, 10, 1, 0.2, refits, clock=lambda: self.now, has_ensemble=has_ensemble)
        timing = {"budget": allowance, "training_rows": 5000}
        return allocator(candidates(*names), slots, kind=TimedAllocator, timing=timing, **search)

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
    return {trial.order.key: trial.order.settings for trial in race.trials}


@pytest.mark.parametrize("slots", [1, 2, 4])
def test_with_trials_alone_the_seed_decides_and_timing_does_not(slots):
    def race(timing, seed=0):
        pace = random.Random(timing)
        return World(lambda _: pace.uniform(1, 9)).run(
            allocator(candidates("cnn", "lstm"), slots, trials=12, seed=seed)
        )

    assert Counter(trial.order.family for trial in race(0).trials) == {"naive": 1, "cnn": 12, "lstm": 12}
    assert configurations(race(1)) == configurations(race(2))
    assert configurations(race(1)) != configurations(race(1, seed=1))


def test_a_larger_trial_count_extends_a_search_as_if_it_had_never_stopped():
    def race(trials, finished=()):
        return World(lambda _: 1).run(allocator(candidates("cnn", "lstm"), 2, finished, trials=trials))

    assert configurations(race(9, race(3).trials)) == configurations(race(9))
    assert configurations(race(3, race(9).trials)) == configurations(race(3))


def test_train_without_a_budget_gives_its_network_every_core_once_the_baseline_is_done():
    race = allocator(candidates("cnn"), 2, trains_one=True, trials=1, seeds=2)
    race.start(naive := race.propose())
    assert race.propose() is None
    world = World(lambda _: 1)
    race.finish(world.outcome(naive))
    orders = [trial.order for trial in world.run(race).trials]
    assert [(order.family, order.all_cores) for order in orders] == [("naive", False), ("cnn", True), ("cnn", True)]


@pytest.mark.parametrize("searcher", ["optuna", "random", "grid"])
def test_a_small_space_is_covered_and_not_tried_twice(searcher):
    small = CandidateFamily("cnn", "neural", Knobs, Knobs().model_dump(), {"rate": [0.5, 0.1, 0.9], "epochs": [10, 5]})
    race = World(lambda _: 1).run(allocator([small], 1, trials=10, searcher=searcher))
    tried = sorted((trial.order.settings["rate"], trial.order.settings["epochs"]) for trial in race.trials)
    assert tried == [(rate, epochs) for rate in (0.1, 0.5, 0.9) for epochs in (5, 10)]


def test_optuna_learns_where_the_good_settings_are():
    def distance(searcher):
        race = World(lambda _: 1).run(allocator(candidates("cnn"), 1, trials=30, searcher=searcher))
        return statistics.median(abs(trial.order.settings["rate"] - 0.3) for trial in race.trials[-15:])

    assert distance("optuna") < distance("random") / 2


@pytest.mark.parametrize("timed", [False, True])
def test_with_many_slots_no_trial_waits_for_a_straggler(timed):
    world = World(lambda spec: 10 if spec.number == 1 else 1)
    limits = {"slots": 8, "trials": 80, "searcher": {"name": "optuna", "n_startup_trials": 70}}
    race = world.run(world.timed(["cnn"], 300, **limits) if timed else allocator(candidates("cnn"), **limits))
    assert (len(race.trials), world.now) == (81, 12)


@pytest.mark.parametrize(("reason", "trials"), [("the GPU ran out of memory", 3), ("it has no network", 1)])
def test_a_default_that_cannot_train_closes_its_family_unless_it_lacked_memory(reason, trials):
    race = allocator(candidates("cnn")[1:], 1, trials=3)
    race.start(default := race.propose())
    race.finish(Trial(order=default, status="skipped", reason=reason))
    assert len(World(lambda _: 1).run(race).trials) == trials


def test_a_family_that_has_only_stopped_trials_is_listed_with_that_reason():
    stopped = Trial(order=TrialSpec(family="cnn", kind="neural", number=0, settings={}, seed=0), status="stopped")
    (absent,) = allocator(candidates("cnn")[1:], 1, [stopped], trials=1).skipped()
    assert absent.reason == "the scheduler stopped all its trials"


def test_a_fit_that_the_clock_cut_far_short_is_not_ranked_unless_it_leads_even_so():
    world = World(lambda spec: 1 if spec.family == "cnn" else 10_000)
    race = world.run(world.timed(["cnn", "gru", "lstm"], 300, slots=4))
    assert {trial.order.family for trial in race.finalists()} == {"naive", "cnn", "lstm"}
    (absent,) = race.skipped()
    assert (absent.family, "of its 10 epochs, too few to rank it" in absent.reason) == ("gru", True)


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


@pytest.mark.parametrize(("cost", "is_left_out"), [(10, False), (70, True)])
def test_before_an_ensemble_the_time_goes_to_four_networks_unless_their_defaults_finish(cost, is_left_out):
    world = World(lambda _: cost)
    race = world.run(world.timed(SCRATCH, 300, has_ensemble=True))
    assert {absent.family for absent in race.skipped()} == ({"rnn", "gru"} if is_left_out else set())
    assert all("its time went to the leaders" in absent.reason for absent in race.skipped())
    assert not race.leaders()[0].was_cut_short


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
    assert race.families["lstm"].best.order.settings == Knobs().model_dump()
    assert world.now + 10 <= 110


def test_a_family_whose_scoring_fits_no_slice_is_tried_once():
    world = World(lambda _: 1000, scoring=200)
    race = world.run(world.timed(SCRATCH, 110))
    assert [trial.order.family for trial in race.leaders()] == ["naive"]
    assert all(trial.order.number == 0 for trial in race.trials)


def test_a_pretrained_model_gets_most_of_the_time_and_every_core():
    world = World(lambda order: 5000 if order.kind == "pretrained" else 15)
    race = world.run(world.timed([*SCRATCH, "hf:x"], 600))
    assert race.families["hf:x"].best.order.all_cores
    assert race.families["hf:x"].best.fit_seconds > 0.6 * 600
    assert race.skipped() == []


def test_a_tiny_budget_runs_the_baselines_alone():
    world = World(lambda _: 10)
    assert [trial.order.family for trial in world.run(world.timed(SCRATCH, 5)).trials] == ["naive"]


def test_the_family_that_train_asks_for_runs_even_on_a_tiny_budget():
    world = World(lambda _: 10)
    race = world.run(world.timed(["lstm"], 5, trains_one=True, trials=1))
    assert race.families["lstm"].best.history.ended == "completed"


def test_time_is_kept_for_the_finalists_other_seeds():
    world = World(lambda _: 10)
    race = world.run(world.timed(SCRATCH, 300, seeds=3))
    repeats = sorted((trial.order.family, trial.order.seed) for trial in race.trials if trial.order.repeat)
    assert repeats == [("cnn", 1), ("cnn", 2), ("lstm", 1), ("lstm", 2)]
    assert world.now < 300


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


def test_a_trial_that_the_cluster_keeps_waiting_is_given_up_at_the_deadline_unless_it_is_the_naive_one():
    race = World(lambda _: 1).timed(["cnn"], 300, slots=8)
    race.start(naive := race.propose())
    assert race.latest_start(naive) == math.inf
    assert race.latest_start(race.propose()) <= 300


def test_a_trial_that_an_earlier_search_left_unfinished_gets_this_ones_limits():
    stale = TrialSpec(family="cnn", kind="neural", number=3, settings={}, seed=0, seconds=500, latest=-1)
    renewed = World(lambda _: 1).timed(["cnn"], 100).renewed(stale)
    assert (renewed.latest, 50 < renewed.seconds < 100) == (None, True)


def race_of_slow_baselines(errors, test_to_validation):
    """Each baseline is validated in its seconds, side by side with the others."""
    seconds = {"naive": 0, "chronos": 9, "gbm": 1, "ets": 3}
    kinds = {"naive": "naive", "chronos": "zero_shot"}
    field = [CandidateFamily(name, kinds.get(name, "baseline"), Knobs, Knobs().model_dump(), {}) for name in seconds]
    world = World(None)
    world.outcome = lambda order: Trial(
        order=order, status="scored", error=errors.get(order.family, 9), scoring_seconds=seconds[order.family]
    )
    budget = Budget(1000, 1000, 10, test_to_validation, 0.2, False, clock=lambda: world.now)
    race = world.run(allocator(field, 4, kind=TimedAllocator, timing={"budget": budget, "training_rows": 5000}))
    assert budget.left_to_refit(race.finalists()) > -100
    return race


@pytest.mark.parametrize(
    ("errors", "test_to_validation", "dropped"),
    [
        ({"ets": 1, "gbm": 2, "chronos": 3}, 100, ["chronos"]),
        ({"chronos": 1, "gbm": 2, "ets": 3}, 100, ["ets"]),
        ({"ets": 1, "gbm": 2, "chronos": 3}, 80, []),
    ],
)
def test_the_slowest_loser_drops_out_if_the_tests_together_would_overrun(errors, test_to_validation, dropped):
    skipped = race_of_slow_baselines(errors, test_to_validation).skipped()
    assert [one.family for one in skipped] == dropped
    assert all("lost on validation" in one.reason for one in skipped)
