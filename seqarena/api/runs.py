"""The functions that start a run, import a model or inspect data, and the `Result` of a run."""

from __future__ import annotations

import copy
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqarena.api.experiments import PathLike, build_experiment, location, without_search
from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import printable
from seqarena.components.data.tables.dataset import FILE_OPTIONS, ReadOptions
from seqarena.pipelines.running.runner import run_experiment
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """The outcome of a run."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self.name: str = document["name"]
        self.verdict: str = document["verdict"]
        """`beats_baseline`, `no_better_than_baseline` or `untested`."""
        self.winner: dict[str, Any] = document["winner"]
        """The winner's `family`, `version`, `bundle` folder, `settings`, and `validation` and `test` scores."""
        self.report = Path(document["report"])
        self.backbone: str | None = document.get("backbone")
        """After `pretrain`, the family name to give for fine-tuning the pretrained model. Otherwise None."""

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Each family's best trial, best on validation first."""
        import pandas as pd

        rows = []
        for row in self._document["leaderboard"]:
            low, high = row["test_interval"] or (None, None)
            scores = {f"{part}_{k}": v for part in ("validation", "test") for k, v in (row[part] or {}).items()}
            costs = {key: row[key] for key in ("latency_ms", "parameters", "fit_seconds")}
            interval = {"test_low": low, "test_high": high}
            rows.append({"family": row["family"], "trials": row["trials"], **scores, **interval, **costs})
        return pd.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        """The document that `seqarena run --json` prints."""
        return copy.deepcopy(self._document)

    def __repr__(self) -> str:
        return f"<Result {self.name}/{self.winner['version']}: {self._document['sentence']}>"


def run(
    data: PathLike | pd.DataFrame,
    *,
    workspace: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **options: Any,
) -> Result:
    """Race the families on `data`, test the winner and register it.

    `data` is a file, an address, `sample:NAME`, an experiment file or a DataFrame. `options` are the command line's
    flags with underscores (`horizon=12`, `budget="5m"`), and `set` maps dotted keys of the experiment file to values.
    The run is kept in the folder `workspace`, by default SEQARENA_WORKSPACE or else ./arena. Progress goes to standard
    error unless `quiet`. Bad input raises `InputError`.
    """
    place = Workspace.at(workspace)
    experiment = build_experiment(data, options, set, place)
    return Result(run_experiment(experiment, place, "run", progress(quiet), is_live(quiet)))


def train(
    data: PathLike | pd.DataFrame,
    *,
    family: str | None = None,
    from_model: PathLike | None = None,
    workspace: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **options: Any,
) -> Result:
    """Train one configuration on Ray Train: `family`'s defaults, or the task, settings and data options of a model.

    `from_model` names that model. The family is registered whatever its score; the verdict still compares it with the
    naive baseline. `data`, `workspace`, `set`, `quiet` and `options` are as for `run`.
    """
    place, earlier = Workspace.at(workspace), None
    if from_model is not None:
        from seqarena.api import inheritance  # it imports the reader

        earlier = inheritance.searched_manifest(from_model, family, place)
        family, options = earlier.family, {**options, "task": options.get("task") or earlier.task}
    experiment = build_experiment(data, {**options, "families": [family] if family else None}, set, place)
    if len(experiment.families or {}) != 1:
        raise InputError("train fits one family: name it with --family, or take a model's settings with --from.")
    if options.get("trials") and experiment.search.trials != 1:
        raise InputError("train fits one configuration, so --trials can only be 1. Use run.")
    experiment = without_search(experiment, "train")
    if earlier is not None:
        experiment = inheritance.inherited(experiment, earlier)
    return Result(run_experiment(experiment, place, "train", progress(quiet), is_live(quiet)))


