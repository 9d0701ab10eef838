"""The state that replicas share, so that any of them can report on the whole server. No prediction passes through."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from seqarena.serving.models.rollout_state import Record, newer
from seqarena.serving.monitoring.recorder import Counts, Notice
from seqarena.serving.monitoring.status import ModelStatus

_HEARTBEAT_SECONDS = 1.0
_REPORT_TIMEOUT = 1.0  # how long an overview waits for a slow replica
_LIVE_SECONDS = 6.0  # a replica that is silent for this long is no longer listed
_FORGOTTEN_SECONDS = 3600.0
_DUPLICATE_SECONDS = 600.0  # for this long, the same notice from another replica is dropped as a duplicate


@dataclass(frozen=True)
class Report:
    """All of a replica's state, so that a report which is lost or comes twice does no harm."""

    replica: str
    counts: Counts
    models: dict[str, ModelStatus] | None
    """None once the replica has stopped."""
    busy: int
    """The requests in flight, plus one until the replica refuses new ones."""
    names: dict[str, str]
    records: dict[str, Record]
    notices: list[Notice]


@dataclass(frozen=True)
class SharedState:
    records: dict[str, Record] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    """The name that each of the user's models has been served under."""
    draining: bool = False
    restart: bool = False
    """Whether any replica has reported before, so that a new one is not the server's first start."""


class Overview(NamedTuple):
    counts: Counts
    replicas: list[dict[str, ModelStatus]]


class _Peer(NamedTuple):
    counts: Counts
    report: Report
    last_seen: float


class Coordinator:
    """Collects the replicas' reports, as a Ray actor. A dead replica's counts stay, so no counter ever decreases."""

    def __init__(self) -> None:
        self._peers: dict[str, _Peer] = {}
        self._totals: Counts = Counter()
        self._records: dict[str, Record] = {}
        self._names: dict[str, str] = {}
        self._draining = False
        self._notices: deque[str] = deque(maxlen=100)
        self._announced: dict[str, tuple[str, float]] = {}
        self._report_wanted, self._reported = asyncio.Event(), asyncio.Event()

    async def state(self) -> SharedState:
        return SharedState(self._records, self._names, self._draining, restart=bool(self._peers))

    async def heartbeat(self, report: Report) -> SharedState:
        """Take a replica's heartbeat. Returns after a second, or as soon as a fresh report is wanted."""
        await self.submit(report)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._report_wanted.wait(), _HEARTBEAT_SECONDS)
        return await self.state()

    async def submit(self, report: Report) -> None:
        now = time.monotonic()
        before = self._peers[report.replica].counts if report.replica in self._peers else Counter()
        self._totals += report.counts - before
        self._peers[report.replica] = _Peer(report.counts | before, report, now)
        self._names = self._names | report.names
        self._peers = {key: peer for key, peer in self._peers.items() if now - peer.last_seen < _FORGOTTEN_SECONDS}
        self._announced = {key: last for key, last in self._announced.items() if now - last[1] < _DUPLICATE_SECONDS}
        for headline, detail in report.notices:
            if self._announced.get(headline, (report.replica,))[0] == report.replica:
                self._announced[headline] = (report.replica, now)
                self._notices.append(f"{headline} {detail}".strip())
        if fresh := newer(report.records, self._records):
            self._records = self._records | fresh
            self._request_reports()
        self._reported.set()
        self._reported = asyncio.Event()

    async def overview(self, report: Report | None = None) -> Overview:
        """The server's current state. Every live replica is asked to report, and a slow one is waited for briefly."""
        asked = time.monotonic()
        if report:
            await self.submit(report)
        if any(peer.last_seen < asked for peer in self._live()):
            self._request_reports()
        with suppress(TimeoutError):
            async with asyncio.timeout(_REPORT_TIMEOUT):
                while any(peer.last_seen < asked for peer in self._live()):
                    await self._reported.wait()
        return Overview(Counter(self._totals), [peer.report.models or {} for peer in self._live()])

    async def take_notices(self) -> list[str]:
        """The lines for the operator since the last call."""
        notices, self._notices = list(self._notices), deque(maxlen=100)
        return notices

    async def reopen(self) -> None:
        """Stop draining. On a cluster, a coordinator may be left over from a command that was killed as it drained."""
        self._draining = False

    async def drain(self) -> int:
        """Make the replicas refuse new requests. Return the number in flight, plus one per replica still ready."""
        self._draining = True
        await self.overview()
        return sum(peer.report.busy for peer in self._live())

    def _live(self) -> list[_Peer]:
        running = [peer for peer in self._peers.values() if peer.report.models is not None]
        return [peer for peer in running if time.monotonic() - peer.last_seen < _LIVE_SECONDS]

    def _request_reports(self) -> None:
        self._report_wanted.set()
        self._report_wanted = asyncio.Event()
