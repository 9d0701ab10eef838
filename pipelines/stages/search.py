"""Race the families on the validation part, and freeze the winner. This stage has no path to the test part."""

import hashlib
import shutil
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.core.catalog import ENSEMBLE
from seqarena.components.data.sources.folders import files_in
from seqarena.components.evaluation.selection import Candidate, choose_winner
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
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import candidate_family, metric_of, requested_families
from seqarena.pipelines.search.capacity import NO_CUDA, Capacity
from seqarena.pipelines.search.commentary import ProgressReporter
from seqarena.pipelines.search.ensemble import Finalist, fit_ensemble
from seqarena.pipelines.search.launch import Launch
from seqarena.pipelines.search.ledger import Ledger
from seqarena.pipelines.search.on_tune import run_on_tune
from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.pretrained import ready_families
from seqarena.pipelines.search.race import PooledRace, Race
from seqarena.pipelines.search.records import Skipped, Standings, Trial, finalist_folder
from seqarena.pipelines.search.timed_race import SoloRace, TimedRace
from seqarena.pipelines.search.trial import TrialData

_HOST_SECONDS = 1.0  # of a new process's start-up, which earlier stages have paid for
_START_UPS_IN_A_TRAIN_JOB = 5  # its driver, controller and worker start in a row, and each imports more than this stage


def run(project: Project, channel: Channel) -> None:
    experiment, task = project.experiment, read_task(project)
    metric, families = metric_of(task, experiment), requested_families(task, experiment)
    for name, own in families.items():
        candidate_family(task, name, own)  # refuses a wrong name or setting before Ray starts
    trial_data = TrialData(task, metric, read_table(project.root / TRAIN), read_table(project.root / VALIDATION))
    ledger = Ledger(project.root / TRIALS, _problem(project, metric), project.storage and project.shared / TRIALS)
    start_up = time.time() - channel.began + _HOST_SECONDS

    channel.say("Starting Ray." if experiment.resources.address is None else "Joining Ray.")
    trains_one = project.invocation.command == "train"
    channel.join_ray()
    capacity = Capacity(project, channel.say)
    placement = capacity.secure(ledger.exchange, on_train=trains_one)

    notes = [NO_CUDA] if placement.gpus and not placement.cuda else []
    if streamed := project.streamed:
        from seqarena.pipelines.streaming.shards import Shards

        place = ledger.exchange / SHARDS if project.storage else project.shared / SHARDS
        trial_data = replace(trial_data, shards=Shards.share(project.root / SHARDS, streamed.rows, place))
        notes.append(streamed.sentence)
    budget = _budget(project, trial_data, placement, start_up, has_ensemble=ENSEMBLE in families)
    candidates, skipped, chosen = ready_families(
        families,
        trial_data,
        project,
        ledger.exchange,
        seconds=budget.left([]) if budget else None,
        test_passes=budget.test_passes(spreads=False) if budget else 0,
        gpu=placement.gpus > 0,
        say=channel.say,
    )
    notes += chosen
    ensemble = next((candidate for candidate in candidates if candidate.kind == "ensemble"), None)
    candidates = [candidate for candidate in candidates if candidate is not ensemble]

    search = experiment.search
    finished = ledger.open(candidates, search)
    if budget and (deadline := project.invocation.deadline):
        budget = replace(budget, deadline=deadline)  # downloads may have extended it
        plan, rows = SoloRace if trains_one else TimedRace, len(trial_data.train)
        race: Race = plan(candidates, finished, search, placement.slots, budget, rows, placement.can_pool_cores)
    else:
        untimed = PooledRace if trains_one and placement.can_pool_cores else Race
        race = untimed(candidates, finished, search, placement.slots)
    resumed = f", going on from {len(race.trials)} finished trials" if race.trials else ""
    channel.say(f"Racing {len(candidates)} families by validation {metric}, {placement.slots} at a time{resumed}.")
    if race.propose():
        reporter = ProgressReporter(project, metric, channel.say)
        run_on_tune(race, Launch.of(trial_data, placement, experiment), ledger, capacity, reporter)
        reporter.close()

    finalists, skipped = race.finalists(), [*race.skipped(), *skipped]
    for number, trial in enumerate(finalists):
        shutil.copytree(ledger.bundle(trial), project.root / FINALISTS / finalist_folder(number))
    if ensemble and finalists:
        members = [Finalist(trial, ledger.bundle(trial), ledger.outputs(trial)) for trial in finalists]
        folder = project.root / FINALISTS / finalist_folder(len(finalists))
        trial = fit_ensemble(ensemble, members, trial_data, search, race.can_refit, folder)
        if trial.status == "scored":
            finalists.append(trial)
            channel.say(f"  {ENSEMBLE:<20} {metric} {trial.validation[metric]:.4f}  ({', '.join(trial.members)})")
        else:
            skipped.append(Skipped(family=ENSEMBLE, reason=str(trial.reason)))

    standings = _standings(project, race, finalists, metric, skipped, notes)
    project.write(STANDINGS, standings.model_dump(mode="json"))
    costs = {"trials": len(race.trials), "cpu_seconds": sum(trial.cpu_seconds for trial in race.trials)}
    project.write_metrics("search", costs | standings.finalist(standings.winner).validation)
    ledger.prune()
    channel.say(standings.why)


