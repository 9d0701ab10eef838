"""Gets the families ready before the race: chooses pretrained models for the budget, and downloads them."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from seqarena.components.base.errors import SkippedError, failing_as_damaged
from seqarena.components.base.settings import Overrides
from seqarena.components.core import catalog
from seqarena.components.core.task import Task
from seqarena.components.hub.choice import Choice
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import CandidateFamily, candidate_family
from seqarena.pipelines.search.focus import Focus
from seqarena.pipelines.search.probes import default_probes, named_probes, with_probes
from seqarena.pipelines.search.records import Skipped
from seqarena.pipelines.search.trial import TrialData
from seqarena.runtime.storage import Storage

MIN_PRETRAINED_SECONDS = 30.0
ZERO_SHOT_SHARE = 0.65


def pretrained_share(rows: int) -> float:
    """The share of the search for pretrained models: their lead is large on small data and fades as it grows."""
    growth = min(max(math.log10(max(rows, 1) / 20_000), 0.0), 1.0)
    return 0.8 - 0.25 * growth


def ready_families(
    families: Mapping[str, Overrides],
    trial_data: TrialData,
    project: Project,
    choices: Storage,
    budget: Budget | None,
    *,
    gpu_memory: float,
    echo: Callable[[str], None],
    focus: Focus | None = None,
) -> tuple[list[CandidateFamily], list[Skipped], dict[str, str]]:
    """The candidates of a race, the families that cannot take part, and why models were chosen.

    Each such reason maps to its family, since it belongs in the result only if that family gets a score.

    Args:
        families: The requested families. A race that names none also gets its task's default pretrained models.
        trial_data: The data that the models are sized for.
        project: The experiment, whose deadline moves by the time that downloads take.
        choices: A folder that remembers what was chosen. A choice rests on a timing, and a resumed search must meet
            the same model.
        budget: The time that the models are sized for, if it is limited.
        gpu_memory: The GiB that a worker has of its GPU, or 0 if networks run on CPUs.
        echo: Shows a line of progress.
        focus: Narrows a race that names no family, if its task cannot afford them all.
    """
    task, search, families = trial_data.task, project.experiment.search, dict(families)
    gpu = gpu_memory > 0
    cases, choices = len(trial_data.cases.instances), choices / f"choices-{search.budget_seconds}-{gpu}"
    seconds, test_passes = (budget.left([]), budget.test_to_validation) if budget else (None, 0)
    skipped: dict[str, str] = {}
    reasons: dict[str, str] = {}

    def take(family: str, choice: Choice) -> None:
        if choice.settings is None:
            skipped[family] = choice.reason
        else:
            families[family] = {**choice.settings, **families.get(family, {})}
            echo(choice.reason)

    probes = {family: named_probes(trial_data, project, family, seconds) for family in families}
    only_probes: set[str] = set()
    if project.experiment.families is None:
        skipped |= catalog.broken_families(task)
        part = focus.pretrained_share if focus else pretrained_share(len(trial_data.train))
        share = seconds and seconds * part / search.seeds
        found = default_probes(
            trial_data, project, budget, lambda name, choose: _remembered(choices / f"{name}.json", choose), gpu=gpu
        )
        probes |= found.by_family
        reasons |= found.reasons
        for reason in found.reasons:
            echo(reason)
        if budget and share and trial_data.folds:  # the probes come first, and the winner is fitted again
            share = budget.longest_trial(share * (1 - found.share))
        choose = partial(task.default_pretrained, trial_data.train, trial_data.validation, share, gpu_memory=gpu_memory)
        if choice := _remembered(choices / f"default-{search.seeds}.json", choose):
            if choice.settings is not None and share is not None and share < MIN_PRETRAINED_SECONDS:
                reason = f"the budget had no room for it; a useful trial takes at least {MIN_PRETRAINED_SECONDS:.0f} s"
                choice = Choice(choice.name, None, reason)
            take(catalog.PRETRAINED_PREFIX + choice.name, choice)
            if choice.settings is not None:
                reasons[choice.reason] = catalog.PRETRAINED_PREFIX + choice.name
        only_probes = probes.keys() - families.keys()
        families |= {family: {} for family in probes if family in only_probes}
        absent = {family: reason for family, reason in found.unaffordable.items() if family not in families}
        skipped = absent | {family: reason for family, reason in skipped.items() if family not in only_probes}
    prefix = catalog.PRETRAINED_PREFIX
    tuned = [family.removeprefix(prefix) for family in families if family.startswith(prefix)]
    for family in filter(families.__contains__, task.zero_shot):
        share = seconds and max(seconds, 0) * ZERO_SHOT_SHARE
        learner, stated = catalog.learner(task, family), (project.experiment.families or {}).get(family)
        choose = partial(learner.choose, round(cases * (1 + test_passes)), share, gpu=gpu, stated=stated, tuned=tuned)
        if "model" not in families[family] and (choice := _remembered(choices / f"{family}.json", choose)):
            take(family, choice)

    candidates = []
    for family in [family for family in families if family not in skipped]:
        began = time.time()
        try:
            overrides = download_family(task, family, families[family], echo)
        except SkippedError as error:
            echo(f"Skipping {family}: {error}")
            skipped[family] = str(error)
            continue
        finally:
            project.extend_deadline(time.time() - began)
        candidate = candidate_family(task, family, overrides)  # a model's defaults depend on its size
        own = probes.get(family, [])
        candidates.append(with_probes(candidate, task, project.experiment, own, alone=family in only_probes))
    if focus:
        candidates, left_out = focus.narrow(task, candidates)
        skipped |= left_out
    return candidates, [Skipped(family=family, reason=reason) for family, reason in skipped.items()], reasons


def download_family(
    task: Task[Any, Any, Any], family: str, overrides: Overrides, echo: Callable[[str], None]
) -> Overrides:
    """Fetch what `family` needs under `overrides`, and return the overrides to fit with. May raise `SkippedError`."""
    if family.startswith(catalog.PRETRAINED_PREFIX):
        from seqarena.components.hub.snapshots import at_commit, download

        commit = overrides.get("commit")  # which `train --from` takes from the earlier model
        model = family.removeprefix(catalog.PRETRAINED_PREFIX)
        download(at_commit(model, commit if isinstance(commit, str) else None), echo=echo)
    return catalog.learner(task, family).prepare(overrides, echo)


def _remembered(file: Storage, choose: Callable[[], Choice | None]) -> Choice | None:
    if stored := file.read():
        with failing_as_damaged(file.location, "Delete it."):
            return Choice(**json.loads(stored))
    if choice := choose():
        file.write(json.dumps(asdict(choice)).encode())
    return choice
