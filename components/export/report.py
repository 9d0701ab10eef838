"""The report of an export, which is stored beside the graph."""

import hashlib
import json
import math
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from seqarena.components.base.settings import Settings
from seqarena.components.base.versioned import read_versioned
from seqarena.components.core.bundle import Manifest

FORMAT_VERSION = 1
REPORT, GRAPH = "report.json", "encoder.onnx"


class Speedup(Settings):
    """PyTorch's time for `Bundle.predict`, divided by the export's."""

    single: float
    batch: float

    @property
    def overall(self) -> float:
        return math.sqrt(self.single * self.batch)


class PredictionDiff(Settings):
    """How the export's predictions differ from PyTorch's. A field is None if it does not apply to the task."""

    model_config = ConfigDict(extra="ignore")  # stored reports also have an empty `metrics`

    measured_on: str
    changed: float | None
    """The share of labels, tags, answers or best candidates that differ."""
    largest_change: float | None
    """The largest absolute change in any score, or in any component of a vector."""

    def __str__(self) -> str:
        findings = []
        if self.changed is not None:
            findings.append(f"{self.changed:.1%} of predictions changed")
        if self.largest_change is not None:
            findings.append(f"no score moved by more than {self.largest_change:.2g}")
        return f"On {self.measured_on}: {'; '.join(findings) or 'nothing to compare'}."


class Report(Settings):
    """Whether an export may serve, and why."""

    format_version: int = FORMAT_VERSION
    usable: bool
    runtime: Literal["pytorch", "onnx", "onnx-int8"]
    """What should serve the Bundle: `pytorch` unless the export is usable."""
    reason: str
    """The measurements, or why the export failed, in sentences for the user."""
    model: str = ""
    """The `fingerprint` of the Bundle."""
    speedup: Speedup | None = None
    loss: PredictionDiff | None = None


def fingerprint(manifest: Manifest) -> str:
    """A hash of the Bundle's file hashes, which is the same for all Bundles with the same weights."""
    return hashlib.sha256(json.dumps(manifest.files, sort_keys=True).encode()).hexdigest()


def read_report(target: Path) -> Report | None:
    """The report of the export in `target`; None if there is none yet."""
    document = read_versioned(target / REPORT, FORMAT_VERSION, f"The export {target}", "Delete it.")
    return None if document is None else Report.parse(document, where=REPORT)
