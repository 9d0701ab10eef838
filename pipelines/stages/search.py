"""Race the families on the validation part, and freeze the winner. This stage has no path to the test part."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import some
from seqarena.components.core.catalog import ENSEMBLE
from seqarena.components.core.folds import Folds
from seqarena.components.data.sources.folders import files_in
from seqarena.components.evaluation.selection import Candidate, choose_winner
from seqarena.components.reading.guessing import naming_the_guess
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.project import (
    FINALISTS,
    OUTLINE,
    SHARDS,
    STANDINGS,
    TASK,
    TRAIN,
    TRIALS,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import read_table, read_task
from seqarena.pipelines.placement.capacity import Capacity
from seqarena.pipelines.search.allocator import Allocator
from seqarena.pipelines.search.budget import Budget, ships_a_refit
from seqarena.pipelines.search.candidates import (
    CandidateFamily,
    candidate_family,
    check_algorithms,
    metric_of,
    narrowed,
    requested_families,
)
from seqarena.pipelines.search.ensemble import fit_ensemble
from seqarena.pipelines.search.family_trials import FamilyTrials
from seqarena.pipelines.search.focus import Focus
from seqarena.pipelines.search.pretrained import ready_families
from seqarena.pipelines.search.records import TRIAL_BUNDLE, Skipped, Standings, Trial, finalist_folder
from seqarena.pipelines.search.store import TrialStore
from seqarena.pipelines.search.timed_allocator import TimedAllocator
from seqarena.pipelines.search.trial import TrialData
from seqarena.pipelines.search.tuning.run import run_on_tune
from seqarena.pipelines.search.tuning.schedulers import scheduler_for
from seqarena.pipelines.search.tuning.searchers import searcher_for
from seqarena.runtime.links import share

_HOST_SECONDS = 1.0  # of a new process's start-up, which earlier stages have paid for
_START_UPS_IN_A_TRAIN_JOB = 5  # its driver, controller and worker start in a row, and each imports more than this stage


def run(project: Project, channel: Channel) -> None:
    experiment, task, trains_one = project.experiment, read_task(project), project.invocation.command == "train"
    # Wrong names, settings and arguments are refused before Ray starts.
    with naming_the_guess(None if experiment.task else task.name):
        metric, families, search = metric_of(task, experiment), requested_families(task, experiment), experiment.search
        requested = [candidate_family(task, name, own) for name, own in families.items()]
    check_algorithms(experiment, requested, trains_one=trains_one)
    for candidate in requested:
        searcher_for(narrowed(candidate, experiment), search)
        scheduler_for(narrowed(candidate, experiment), search)
    data = TrialData(task, metric, read_table(project.root / TRAIN), read_table(project.root / VALIDATION))
    store = TrialStore(project.shared / TRIALS, _problem(project, data))
    start_up = time.time() - channel.began + _HOST_SECONDS

    channel.echo("Starting Ray." if experiment.resources.address is None else "Joining Ray.")
    channel.join_ray()
    capacity = Capacity(project, channel.echo)
    capacity.ensure_ready(store.root, on_train=trains_one)
    notes = list(capacity.notes)
    if not search.metric and (reason := task.default_metric()[1]):
        notes.append(reason)
        channel.echo(reason)
    if streamed := project.streamed:
        from seqarena.pipelines.streaming.shards import Shards

        place = store.root / SHARDS if project.storage else project.shared / SHARDS
        data = replace(data, shards=Shards.share(project.root / SHARDS, streamed.rows, place))
        notes.append(streamed.sentence)
    else:
        data = replace(data, folds=Folds.of(data.train, data.validation))
    budget = _budget(project, data, capacity, requested, start_up)
    focus = Focus.of(data, budget, gpu=capacity.cuda) if budget and experiment.families is None else None
    candidates, skipped, reasons = ready_families(
        families, data, project, store.root, budget, gpu_memory=capacity.gpu_memory, echo=channel.echo, focus=focus
    )

    allocator = _allocator(project, candidates, store, capacity, budget, len(data.train), focus)
    resumed = f", going on from {len(allocator.trials)} finished trials" if allocator.trials else ""
    racing = f"Racing {len(allocator.families)} families by validation {metric}"
    channel.echo(f"{racing}, {allocator.slots} at a time{resumed}.")
    run_on_tune(allocator, project, data, store, channel)

    finalists, skipped = allocator.finalists(), [*allocator.skipped(), *skipped]
    ensemble = next((candidate for candidate in candidates if candidate.kind == "ensemble"), None)
    if trial := _collect(project, store, allocator, ensemble, data):
        if trial.status == "scored":
            finalists.append(trial)
            channel.echo(f"  {ENSEMBLE:<20} {metric} {trial.validation[metric]:.4f}  ({', '.join(trial.members)})")
        else:
            skipped.append(Skipped(family=ENSEMBLE, reason=str(trial.reason)))

    scored = {trial.order.family for trial in finalists}
    notes += [reason for reason, family in reasons.items() if family in scored]
    standings = _standings(project, allocator, finalists, metric, skipped, [*notes, *allocator.untried_probes()])
    project.write(STANDINGS, standings.model_dump(mode="json") | {"tune_path": store.tune.location})
    costs = {"trials": len(allocator.trials), "cpu_seconds": sum(trial.cpu_seconds for trial in allocator.trials)}
    project.write_metrics("search", costs | standings.finalist(standings.winner).validation)
    channel.echo(standings.why)


def _allocator(
    project: Project,
    candidates: Sequence[CandidateFamily],
    store: TrialStore,
    capacity: Capacity,
    budget: Budget | None,
    rows: int,
    focus: Focus | None,
) -> Allocator:
    """The allocator, with the trials that these families have already finished."""
    experiment, trains_one = project.experiment, project.invocation.command == "train"
    search, families, keys = experiment.search, {}, {}
    for candidate in (narrowed(candidate, experiment) for candidate in candidates if candidate.kind != "ensemble"):
        resources = capacity.resources(candidate.name, candidate.kind)
        families[candidate.name] = FamilyTrials(candidate, resources, searcher_for(candidate, search), search)
        # A family that gets one trial, sized to the budget, can use a larger budget only by starting again.
        trains = candidate.kind in ("neural", "baseline") and not candidate.per_series
        sized = (candidate.kind == "pretrained" or (search.trials == 1 and trains)) and search.budget_seconds
        settings = (candidate.first, candidate.space, *candidate.probes)
        keys[candidate.name] = fingerprint(candidate.name, *settings, resources.workers, sized)
    if budget and (deadline := project.invocation.deadline):
        budget = replace(budget, deadline=deadline)  # downloads may have extended it
        return TimedAllocator(families, store.resume(keys), search, capacity, trains_one, budget, rows, focus)
    return Allocator(families, store.resume(keys), search, capacity, trains_one)


def _collect(
    project: Project, store: TrialStore, allocator: Allocator, ensemble: CandidateFamily | None, data: TrialData
) -> Trial | None:
    """Fetch the finalists' Bundles, and no others. Return the trial of their ensemble, if it is in the race."""
    finalists, trial = allocator.finalists(), None
    folders = [project.root / FINALISTS / finalist_folder(place) for place in range(len(finalists) + 1)]
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        fetched = {each.order.family: Path(scratch) / str(place) for place, each in enumerate(finalists)}
        for finalist in finalists:
            store.fetch(finalist, fetched[finalist.order.family])
        if ensemble and finalists:
            trial = fit_ensemble(ensemble, finalists, fetched, data, allocator.search, allocator.can_refit, folders[-1])
        (project.root / FINALISTS).mkdir(exist_ok=True)
        for checkpoint, folder in zip(fetched.values(), folders, strict=False):
            shutil.move(checkpoint / TRIAL_BUNDLE, folder)
    share(project.workspace, project.root / FINALISTS)
    if not project.storage:
        for _, bundle in store.bundles():  # adding the others to the cache would keep them beyond their trials
            share(project.workspace, bundle, add=False)
    return trial


