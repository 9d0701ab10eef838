"""Find the versions that an experiment, a schedule or another version names as a backbone to fine-tune."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from seqarena.components.core.catalog import PRETRAINED_PREFIX
from seqarena.pipelines.experiment.lineage import EXPERIMENT
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.workspace import BUNDLE, Workspace

_BACKBONE = re.compile(rf"{PRETRAINED_PREFIX}([^\s\"',:{{}}\[\]]+)")


class References:
    """Settings are searched as text: a schedule's flags or file may name a backbone in many ways, or be mistyped."""

    def __init__(self, workspace: Workspace, versions: Iterable[Path]) -> None:
        """`versions` are the folders of the versions that are kept, since `reproduce` needs their backbones."""
        files = [*workspace.root.glob(f"experiments/*/{EXPERIMENT}"), *(folder / EXPERIMENT for folder in versions)]
        settings = [*((_read(file), file.parent) for file in files), *_schedules(workspace)]
        self._texts = [text for text, _ in settings]
        # A path may be relative, or lead through a link.
        self._paths = [
            (base / Path(path).expanduser()).resolve() for text, base in settings for path in _BACKBONE.findall(text)
        ]

    def include(self, version: Path) -> bool:
        spelt = f"/{version.parent.name}/{version.name}/{BUNDLE}"
        return any(spelt in text for text in self._texts) or any(p.is_relative_to(version) for p in self._paths)


def _schedules(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    """The text of each schedule's flags and experiment file, with the folder in which its relative paths start."""
    store = Store(workspace)
    for schedule in map(store.get, store.names()):
        directory = Path(schedule.directory)
        yield "\n".join(schedule.flags), directory
        if (file := directory / Path(schedule.experiment).expanduser()).suffix.lower() in (".yaml", ".yml"):
            yield _read(file), file.parent


def _read(file: Path) -> str:
    with suppress(FileNotFoundError):
        return file.read_text(encoding="utf-8", errors="replace")
    return ""
