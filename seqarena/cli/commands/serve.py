"""The command that answers HTTP requests."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import yaml

from seqarena.cli.commands.flags import MODEL, Commands, Emit, add_flags, given
from seqarena.cli.output import display
from seqarena.components.base.errors import InputError, failing_as_input
from seqarena.components.base.phrases import flag
from seqarena.pipelines.experiment.config import flag_seconds
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.ports import check_port
from seqarena.runtime.workspace import Workspace, write_atomically
from seqarena.serving.base.options import Limits, Options, Runtime
from seqarena.serving.deploy.config import serve_config


def add_commands(commands: Commands) -> None:
    parser = commands.add("serve", serve, "answer HTTP requests with models, on Ray Serve")
    parser.add_argument("models", metavar="MODEL", nargs="*", help=f"{MODEL}. An alias is followed as it moves.")
    parser.add_argument("--all", action="store_true", help="Serve every champion, new ones too, loaded on first use.")
    parser.add_argument("--max-models", metavar="N", help="With --all, how many a replica keeps loaded (100).")
    parser.add_argument("--host", help="(127.0.0.1) Any other than loopback needs SEQARENA_API_KEY.")
    parser.add_argument("--port", type=int, default=8000, help="(8000)")
    parser.add_argument("--no-auth", action="store_true", help="Need no key beyond loopback, or in an exported config.")
    parser.add_argument(
        "--runtime",
        choices=get_args(Runtime),
        help="(auto) Encoders move to ONNX Runtime where it agrees and is quicker; int8 gives up a little accuracy.",
    )

    add = parser.add_argument_group("trying the challenger").add_argument
    add("--canary", metavar="SHARE", help="Let it answer a share of the requests, such as 10%%.")
    add("--shadow", action="store_true", help="Send it copies of the requests, and only record its answers.")
    add("--max-error-rate", metavar="SHARE", help="Withdraw it if it fails more of them (5%%).")
    add("--max-latency", metavar="TIME", help="Withdraw it if its median is slower (3 times the champion's).")

    add = parser.add_argument_group("scale").add_argument
    add("--replicas", metavar="N", help="How many copies answer (1), or MIN-MAX to follow the load.")
    add("--cpus-per-replica", metavar="N", help="(This machine's, shared out; 1 on a cluster.)")
    add("--gpus-per-replica", metavar="N", help="1, or a share such as 0.5 (0).")
    add("--address", help="Deploy on this Ray cluster, and not on a private Ray.")
    add("--haproxy", action="store_true", help="Use Serve's HAProxy mode. It listens on every interface.")
    add("--export-config", metavar="FILE", help="Write a Serve config for a RayService, and start nothing.")

    limits = {name: f"{field.description} ({field.default})." for name, field in Limits.model_fields.items()}
    add_flags(group := parser.add_argument_group("limits"), limits, "N")
    group.add_argument("--request-timeout", metavar="TIME", help="For a body to arrive and be answered (60s).")


def serve(arguments: Namespace, emit: Emit) -> None:
    options = _options(arguments)
    check_port(arguments.port)
    if arguments.export_config:
        emit(_export(options, arguments))
        return
    from seqarena.serving.deploy.server import serve_until_stopped

    def on_ready(url: str, models: Sequence[ModelLocation]) -> None:
        display.serving(url, [] if options.all else models)
        emit({"url": url, "models": [{"name": model.name, "version": model.version} for model in models]})

    host, port = arguments.host or "127.0.0.1", arguments.port
    serve_until_stopped(options, host, port, address=arguments.address, haproxy=arguments.haproxy, on_ready=on_ready)


def _export(options: Options, arguments: Namespace) -> dict[str, str]:
    if arguments.address:
        raise InputError("--export-config starts nothing, so it takes no --address.")
    host = arguments.host or "0.0.0.0"  # a Kubernetes Service reaches a pod from outside
    # A loopback host does not waive the key here: a Serve that is running keeps its own host, and ignores this one.
    file = Path(arguments.export_config).expanduser().absolute()
    config = serve_config(options, host, arguments.port, haproxy=arguments.haproxy)
    with failing_as_input(f"Cannot write {file}"):
        write_atomically(file, yaml.safe_dump(config, sort_keys=False))
    print(f"Wrote {file}.{'' if options.no_auth else ' Its replicas need SEQARENA_API_KEY in their environment.'}")
    return {"config": str(file)}


def _options(arguments: Namespace) -> Options:
    values: dict[str, Any] = given(arguments, vars(arguments).keys() & Options.model_fields)
    values |= {name: _share(text, name) for name, text in given(arguments, ["canary", "max_error_rate"]).items()}
    if arguments.workspace:
        values["workspace"] = str(Workspace.at(arguments.workspace).root)
    if arguments.max_latency is not None:
        values["max_latency_ms"] = 1000 * flag_seconds(arguments.max_latency, "max_latency", "ms")
    if arguments.request_timeout is not None:
        values["request_timeout_s"] = flag_seconds(arguments.request_timeout, "request_timeout")
    if arguments.replicas is not None:
        if not (found := re.fullmatch(r"([1-9]\d*)(?:-([1-9]\d*))?", arguments.replicas)):
            raise InputError(f"--replicas takes a number from 1, or a range such as 1-4, not '{arguments.replicas}'.")
        values |= {"min_replicas": found[1], "max_replicas": found[2]}
    options = Options.parse(values)
    if not options.tries_challenger and given(arguments, ["max_error_rate", "max_latency"]):
        raise InputError("--max-error-rate and --max-latency judge a challenger, so they need --canary or --shadow.")
    return options


def _share(text: str, name: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise InputError(f"{flag(name)} takes a share such as 10% or 0.1, not '{text}'.")
    return share
