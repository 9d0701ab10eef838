"""Which searchers and schedulers an experiment may name, and what they are then given."""

import inspect
from types import SimpleNamespace

import pytest
from ray.tune import schedulers
from ray.tune.execution import tune_controller
from ray.tune.experiment import Trial

from seqarena import InputError
from seqarena.components.base.settings import Range, Settings
from seqarena.pipelines.experiment.config import Experiment, Search
from seqarena.pipelines.search.candidates import CandidateFamily, check_algorithms, narrowed
from seqarena.pipelines.search.records import TrialSpec
from seqarena.pipelines.search.tuning.schedulers import PerFamilyScheduler, scheduler_for
from seqarena.pipelines.search.tuning.searchers import searcher_for
from seqarena.pipelines.search.tuning.trainable import config_of, spec_of

SPACE = {"learning_rate": Range(low=1e-4, high=1e-2, log=True), "width": [16, 32]}


def prepared(families="cnn", assignments=None, trains_one=False, **options):
    """The last family as the search would take it, and its scheduler."""
    experiment = Experiment.build("a.csv", {"families": families, **options}, assignments)
    field = [
        CandidateFamily(name, "baseline" if name == "tfidf" else "neural", Settings, {"epochs": 10}, SPACE)
        for name in experiment.families
    ]
    check_algorithms(experiment, field, trains_one=trains_one)
    searcher_for(candidate := narrowed(field[-1], experiment), experiment.search)
    return candidate, scheduler_for(candidate, experiment.search)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"scheduler": "asha"}, schedulers.ASHAScheduler),
        ({"scheduler": {"name": "median", "min_samples_required": 5}}, schedulers.MedianStoppingRule),
        ({"scheduler": "pbt"}, schedulers.PopulationBasedTraining),
        ({"budget": "1m"}, schedulers.ASHAScheduler),
        ({"budget": "1m", "scheduler": "fifo"}, type(None)),
        ({"budget": "1m", "max_latency": "5ms"}, type(None)),
        ({"trials": 9}, type(None)),
    ],
)
def test_the_scheduler_is_tunes_own_and_by_default_only_a_budget_stops_trials(options, kind):
    assert type(prepared(**options)[1]) is kind


def epochs_run(trials, **search):
    """How far each trial gets, given its epochs and its last error. Errors fall along each trial's own schedule."""
    family = SimpleNamespace(candidate=CandidateFamily("cnn", "neural", Settings, {"epochs": 10}, SPACE))
    allocator = SimpleNamespace(families={"cnn": family}, search=Search(budget="1m", **search))
    scheduler, reached = PerFamilyScheduler(SimpleNamespace(allocator=allocator)), []
    for number, (epochs, last) in enumerate(trials):
        spec = TrialSpec(family="cnn", kind="neural", number=number, settings={}, seed=0)
        trial = Trial("train", config=config_of(spec), stub=True)
        scheduler._scheduler_of(trial).on_trial_add(None, trial)
        for epoch in range(1, epochs + 1):
            result = {"epoch": epoch, "progress": epoch / epochs, "lowest_error": last + 1 - epoch / epochs}
            if scheduler.on_trial_result(None, trial, result) == scheduler.STOP:
                break
        reached.append(epoch)
    return reached


def test_the_default_scheduler_spares_the_first_trials_and_lets_a_longer_schedule_show_its_worth():
    trials = [(10, 0.3), (10, 0.4), (10, 0.5), (20, 0.1), (10, 0.6), (5, 0.6)]
    assert epochs_run(trials) == [10, 10, 10, 20, 4, 2]


def test_the_median_rule_stops_a_trial_that_is_behind_three_others():
    assert epochs_run([(10, 0.3), (10, 0.4), (10, 0.5), (10, 0.1), (10, 0.6)], scheduler="median") == [*[10] * 4, 2]


def test_a_setting_may_have_the_name_of_one_of_the_configs_own_keys():
    settings = {"family": "poisson", "trial_seed": 7, "alpha": 0.1}
    config = config_of(spec := TrialSpec(family="glm", kind="baseline", number=0, settings=settings, seed=0))
    assert (config["family"], config["alpha"], spec_of(config)) == ("glm", 0.1, spec)


def test_a_flag_and_an_assignment_together_name_a_scheduler_and_its_argument():
    candidate, _ = prepared(scheduler="asha", assignments={"search.scheduler.max_t": 4})
    assert candidate.first["epochs"] == 4


def test_pbt_keeps_one_shape_and_a_grid_holds_only_the_users_choices():
    assert list(prepared(scheduler="pbt")[0].space) == ["learning_rate"]
    assert prepared({"cnn": {"width": [16, 32]}}, searcher="grid")[0].space == {"width": [16, 32]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"searcher": "bayes"}, "one of optuna, random, grid"),
        ({"scheduler": {"grace_period": 2}}, "one of asha, median, pbt, fifo"),
        ({"scheduler": {"name": "asha", "grace": 2}}, "'search.scheduler'.*unexpected keyword argument 'grace'"),
        ({"scheduler": {"name": "asha", "reduction_factor": 1}}, "'search.scheduler'.*Reduction Factor"),
        ({"scheduler": {"name": "asha", "metric": "loss"}}, "seqarena itself sets the keyword argument 'metric'"),
        ({"scheduler": {"name": "fifo", "max_t": 2}}, "unexpected keyword argument 'max_t'"),
        ({"searcher": {"name": "optuna", "colour": 2}}, "'search.searcher'.*'colour'"),
        ({"searcher": "grid"}, "nothing to search"),
        ({"searcher": "grid", "families": {"cnn": {"learning_rate": {"low": 1, "high": 2}}}}, "a list of choices"),
        ({"scheduler": "asha", "families": "tfidf"}, "needs a family that trains in epochs"),
        ({"scheduler": "pbt", "families": "cnn,gru"}, "one network"),
        ({"scheduler": "pbt", "families": {"cnn": {"width": [16, 32]}}}, "'families.cnn.width' must have one value"),
        ({"scheduler": "pbt", "workers": 2}, "one worker each"),
        ({"scheduler": "pbt", "max_concurrent": 1}, "needs a population"),
        ({"scheduler": "asha", "trains_one": True}, "train fits one configuration"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        prepared(**options)


def test_tune_still_has_the_private_cache_that_keeps_idle_actors_warm():
    assert "self._actor_cache = _ObjectCache(" in inspect.getsource(tune_controller.TuneController.__init__)
    controller = SimpleNamespace(_actor_cache=tune_controller._ObjectCache(may_keep_one=True))
    cache = tune_controller.TrialRunnerWrapper(controller, None)._tune_controller._actor_cache
    cache.increase_max("shape", 2)
    assert [cache.cache_object("shape", actor) for actor in "abc"] == [True, True, False]
