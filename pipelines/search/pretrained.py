"""Gets pretrained families ready before the race: picks the default one, and downloads them off the clock."""

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict

from seqarena.components.catalog import PRETRAINED_PREFIX
from seqarena.components.errors import SkippedError
from seqarena.components.tasks.text.task import TextTask
from seqarena.pipelines.project import Project
from seqarena.pipelines.search.entrants import Wishes
from seqarena.pipelines.search.ledger import Ledger, fingerprint
from seqarena.pipelines.search.records import Skipped
from seqarena.pipelines.search.timed_race import MIN_PRETRAINED_SECONDS, pretrained_share
from seqarena.pipelines.search.trial import Materials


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


def download_all(families: Iterable[str], project: Project, say: Callable[[str], None]) -> list[Skipped]:
    """Fetch the pretrained models among `families`, and list those that cannot be had."""
    skipped = []
    for family in (name for name in families if name.startswith(PRETRAINED_PREFIX)):
        from seqarena.components.hub import download, locate

        began, model = time.time(), family.removeprefix(PRETRAINED_PREFIX)
        try:
            if not locate(model):
                say(f"Downloading {model}.")
                download(model)
        except SkippedError as error:
            skipped.append(Skipped(family=family, reason=str(error)))
            say(f"Skipping {family}: {error}")
        project.extend_deadline(time.time() - began)
    return skipped
