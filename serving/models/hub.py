"""Where replicas meet, so that any one of them can speak for the whole server. No prediction passes through it."""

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
_ROLL_CALL_SECONDS = 1.0  # that a slow replica is waited for
_GONE_SECONDS = 6.0  # of silence, after which a replica no longer shows
_FORGOTTEN_SECONDS = 3600.0
_ECHO_SECONDS = 600.0  # within which another replica's telling of the same thing is no news


@dataclass(frozen=True)
class Report:
    """All of a replica's state, so that a report which is lost or comes twice does no harm."""

    replica: str
    counts: Counts
    models: dict[str, ModelStatus]
    """Empty once the replica has stopped."""
    notes: dict[str, Note]
    notices: list[Notice]


class Orders(NamedTuple):
    notes: dict[str, Note]
    draining: bool
    restart: bool
    """Whether replicas have answered for this server before."""


class Overview(NamedTuple):
    counts: Counts
    replicas: list[dict[str, ModelStatus]]


class _Peer(NamedTuple):
    counts: Counts
    models: dict[str, ModelStatus]
    heard: float


class Hub:
    """A Ray actor in a real server. The counts of a replica that died stay in the totals, so no counter goes back."""

    def __init__(self) -> None:
        self._peers: dict[str, _Peer] = {}
        self._totals: Counts = Counter()
        self._notes: dict[str, Note] = {}
        self._draining = False
        self._news: deque[str] = deque(maxlen=100)
        self._told: dict[str, tuple[str, float]] = {}
        self._roll_call, self._reported = asyncio.Event(), asyncio.Event()

    async def orders(self) -> Orders:
        return Orders(self._notes, self._draining, restart=bool(self._peers))

    async def beat(self, report: Report) -> Orders:
        """Answers after a second, or as soon as a fresh report is wanted."""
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
        """As of now: every live replica is asked to report, and a slow one is waited for a little."""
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
        """On a cluster, a hub may be left over from a command that was killed as it drained."""
        self._draining = False

    async def drain(self) -> int:
        """Have the replicas refuse new requests, and give how many they hold. One that is yet to obey counts too."""
        self._draining = True
        models = [status for replica in (await self.overview()).replicas for status in replica.values()]
        return sum(status.ready + sum(replica.queued for replica in status.replicas) for status in models)

    def _live(self) -> list[_Peer]:
        return [peer for peer in self._peers.values() if peer.models and time.monotonic() - peer.heard < _GONE_SECONDS]

    def _call_roll(self) -> None:
        self._roll_call.set()
        self._roll_call = asyncio.Event()
