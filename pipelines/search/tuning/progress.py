"""What the user is told while the search runs."""

import math
import sys
import time
from collections.abc import Callable

from seqarena.components.training.context import Point
from seqarena.pipelines.search.records import Trial, TrialSpec

_QUIET_SECONDS = 10  # after which any sign of life is worth a line
_ENDINGS = {"deadline": ", shortened to fit", "early_stop": ", stopped early", "pruned": ", stopped by the scheduler"}


class ProgressReporter:
    """Shows each family's new best trials, or all trials if there is a count of them."""

    def __init__(self, metric: str, echo: Callable[[str], None], *, shows_all: bool) -> None:
        self._metric, self._echo, self._shows_all = metric, echo, shows_all
        self._spoke = time.time()
        self._bests: dict[str, float] = {}

    def on_epoch(self, spec: TrialSpec, point: Point) -> None:
        if self._has_been_quiet() and point.train_loss is not None:
            self._line(spec, f"{point.progress:.0%} done, training loss {point.train_loss:.4f}")

    def on_retry(self, spec: TrialSpec, trace: str) -> None:
        self._line(spec, "lost its worker, and goes on with another")
        print(trace, file=sys.stderr)

    def on_finish(self, trial: Trial) -> None:
        if not trial.validation:
            self._line(trial.order, f"{trial.status}: {trial.reason}")
            print(*trial.notes, sep="\n", file=sys.stderr)  # a failure's traceback, for the log
            return
        best, error = self._bests.get(trial.order.family, math.inf), trial.rank(None)[1]
        self._bests[trial.order.family] = min(best, error)
        if error < best or self._shows_all or trial.order.repeat or self._has_been_quiet():
            ending = _ENDINGS.get(trial.history.ended, "") if trial.history else ""
            if trial.history and trial.history.resumed_at:
                ending += f", resumed at step {trial.history.resumed_at:,}"
            name = self._metric if self._metric in trial.validation else next(iter(trial.validation))
            self._line(trial.order, f"{name} {trial.validation[name]:.4f}  ({trial.seconds:.1f} s{ending})")

    def _has_been_quiet(self) -> bool:
        return time.time() - self._spoke > _QUIET_SECONDS

    def _line(self, spec: TrialSpec, text: str) -> None:
        self._spoke = time.time()
        self._echo(f"  {spec.label:<20} {text}")
