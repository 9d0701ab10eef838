"""Export a Bundle's encoder to ONNX, and measure whether the export should serve. `serve` starts this."""

import argparse
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.family import TokenEncoder
from seqarena.components.export import comparison
from seqarena.components.export.encoder import exportable_encoder, load_encoder
from seqarena.components.export.quantization import quantize
from seqarena.components.export.report import GRAPH, REPORT, Report, fingerprint, read_report
from seqarena.components.export.tracing import deviation, trace

# Relative errors. Float rounding stays below a tenth of the first; beyond the second, int8 has lost the signal.
_TOLERANCE = {"onnx": 1e-3, "onnx-int8": 0.5}
_NAMES = {"onnx": "ONNX Runtime", "onnx-int8": "ONNX Runtime with int8"}
_LEAST_GAIN = 1.05
_TIMED_TOKENS, _COMPARED_TOKENS = 200, 2000


def export(bundle: Bundle, target: Path, *, int8: bool = False) -> Report:
    """Create the folder `target` atomically. It holds the report, and the graph if that is usable.

    The timings are fair only if torch has one thread.
    """
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Delete it, or name another folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".exporting-") as scratch:
        found = _choose_runtime(bundle, Path(scratch), int8)
        draft = Path(scratch) / found.runtime
        draft.mkdir(exist_ok=True)
        (draft / REPORT).write_text(found.model_dump_json(indent=2), encoding="utf-8")
        try:
            draft.rename(target)
        except OSError:
            if theirs := read_report(target):  # another process got there first, and its export may be in use
                return theirs
            raise
    return found


def _choose_runtime(bundle: Bundle, scratch: Path, int8: bool) -> Report:
    """Export, and return the report of the runtime that should serve. Its files are in `scratch / runtime`."""
    if (encoder := exportable_encoder(bundle)) is None:
        return _unusable(bundle, f"Only BERT-style encoders are exported, and {bundle.manifest.family} is not one.")
    try:
        (scratch / "onnx").mkdir()
        trace(encoder, scratch / "onnx" / GRAPH)
        exact = _evaluate(bundle, encoder, "onnx", scratch)
        if not int8 or exact.speedup is None:
            return exact
        (scratch / "onnx-int8").mkdir()
        quantize(scratch / "onnx" / GRAPH, scratch / "onnx-int8" / GRAPH)
        rounded = _evaluate(bundle, encoder, "onnx-int8", scratch)
    except (OSError, MemoryError):
        raise  # these are faults of the machine, so they must not be stored as a report on the model
    except Exception as error:  # an unsupported architecture can raise anything in the exporter or the runtime
        cause = str(error).strip().partition("\n")[0]
        return _unusable(bundle, f"The encoder cannot be exported ({type(error).__name__}: {cause:.200}).")
    if rounded.usable and rounded.speedup and rounded.speedup.overall > exact.speedup.overall:
        return rounded
    return exact.model_copy(update={"reason": f"int8 is not used. {rounded.reason} {exact.reason}"})


def _evaluate(bundle: Bundle, encoder: TokenEncoder, runtime: Literal["onnx", "onnx-int8"], scratch: Path) -> Report:
    replacement, name = load_encoder(encoder, scratch / runtime / GRAPH, threads=1), _NAMES[runtime]
    if (error := deviation(encoder, replacement)) > _TOLERANCE[runtime]:
        return _unusable(
            bundle,
            f"{name} disagrees with PyTorch: the encoder's output is off by {error:.2g} of its size, and "
            f"{_TOLERANCE[runtime]:g} is allowed.",
        )
    exported = replace(bundle, model=bundle.model.with_encoder(replacement))
    timed = comparison.random_instances(bundle, encoder.tokenizer, _TIMED_TOKENS)
    speedup = comparison.speedup(bundle, exported, timed)
    compared = timed if runtime == "onnx" else comparison.random_instances(bundle, encoder.tokenizer, _COMPARED_TOKENS)
    loss = comparison.prediction_diff(bundle, exported, compared, "texts of random words (a rough guide to real ones)")
    usable = speedup.overall >= _LEAST_GAIN
    pace = (
        f"On one core, {name} is {speedup.single:.1f} times as fast as PyTorch for one text and {speedup.batch:.1f} "
        f"times for {len(timed)}{'' if usable else ', which is no gain'}."
    )
    return Report(
        usable=usable,
        runtime=runtime if usable else "pytorch",
        reason=f"{pace} {loss}",
        model=fingerprint(bundle.manifest),
        speedup=speedup,
        loss=loss,
    )


def _unusable(bundle: Bundle, reason: str) -> Report:
    return Report(usable=False, runtime="pytorch", reason=reason, model=fingerprint(bundle.manifest))


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("bundle", type=Path, help="a Bundle's folder")
    parser.add_argument("target", type=Path, help="a new folder for the graph and the report")
    parser.add_argument("--int8", action="store_true", help="multiply in 8-bit integers, and measure what that loses")
    given = parser.parse_args(arguments)
    torch.set_num_threads(1)
    try:
        found = export(Bundle.load(given.bundle), given.target, int8=given.int8)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"The export cannot be written to {given.target}: {error}", file=sys.stderr)
        return 1
    print(found.model_dump_json(indent=2))
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the draft is removed
    sys.exit(main())
