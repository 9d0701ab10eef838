"""Find trouble in a cluster before a run spends its budget on it."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

from seqarena.components.base.redaction import redact
from seqarena.pipelines.doctor.records import CHECK_MARK, Check, Request
from seqarena.pipelines.experiment.config import flag_seconds
from seqarena.runtime.embedded import EmbeddedRay
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import Workspace

_GRACE_SECONDS = 5  # for the checks to report what did not end in time


def doctor(
    address: str | None = None,
    *,
    storage: str | None = None,
    workspace: str | os.PathLike[str] | None = None,
    timeout: str | float = "3m",
) -> dict[str, Any]:
    """Check each node's versions, GPUs, storage and MLflow, and then a small real fit on each kind of device.

    Args:
        address: The Ray cluster, as `run` takes it. By default an embedded Ray is started.
        storage: The storage that runs will use. By default SEQARENA_STORAGE, and else the workspace.
        workspace: The workspace that runs will use.
        timeout: A check that has not ended by then has failed.

    Returns:
        `ok`, which is false if any check failed, and the `checks`, each with `check`, `node`, `status` and `message`.
    """
    deadline = time.time() + flag_seconds(timeout, "timeout")
    apply_defaults()
    location, root = (found := configured(storage)) and found.location, str(Workspace.at(workspace).root)
    with EmbeddedRay() as embedded, tempfile.TemporaryFile("w+", errors="replace") as output:
        environment = {**os.environ, **({} if address else embedded.client_environment)}
        request = Request(address=address or embedded.address(), storage=location, workspace=root, deadline=deadline)
        command = [sys.executable, "-P", "-m", "seqarena.pipelines.doctor", request.model_dump_json()]
        status, limit = None, deadline - time.time() + _GRACE_SECONDS
        with suppress(subprocess.TimeoutExpired):
            status = subprocess.run(command, env=environment, stdout=output, stderr=output, timeout=limit).returncode
        output.seek(0)
        lines = output.read().splitlines()
    checks = [Check.model_validate_json(line.removeprefix(CHECK_MARK)) for line in lines if line.startswith(CHECK_MARK)]
    if status != 0:
        late = "A store or the cluster did not answer in time. Check their addresses, or raise --timeout."
        cause = late if status is None else f"The checks ended with status {status}: {redact(''.join(lines[-1:]))}"
        checks.append(Check(check="doctor", status="failed", message=cause))
    return {"ok": all(check.status != "failed" for check in checks), "checks": [check.model_dump() for check in checks]}
