"""Fires the schedules of a workspace as they fall due."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from seqarena.components.base.errors import InputError
from seqarena.pipelines.schedules.records import Action, Schedule
from seqarena.pipelines.schedules.scheduled_run import fire
from seqarena.pipelines.schedules.store import Store

_TICK_SECONDS = 1.0


class Daemon:
    """Polls the store on each tick and caches no schedule, so edits, restarts and sleep need no handling."""

    def __init__(self, store: Store, stopping: Callable[[], bool], echo: Callable[[str], None]) -> None:
        self._store, self._stopping, self._echo = store, stopping, echo
        self._firings: list[threading.Thread] = []
        self._troubles: dict[str, str] = {}

    def run(self) -> None:
        """Fire schedules until stopped. Stopping interrupts the running firings."""
        while not self._stopping():
            self.tick(datetime.now(UTC))
            time.sleep(_TICK_SECONDS)
        self.join()

    def tick(self, now: datetime) -> None:
        """Start what is due, each firing on its own thread, so that no schedule waits for another."""
        self._firings = [thread for thread in self._firings if thread.is_alive()]
        troubles = {}
        for name in self._store.names():
            try:
                claimed = self._store.claim(name, now)
            except (InputError, OSError) as error:
                troubles[name] = f"{name} cannot fire: {error}"
                if troubles[name] != self._troubles.get(name):
                    self._echo(troubles[name])
            else:
                if claimed:
                    self._firings.append(
                        threading.Thread(target=self._fire, args=(*claimed, claimed[0].action_at(now)))
                    )
                    self._firings[-1].start()
        self._troubles = troubles

    def join(self) -> None:
        for thread in self._firings:
            thread.join()

    def _fire(self, schedule: Schedule, due: datetime, action: Action) -> None:
        self._echo(f"{schedule.name} is due since {schedule.timetable.local(due)}.")
        try:
            self._echo(str(fire(self._store, schedule, due, self._stopping, action=action)))
        except (InputError, OSError) as error:
            self._echo(f"{schedule.name} cannot fire: {error}")
