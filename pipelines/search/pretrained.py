"""Gets pretrained families ready before the race: picks the default one, and downloads them off the clock."""

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict

from seqarena.components.catalog import PRETRAINED_PREFIX
from seqarena.components.errors import SkippedError
from seqarena.components.tasks.text.task import TextTask
from seqarena.pipelines.project import Project
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.entrants import Wishes
from seqarena.pipelines.search.ledger import Ledger, fingerprint
from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.records import Skipped
from seqarena.pipelines.search.timed_race import MIN_PRETRAINED_SECONDS, ZERO_SHOT_SHARE, pretrained_share
from seqarena.pipelines.search.trial import Materials

CHRONOS = "chronos"


def default_pretrained(
    materials: Materials, project: Project, ledger: Ledger, seconds: float | None, *, gpu: bool
) -> tuple[str, Wishes, str] | Skipped | None:
    """The encoder that a text race of `seconds` adds by default, its settings, and why. None for other tasks."""
    task, search = materials.task, project.experiment.search
    if not isinstance(task, TextTask):
        return None
    from seqarena.components.families.choice import choose_pretrained

    allowed = seconds and seconds * pretrained_share(len(materials.train)) / search.seeds
    # The choice rests on a timing, so it is remembered: a resumed search must meet the same model.
    key = f"pretrained-{fingerprint(search.budget_seconds, search.seeds, gpu)}"
    if (choice := ledger.recall(key)) is None:
        choice = asdict(choose_pretrained(task.texts(materials.train), cased=task.cased, seconds=allowed, gpu=gpu))
        ledger.remember(key, choice)
    name = PRETRAINED_PREFIX + choice["name"]
    if allowed is not None and allowed < MIN_PRETRAINED_SECONDS:
        reason = f"the budget had no room for it; a useful trial takes at least {MIN_PRETRAINED_SECONDS:.0f} s"
        return Skipped(family=name, reason=reason)
    return name, choice["settings"], choice["reason"]


def ready_chronos(
    wishes: Wishes,
    materials: Materials,
    project: Project,
    ledger: Ledger,
    budget: Budget | None,
    placement: Placement,
    say: Callable[[str], None],
) -> Wishes | Skipped:
    """Chronos' settings: the user's, or those of the best model that the budget allows. Its files are fetched."""
    from seqarena.components.tasks.forecast.chronos_choice import choose_chronos

    assert materials.cases
    if "model" not in wishes:
        seconds = budget and max(budget.left([]), 0) * ZERO_SHOT_SHARE
        cases = round(len(materials.cases.instances) * (1 + (budget.test_passes(spreads=False) if budget else 0)))
        # The choice rests on a timing, so it is remembered: a resumed search must meet the same model.
        key = f"chronos-{fingerprint(project.experiment.search.budget_seconds, placement.gpus > 0)}"
        if (choice := ledger.recall(key)) is None:
            choice = choose_chronos(materials.task.spec, cases, seconds, cores=1, gpu=placement.gpus > 0)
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
    return wishes


def download_all(families: Iterable[str], project: Project, say: Callable[[str], None]) -> list[Skipped]:
    """Fetch the pretrained models among `families`, and list those that cannot be had."""
    named = [family for family in families if family.startswith(PRETRAINED_PREFIX)]
    outcomes = (_download(family, family.removeprefix(PRETRAINED_PREFIX), project, say) for family in named)
    return [absent for absent in outcomes if absent]


def _download(
    family: str, model: str, project: Project, say: Callable[[str], None], *, tokenizer: bool = True
) -> Skipped | None:
    from seqarena.components.hub import download, locate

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
