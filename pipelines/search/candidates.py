"""Which families are in the race, and with which settings. All of it is checked before Ray starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seqarena.components.base.errors import InputError, offer
from seqarena.components.base.settings import Overrides, Range, Settings, Space, Value
from seqarena.components.core import catalog
from seqarena.components.core.task import Kind, Task
from seqarena.pipelines.experiment.config import Experiment

_KEEP_THE_SHAPE = ("learning_rate", "weight_decay", "warmup", "clip", "label_smoothing", "dropout")


@dataclass(frozen=True)
class CandidateFamily:
    """A family with the user's overrides applied."""

    name: str
    kind: Kind
    Config: type[Settings]
    first: dict[str, Any]
    """Every setting of the first trial."""
    space: Space
    """What later trials change in `first`."""
    per_series: bool = False
    probes: tuple[dict[str, Any], ...] = ()
    """Every setting of each trial that comes before `first`, and uses a pretrained model without plain fine-tuning."""
    only_probes: bool = False

    @property
    def is_neural(self) -> bool:
        return self.kind in ("neural", "pretrained")

    def accepts(self, settings: Mapping[str, Value]) -> bool:
        try:
            self.Config.parse(settings)
        except InputError:
            return False
        return True


def candidate_family(task: Task[Any, Any, Any], name: str, overrides: Overrides) -> CandidateFamily:
    """`name` with its own defaults and space, under the user's fixed values, choices and ranges."""
    learner, where = catalog.learner(task, name), f"families.{name}"
    space = learner.space_given(overrides)
    first = learner.defaults_given(overrides)  # and no more, so that a preset can still fill in the rest
    usual = learner.Config.parse(first, where).model_dump()
    for key, override in overrides.items():
        if key == "preset" and isinstance(override, list):
            raise InputError(f"'{where}.preset' takes one value. Search the sizes themselves, such as 'width'.")
        if isinstance(override, Range) and key in usual and learner.Config.model_fields[key].annotation is float:
            override = Range(low=float(override.low), high=float(override.high), log=override.log)
        if isinstance(override, Range | list):
            space[key] = override
        first[key] = nearest(usual.get(key), override)
    first = learner.Config.parse(first, where).model_dump()
    candidate = CandidateFamily(name, learner.kind, learner.Config, first, space, learner.per_series)
    for key in overrides.keys() & space.keys():
        domain = space[key]
        for value in domain if isinstance(domain, list) else [domain.low, domain.high]:
            _check_alone(candidate, key, value)
    return candidate


def requested_families(task: Task[Any, Any, Any], experiment: Experiment) -> dict[str, Overrides]:
    """The families that the experiment names, or all that suit the data, and the naive baselines: simplest first.

    An ensemble needs others to combine, so naming it alone names them all.
    """
    order, named = catalog.family_names(task), experiment.families or {}
    unsuited = task.unsuited_families()
    unasked = task.naive if named.keys() - {catalog.ENSEMBLE} else [name for name in order if name not in unsuited]
    families = {**{name: {} for name in unasked}, **named}
    return dict(sorted(families.items(), key=lambda item: order.index(item[0]) if item[0] in order else len(order)))


def metric_of(task: Task[Any, Any, Any], experiment: Experiment) -> str:
    if task.custom_metric:
        return task.custom_metric.name
    choices = [name for name, metric in task.metrics.items() if metric.selectable]
    if (name := experiment.search.metric or task.default_metric()[0]) not in choices:
        raise InputError(f"The metric '{name}' cannot pick a winner for the task {task.name}. {offer(name, choices)}")
    return name


def check_algorithms(experiment: Experiment, candidates: Sequence[CandidateFamily], *, trains_one: bool) -> None:
    """Refuse a searcher or scheduler that would have nothing to do."""
    search, networks = experiment.search, [candidate for candidate in candidates if candidate.is_neural]
    if trains_one and (search.searcher or search.scheduler):
        raise InputError("train fits one configuration, so it has no --searcher or --scheduler. Use run.")
    if search.scheduler_name not in (None, "fifo") and not networks:
        raise InputError(f"--scheduler {search.scheduler_name} needs a family that trains in epochs; none is named.")
    if search.scheduler_name == "pbt":
        if len(networks) != 1 or not experiment.families:
            raise InputError("--scheduler pbt passes weights between trials, so it needs --families with one network.")
        own = experiment.family_resources.get(networks[0].name)
        if ((own and own.workers) or experiment.resources.workers) > 1:
            raise InputError("--scheduler pbt needs trials of one worker each.")
        if 1 in (search.trials, search.max_concurrent):
            raise InputError("--scheduler pbt needs a population: give --trials and --max-concurrent of 2 or more.")
    spaces = [narrowed(candidate, experiment).space for candidate in candidates]
    if search.searcher and not any(spaces):
        cure = "Give choices, such as --set 'families.FAMILY.SETTING=[1, 2]'"
        raise InputError(f"--searcher {search.searcher_name} has nothing to search. {cure}.")


def narrowed(candidate: CandidateFamily, experiment: Experiment) -> CandidateFamily:
    """The family with the part of its space that the searcher and the scheduler can cover."""
    search, stated = experiment.search, (experiment.families or {}).get(candidate.name, {})
    space, first, where = candidate.space, candidate.first, f"families.{candidate.name}"
    if search.searcher_name == "grid":
        space = {key: domain for key, domain in space.items() if key in stated}
        if ranges := [key for key, domain in space.items() if isinstance(domain, Range)]:
            raise InputError(f"--searcher grid needs a list of choices for '{where}.{ranges[0]}'.")
    fixed, why = [], ""
    if candidate.is_neural and search.scheduler_name == "pbt":
        fixed = [key for key in space if not key.endswith(_KEEP_THE_SHAPE)]
        why = f"--scheduler pbt passes weights between trials, and can search only {', '.join(_KEEP_THE_SHAPE)}"
        if len(fixed) == len(space) and not stated.keys() & fixed:
            raise InputError(f"--scheduler pbt has nothing to search. Give a range for '{where}.learning_rate'.")
    elif candidate.is_neural and isinstance(most := (search.scheduler or {}).get("max_t"), int | float):
        first, fixed, why = {**first, "epochs": min(first["epochs"], most)}, ["epochs"], "max_t limits the epochs"
    if searched := [key for key in fixed if key in space and key in stated]:
        raise InputError(f"'{where}.{searched[0]}' must have one value: {why}.")
    return replace(candidate, first=first, space={key: domain for key, domain in space.items() if key not in fixed})


def nearest(default: Value, override: Range | list[Value] | Value) -> Value:
    """The value in `override` that is closest to `default`."""
    if isinstance(override, list):
        return default if default in override else override[0]
    if isinstance(override, Range):
        return min(max(default, override.low), override.high) if isinstance(default, int | float) else override.low
    return override


def _check_alone(candidate: CandidateFamily, key: str, value: Value) -> None:
    """Refuse a value that is wrong in itself. One that only clashes with another setting is left to the search."""
    try:
        candidate.Config.parse({**candidate.first, key: value}, f"families.{candidate.name}")
    except InputError as error:
        if f"{candidate.name}.{key}" in str(error):
            raise
