"""Which families are in the race, and with which settings. All of it is checked before Ray starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.settings import Overrides, Range, Settings, Space, Value
from seqarena.components.core import catalog
from seqarena.components.core.task import Kind, Task
from seqarena.pipelines.experiment.config import Experiment


@dataclass(frozen=True)
class CandidateFamily:
    """A family with the user's overrides applied."""

    name: str
    kind: Kind
    Config: type[Settings]
    first: dict[str, Value]
    """Every setting of the first trial."""
    space: Space
    """What later trials change in `first`."""
    per_series: bool = False

    def accepts(self, settings: Mapping[str, Value]) -> bool:
        try:
            self.Config.parse(settings)
        except InputError:
            return False
        return True


def candidate_family(task: Task[Any, Any, Any], name: str, overrides: Overrides) -> CandidateFamily:
    """`name` with its own defaults and space, under the user's fixed values, choices and ranges."""
    learner, where = catalog.learner(task, name), f"families.{name}"
    space = {key: domain for key, domain in learner.space().items() if key not in overrides}
    first = learner.defaults()  # and no more, so that a preset can still fill in the rest
    usual = learner.Config.parse(first, where).model_dump()
    for key, override in overrides.items():
        if key == "preset" and isinstance(override, list):
            raise InputError(f"'{where}.preset' takes one value. Search the sizes themselves, such as 'width'.")
        if isinstance(override, Range) and key in usual and learner.Config.model_fields[key].annotation is float:
            override = Range(low=float(override.low), high=float(override.high), log=override.log)
        if isinstance(override, Range | list):
            space[key] = override
        first[key] = _nearest(usual.get(key), override)
    first = learner.Config.parse(first, where).model_dump()
    candidate = CandidateFamily(name, learner.kind, learner.Config, first, space, learner.per_series)
    for key in overrides.keys() & space.keys():
        domain = space[key]
        for value in domain if isinstance(domain, list) else [domain.low, domain.high]:
            _check_alone(candidate, key, value)
    return candidate


def requested_families(task: Task[Any, Any, Any], experiment: Experiment) -> dict[str, Overrides]:
    """The families that the experiment names, or all with a fixed name, and the naive baselines: simplest first.

    An ensemble needs others to combine, so naming it alone names them all.
    """
    order, named = catalog.family_names(task), experiment.families or {}
    unasked = task.naive if named.keys() - {catalog.ENSEMBLE} else order
    families = {**{name: {} for name in unasked}, **named}
    return dict(sorted(families.items(), key=lambda item: order.index(item[0]) if item[0] in order else len(order)))


def metric_of(task: Task[Any, Any, Any], experiment: Experiment) -> str:
    if task.custom_metric:
        return task.custom_metric.name
    choices = [name for name, metric in task.metrics.items() if metric.selectable]
    if (name := experiment.search.metric or choices[0]) not in choices:
        raise InputError(f"The metric '{name}' cannot pick a winner for the task {task.name}. {suggest(name, choices)}")
    return name


def _nearest(default: Value, override: Range | list[Value] | Value) -> Value:
    """The value in `override` that is closest to the family's good default."""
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
