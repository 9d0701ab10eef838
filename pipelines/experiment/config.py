"""The experiment's configuration: one frozen model, built from flags, a YAML file or the Python API."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from seqarena.components.base.errors import InputError, offer, suggest
from seqarena.components.base.phrases import flag
from seqarena.components.base.settings import Range, Settings, Value
from seqarena.components.core import catalog
from seqarena.components.data.sources.addresses import refuse_secrets
from seqarena.components.data.sources.source import Address, Source, is_local, parse_source
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.data.tables.limits import no_size_limit
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.training.context import Strategy
from seqarena.pipelines.experiment import documents
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import check_name

DEFAULT_BUDGET = 300.0

_UNITS = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d)\s*"
_ALGORITHMS = {"searcher": ("optuna", "random", "grid"), "scheduler": ("asha", "median", "pbt", "fifo")}


def seconds(duration: str | float, unit: str = "s") -> float:
    """A duration such as 90s, 5m or 1h30m. A bare number is in `unit`."""
    text = str(duration).strip().lower()
    text += unit if re.fullmatch(r"[\d.]+", text) else ""
    total = sum(float(amount) * _UNITS[name] for amount, name in re.findall(_AMOUNT, text))
    if not re.fullmatch(f"(?:{_AMOUNT})+", text) or total <= 0:
        raise ValueError("give a duration above zero, such as 20ms, 90s, 5m or 1h30m")
    return total


def flag_seconds(duration: str | float, option: str, unit: str = "s") -> float:
    """`seconds` for the value of an `option` that is no part of an experiment."""
    try:
        return seconds(duration, unit)
    except ValueError as error:
        raise InputError(f"Bad value '{duration}' for {flag(option)}: {error}.") from None


def _checked_duration(duration: str | float | None) -> str | float | None:
    if duration is not None:
        seconds(duration)
    return duration


class Data(SplitOptions, ReadOptions):
    """Where the data is, how to read it and how to split it."""

    path: str
    validation: str | None = Field(None, description="A validation file, in place of a split.")
    test: str | None = Field(None, description="A test file, in place of a split.")
    sha256: str | None = Field(None, description="The SHA-256 that the data must have; two for SOURCE,TARGET.")
    stream: int | None = Field(
        None, ge=100, description="Hold this many rows in memory, and stream the rest. Needs --task."
    )
    expectations: str | None = Field(None, description="A Great Expectations suite, as JSON, that the data must meet.")

    @model_validator(mode="after")
    def _has_no_clash(self) -> Self:
        if self.test is not None and self.test_size is not None:
            raise ValueError("give a test file or a test size, not both")
        if self.expectations and self.stream:
            raise ValueError("a suite checks the whole table in memory, so --expectations cannot go with --stream")
        return self

    @property
    def locations(self) -> dict[str, str]:
        return {part: location for part in documents.PARTS if (location := getattr(self, part)) is not None}

    @property
    def sources(self) -> dict[str, Source]:
        return {part: parse_source(location) for part, location in self.locations.items()}

    @property
    def sides(self) -> list[Source]:
        """Each source, or the two halves of one that is parallel text."""
        return [side for source in self.sources.values() for side in source.sides]

    @property
    def addresses(self) -> list[str]:
        """Each file that has to be downloaded."""
        return [side.location for side in self.sides if isinstance(side, Address)]

    def check(self) -> None:
        """Refuse a source that can be seen to be wrong without reading it."""
        with no_size_limit(bool(self.stream)):
            for source in self.sources.values():
                source.check()

    def fetch(self, folder: Path) -> dict[str, Path]:
        """Copy each part's source into a subfolder of `folder`, and return the paths to read."""
        with no_size_limit(bool(self.stream)):
            return {
                part: source.fetch(folder / part, self.sha256 if part == "path" else None)
                for part, source in self.sources.items()
            }


