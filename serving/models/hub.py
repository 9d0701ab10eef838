"""The state that replicas share, so that any of them can report on the whole server. No prediction passes through."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from seqarena.serving.models.notes import Note, newer
from seqarena.serving.monitoring.journal import Counts, Notice
from seqarena.serving.monitoring.status import ModelStatus

_BEAT_SECONDS = 1.0
_ROLL_CALL_SECONDS = 1.0  # how long an overview waits for a slow replica
_GONE_SECONDS = 6.0  # a replica that is silent for this long is no longer listed
_FORGOTTEN_SECONDS = 3600.0
_ECHO_SECONDS = 600.0  # for this long, the same notice from another replica is dropped as a duplicate


@dataclass(frozen=True)
class Report:
    """All of a replica's state, so that a report which is lost or comes twice does no harm."""

    replica: str
    counts: Counts
    models: dict[str, ModelStatus]
    """Empty once the replica has stopped."""
    notes: dict[str, Note]
    notices: list[Notice]


class HubState(NamedTuple):
    notes: dict[str, Note]
    draining: bool
    restart: bool
    """Whether any replica has reported to this hub before, so that a new one is not the server's first start."""


class Overview(NamedTuple):
    counts: Counts
    replicas: list[dict[str, ModelStatus]]


class _Peer(NamedTuple):
    counts: Counts
    models: dict[str, ModelStatus]
    heard: float


class Hub:
    """Collects the replicas' reports, as a Ray actor. A dead replica's counts stay, so no counter ever decreases."""

    def __init__(self) -> None:
        self._peers: dict[str, _Peer] = {}
        self._totals: Counts = Counter()
        self._notes: dict[str, Note] = {}
        self._draining = False
        self._news: deque[str] = deque(maxlen=100)
        self._told: dict[str, tuple[str, float]] = {}
        self._roll_call, self._reported = asyncio.Event(), asyncio.Event()

    async def orders(self) -> HubState:
        return HubState(self._notes, self._draining, restart=bool(self._peers))

    async def beat(self, report: Report) -> HubState:
        """Take a replica's heartbeat. Returns after a second, or as soon as a fresh report is wanted."""
        await self.hear(report)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._roll_call.wait(), _BEAT_SECONDS)
        return await self.orders()

    async def hear(self, report: Report) -> None:
        now = time.monotonic()
        before = self._peers[report.replica].counts if report.replica in self._peers else Counter()
        self._totals += report.counts - before
        self._peers[report.replica] = _Peer(report.counts | before, report.models, now)
        self._peers = {key: peer for key, peer in self._peers.items() if now - peer.heard < _FORGOTTEN_SECONDS}
        self._told = {key: told for key, told in self._told.items() if now - told[1] < _ECHO_SECONDS}
        for headline, detail in report.notices:
            if self._told.get(headline, (report.replica,))[0] == report.replica:
                self._told[headline] = (report.replica, now)
                self._news.append(f"{headline} {detail}".strip())
        if news := newer(report.notes, self._notes):
            self._notes = self._notes | news
            self._call_roll()
        self._reported.set()
        self._reported = asyncio.Event()

    async def overview(self, report: Report | None = None) -> Overview:
        """The server's current state. Every live replica is asked to report, and a slow one is waited for briefly."""
        asked = time.monotonic()
        if report:
            await self.hear(report)
        if any(peer.heard < asked for peer in self._live()):
            self._call_roll()
        with suppress(TimeoutError):
            async with asyncio.timeout(_ROLL_CALL_SECONDS):
                while any(peer.heard < asked for peer in self._live()):
                    await self._reported.wait()
        return Overview(Counter(self._totals), [peer.models for peer in self._live()])

    async def news(self) -> list[str]:
        """The lines for the operator since the last call."""
        news, self._news = list(self._news), deque(maxlen=100)
        return news

    async def reopen(self) -> None:
        """Stop draining. On a cluster, a hub may be left over from a command that was killed as it drained."""
        self._draining = False

    async def drain(self) -> int:
        """Make the replicas refuse new requests. Return the number in flight, plus one per endpoint still ready."""
        self._draining = True
        models = [status for replica in (await self.overview()).replicas for status in replica.values()]
        return sum(status.ready + sum(replica.queued for replica in status.replicas) for status in models)

    def _live(self) -> list[_Peer]:
        return [peer for peer in self._peers.values() if peer.models and time.monotonic() - peer.heard < _GONE_SECONDS]

    def _call_roll(self) -> None:
        self._roll_call.set()
        self._roll_call = asyncio.Event()
