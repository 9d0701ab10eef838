"""What a trial is asked to do, and what came of it."""

import math
import re
import time
from typing import Any, Literal, Self

from pydantic import model_validator

from seqarena.components.base.errors import failing_as_damaged
from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Kind
from seqarena.components.training.context import History
from seqarena.pipelines.experiment.project import STANDINGS, Project

TRIAL_BUNDLE = "bundle"
TRIAL_OUTPUTS = "outputs.npy"

_FAR_SHORT = 0.15  # of its epochs


class TrialSpec(Settings):
    """One fit to run."""

    family: str
    kind: Kind
    per_series: bool = False
    number: int
    """Counts a family's configurations from 0, its default."""
    repeat: int = 0
    """Above 0 for a rerun with another seed, which shows the spread and does not compete."""
    settings: dict[str, Any]
    seed: int
    seconds: float | None = None
    """The time allowed, from when the trial starts."""
    latest: float | None = None
    """When it must be over, however late it starts."""
    all_cores: bool = False
    scoring_passes: float = 1.0
    probe: bool = False
    """Whether it is one of its family's `probes`, which have nothing to vary."""
    rerun: bool = False
    """Whether it repeats an earlier trial's settings with more time."""

    @model_validator(mode="before")
    @classmethod
    def _without_bar(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Up to release 0.4, each trial was stored with the errors at which it would be pruned."""
        return {name: value for name, value in fields.items() if name != "bar"}

    def deadline(self) -> float | None:
        """When it must be over, if it starts now."""
        return min(filter(None, [self.seconds and time.time() + self.seconds, self.latest]), default=None)

    @property
    def key(self) -> tuple[str, int, int]:
        return self.family, self.number, self.repeat

    @property
    def label(self) -> str:
        return f"{self.family} #{self.number + 1}" + (f", seed {self.seed}" if self.repeat else "")

    @property
    def is_neural(self) -> bool:
        """Whether it trains a network."""
        return self.kind in ("neural", "pretrained")

    @property
    def has_network(self) -> bool:
        return self.is_neural or self.kind == "zero_shot"

    @property
    def spreads(self) -> bool:
        """Whether its test may be spread over Ray. A naive forecast is quicker made than sent."""
        return self.per_series and self.kind != "naive"

    @property
    def learns(self) -> bool:
        """Whether fitting it again on more rows would change it."""
        return not self.per_series and self.kind not in ("zero_shot", "ensemble")


class Trial(Settings):
    """A trial that has ended. Only a `scored` one has a Bundle. A `stopped` one was ended by the scheduler."""

    order: TrialSpec
    status: Literal["scored", "stopped", "diverged", "skipped", "failed"]
    reason: str | None = None
    tune_id: str | None = None
    checkpoint: str | None = None
    """The name of Tune's checkpoint that holds its Bundle."""
    launcher: Literal["tune", "train"] = "tune"
    workers: int = 1
    device: str = "cpu"
    node: str | None = None
    """Ray's id of the node that ran it, or its first worker."""
    gpus: tuple[str, ...] = ()
    """Those that Ray gave it there."""
    validation: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    error: float | None = None
    """The search's metric on the validation part, turned so that lower is better.

    For a trial that was scored on only some of a small file's folds, it is the cautious end of its interval.
    """
    folds: int = 0
    """How many folds of a small file it was scored on. 0 for any other file."""
    has_all_rows: bool = False
    """Whether its Bundle was fitted on the validation part too, after its cross-validation."""
    last_fit_seconds: float | None = None
    """Of one fit, where `fit_seconds` holds several."""
    settled: dict[str, Any] = {}  # noqa: RUF012
    """The settings that the fit chose for itself."""
    history: History | None = None
    parameters: int = 0
    latency_ms: float = 0.0
    fit_seconds: float = 0.0
    scoring_seconds: float = 0.0
    cpu_seconds: float = 0.0
    """Of both, over all the threads of its first worker."""
    cases: int = 0
    """How many it predicted in its `scoring_seconds`."""
    ended_at: float | None = None
    """By the driver's `time.time()`."""
    notes: tuple[str, ...] = ()
    members: dict[str, float] = {}  # noqa: RUF012
    """The weight of each family in an ensemble."""

    @classmethod
    def failed(cls, spec: TrialSpec, trace: str) -> Self:
        """The record of a trial whose workers died or raised."""
        errors = re.findall(r"^[\w.]+Error: .*", trace, re.MULTILINE) or trace.strip().splitlines()
        return cls(order=spec, status="failed", reason=errors[-1][:500], notes=(trace,))

    @property
    def epochs(self) -> float:
        return self.history.curve[-1].epoch if self.history else 0.0

    @property
    def was_cut_short(self) -> bool:
        return self.history is not None and self.history.ended == "deadline"

    @property
    def was_cut_far_short(self) -> bool:
        return self.was_cut_short and self.epochs < _FAR_SHORT * self.order.settings["epochs"]

    @property
    def ran_out_of_memory(self) -> bool:
        return bool(re.search("out of memory|of GPU memory", self.reason or ""))

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.scoring_seconds

    @property
    def refit_seconds(self) -> float:
        return self.fit_seconds if self.last_fit_seconds is None else self.last_fit_seconds

    @property
    def refit_settings(self) -> dict[str, Any]:
        """What a refit changes in the trial's settings, since it has no validation part to choose or to stop by."""
        if not self.history:
            return self.settled
        # On a small fold an early epoch often looks best, and a schedule that decays by then would learn half as much.
        epochs = min(2 * self.history.best.epoch, self.epochs) if self.folds else self.history.best.epoch
        return {"epochs": epochs, **self.settled}

    @property
    def lacked_time(self) -> bool:
        """Whether it was skipped for too short a slice. Its seconds are then those of setting up, and an estimate."""
        return self.status == "skipped" and self.scoring_seconds > 0

    def rank(self, max_latency_ms: float | None) -> tuple[bool, float, int]:
        """Sorts the better trial first. One over the latency limit is behind all that are within it."""
        too_slow = max_latency_ms is not None and self.latency_ms > max_latency_ms
        return too_slow, math.inf if self.error is None else self.error, self.order.number


class Skipped(Settings):
    family: str
    reason: str


class Standings(Settings):
    """The frozen outcome of a search."""

    metric: str
    trials: list[Trial]
    finalists: list[Trial]
    """Each family's best trial, simplest family first."""
    winner: str
    why: str
    naive: str
    """The naive baseline that did best on validation."""
    skipped: list[Skipped]
    notes: list[str]
    tune_path: str | None = None

    @classmethod
    def of(cls, project: Project) -> Self:
        with failing_as_damaged(project.root / STANDINGS):
            return cls.model_validate(project.read(STANDINGS))

    def finalist(self, family: str) -> Trial:
        return next(trial for trial in self.finalists if trial.order.family == family)

    def has_network(self, family: str) -> bool:
        trial = self.finalist(family)
        return trial.order.has_network or any(map(self.has_network, trial.members))

    def folder(self, family: str) -> str:
        """Where the family's Bundle lies among the finalists. A family's name may not be a valid folder name."""
        return finalist_folder(self.finalists.index(self.finalist(family)))


def finalist_folder(place: int) -> str:
    return f"{place:02d}"