class Search(Settings):
    """The limits of the race, and the rules that pick its winner."""

    budget: str | float | None = Field(None, description="Wall time of the whole command, such as 90s or 2h (5m).")
    trials: int | None = Field(None, ge=1, description="Trials for each family; alone, it sets no time limit.")
    metric: str | None = Field(None, description="Picks the winner: a name, or package.module:function.")
    mode: Literal["min", "max"] | None = Field(None, description="min or max: the better end of your own metric.")
    tolerance: float | None = Field(
        None, ge=0, lt=1, description="A simpler family this close to the best wins (1%, but not over an ensemble)."
    )
    max_latency: str | float | None = Field(None, description="The slowest winner allowed, such as 20ms.")
    max_concurrent: int | None = Field(None, ge=1, description="The most trials at once (as many as fit).")
    seed: int = Field(0, ge=0, lt=2**31, description="The seed of the search and of training (0).")
    seeds: int = Field(1, ge=1, description="Train the finalists with this many seeds and report the spread (1).")
    searcher: dict[str, Any] | None = Field(None, description="What suggests settings: optuna, random, grid (optuna).")
    scheduler: dict[str, Any] | None = Field(
        None, description="What stops weak trials: asha, median, pbt, fifo (asha under a budget, else fifo)."
    )

    _is_a_duration = field_validator("budget", "max_latency")(_checked_duration)

    @field_validator("tolerance", mode="before")
    @classmethod
    def _may_be_a_percentage(cls, tolerance: object) -> object:
        return float(tolerance[:-1]) / 100 if isinstance(tolerance, str) and tolerance.endswith("%") else tolerance

    @field_validator("searcher", "scheduler", mode="before")
    @classmethod
    def _has_a_known_name(cls, choice: object, info: ValidationInfo) -> object:
        """A name alone is short for a mapping of `name` and the class's arguments."""
        named, known = choice if isinstance(choice, Mapping) else {"name": choice}, _ALGORITHMS[str(info.field_name)]
        if choice is not None and named.get("name") not in known:
            raise ValueError(f"its name must be one of {', '.join(known)}")
        return choice and named

    @property
    def searcher_name(self) -> str:
        return self.searcher["name"] if self.searcher else "optuna"

    @property
    def scheduler_name(self) -> str | None:
        return self.scheduler["name"] if self.scheduler else None

    def custom_metric(self) -> CustomMetric | None:
        """Import the user's own metric, if `metric` names one."""
        is_custom = bool(self.metric and ":" in self.metric)
        if is_custom != (self.mode is not None):
            raise InputError("--metric package.module:function and --mode min or max go together.")
        return CustomMetric.load(str(self.metric), higher_is_better=self.mode == "max") if is_custom else None

    @property
    def budget_seconds(self) -> float | None:
        if self.budget is None:
            return DEFAULT_BUDGET if self.trials is None else None
        return seconds(self.budget)

    @property
    def max_latency_ms(self) -> float | None:
        return None if self.max_latency is None else 1000 * seconds(self.max_latency, unit="ms")


class Resources(Settings):
    """What each trial runs on."""

    workers: int = Field(1, ge=1, description="Ray Train workers for each trial (1).")
    gpus_per_worker: float | None = Field(None, ge=0, description="One GPU, a share of it, or 0 (1 if any).")
    address: str | None = Field(None, description="A Ray cluster to join, in place of the embedded Ray.")
    storage: str | None = Field(None, description="s3://BUCKET/PREFIX or a folder for all nodes (SEQARENA_STORAGE).")
    strategy: Strategy = Field("ddp", description="ddp, or fsdp to divide a large model among the workers (ddp).")
    checkpoint_every: str | float = Field("1m", description="How often a trial saves its training, to resume (1m).")

    _is_a_duration = field_validator("checkpoint_every")(_checked_duration)

    @model_validator(mode="after")
    def _can_be_placed(self) -> Self:
        if self.strategy == "fsdp" and self.workers == 1:
            raise ValueError("fsdp divides a model among the workers, so it needs --workers 2 or more")
        return self

    @property
    def deciding(self) -> dict[str, Any]:
        """The settings that can change a result. The cluster, the storage and the checkpoint interval are left out."""
        return self.model_dump(exclude={"address", "storage", "checkpoint_every"})


class FamilyResources(Settings):
    """What one family's trials run on, in place of the experiment's `resources`. CPUs and GPUs are for each worker."""

    cpus: int | None = Field(None, ge=1)
    gpus: float | None = Field(None, ge=0)
    workers: int | None = Field(None, ge=1)


