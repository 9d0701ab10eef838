"""Derive a firing's outcome from the JSON document that its run printed."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seqarena.pipelines.schedules.records import ScheduledRun


def finished(firing: ScheduledRun, result: dict[str, Any], earlier: Sequence[ScheduledRun]) -> ScheduledRun:
    model, version, stages = result["name"], result["winner"]["version"], result["stages"]
    # A version can be new without a search: rows came that fall in the test part, or the last firing was cut short.
    # `register` alone proves nothing, since it also runs in each new workspace of a cluster.
    may_be_new = stages["register" if earlier else "refit"] == "ran"
    is_new = may_be_new and all((one.model, one.version) != (model, version) for one in earlier)
    firing = firing.but(model=model, version=version)
    if stages["search"] == "ran" or is_new:
        return firing.but(outcome="trained", message=result["sentence"])
    return firing.but(outcome="unchanged", message="The data and the settings are as before, so nothing was trained.")


def recover_orphaned(firing: ScheduledRun, output: Path, earlier: Sequence[ScheduledRun]) -> ScheduledRun:
    """Complete the record of a firing whose daemon or trigger was killed. Its run may have finished all the same."""
    try:
        ended = datetime.fromtimestamp(output.stat().st_mtime, UTC)
        return finished(firing, json.loads(output.read_bytes()), earlier).but(ended=ended)
    except (OSError, ValueError):
        return firing.but(
            outcome="interrupted", message="Its daemon or trigger was killed, and the run left no result."
        )
