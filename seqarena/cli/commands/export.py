"""The command that writes a model as a folder that runs without seqarena."""

from argparse import Namespace

from seqarena.cli.commands.flags import MODEL, Commands, Emit, keywords
from seqarena.cli.output import display


def add_commands(commands: Commands) -> None:
    parser = commands.add("export", export, "write a model as a folder for Transformers or ONNX Runtime")
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("--format", choices=["transformers", "onnx"], help="The default is transformers.")
    parser.add_argument("--output", metavar="DIR", required=True, help="A new or empty folder.")


def export(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api import model

    document = model.export(**keywords(arguments))
    display.paragraphs(
        f"Exported {document['model']} to {document['output']}: {', '.join(document['files'])}.",
        f"Its outputs are within {max(document['difference'], 1e-7):.0e} of seqarena's. README.md shows its use.",
        *document["notes"],
    )
    emit(document)
