"""The commands and their flags. An experiment's flags are made from its model, so the two cannot drift apart."""

import argparse
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, NoReturn, get_args

from seqarena.components.catalog import TASKS
from seqarena.components.data.dataset import ReadOptions, TransformName
from seqarena.pipelines.experiment import OPTIONS, SECTIONS

DATA_OPTIONS = [option for option, section in OPTIONS.items() if section == "data"]
RUN_OPTIONS = [option for option, section in OPTIONS.items() if section != "data"]
READ_OPTIONS = list(ReadOptions.model_fields)
CORPUS_OPTIONS = ["text_column", "encoding", "delimiter", "sheet", "test_size", "validation", "test", "sha256"]
# Spelled out, since asking the tasks would import them. Each task checks the values, and refuses what it does not take.
PARAMETERS = {
    "max_new_tokens": "The most tokens to write (translate, summarize, generate).",
    "beam_size": "The outputs that beam search keeps; 1 is greedy (translate, summarize).",
    "length_penalty": "Higher favours longer outputs of a beam search (translate, summarize).",
    "do_sample": "Draw each token at random, as the next four flags say (generate).",
    "temperature": "Below 1 is more cautious, and above 1 more varied.",
    "top_k": "Draw from this many of the likeliest tokens; for fill, the candidates to give.",
    "top_p": "Draw from the likeliest tokens that hold this share of the probability.",
    "seed": "Makes the draws repeatable.",
    "words": "Also give a vector for each word in its context (embed).",
}

_SWITCHES = ("do_sample", "words")
_DATA = "a file, SOURCE,TARGET, a folder, a glob, an http(s) or s3 address, sample:NAME, or an experiment .yaml"
_CONTEXT = "For the task answer: the passage to search. --text is then the question."
_IMPORTABLE = ", ".join(task for task in TASKS if task != "forecast")
_MODEL = "NAME (its champion), NAME@alias, NAME/3 or a Bundle folder"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)  # an abbreviation would break when a flag is added

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"seqarena: error: {message}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="seqarena", description="Race sequence models against honest baselines; serve the winner.")
    parser.add_argument("--version", action="version", version=f"seqarena {version('seqarena')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.add_argument("--workspace", metavar="DIR", help="Where runs live (SEQARENA_WORKSPACE, else ./arena).")
        added.add_argument("--json", action="store_true", help="Print one JSON document; the rest goes to stderr.")
        return added

    run = command("run", "race the families on a file, test the winner and register it")
    _add_experiment(run, RUN_OPTIONS)
    run.add_argument("--families", metavar="A,B", help="Race only these. The naive baseline always stays.")

    train = command("train", "the same flow with one configuration, on Ray Train")
    _add_experiment(train, RUN_OPTIONS)
    train.add_argument("--family", help="The family to train.")
    train.add_argument("--from", dest="from_model", metavar="MODEL", help="Take the family and settings of a model.")

    pretrain = command("pretrain", "teach a BERT your own corpus, as a backbone to fine-tune")
    pretrain.add_argument("data", metavar="CORPUS", help="a text file, a folder of them, a table or an address")
    pretrain.add_argument("--from", dest="from_model", metavar="hf:NAME", help="Continue a Hugging Face model.")
    _add_settings(pretrain, CORPUS_OPTIONS, RUN_OPTIONS)

    importing = command("import", "register a ready Hugging Face model")
    importing.set_defaults(command="import_model")
    importing.add_argument("model", metavar="HF_MODEL", help="its name on the Hub, or a folder")
    importing.add_argument("--task", required=True, help=f"One of {_IMPORTABLE}.")
    importing.add_argument("--name", help="The name to register it under (its own).")
    importing.add_argument(
        "--prefix", metavar="TEXT", help="Put before each text to translate or summarize, as for T5."
    )

    _add_experiment(command("inspect", "show how data is read, checked and transformed; trains nothing"), [])

    predict = command("predict", "predict with a model")
    predict.add_argument("model", metavar="MODEL", help=_MODEL)
    predict.add_argument("data", metavar="DATA", nargs="?", help="a table, JSON Lines, or text with one input a line")
    predict.add_argument("--text", action="append", default=[], help="A text to predict. May be repeated.")
    predict.add_argument("--context", metavar="TEXT", help=_CONTEXT)
    predict.add_argument(
        "--output", metavar="FILE", help="Write to a .csv, .tsv, .parquet, .jsonl, .json or .txt file."
    )
    parameters = predict.add_argument_group("parameters")
    for name, text in PARAMETERS.items():
        form: dict[str, Any] = {"action": "store_true", "default": None} if name in _SWITCHES else {"metavar": "X"}
        parameters.add_argument(f"--{name.replace('_', '-')}", help=text, **form)
    _add_options(predict, "reading", READ_OPTIONS)

    explain = command("explain", "draw a model's attention for one text, by layer and head")
    explain.add_argument("model", metavar="MODEL", help=_MODEL)
    explain.add_argument("--text", required=True, help="The text to read.")
    explain.add_argument("--context", metavar="TEXT", help=_CONTEXT)
    explain.add_argument("--output", metavar="FILE", required=True, help="An .html or .png file.")
    explain.add_argument("--layer", type=int, metavar="N", help="Draw only this layer, counted from 1.")
    explain.add_argument("--head", type=int, metavar="N", help="Draw only this head, counted from 1.")

    evaluate = command("evaluate", "score a model on labelled data")
    evaluate.add_argument("model", metavar="MODEL", help=_MODEL)
    evaluate.add_argument("data", metavar="DATA", help="a file, SOURCE,TARGET or an address")
    _add_options(evaluate, "reading", READ_OPTIONS)

    serve = command("serve", "answer HTTP requests with models, on Ray Serve")
    serve.add_argument("models", metavar="MODEL", nargs="+", help=_MODEL)
    serve.add_argument("--host", default="127.0.0.1", help="Any other than loopback needs SEQARENA_API_KEY.")
    serve.add_argument("--port", type=int, default=8000, help="(8000)")
    serve.add_argument("--no-auth", action="store_true", help="Serve another host than loopback without a key.")

    report = command("report", "show a model's leaderboard, and where its HTML report is")
    report.add_argument("model", metavar="NAME", help="NAME (its latest run), NAME@alias or NAME/3")
    report.add_argument("--open", action="store_true", help="Open the report in a browser.")

    command("ui", "open MLflow on the workspace").add_argument("--port", type=int, default=5000, help="(5000)")
    command("samples", "write the sample data sets").add_argument("folder", metavar="DIR")
    return parser


def _add_experiment(parser: argparse.ArgumentParser, run_options: list[str]) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--task", help=f"One of {', '.join(TASKS)}. Inferred, like all that is not given.")
    _add_settings(parser, DATA_OPTIONS, run_options)


def _add_settings(parser: argparse.ArgumentParser, data_options: list[str], run_options: list[str]) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="Set any key of the experiment file."
    )
    _add_options(parser, "data", data_options)
    if run_options:
        parser.add_argument("--name", help="The name to register the winner under (the file's stem).")
        _add_options(parser, "search and resources", run_options)


def _add_options(parser: argparse.ArgumentParser, title: str, options: Iterable[str]) -> None:
    group = parser.add_argument_group(title)
    for option in options:
        text = SECTIONS[OPTIONS[option]].model_fields[option].description or ""
        text += f" One of {', '.join(get_args(TransformName))}." if option == "transform" else ""
        group.add_argument(f"--{option.replace('_', '-')}", metavar="X", help=text.replace("%", "%%"))
