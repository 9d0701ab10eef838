"""Shows where a run stands: a live view on a terminal, and elsewhere a line whenever it has been silent for long."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from seqarena.components.base.phrases import counted, format_number, printable
from seqarena.pipelines.experiment.channel import Leaders
from seqarena.pipelines.experiment.project import STAGES

if TYPE_CHECKING:
    from rich.console import RenderableType

_SILENT_SECONDS = 10.0
_NAMED = 2  # more running trials than this are only counted
_WARNING = "Warning: "


class RunStatus(ExitStack):
    """The stage, the clock and the leaders of a run. All of the run's lines of progress go through its `echo`."""

    def __init__(self, echo: Callable[[str], None], *, live: bool, silence: float = _SILENT_SECONDS) -> None:
        """Send lines to `echo`. If `live`, draw on standard error; otherwise speak after `silence` seconds."""
        super().__init__()
        self.stage: str | None = None
        self.deadline: float | None = None
        self.leaders: Leaders | None = None
        self._echo, self._live, self._silence = echo, live, silence
        self._began = self._spoke = time.time()
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        if self._live:
            from rich.console import Console
            from rich.live import Live

            # Lines that are printed to standard error meanwhile appear above the view.
            console = Console(stderr=True)
            view = Live(
                get_renderable=self._view, console=console, refresh_per_second=2, transient=True, redirect_stdout=False
            )
            self.enter_context(view)
        else:
            ended = threading.Event()
            speaker = threading.Thread(target=self._break_silences, args=[ended], daemon=True)
            speaker.start()
            self.callback(speaker.join)
            self.callback(ended.set)
        return self

    def echo(self, text: str) -> None:
        """Show a line, unless it is a warning that has been shown."""
        if text.startswith(_WARNING):
            if (warning := printable(text)) in self._warned:
                return
            self._warned.add(warning)
        self._spoke = time.time()
        self._echo(text)

    def warn(self, warning: str) -> None:
        self.echo(_WARNING + warning)

    def _break_silences(self, ended: threading.Event) -> None:
        while not ended.wait(max(self._spoke + self._silence - time.time(), 0)):
            if time.time() - self._spoke >= self._silence:
                self.echo(f"  [{self._headline()}{self._leader()}]")

    def _headline(self) -> str:
        now = time.time()
        parts = [f"{self.stage}, stage {STAGES.index(self.stage) + 1} of {len(STAGES)}" if self.stage else "starting"]
        parts.append(f"{_clock(now - self._began)} gone")
        if self.deadline is not None:
            parts.append(f"{_clock(self.deadline - now)} left" if now < self.deadline else "past the budget")
        if self.leaders:
            parts.append(f"{counted(self.leaders.trials, 'trial')} done")
            if running := self.leaders.running:
                parts.append(f"running {' and '.join(running) if len(running) <= _NAMED else len(running)}")
        return ", ".join(parts)

    def _leader(self) -> str:
        if not (self.leaders and self.leaders.scores):
            return ""
        family, score = self.leaders.scores[0]
        return f"; {family} leads with {self.leaders.metric} {format_number(score)}"

    def _view(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        headline = Text(f"\n{printable(self._headline())}", style="bold")
        if not (leaders := self.leaders) or not leaders.scores:
            return headline
        # Names are `Text`, since Rich would read brackets in a string as markup.
        table = Table("family", Column(Text(printable(f"validation {leaders.metric}")), justify="right"), box=None)
        for family, score in leaders.scores:
            table.add_row(Text(printable(family)), format_number(score))
        return Group(headline, table)


def _clock(seconds: float) -> str:
    """4:05, or 1:04:05."""
    return str(timedelta(seconds=round(seconds))).removeprefix("0:").removeprefix("0")
