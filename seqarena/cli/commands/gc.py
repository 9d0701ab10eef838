"""The command that frees space."""

from argparse import Namespace

from seqarena.cli.commands.flags import Commands, Emit, duration
from seqarena.cli.output import display
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import Workspace


def add_commands(commands: Commands) -> None:
    parser = commands.add("gc", gc, "free the space of finished trials, and of data that no version needs")
    parser.add_argument("--dry-run", action="store_true", help="Only say what would be freed.")
    parser.add_argument("--versions", action="store_true", help="Also delete the old versions that nothing needs.")
    parser.add_argument("--storage", metavar="X", help="Also clean this storage.")
    parser.add_argument("--grace", metavar="X", default="1h", help="Spare leftovers younger than this (1h).")


def gc(arguments: Namespace, emit: Emit) -> None:
    grace = duration(arguments.grace, "grace")
    from seqarena.pipelines.registry.gc.collector import collect

    storage = configured(arguments.storage) if arguments.storage else None
    workspace = Workspace.at(arguments.workspace)
    document = collect(workspace, storage, grace, versions=arguments.versions, dry_run=arguments.dry_run)
    freed = {**document["freed_bytes"], "in all": sum(document["freed_bytes"].values())}
    heading = "would be freed" if arguments.dry_run else "freed"
    display.table([{"what": what, heading: f"{size / 2**20:,.1f} MiB"} for what, size in freed.items()])
    deleted = [f"Versions: {', '.join(document['versions'])}."] if document["versions"] else []
    display.paragraphs(*deleted, *document["notes"])
    emit(document)
