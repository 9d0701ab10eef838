"""Gets pretrained families ready before the race: picks the default one, and downloads them off the clock."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Value
from seqarena.components.core.catalog import PRETRAINED_PREFIX
from seqarena.components.text.task import TextTask
from seqarena.pipelines.experiment.project import OUTLINE, Project
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.entrants import CHRONOS, Wishes
from seqarena.pipelines.search.ledger import Ledger, fingerprint
from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.records import Skipped
from seqarena.pipelines.search.timed_race import MIN_PRETRAINED_SECONDS, ZERO_SHOT_SHARE, pretrained_share
from seqarena.pipelines.search.trial import TrialData


def default_pretrained(
    trial_data: TrialData, project: Project, ledger: Ledger, seconds: float | None, *, gpu: bool
) -> tuple[str, Wishes, str] | Skipped | None:
    """The model that a text race of `seconds` adds by default, its settings, and why. None if its task adds none."""
    task, search = trial_data.task, project.experiment.search
    if not task.adds_pretrained:
        return None
    allowed = seconds and seconds * pretrained_share(len(trial_data.train)) / search.seeds
    # The choice rests on a timing, so it is remembered: a resumed search must meet the same model.
    key = f"pretrained-{fingerprint(search.budget_seconds, search.seeds, gpu)}"
    if (choice := ledger.recall(key)) is None:
        choice = _choose(trial_data, allowed, gpu)
        ledger.remember(key, choice)
    name = PRETRAINED_PREFIX + choice["name"]
    if "settings" not in choice:
        return Skipped(family=name, reason=choice["reason"])
    if allowed is not None and allowed < MIN_PRETRAINED_SECONDS:
        reason = f"the budget had no room for it; a useful trial takes at least {MIN_PRETRAINED_SECONDS:.0f} s"
        return Skipped(family=name, reason=reason)
    return name, choice["settings"], choice["reason"]


def _choose(trial_data: TrialData, seconds: float | None, gpu: bool) -> dict[str, Any]:
    """A `Choice` as JSON. A model that has to be skipped has no settings."""
    from seqarena.components.families.pretrained import choice

    task, train = trial_data.task, trial_data.train
    if task.mode == "encode":
        assert isinstance(task, TextTask)
        return asdict(choice.choose_pretrained(task.texts(train), cased=task.cased, seconds=seconds, gpu=gpu))
    assert trial_data.cases
    assert trial_data.validation is not None
    texts = list(train["text"])
    try:
        if task.mode == "causal":
            held_out = list(trial_data.validation["text"])
            return asdict(choice.choose_language_model(texts, held_out, seconds=seconds, gpu=gpu))
        cases = len(trial_data.cases.instances)
        return asdict(choice.choose_summarizer(texts, list(train["target"]), cases, seconds=seconds, gpu=gpu))
    except SkippedError as error:
        return {"name": choice.LANGUAGE_MODEL if task.mode == "causal" else choice.SUMMARIZER, "reason": str(error)}


def ready_chronos(
    wishes: Wishes,
    trial_data: TrialData,
    project: Project,
    ledger: Ledger,
    budget: Budget | None,
    placement: Placement,
    say: Callable[[str], None],
) -> Wishes | Skipped:
    """Chronos' settings: the user's, or those of the best model that the budget allows. Its files are fetched.

    A model on the Hub is named with its commit, so that every trial uses the same one.
    """
    from seqarena.components.hub.snapshots import pin
    from seqarena.components.tasks.forecast.models.chronos.choice import choose_chronos

    assert trial_data.cases
    if "model" not in wishes:
        seconds = max(budget.left([]), 0) * ZERO_SHOT_SHARE if budget else None
        cases = round(len(trial_data.cases.instances) * (1 + (budget.test_passes(spreads=False) if budget else 0)))
        # The choice rests on a timing, so it is remembered: a resumed search must meet the same model.
        key = f"chronos-{fingerprint(project.experiment.search.budget_seconds, placement.gpus > 0)}"
        if (choice := ledger.recall(key)) is None:
            choice = choose_chronos(trial_data.task.spec, cases, seconds, cores=1, gpu=placement.gpus > 0)
            ledger.remember(key, choice)
        if choice is None:
            reason = f"even its smallest model cannot forecast {cases:,} held-out cases in its {seconds:.0f} s"
            return Skipped(family=CHRONOS, reason=reason)
        wishes = {**choice[0], **wishes}
        say(choice[1])
    models = wishes["model"] if isinstance(wishes["model"], list) else [wishes["model"]]
    for model in models:
        if absent := _download(CHRONOS, str(model), project, say, tokenizer=False):
            return absent
    pinned: list[Value] = [pin(str(model), tokenizer=False) for model in models]
    return {**wishes, "model": pinned if isinstance(wishes["model"], list) else pinned[0]}


def download_all(families: Mapping[str, Wishes], project: Project, say: Callable[[str], None]) -> list[Skipped]:
    """Fetch the pretrained models among `families`, and list those that cannot be had."""
    named = [family for family in families if family.startswith(PRETRAINED_PREFIX)]
    outcomes = (_download(family, _model(family, families[family]), project, say) for family in named)
    skipped = [absent for absent in outcomes if absent]
    if named and project.read(OUTLINE)["task"] == "translate":
        for family in named:
            if "prefix" not in families[family] and (note := _note_on_translating(family)):
                say(note)
    return skipped


def _model(family: str, wishes: Wishes) -> str:
    from seqarena.components.hub.snapshots import at_commit

    commit = wishes.get("commit")  # which `train --from` takes from the earlier model
    return at_commit(family.removeprefix(PRETRAINED_PREFIX), commit if isinstance(commit, str) else None)


def _note_on_translating(family: str) -> str | None:
    from seqarena.components.families.pretrained.files import Checkpoint
    from seqarena.components.families.pretrained.writer_loading import note_on_translating
    from seqarena.components.hub.snapshots import locate

    folder = locate(model := family.removeprefix(PRETRAINED_PREFIX))
    cure = f"It is given none unless you choose one: --set 'families.{family}.prefix=\"...\"'."
    return note_on_translating(Checkpoint(model, folder), cure) if folder else None


def _download(
    family: str, model: str, project: Project, say: Callable[[str], None], *, tokenizer: bool = True
) -> Skipped | None:
    from seqarena.components.hub.snapshots import download, locate

    began = time.time()
    try:
        if not locate(model, tokenizer=tokenizer):
            say(f"Downloading {model}.")
            download(model, tokenizer=tokenizer)
    except SkippedError as error:
        say(f"Skipping {family}: {error}")
        return Skipped(family=family, reason=str(error))
    finally:
        project.extend_deadline(time.time() - began)
    return None
