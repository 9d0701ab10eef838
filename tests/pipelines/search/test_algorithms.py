"""Which searchers and schedulers an experiment may name, and what they are then given."""

import inspect
from types import SimpleNamespace

import pytest
from ray.tune import schedulers
from ray.tune.execution import tune_controller

from seqarena import InputError
from seqarena.components.base.settings import Range, Settings
from seqarena.pipelines.experiment.config import Experiment, Search
from seqarena.pipelines.search.candidates import CandidateFamily, check_algorithms, narrowed
from seqarena.pipelines.search.tuning.schedulers import scheduler_for
from seqarena.pipelines.search.tuning.searchers import searcher_for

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


def test_the_default_scheduler_suits_any_number_of_epochs():
    for epochs in (0.1, 100_000):
        candidate = CandidateFamily("cnn", "neural", Settings, {"epochs": epochs}, SPACE)
        assert isinstance(scheduler_for(candidate, Search(budget="1m")), schedulers.ASHAScheduler)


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