def _problem(project: Project, metric: str) -> str:
    """A fingerprint of everything that must be the same for earlier trials to be reused."""
    experiment, digest = project.experiment, hashlib.sha256()
    for name in (TASK, TRAIN, VALIDATION):
        digest.update((project.root / name).read_bytes())
    for file in (file for path in map(Path, experiment.family_files()) for file in files_in(path) or [path]):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return fingerprint(
        digest.hexdigest(),
        project.streamed,
        version("seqarena"),
        project.invocation.command,
        metric,
        experiment.search.seed,
        experiment.search.budget_seconds is None,  # a repeatable search must not reuse time-limited trials
        experiment.resources.workers,
    )


def _budget(
    project: Project, trial_data: TrialData, placement: Placement, start_up: float, *, has_ensemble: bool
) -> Budget | None:
    seconds, deadline = project.experiment.search.budget_seconds, project.invocation.deadline
    if seconds is None or deadline is None:
        return None
    assert trial_data.cases
    assert trial_data.validation is not None
    outline = project.read(OUTLINE)
    rows = outline.get("characters") or outline["split"]  # sizes alone, to leave time for the test
    thinning = len(trial_data.task.cases(trial_data.validation, trial_data.train).instances) / len(
        trial_data.cases.instances
    )
    # This stage's own start-up shows how quick the machine is.
    pace, refits = min(start_up, 15), trial_data.task.refits_on_all_data
    train_jobs = placement.uses_train + (refits and placement.refits_on_train)
    return Budget(
        seconds=seconds,
        deadline=deadline,
        closing_seconds=6 + pace * (0.5 + refits + _START_UPS_IN_A_TRAIN_JOB * train_jobs),
        test_to_validation=thinning * rows["test"] / rows["validation"],
        test_to_train=rows["test"] / rows["train"],
        refits_winner=refits,
        cores=placement.all_cores,
        has_ensemble=has_ensemble,
        train_job_seconds=_START_UPS_IN_A_TRAIN_JOB * pace * placement.refits_on_train,
    )


def _standings(
    project: Project, race: Race, finalists: list[Trial], metric: str, skipped: list[Skipped], notes: list[str]
) -> Standings:
    experiment = project.experiment
    excuses = {absent.family: absent.reason.rstrip(".") for absent in skipped}
    naives = [trial for trial in finalists if trial.order.kind == "naive"]
    if not naives:
        raise InputError(f"Not even the naive baseline could be scored: {excuses[race.candidates[0].name]}.")

    candidates = [Candidate(t.order.family, t.error or 0.0, t.latency_ms) for t in finalists]
    if trains_one := project.invocation.command == "train":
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
    return Standings(
        metric=metric,
        trials=[*race.trials, *(trial for trial in finalists if trial.members)],
        finalists=finalists,
        winner=choice[0],
        why=f"{choice[0]} is the family that was asked for." if trains_one else choice[1],
        naive=min(naives, key=lambda trial: trial.rank(None)).order.family,
        skipped=skipped,
        notes=[*notes, *_budget_notes(race)],
    )


def _budget_notes(race: Race) -> list[str]:
    neural = [candidate for candidate in race.candidates if candidate.kind in ("neural", "pretrained")]
    if neural and not any(race.finished(candidate.name) for candidate in neural):
        return ["The budget was too small for more than the baselines. Give a larger --budget to race the others."]
    return []
