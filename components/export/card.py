"""The model card of an export: what the model is, how it scored, how to call it, and where its answers can differ."""

import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TypeAlias

import yaml

from seqarena.components.base.phrases import format_number, printable
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.exportable import Exportable, ExportableEncoder
from seqarena.components.export.usage import pipeline_name, usage

CARD = "README.md"

Metrics: TypeAlias = Mapping[str, Mapping[str, float] | None]
"""A model's metrics on each held-out part of its data, by the part's name."""


def model_card(
    bundle: Bundle, model: Exportable, format: str, name: str, metrics: Metrics, notes: Sequence[str]
) -> str:
    """The card, in Markdown with the Hub's metadata. It holds no training text, and no path of this machine."""
    manifest, (base, commit) = bundle.manifest, _base_model(bundle.manifest)
    header = {"library_name": format, "pipeline_tag": pipeline_name(model), "base_model": base}
    facts = [("Task", manifest.task), ("Model", _plain(base) if base else _family(manifest)), ("Commit", commit)]
    facts += [("LoRA rank, merged into the weights", manifest.settings.get("lora"))]
    facts += [("Exported by", f"seqarena {version('seqarena')}")]
    sections = [
        f"---\n{yaml.safe_dump({key: value for key, value in header.items() if value})}---",
        f"# {_plain(name)}",
        "\n".join(f"- {title}: {value}" for title, value in facts if value),
        "## Use",
        f"Run this in the model's folder.\n\n```python\n{usage(model, format)}\n```",
        "## Metrics",
        _metrics(metrics),
    ]
    if isinstance(model, ExportableEncoder) and (thresholds := model.config.get("thresholds")):
        rows = [[_plain(label), f"{threshold:.4f}"] for label, threshold in thresholds.items()]
        sections += ["## Thresholds", _table(["Label", "Threshold"], rows)]
    if notes := [*notes, *filter(None, [manifest.training_text])]:
        sections += ["## Limits", "\n".join(f"- {note}" for note in notes)]
    return "\n\n".join(sections) + "\n"


def _base_model(manifest: Manifest) -> tuple[str | None, str | None]:
    """The pretrained model's name on the Hub, and its commit. One that came from a folder has neither."""
    if not (commit := manifest.settings.get("commit")):
        return None, None
    return manifest.family.partition(":")[2].partition("@")[0], commit


def _family(manifest: Manifest) -> str:
    if manifest.family.startswith((catalog.PRETRAINED_PREFIX, catalog.IMPORTED_PREFIX)):
        return "a pretrained model from a local folder"
    return f"{_plain(manifest.family)}, trained from scratch"


def _metrics(metrics: Metrics) -> str:
    if not (parts := {part: own for part, own in metrics.items() if own}):
        return "None are on record with this model."
    names = dict.fromkeys(name for own in parts.values() for name in own)
    rows = [[f"`{name}`", *(format_number(own.get(name)) for own in parts.values())] for name in names]
    table = _table(["Metric", *map(str.capitalize, parts)], rows)
    return f"seqarena measured these on held-out data, before any refit on all rows.\n\n{table}"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _plain(text: str) -> str:
    """A user's `text` on one line, with nothing that Markdown would take for markup or a link."""
    return re.sub(r"[\\`*_\[\]<>|&~#!:@$]", r"\\\g<0>", printable(" ".join(text.split())))
