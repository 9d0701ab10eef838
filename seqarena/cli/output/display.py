"""The human-readable output of the commands."""

import json
import os
import shlex
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from seqarena.components.base.phrases import format_number, printable
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Manifest
from seqarena.components.evaluation.report import Section
from seqarena.pipelines.report import formatting
from seqarena.runtime.models import ModelLocation
from seqarena.serving.base.options import API_KEY

_SHOWN = 12  # the most rows of a table to print; --json has them all


def result(document: dict[str, Any], workspace: str | None, *, warned: bool = False) -> None:
    """Print a run's result. If the user was `warned` while it ran, its warnings are left out."""
    winner, name = document["winner"], document["name"]
    rows = formatting.leaderboard(document)
    for row in rows:
        row["family"] = ("* " if row["family"] == winner["family"] else "  ") + row["family"]
    print(f"\n{name}: {document['metric']} of each family's best trial (* the winner, chosen on validation)\n")
    table(rows)
    notes = {row["family"]: row["notes"] for row in document["leaderboard"]}
    reasons: dict[str, list[str]] = {}
    for absent in document["skipped"]:
        reasons.setdefault(absent["reason"].rstrip("."), []).append(absent["family"])
    paragraphs(
        *(f"Skipped {', '.join(families)}: {reason}." for reason, families in reasons.items()),
        *(f"Warning: {warning}" for warning in document["warnings"] if not warned),
        *document["notes"],
        *(f"{winner['family']}: {note}" for note in notes[winner["family"]]),
    )
    if headline := document.get("headline"):  # a result that was stored before release 0.7 has none
        paragraphs(headline)
    paragraphs(f"{document['sentence']} [{document['verdict']}]")

    print(f"\n{_registered(name, winner)}", *([f"Report: {document['report']}"] if document["report"] else []))
    _next_steps(document, winner, workspace, ["serve {}"])
    if "backbone" in document:
        print(f"\nThe backbone is the family {document['backbone']}")
        print(f"Fine-tune it on your labelled text:\n  {document['fine_tune']}")


def imported(document: dict[str, Any], workspace: str | None) -> None:
    print(f"{document['source']}, imported for {document['task']}: {document['parameters']:,} parameters.")
    paragraphs(*document["notes"], "It ran in no race, so it has no leaderboard or report.")
    print(f"\n{_registered(document['name'], document)}")
    _next_steps(document, document, workspace, ["evaluate {} DATA", "serve {}"])


def updated(document: dict[str, Any], workspace: str | None) -> None:
    name, update = document["name"], document["update"]
    fitted = f"Refitted {', '.join(update['refitted'])}." if update["refitted"] else "It has nothing to refit."
    print(f"An update of {name}/{update['of']}, the {document['family']} that won the race of {name}/{update['race']}.")
    paragraphs(document["sentence"], fitted, *(f"Warning: {warning}" for warning in document["warnings"]))
    print(f"\n{_registered(name, document)}")
    _next_steps(document, document, workspace, [] if document["alias"] == "champion" else ["promote {}"])


def _registered(name: str, entry: dict[str, Any]) -> str:
    role = f" as {entry['alias']}" if entry["alias"] else ", with no alias"
    return f"Registered {name}/{entry['version']}{role}."


def _next_steps(document: dict[str, Any], entry: dict[str, Any], workspace: str | None, others: list[str]) -> None:
    model = document["name"] + ("" if entry["alias"] == "champion" else f"/{entry['version']}")
    flag = f" --workspace {shlex.quote(workspace)}" if workspace else ""
    commands = [f"predict {{}} {catalog.task_class(document['task']).Request.usage}".strip(), *others]
    print("Next:", *(f"  seqarena {command.format(model)}{flag}" for command in commands), sep="\n")


def outline(document: dict[str, Any]) -> None:
    print(f"Task {document['task']}: {document['rows']:,} rows, with the columns {', '.join(document['columns'])}.")
    paragraphs(*document["notes"], formatting.passed(len(document["checks"])))
    for section in catalog.task_class(document["task"]).Report.data_sections(document):
        print()
        table(section.rows[:_SHOWN])
        if len(section.rows) > _SHOWN:
            print(f"... and {len(section.rows) - _SHOWN:,} more; --json lists them all.")
    paragraphs(*(f"Warning: {warning}" for warning in document["warnings"]))


def metrics(scores: Mapping[str, float]) -> None:
    table([{"metric": name, "value": format_number(value)} for name, value in scores.items()])


def sections(tables: Iterable[Section]) -> None:
    for section in tables:
        print(f"\n{section.title}")
        table(section.rows)


def importance(document: Mapping[str, Any]) -> None:
    """Print the scores of `explain` as a table, then each effect, and then the notes."""
    if contrasts := document["contrasts"]:
        entries, rise = document["importance"], f"rise in {document['metric']} when shuffled"
        cells = [
            (one["name"], f"{one['score']:+z.1%}", f"{one['low']:+z.1%} to {one['high']:+z.1%}") for one in entries
        ]
        table([dict(zip(("covariate", rise, "95% interval"), row, strict=True)) for row in cells])
        print("\nEffect on the mean forecast:")
        for one in entries:
            effect = "none" if one["effect"] is None else f"{one['effect']:+z.0%}"
            print(printable(f"  {one['name']}: {effect} ({contrasts[one['name']]})"))
    paragraphs(*document["notes"])


def serving(url: str, models: Sequence[ModelLocation]) -> None:
    print(f"Serving at {url}, with its routes described at {url}/docs. Ctrl-C stops it. Try:")
    key = f' -H "Authorization: Bearer ${API_KEY}"' if os.environ.get(API_KEY) else ""
    for model in models:
        manifest = Manifest.read(model.folder)
        task = catalog.task_class(manifest.task).restore(manifest.spec)
        body = shlex.quote(json.dumps({"instances": [task.Request.example(task.spec)]}))
        print(f"  curl {url}/v1/models/{model.name}:predict{key} -d {body}", flush=True)
    if not models:
        print(f"  curl {url}/v1/models{key}", flush=True)


def paragraphs(*texts: str) -> None:
    if texts:
        width = min(shutil.get_terminal_size((120, 24)).columns, 120)
        print()
        for text in texts:
            print(textwrap.fill(text, width, subsequent_indent="  ", break_on_hyphens=False))


def table(rows: Sequence[Mapping[str, str]], if_empty: str = "") -> None:
    if not rows:
        print(if_empty)
        return
    rows = [{printable(heading): printable(cell) for heading, cell in row.items()} for row in rows]
    widths = {heading: max(len(heading), *(len(row[heading]) for row in rows)) for heading in rows[0]}
    first = next(iter(widths))
    for row in [{heading: heading for heading in widths}, *rows]:
        print(
            "  ".join(row[key].ljust(width) if key == first else row[key].rjust(width) for key, width in widths.items())
        )
