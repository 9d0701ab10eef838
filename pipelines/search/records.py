"""What a trial is asked to do, and what came of it."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Kind
from seqarena.components.training.context import History

TRIAL_FILE = "trial.json"
TRIAL_BUNDLE = "bundle"
TRIAL_OUTPUTS = "outputs.npy"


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
    bar: tuple[tuple[float, float], ...] = ()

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
    """A finished trial. Only one whose status is `scored` has a Bundle and metrics."""

    order: TrialSpec
    status: Literal["scored", "diverged", "skipped", "failed"]
    reason: str | None = None
    launcher: Literal["tune", "train"] = "tune"
    workers: int = 1
    device: str = "cpu"
    node: str | None = None
    """Ray's id of the node that ran it, or its first worker."""
    gpus: tuple[str, ...] = ()
    """Those that Ray gave it there."""
    validation: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    error: float | None = None
    """The search's metric on the validation part, turned so that lower is better."""
    history: History | None = None
    parameters: int = 0
    latency_ms: float = 0.0
    fit_seconds: float = 0.0
    scoring_seconds: float = 0.0
    cpu_seconds: float = 0.0
    """Of both, over all the threads of its first worker."""
    notes: tuple[str, ...] = ()
    members: dict[str, float] = {}  # noqa: RUF012
    """The weight of each family in an ensemble."""

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.scoring_seconds

    @property
    def lacked_time(self) -> bool:
        """Whether it was skipped for too short a slice. Its seconds are then those of setting up, and an estimate."""
        return self.status == "skipped" and self.scoring_seconds > 0

    def rank(self, max_latency_ms: float | None) -> tuple[bool, float, int]:
        """Sorts the better trial first. One over the latency limit is behind all that are within it."""
        too_slow = max_latency_ms is not None and self.latency_ms > max_latency_ms
        return too_slow, math.inf if self.error is None else self.error, self.order.number


def best_of(trials: Iterable[Trial], max_latency_ms: float | None) -> Trial | None:
    competing = [trial for trial in trials if trial.status == "scored" and not trial.order.repeat]
    return min(competing, key=lambda trial: trial.rank(max_latency_ms), default=None)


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
