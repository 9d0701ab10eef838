"""What the user is told while the race runs, and what MLflow is told beside it."""

import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.search.records import Trial, TrialSpec

if TYPE_CHECKING:
    from seqarena.pipelines.search.tracking import Tracker

_QUIET_SECONDS = 10  # after which any sign of life is worth a line
_ENDINGS = {"deadline": ", shortened to fit", "early_stop": ", stopped early", "pruned": ", pruned"}


class ProgressReporter:
    """MLflow is written from a thread of its own: importing it and creating its schema would stall Tune's loop."""

    def __init__(self, project: Project, metric: str, say: Callable[[str], None]) -> None:
        self.metric, self.say = metric, say
        self._spoke = time.time()
        self._tells_all = project.experiment.search.trials is not None
        self._bests: dict[str, float] = {}
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._tracker = self._writer.submit(_open_tracker, project)
        self._writes: list[Future[str]] = []

    def on_progress(self, order: TrialSpec, point: dict[str, Any]) -> None:
        if self._has_been_quiet():
            self._line(order, f"{point['progress']:.0%} done, training loss {point['train_loss']:.4f}")

    def on_retry(self, order: TrialSpec, trace: str) -> None:
        self._line(order, "lost its worker, and goes on with another")
        print(trace, file=sys.stderr)

    def on_finish(self, trial: Trial) -> None:
        self._writes.append(self._writer.submit(lambda: self._tracker.result().log_trial(trial)))
        if trial.error is not None:
            # A budget may buy hundreds of trials, of which only a family's new best is news.
            best = self._bests.get(trial.order.family, math.inf)
            self._bests[trial.order.family] = min(best, trial.error)
            if not (trial.error < best or self._tells_all or trial.order.repeat or self._has_been_quiet()):
                return
            ending = _ENDINGS.get(trial.history.ended, "") if trial.history else ""
            if trial.history and trial.history.resumed_at:
                ending += f", resumed at step {trial.history.resumed_at:,}"
            self._line(
                trial.order, f"{self.metric} {trial.validation[self.metric]:.4f}  ({trial.seconds:.1f} s{ending})"
            )
        else:
            self._line(trial.order, f"{trial.status}: {trial.reason}")
            print(*trial.notes, sep="\n", file=sys.stderr)  # a failure's traceback, for the log

    def close(self) -> None:
        """Wait for MLflow, and raise what it raised."""
        self._tracker.result()
        for write in self._writes:
            write.result()

    def _has_been_quiet(self) -> bool:
        return time.time() - self._spoke > _QUIET_SECONDS

    def _line(self, order: TrialSpec, text: str) -> None:
        self._spoke = time.time()
        self.say(f"  {order.label:<20} {text}")


def _open_tracker(project: Project) -> "Tracker":
    from seqarena.pipelines.search.tracking import Tracker

    return Tracker(project)
