"""A challenger that gets copies of the requests, and whose answers are only compared and recorded."""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from seqarena.components.core.responses import Response
from seqarena.serving.base.background import log_failure
from seqarena.serving.base.options import Options
from seqarena.serving.models.loaded_model import Answer, Ask, LoadedModel
from seqarena.serving.models.rollout import ChallengerRollout
from seqarena.serving.monitoring.recorder import Recorder

FORMAT_VERSION = 1
MAX_RECORD_BYTES = 8 * 2**20
_TIME_SHARE = 0.25
_MAX_COPIES = 64
_RECORDED_INSTANCES, _RECORDED_ITEMS = 8, 64
_WRITER = ThreadPoolExecutor(1)  # one thread keeps the lines in order


class Shadow(ChallengerRollout):
    """Copies a request after the champion answers it. Copies are skipped beyond a quarter of the replica's time."""

    def __init__(
        self, challenger: LoadedModel, options: Options, recorder: Recorder, withdraw: Callable[[str], None], logs: Path
    ) -> None:
        super().__init__(challenger, options, recorder, withdraw)
        self._log = logs / "shadow.jsonl"
        self._copies: set[asyncio.Task[None]] = set()
        self._allowance, self._earned_at, self._spent = 1.0, time.monotonic(), challenger.batcher.busy_seconds

    async def answer(self, ask: Ask, champion: LoadedModel) -> Answer:
        answer = await champion.answer(ask)
        if len(self._copies) < _MAX_COPIES and self._has_time():
            self._copies.add(copy := asyncio.create_task(self._copy(ask, champion, answer)))
            copy.add_done_callback(self._copies.discard)
        else:
            self._count("skipped")
        return answer

    def _has_time(self) -> bool:
        now, spent = time.monotonic(), self.challenger.batcher.busy_seconds
        self._allowance = min(self._allowance + _TIME_SHARE * (now - self._earned_at) - (spent - self._spent), 1.0)
        self._earned_at, self._spent = now, spent
        return self._allowance > 0

    async def _copy(self, ask: Ask, champion: LoadedModel, real: Answer) -> None:
        response = champion.bundle.task.Response
        line: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "time": round(time.time(), 3),
            "instances": len(real.predictions),
            "champion": _summary(response, real),
        }
        try:
            async with asyncio.timeout(self._timeout + 10 * real.seconds):
                own = await self.challenger.answer(ask)
        except Exception as error:
            line["challenger"] = {"version": self.challenger.version, "error": type(error).__name__}
            self._failed(None if isinstance(error, TimeoutError) else error)
        else:
            agreed = sum(response.agree(*pair) for pair in zip(real.predictions, own.predictions, strict=True))
            line |= {"challenger": _summary(response, own), "agreed": agreed}
            name, version = self.challenger.name, own.version
            self._recorder.count("shadow_instances", name, version, "true", by=agreed)
            self._recorder.count("shadow_instances", name, version, "false", by=len(own.predictions) - agreed)
            self._recorder.time("shadow_seconds", name, version, own.seconds)
            self._passed(own.seconds, champion)
        try:
            await asyncio.wrap_future(_WRITER.submit(append_line, self._log, line))
        except OSError as error:
            log_failure("Writing the shadow's log", error)


def append_line(log: Path, line: dict[str, Any]) -> None:
    """Append in one write, so that the lines of several replicas never mix. A full log replaces the previous one."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        if log.stat().st_size > MAX_RECORD_BYTES:
            log.replace(log.with_suffix(".old.jsonl"))
    with log.open("ab", buffering=0) as file:
        file.write(f"{json.dumps(line)}\n".encode())


def _summary(response: type[Response], answer: Answer) -> dict[str, Any]:
    logged = map(response.logged, answer.predictions[:_RECORDED_INSTANCES])
    answers = [one[:_RECORDED_ITEMS] if isinstance(one, list) else one for one in logged if one is not None]
    return {"version": answer.version, "ms": round(1000 * answer.seconds, 2), "answers": answers}
