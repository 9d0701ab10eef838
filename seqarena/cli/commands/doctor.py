"""The command that checks a cluster."""

from argparse import Namespace

from seqarena.cli.commands.flags import Commands, Emit, keywords
from seqarena.components.base.errors import StageError


def add_commands(commands: Commands) -> None:
    parser = commands.add("doctor", doctor, "check each node and the stores, and try a small fit on each device")
    parser.add_argument("--address", metavar="ADDRESS", help="A Ray cluster to join, in place of the embedded Ray.")
    parser.add_argument("--storage", metavar="LOCATION", help="The storage that runs will use (SEQARENA_STORAGE).")
    parser.add_argument("--timeout", metavar="DURATION", help="A check that has not ended by then has failed (3m).")


def doctor(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.doctor import doctor

    print("Checking.", flush=True)
    document = doctor(**keywords(arguments))
    for check in document["checks"]:
        print(f"{check['status']:<8}{check['node'] or 'here':<16}{check['check']:<9}{check['message']}")
    emit(document)
    if failed := [check for check in document["checks"] if check["status"] == "failed"]:
        raise StageError(f"{len(failed)} check(s) failed. The first: {failed[0]['message']}")