def _problem(project: Project, data: TrialData) -> str:
    """A fingerprint of everything that must be the same for earlier trials to be reused."""
    experiment, digest = project.experiment, hashlib.sha256()
    for name in (TASK, TRAIN, VALIDATION):
        digest.update((project.root / name).read_bytes())
    for file in (file for path in map(Path, experiment.family_files()) for file in files_in(path) or [path]):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return fingerprint(
        experiment.name,
        digest.hexdigest(),
        project.streamed,
        version("seqarena"),
        project.invocation.command,
        data.metric,
        data.task.custom_metric and (data.task.custom_metric.digest, experiment.search.mode),
        experiment.search.seed,
        experiment.search.budget_seconds is None,  # a repeatable search must not reuse time-limited trials
        experiment.search.searcher,
        experiment.search.scheduler,
    )


def _budget(
    project: Project, data: TrialData, capacity: Capacity, families: Sequence[CandidateFamily], start_up: float
) -> Budget | None:
    seconds, deadline = project.experiment.search.budget_seconds, project.invocation.deadline
    if seconds is None or deadline is None:
        return None
    outline = project.read(OUTLINE)
    # Sizes alone, to leave time for the test.
    rows = outline.get("characters") or outline.get("cases") or outline["split"]
    thinning = len(data.task.cases(data.validation, data.train).instances) / len(data.cases.instances)
    # This stage's own start-up shows how quick the machine is.
    pace, is_small = min(start_up, 15), data.folds is not None
    refits = ships_a_refit(data.task, project.experiment, rows["test"], is_small=is_small)
    resources = [capacity.resources(family.name, family.kind) for family in families]
    refits_on_train = (refits + is_small) * any(own.workers > 1 for own in resources)
    train_jobs = any(own.on_train for own in resources) + refits_on_train
    # Where the test and the refit are Ray tasks, each starts a worker, and the test a second one on a GPU.
    workers = (capacity.cuda or not capacity.single_node) * (1 + capacity.cuda + refits)
    return Budget(
        seconds=seconds,
        deadline=deadline,
        closing_seconds=6 + pace * (0.5 + refits + workers + _START_UPS_IN_A_TRAIN_JOB * train_jobs),
        test_to_validation=thinning * rows["test"] / rows["validation"],
        test_to_train=rows["test"] / rows["train"],
        refits_winner=refits,
        cores=capacity.cpus,
        has_ensemble=any(family.kind == "ensemble" for family in families),
        train_job_seconds=_START_UPS_IN_A_TRAIN_JOB * pace * bool(refits_on_train),
        refits_before_test=is_small,
        preview_to_validation=data.task.preview_size() / len(data.cases.instances),
    )


