"""What the user is told while the search runs."""

import math
import sys
import time

from seqarena.components.training.context import Point
from seqarena.pipelines.experiment.channel import Channel, Leaders
from seqarena.pipelines.search.allocator import Allocator
from seqarena.pipelines.search.records import Trial, TrialSpec

_QUIET_SECONDS = 10  # after which any sign of life is worth a line
_LEADERS = 8
_ENDINGS = {"deadline": ", shortened to fit", "early_stop": ", stopped early", "pruned": ", stopped by the scheduler"}


class ProgressReporter:
    """Shows each family's new best trials, or all trials if there is a count of them."""

    def __init__(self, metric: str, channel: Channel, *, shows_all: bool) -> None:
        self._metric, self._channel, self._shows_all = metric, channel, shows_all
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

    def show_leaders(self, allocator: Allocator) -> None:
        leaders = [best for best in allocator.leaders() if self._metric in best.validation][:_LEADERS]
        scores = [(best.order.family, best.validation[self._metric]) for best in leaders]
        running = [spec.label for spec in allocator.running.values()]
        self._channel.show_leaders(Leaders(len(allocator.trials), self._metric, scores, running))

    def _has_been_quiet(self) -> bool:
        return time.time() - self._spoke > _QUIET_SECONDS

    def _line(self, spec: TrialSpec, text: str) -> None:
        self._spoke = time.time()
        self._channel.echo(f"  {spec.label:<20} {text}")
