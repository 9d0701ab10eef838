"""Move a version that is being served on PyTorch to ONNX Runtime, if the export agrees with it and is faster."""

import asyncio
import hashlib
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import AsyncFileLock

from seqarena.components import export
from seqarena.components.base.errors import StageError
from seqarena.runtime.workspace import Workspace
from seqarena.serving.base.background import cause, in_daemon_thread, release_memory_soon
from seqarena.serving.base.options import Options
from seqarena.serving.models.loaded_model import LoadedModel
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import RuntimeStatus

_ASKED_FOR = {"onnx": "onnx", "int8": "onnx-int8"}
_NICENESS = 10


async def accelerate(model: LoadedModel, options: Options, workspace: Workspace, recorder: Recorder) -> None:
    """Try ONNX Runtime. The version is served whatever happens, and `model.runtime` says on which runtime and why."""
    if options.runtime == "pytorch" or options.gpus_per_replica:
        return
    if tried := model.exportable:
        try:
            await _move(model, options, workspace)
        except Exception as error:
            model.runtime = RuntimeStatus(name="pytorch", reason=f"ONNX Runtime could not be used. {cause(error)}")
    elif options.runtime in _ASKED_FOR or model.runtime.name == "pytorch":
        manifest = model.bundle.manifest
        reason = f"The family {manifest.family} at the task {manifest.task} has no encoder to export to ONNX."
        model.runtime = RuntimeStatus(name=model.runtime.name, reason=reason)

    runtime = model.runtime
    if _ASKED_FOR.get(options.runtime, runtime.name) != runtime.name:
        lead = f"Warning: {model.label} cannot have the runtime {options.runtime}, and runs on {runtime.name}."
        recorder.notify(lead, runtime.reason)
    elif tried:
        recorder.notify(f"{model.label} runs on {runtime.name}.", runtime.reason)


def export_folder(workspace: Workspace, model: LoadedModel, *, int8: bool) -> Path:
    """The export's folder. It is keyed by the Bundle's content, so all replicas, names and later servers share it."""
    content = model.bundle.manifest.model_dump_json(exclude={"name"})
    key = hashlib.sha256(content.encode()).hexdigest()[:24]
    return workspace.root / "serving" / "onnx" / (f"{key}-int8" if int8 else key)


async def _move(model: LoadedModel, options: Options, workspace: Workspace) -> None:
    int8 = options.runtime == "int8"
    target = export_folder(workspace, model, int8=int8)
    model.runtime = RuntimeStatus(name="pytorch", reason="The export to ONNX is under way.")
    report = export.read_report(target) or await _export_once(workspace, model.folder, target, int8=int8)
    if report.usable:
        await asyncio.to_thread(lambda: model.use(export.attach(model.bundle, target, options.threads)))
        release_memory_soon()
    model.runtime = RuntimeStatus(name=report.runtime if report.usable else "pytorch", reason=report.reason)


async def _export_once(workspace: Workspace, bundle: Path, target: Path, *, int8: bool) -> export.Report:
    """Export under a lock, so that a replica reuses another's export, and two never disturb each other's timings."""
    await asyncio.to_thread(workspace.create)
    async with AsyncFileLock(workspace.lock("onnx-export").lock_file, run_in_executor=False):
        return export.read_report(target) or await _export(bundle, target, int8=int8)


async def _export(bundle: Path, target: Path, *, int8: bool) -> export.Report:
    target.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", export.__name__, str(bundle), str(target), *["--int8"] * int8]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, min(os.nice(0) + _NICENESS, 19))
            await in_daemon_thread(process.wait)
        finally:
            process.terminate()  # if the version was dropped meanwhile
        log.seek(0)
        last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    if (report := export.read_report(target)) is None:
        raise StageError(f"The export ended with status {process.returncode}. {last_line}")
    return report