def pretrain(
    corpus: PathLike | pd.DataFrame,
    *,
    from_model: str | None = None,
    workspace: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **options: Any,
) -> Result:
    """Pretrain a BERT on `corpus` with masked language modelling and next-sentence prediction.

    It starts from scratch, or continues `from_model`, given as `hf:NAME`. `workspace`, `set`, `quiet` and `options`
    are as for `train`. The result's `backbone` is a family for the tasks that read a whole text.
    """
    from seqarena.pipelines.running.pretraining import backbone_of, pretraining_experiment

    place = Workspace.at(workspace)
    experiment = pretraining_experiment(build_experiment(corpus, options, set, place), from_model)
    document = run_experiment(without_search(experiment, "pretrain"), place, "train", progress(quiet), is_live(quiet))
    backbone = backbone_of(document)
    command = ["seqarena", "train", "DATA", "--family", backbone]
    command += ["--workspace", os.fspath(workspace)] if workspace else []
    return Result({**document, "backbone": backbone, "fine_tune": shlex.join(command)})


def import_model(
    model: PathLike,
    *,
    task: str,
    name: str | None = None,
    prefix: str | None = None,
    workspace: PathLike | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Register the Hugging Face `model`, a name on the Hub or a folder, to serve `task` without training it.

    It is registered in `workspace` as `name`, which is by default made from the model's own name. `prefix` is put
    before each text that it rewrites. Progress goes to standard error unless `quiet`. Returns the document
    that `seqarena import --json` prints.
    """
    apply_defaults()
    from seqarena.pipelines.registry import importing  # MLflow and Transformers read those defaults on import

    return importing.import_model(os.fspath(model), task, name, Workspace.at(workspace), progress(quiet), prefix)


def update(
    name: str,
    data: PathLike | pd.DataFrame,
    *,
    expectations: PathLike | None = None,
    workspace: PathLike | None = None,
    quiet: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Refit the champion of `name` on new `data` with no search, and register the result as its challenger.

    `data` is a file, an address or a DataFrame, with the new rows alone or with all of them. It is read and checked
    as the champion's data was; `expectations` names another suite, and `options` say how this file is written:
    `encoding`, `delimiter`, `decimal`, `sheet` and `date_format`. `workspace` and `quiet` are as for `run`. Returns
    the document that `seqarena update --json` prints.
    """
    if fixed := [option for option in options if option not in FILE_OPTIONS]:
        raise InputError(
            f"An update keeps its champion's settings, so it takes no '{fixed[0]}'. To change one, use run."
        )
    reading, suite = ReadOptions.parse(options), None if expectations is None else os.fspath(expectations)
    apply_defaults()
    from seqarena.pipelines.registry import updating  # MLflow reads those defaults on import

    with tempfile.TemporaryDirectory() as scratch:
        source = location(data, Workspace(Path(scratch)))
        return updating.update(Workspace.at(workspace), name, source, reading, suite, progress(quiet))


def inspect(data: PathLike | pd.DataFrame, *, set: Mapping[str, Any] | None = None, **options: Any) -> dict[str, Any]:
    """Report how `data` is read, checked and split, as the document that `seqarena inspect --json` prints.

    `data`, `set` and `options` are as for `run`.
    """
    from seqarena.pipelines.intake.datasets import checked_datasets, outline, split

    with tempfile.TemporaryDirectory() as scratch:
        experiment = build_experiment(data, options, set, Workspace(Path(scratch)))
        datasets, checks = checked_datasets(experiment)
    return {**outline(datasets, split(experiment, datasets)), "checks": checks}


def trials(name: str, *, workspace: PathLike | None = None, storage: str | None = None) -> dict[str, Any]:
    """List the trials that have ended in the last search of `name`, which may still be running.

    The document is the one that `seqarena trials --json` prints. A search that ran elsewhere is read from `storage`,
    by default SEQARENA_STORAGE.
    """
    from seqarena.pipelines.search.listing import list_trials

    return list_trials(Workspace.at(workspace), name, storage)


def progress(quiet: bool) -> Callable[[str], None]:
    """The function that prints a line of progress, or drops it if `quiet`."""
    return lambda text: None if quiet else print(printable(text), file=sys.stderr, flush=True)


def is_live(quiet: bool) -> bool:
    """Whether a run draws its status, for which standard error must be a terminal that can move its cursor."""
    return not quiet and sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
