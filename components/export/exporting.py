"""Export a Bundle's encoder, and decide by measurement whether the export should serve."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.export import measuring, probes
from seqarena.components.export.graph import Graph
from seqarena.components.export.quantizing import quantize
from seqarena.components.export.report import GRAPH, REPORT, Report, fingerprint, read_report
from seqarena.components.export.swapping import encoder_of, stand_in, with_graph
from seqarena.components.export.tracing import deviation, trace

Runtime = Literal["onnx", "onnx-int8"]

# Relative errors. Float rounding stays below a tenth of the first; beyond the second, int8 has lost the signal.
_TOLERANCE = {"onnx": 1e-3, "onnx-int8": 0.5}
_NAMES = {"onnx": "ONNX Runtime", "onnx-int8": "ONNX Runtime with int8"}
_LEAST_GAIN = 1.05
_TIMED_TOKENS, _COMPARED_TOKENS = 200, 2000


def export(bundle: Bundle, target: Path, *, int8: bool = False, data: Path | None = None) -> Report:
    """Create the folder `target` atomically. It holds the report, and the graph if that is usable."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Delete it, or name another folder.")
    given = probes.from_file(bundle, data) if data else None
    target.parent.mkdir(parents=True, exist_ok=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".exporting-") as scratch:
            found = _choose(bundle, Path(scratch), given, int8)
            draft = Path(scratch) / found.runtime
            draft.mkdir(exist_ok=True)
            (draft / REPORT).write_text(found.model_dump_json(indent=2), encoding="utf-8")
            return _publish(draft, target) or found
    finally:
        torch.set_num_threads(threads)


def _choose(bundle: Bundle, scratch: Path, given: probes.Probes | None, int8: bool) -> Report:
    """Export, and return the report of the runtime that should serve. Its files are in `scratch / runtime`."""
    if (encoder := encoder_of(bundle.model)) is None:
        return _refusal(bundle, f"Only BERT-style encoders are exported, and {bundle.manifest.family} is not one.")
    try:
        (scratch / "onnx").mkdir()
        trace(encoder, scratch / "onnx" / GRAPH)
        if not int8:
            return _judge(bundle, "onnx", scratch, given)
        exact = _judge(bundle, "onnx", scratch, None)
        if exact.speedup is None:
            return exact
        (scratch / "onnx-int8").mkdir()
        quantize(scratch / "onnx" / GRAPH, scratch / "onnx-int8" / GRAPH)
        rounded = _judge(bundle, "onnx-int8", scratch, given)
    except (OSError, MemoryError):
        raise  # these are faults of the machine, so they must not be stored as a report on the model
    except Exception as error:  # an unsupported architecture can raise anything in the exporter or the runtime
        cause = str(error).strip().partition("\n")[0]
        return _refusal(bundle, f"The encoder cannot be exported ({type(error).__name__}: {cause:.200}).")
    if rounded.usable and rounded.speedup and rounded.speedup.overall > exact.speedup.overall:
        return rounded
    return exact.model_copy(update={"reason": f"int8 is not used. {rounded.reason} {exact.reason}"})


def _judge(bundle: Bundle, runtime: Runtime, scratch: Path, given: probes.Probes | None) -> Report:
    encoder, graph, name = encoder_of(bundle.model), Graph(scratch / runtime / GRAPH, threads=1), _NAMES[runtime]
    assert encoder is not None
    if (error := deviation(encoder, stand_in(encoder, graph))) > _TOLERANCE[runtime]:
        return _refusal(
            bundle,
            f"{name} disagrees with PyTorch: the encoder's output is off by {error:.2g} of its size, and "
            f"{_TOLERANCE[runtime]:g} is allowed.",
        )
    exported = replace(bundle, model=with_graph(bundle.model, graph))
    timed = probes.made_up(bundle, encoder.tokenizer, _TIMED_TOKENS)
    speedup = measuring.speedup(bundle, exported, timed.instances)
    compared = given or (timed if runtime == "onnx" else probes.made_up(bundle, encoder.tokenizer, _COMPARED_TOKENS))
    loss = measuring.loss(bundle, exported, compared)
    usable = speedup.overall >= _LEAST_GAIN
    pace = (
        f"On one core, {name} is {speedup.single:.1f} times as fast as PyTorch for one text and {speedup.batch:.1f} "
        f"times for {len(timed.instances)}{'' if usable else ', which is no gain'}."
    )
    return Report(
        usable=usable,
        runtime=runtime if usable else "pytorch",
        reason=f"{pace} {loss}",
        model=fingerprint(bundle.manifest),
        speedup=speedup,
        loss=loss,
    )


def _refusal(bundle: Bundle, reason: str) -> Report:
    return Report(usable=False, runtime="pytorch", reason=reason, model=fingerprint(bundle.manifest))


def _publish(draft: Path, target: Path) -> Report | None:
    """Rename `draft` to `target`. If another process got there first, return its report: its export may be in use."""
    try:
        draft.rename(target)
    except OSError:
        if theirs := read_report(target):
            return theirs
        raise
    return None
