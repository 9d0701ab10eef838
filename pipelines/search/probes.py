"""The probes of a race: its first trials of a pretrained encoder, frozen or fine-tuned contrastively."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from seqarena.components.base.settings import Range, Value
from seqarena.components.core.catalog import PRETRAINED_PREFIX
from seqarena.components.core.task import Task
from seqarena.components.hub.choice import Choice
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import CandidateFamily, candidate_family
from seqarena.pipelines.search.trial import TrialData

Probe: TypeAlias = dict[str, Value]

_SMALL_PROBE_SHARE = 0.5
"""Of a small file's search, the most for one probe and its test. A stronger encoder gains more than a training does."""
_USUAL_PROBE_SHARE = 0.33
LARGE_PROBE_SHARE = 0.05
"""Of a large file's search, where fine-tuning needs the time."""

_LEAST_SECONDS = 10.0  # of a large file's share; less would go on loading the model


def named_probes(data: TrialData, project: Project, family: str, seconds: float | None) -> list[Probe]:
    """The probes of a family that the user named, unless its settings say how to use it or what to search."""
    stated, is_small = (project.experiment.families or {}).get(family, {}), data.folds is not None
    if not family.startswith(PRETRAINED_PREFIX) or not _may_probe(project):
        return []
    if not is_small and seconds is not None and LARGE_PROBE_SHARE * seconds < _LEAST_SECONDS:
        return []
    decided = {key for probe in data.task.probes(is_small=True) for key in probe}
    is_open = all(key not in decided and not isinstance(value, Range | list) for key, value in stated.items())
    return data.task.probes(is_small=is_small) if is_open else []


@dataclass
class DefaultProbes:
    """The probes of a race that names no family."""

    by_family: dict[str, list[Probe]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """Each sentence on why a model was chosen, and the family that it is about."""
    unaffordable: dict[str, str] = field(default_factory=dict)
    """Why each of these families has no time for a probe."""
    share: float = 0.0
    """Of the search, which plain fine-tuning cannot count on."""


def default_probes(
    data: TrialData,
    project: Project,
    budget: Budget | None,
    remembered: Callable[[str, Callable[[], Choice | None]], Choice | None],
    *,
    gpu: bool,
) -> DefaultProbes:
    """Choose a model for each of the task's probes. `remembered` makes the choice of a given name only once."""
    found, is_small, seeds = DefaultProbes(), data.folds is not None, project.experiment.search.seeds
    if not (probes := data.task.probes(is_small=is_small)) or not _may_probe(project):
        return found
    rows, predicted = data.folds.rows if data.folds else data.train, len(data.cases.instances)
    if budget:
        predicted += round(budget.test_to_validation * predicted + budget.refits_winner * len(rows))
    # The quickest model goes first, so that a machine that is busier than it seemed still ends with a good winner.
    for number, quickest in [(0, True)] * is_small + [(number, False) for number in range(len(probes))]:
        share = _SMALL_PROBE_SHARE if is_small else LARGE_PROBE_SHARE
        seconds = budget.left([]) * share / seeds if budget else None
        choose = partial(data.task.default_probe, probes[number], rows, predicted, seconds, gpu=gpu, quickest=quickest)
        if not (choice := remembered(f"probe-{number}-{quickest}-{seeds}", choose)):
            continue
        if choice.settings is None:
            found.unaffordable[PRETRAINED_PREFIX + choice.name] = choice.reason
            continue
        found.share += _USUAL_PROBE_SHARE * (is_small and not quickest)
        own = found.by_family.setdefault(PRETRAINED_PREFIX + choice.name, [])
        if (probe := probes[number] | choice.settings) not in own:
            own.append(probe)
            found.reasons[choice.reason] = PRETRAINED_PREFIX + choice.name
    return found


def with_probes(
    candidate: CandidateFamily,
    task: Task[Any, Any, Any],
    experiment: Experiment,
    probes: Sequence[Probe],
    *,
    alone: bool,
) -> CandidateFamily:
    """`candidate` with as many `probes` as `--trials` leaves room for. With `alone`, it gets no other trial."""
    stated, trials = (experiment.families or {}).get(candidate.name, {}), experiment.search.trials if probes else None
    kept = probes if trials is None else probes[: trials - (not alone)]
    settings = tuple(candidate_family(task, candidate.name, {**stated, **probe}).first for probe in kept)
    return replace(candidate, probes=settings, only_probes=alone, space={} if alone else candidate.space)


def _may_probe(project: Project) -> bool:
    """`train` fits one configuration, a grid counts its trials, and a population shares one way of training."""
    search = project.experiment.search
    return project.invocation.command == "run" and search.searcher_name != "grid" and search.scheduler_name != "pbt"