class Experiment(Settings):
    """The complete configuration of a run. Its paths are absolute."""

    format_version: Literal[1] = 1
    name: str
    task: str | None = None
    data: Data
    families: dict[str, dict[str, Range | list[Value] | Value]] | None = None
    """For each family in the race, its fixed values, choices and ranges. None races them all."""
    search: Search = Search()
    resources: Resources = Resources()
    family_resources: dict[str, FamilyResources] = Field({}, exclude_if=lambda stated: not stated)
    """What the user writes as `families.F.resources`, kept apart from the hyperparameters."""

    @classmethod
    def build(cls, source: str, options: Mapping[str, Any], assignments: Mapping[str, Any] | None = None) -> Self:
        """The experiment file or data at `source`, overridden by flat `options` and then by dotted `assignments`."""
        document: dict[str, Any] = {"data": {"path": source}}
        if is_local(source) and Path(source).suffix.lower() in (".yaml", ".yml"):
            document = documents.read(Path(source).expanduser())
            document.setdefault("name", documents.default_name(source))
        given = {option: value for option, value in options.items() if value is not None}
        if given.keys() & {"test", "test_size"}:  # either one replaces the file's way of holding out
            document["data"].update(test=None, test_size=None)
        if "metric" in given and isinstance(document.get("search"), dict):  # the file's mode was for the file's metric
            document["search"].pop("mode", None)
        for option, value in given.items():
            _apply(document, option, value)
        for key, value in (assignments or {}).items():
            documents.assign(document, key, value)
        document = documents.normalised(document, Path.cwd())
        name = document.get("name") or documents.default_name(str(document["data"].get("path")))
        document["name"] = check_name(str(name))
        stored, document["family_resources"] = document.get("family_resources") or {}, {}
        for family, settings in (document.get("families") or {}).items():
            if own := settings.pop("resources", stored.get(family)):
                document["family_resources"][family] = FamilyResources.parse(own, f"families.{family}.resources")
            for key, value in settings.items():
                if isinstance(value, Mapping):
                    Range.parse(value, where=f"families.{family}.{key}")
                elif value == []:
                    raise InputError(f"The list of choices for 'families.{family}.{key}' is empty.")
        experiment = cls.parse(document)
        if experiment.task is not None and experiment.task not in catalog.TASKS:
            raise InputError(f"Unknown task '{experiment.task}'. {offer(experiment.task, catalog.TASKS)}")
        if experiment.data.stream and not (experiment.task and catalog.layout(experiment.task).streaming):
            streamed = [task for task in catalog.TASKS if catalog.layout(task).streaming]
            raise InputError(f"--stream needs --task, as one of {', '.join(streamed)}.")
        if experiment.data.stream and (experiment.data.group or experiment.data.time):
            raise InputError("--stream holds out rows of a random sample, so it cannot split by --group or --time.")
        asked = [experiment.resources.gpus_per_worker, *(own.gpus for own in experiment.family_resources.values())]
        if (most := max(gpus or 0 for gpus in asked)) > 1:
            raise InputError(
                f"A worker uses one GPU or a share of one, not {most:g}. For several GPUs in a trial, give --workers."
            )
        experiment.search.custom_metric()
        if (suite := experiment.data.expectations) is not None and not Path(suite).is_file():
            raise InputError(f"There is no file {suite}, which --expectations names.")
        if (pairs := experiment.data.hierarchy_file) is not None and not Path(pairs).is_file():
            raise InputError(f"There is no file {pairs}, which --hierarchy names.")
        if experiment.resources.storage:
            configured(experiment.resources.storage)
        if (address := experiment.resources.address) and ("@" in address or "?" in address):
            raise InputError(
                "--address takes 'auto' or HOST:PORT, with no password. Ray's token goes in RAY_AUTH_TOKEN."
            )
        return experiment

    def redacted(self) -> Self:
        """A copy that is safe to store: its data addresses have no passwords or signatures."""
        locations = {part: source.redacted for part, source in self.data.sources.items()}
        return self.model_copy(update={"data": self.data.model_copy(update=locations)})

    def refuse_secrets(self, place: str) -> None:
        """Raise if a data address holds a secret. `place`, such as "a job", would store it to run it later."""
        for address in self.data.addresses:
            refuse_secrets(address, place)

    def relocated(self, files: Mapping[str, str]) -> dict[str, Any]:
        """The experiment as a document, with the path of each of its `family_files` mapped through `files`."""

        def moved(value: Any) -> Any:
            if isinstance(value, list):
                return [moved(item) for item in value]
            return files.get(value, value) if isinstance(value, str) else value

        document, prefix = self.model_dump(mode="json"), catalog.PRETRAINED_PREFIX
        names = {prefix + old: prefix + new for old, new in files.items()}
        document["families"] = self.families and {
            names.get(name, name): {key: moved(value) for key, value in settings.items()}
            for name, settings in document["families"].items()
        }
        for name, own in document.pop("family_resources", {}).items():
            document["families"][names.get(name, name)]["resources"] = own
        return document

    def family_files(self) -> list[str]:
        """The local files and folders that families read: word vectors, pretrained models."""
        named = [name.removeprefix(catalog.PRETRAINED_PREFIX) for name in self.families or {}]
        values = [value for settings in (self.families or {}).values() for value in settings.values()]
        values = [*named, *(item for value in values for item in (value if isinstance(value, list) else [value]))]
        return sorted({v for v in values if isinstance(v, str) and Path(v).is_absolute() and Path(v).exists()})


SECTIONS: dict[str, type[Settings]] = {"data": Data, "search": Search, "resources": Resources}
OPTIONS = {option: section for section, model in SECTIONS.items() for option in model.model_fields if option != "path"}
"""Each flat option, as a flag or a keyword argument, and the section of the file that holds it."""


def _apply(document: dict[str, Any], option: str, value: Any) -> None:
    if option == "families":
        # Narrowing the race keeps what the file says about the families that stay.
        known, named = document.get("families") or {}, documents.family_settings(value)
        wanted = {documents.family_name(name, Path.cwd()): own for name, own in named.items()}
        document["families"] = {name: {**known.get(name, {}), **own} for name, own in wanted.items()}
    elif option in ("name", "task"):
        document[option] = value
    elif option in OPTIONS:
        documents.assign(
            document, f"{OPTIONS[option]}.{option}", os.fspath(value) if isinstance(value, os.PathLike) else value
        )
    else:
        raise InputError(f"Unknown option '{option}'. {suggest(option, ['name', 'task', 'families', *OPTIONS])}")