def _standings(
    project: Project,
    allocator: Allocator,
    finalists: list[Trial],
    metric: str,
    skipped: list[Skipped],
    notes: list[str],
) -> Standings:
    experiment = project.experiment
    excuses = {absent.family: absent.reason.rstrip(".") for absent in skipped}
    naives = [trial for trial in finalists if trial.order.kind == "naive"]
    if not naives:
        raise InputError(f"Not even the naive baseline could be scored: {excuses[next(iter(allocator.families))]}.")

    candidates = [Candidate(t.order.family, t.error or 0.0, t.latency_ms, t.order.kind) for t in finalists]
    if trains_one := allocator.trains_one:
        (family,) = experiment.families or {}
        if family in excuses:
            raise InputError(f"{family} could not be trained: {excuses[family]}.")
        candidates = [candidate for candidate in candidates if candidate.family == family]
    limit = experiment.search.max_latency_ms
    if (choice := choose_winner(candidates, experiment.search.tolerance, limit)) is None:
        quickest = min(candidates, key=lambda candidate: candidate.latency_ms)
        raise InputError(
            f"No model answers within --max-latency {limit:g}ms: the quickest, {quickest.family}, "
            f"takes {quickest.latency_ms:.3g} ms."
        )
    neural = [family for family in allocator.families.values() if family.candidate.is_neural]
    if neural and not any(family.finished for family in neural):
        notes.append("The budget was too small for more than the baselines. Give a larger --budget to race the others.")
    return Standings(
        metric=metric,
        trials=[*allocator.trials, *(trial for trial in finalists if trial.members)],
        finalists=finalists,
        winner=choice[0],
        why=f"{choice[0]} is the family that was asked for."
        if trains_one
        else choice[1] + _caution(finalists, choice[0]),
        naive=min(naives, key=lambda trial: trial.rank(None)).order.family,
        skipped=skipped,
        notes=notes,
    )


def _caution(finalists: Sequence[Trial], winner: str) -> str:
    """A sentence, with a space before it, on the families that were scored on fewer folds than the winner."""
    folds = next(trial.folds for trial in finalists if trial.order.family == winner)
    if not (fewer := [trial.order.family for trial in finalists if trial.folds < folds]):
        return ""
    return (
        f" It was scored on {folds} folds. A family that was scored on fewer ({some(fewer)}) is ranked by the cautious "
        "end of its interval."
    )
