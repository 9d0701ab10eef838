"""The commands that run experiments on a cron schedule."""

import shlex
import signal
import sys
import threading
import warnings
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import chdir
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from seqarena.api.runs import progress
from seqarena.cli.commands.flags import Commands, Emit, add_race, assignments, experiment_options, given
from seqarena.cli.commands.jobs import show_result
from seqarena.cli.output import display
from seqarena.components.base.errors import InputError, StageError, failing_as_input
from seqarena.components.base.phrases import printable
from seqarena.components.base.redaction import VARIABLE
from seqarena.components.core import catalog
from seqarena.components.data.sources.addresses import refuse_secrets
from seqarena.pipelines.experiment.config import Experiment, flag_seconds
from seqarena.pipelines.schedules import kubernetes
from seqarena.pipelines.schedules.daemon import Daemon
from seqarena.pipelines.schedules.firing import perform
from seqarena.pipelines.schedules.records import Request, Schedule, check_address
from seqarena.pipelines.schedules.scheduled_run import fire
from seqarena.pipelines.schedules.store import Store
from seqarena.pipelines.schedules.timetable import Timetable
from seqarena.runtime.workspace import Workspace, write_atomically

_NAME = "the schedule's name, which is that of its model"


def add_commands(commands: Commands) -> None:
    actions = commands.group("schedule", "run experiments on a timetable")

    parser = actions.add("add", add, "schedule what `run` would do with these arguments")
    # Here --timezone applies to --cron. The data's time zone is given with --set data.timezone=ZONE.
    group = parser.add_argument_group("schedule", conflict_handler="resolve")
    add_race(parser)
    group.add_argument("--cron", required=True, metavar="EXPR", help="Five fields, such as '30 2 * * MON', or @daily.")
    group.add_argument("--update-cron", metavar="EXPR", help="When to update the champion between the runs.")
    group.add_argument("--timezone", default="UTC", metavar="ZONE", help="That of --cron, such as Europe/Berlin (UTC).")
    group.add_argument("--jobs-url", metavar="URL", help="Submit each run to this Ray cluster.")
    group.add_argument("--promote", action="store_true", help="Pass each new challenger through promote's gate.")
    group.add_argument(
        "--timeout", metavar="DURATION", help="End a firing that takes longer, such as 3h, as a failure."
    )
    group.add_argument("--on-failure", metavar="COMMAND", help="A shell command to run when a firing fails.")
    group.add_argument("--webhook", metavar="URL", help="An address to POST to when a firing fails.")
    group.add_argument("--replace", action="store_true", help="Replace the schedule of this name; its history stays.")

    actions.add("list", list_schedules, "show the schedules, with their last and next firings")

    parser = actions.add("history", history, "show what each firing came to")
    parser.add_argument("name", metavar="NAME", nargs="?", help=f"{_NAME} (all)")

    parser = actions.add("remove", remove, "stop a schedule from firing again; its history stays")
    parser.add_argument("name", metavar="NAME", help=_NAME)

    parser = actions.add("trigger", trigger, "fire a schedule now, and wait for it")
    parser.add_argument("name", metavar="NAME", help=_NAME)
    parser.add_argument("--attach", action="store_true", help="Follow a job that is running; if stopped, leave it.")
    parser.add_argument("--update", action="store_true", help="Update the champion, as --update-cron does.")
    parser.add_argument("--perform", action="store_true", help=SUPPRESS)  # be the process of a firing that has begun

    actions.add("daemon", daemon, "fire the schedules as they fall due, until stopped")

    parser = actions.add("export", export, "write a schedule as a Kubernetes CronJob")
    parser.add_argument("name", metavar="NAME", help=_NAME)
    parser.add_argument("--image", help="The pod's image (seqarena:VERSION).")
    parser.add_argument("--jobs-url", metavar="URL", help="Ray, as a pod reaches it (the schedule's, else infra's).")
    parser.add_argument("--output", metavar="FILE", help="Where to write the YAML (standard output).")


def add(arguments: Namespace, emit: Emit) -> None:
    store, timetable = _store(arguments), Timetable(arguments.cron, arguments.timezone)
    for flag, address in [("--jobs-url", arguments.jobs_url), ("--webhook", arguments.webhook)]:
        if address is not None:
            check_address(flag, address)
    if arguments.jobs_url and arguments.address:
        raise InputError("A job joins the cluster that it is sent to, so give --jobs-url or --address, not both.")
    updates = None if arguments.update_cron is None else Timetable(arguments.update_cron, arguments.timezone)
    if updates and arguments.jobs_url:
        raise InputError("An update runs in the schedule's own workspace, so --update-cron cannot go with --jobs-url.")
    if (arguments.on_failure or "").startswith(("http://", "https://")):
        raise InputError("--on-failure takes a shell command. Give an address as --webhook.")
    timeout = None if arguments.timeout is None else flag_seconds(arguments.timeout, "timeout")
    flags = _run_flags(arguments)
    experiment = _experiment(arguments.data, flags)
    experiment.refuse_secrets("a schedule")
    refuse_secrets(arguments.jobs_url or "", "a schedule")
    from seqarena.pipelines.running.in_process import check_experiment

    if (task := check_experiment(experiment)) and updates:
        catalog.task_class(task).updater()  # refuses a task that has none

    schedule = Schedule(
        name=experiment.name,
        experiment=arguments.data,
        flags=tuple(flags),
        directory=str(Path.cwd()),
        timeout_seconds=timeout,
        since=datetime.now(UTC),
        **given(arguments, ["cron", "update_cron", "timezone", "jobs_url", "promote", "on_failure", "webhook"]),
    )
    store.add(schedule, replace=arguments.replace)
    print(f"Scheduled {schedule.name}: {timetable.in_words} ({timetable.timezone}).")
    print(f"Next: {', '.join(map(timetable.local, islice(timetable.after(schedule.since), 3)))}.")
    if updates:
        print(f"Updates: {updates.in_words}, next at {updates.local(updates.next_after(schedule.since))}.")
    _remind_of_daemon(store, arguments)
    emit(schedule.shown())


def list_schedules(arguments: Namespace, emit: Emit) -> None:
    store, documents, rows = _store(arguments), [], []
    for name in store.names():
        try:
            schedule, firings = store.get(name), store.history(name)
            timetable, due = schedule.timetable, schedule.next_due
        except InputError as error:  # one damaged schedule must not hide the others
            warnings.warn(str(error), stacklevel=1)
            continue
        documents.append({**schedule.shown(), "last": store.shown(firings[-1]) if firings else None})
        rows.append(
            {
                "schedule": name,
                "experiment": documents[-1]["experiment"],
                "cron": schedule.cron + (f", updates {schedule.update_cron}" if schedule.update_cron else ""),
                "time zone": schedule.timezone,
                "next": timetable.local(due),
                "last": f"{firings[-1].outcome}, {timetable.local(firings[-1].started)}" if firings else "-",
            }
        )
    display.table(rows, f"There are no schedules in {store.workspace.root}.")
    if rows:
        _remind_of_daemon(store, arguments)
    emit({"schedules": documents, "daemon": store.has_daemon})


def history(arguments: Namespace, emit: Emit) -> None:
    store = _store(arguments)
    firings = store.history(arguments.name)
    for firing in firings:
        print(f"{_stamp(firing.started)} {firing}")
        if (log := store.log(firing)).exists():
            took = f"Took {(firing.ended - firing.started).total_seconds():,.0f} s. " if firing.ended else ""
            print(f"  {took}Log: {log}")
    if not firings:
        print("Nothing has fired yet.")
    emit({"firings": [store.shown(firing) for firing in firings]})


def remove(arguments: Namespace, emit: Emit) -> None:
    _store(arguments).remove(arguments.name)
    print(f"Removed the schedule {arguments.name}. Its history and its models stay.")
    emit({"removed": arguments.name})


def trigger(arguments: Namespace, emit: Emit) -> None:
    store = _store(arguments)
    if arguments.perform:
        request = Request.model_validate_json(sys.stdin.buffer.read())
        experiment = _experiment(request.schedule.experiment, request.schedule.flags)
        shown = show_result if request.schedule.jobs_url else partial(display.result, warned=True)
        show = partial(shown, workspace=arguments.workspace)
        perform(store, request, experiment, progress(quiet=False), show)
        return
    schedule = store.get(arguments.name)
    if arguments.attach and not schedule.jobs_url:
        raise InputError("--attach follows a job on a cluster, and this schedule has no --jobs-url.")
    if arguments.update and not schedule.update_cron:
        raise InputError("--update fires a schedule's update, and this schedule has no --update-cron.")

    def echo(text: str) -> None:
        print(printable(text), end="", file=sys.stderr, flush=True)

    firing = fire(store, schedule, None, _stopping(), echo, arguments.attach, "update" if arguments.update else "run")
    emit(store.shown(firing))
    if firing.outcome in ("failed", "skipped", "interrupted"):
        raise StageError(str(firing))
    print(firing)


def daemon(arguments: Namespace, emit: Emit) -> None:
    def echo(text: str) -> None:
        print(f"{_stamp(datetime.now(UTC))} {text}\n", end="", flush=True)  # one write, as firings end on threads

    store, stopping = _store(arguments), _stopping()
    with store.attended():
        echo(f"Watching the schedules of {store.workspace.root}: {', '.join(store.names()) or 'none yet'}.")
        emit({"workspace": str(store.workspace.root), "schedules": store.names()})
        Daemon(store, stopping, echo).run()
    echo("Stopped.")


def export(arguments: Namespace, emit: Emit) -> None:
    schedule = _store(arguments).get(arguments.name)
    check_address("--jobs-url", jobs_url := arguments.jobs_url or schedule.jobs_url or kubernetes.JOBS_URL)
    if not Path(schedule.directory).is_dir():
        raise InputError(f"The folder {schedule.directory}, where the schedule was added, is gone. Add it again.")
    with chdir(schedule.directory):
        experiment = _experiment(schedule.experiment, schedule.flags)
    image = arguments.image or f"seqarena:{version('seqarena')}"
    manifests = kubernetes.manifests(schedule, experiment, image, jobs_url)
    if schedule.on_failure:
        warnings.warn("The --on-failure command belongs to this machine, and is left out.", stacklevel=1)
    if schedule.webhook:
        key = kubernetes.object_name(schedule.name)
        warnings.warn(f"Put the webhook's address in the Secret seqarena-webhooks, under the key {key}.", stacklevel=1)
    if names := sorted(
        {name for address in [jobs_url, *experiment.data.addresses] for name in VARIABLE.findall(address)}
    ):
        warnings.warn(
            f"Put {', '.join(names)} in the Secret seqarena, which Ray's pods read as they start.", stacklevel=1
        )
    if arguments.output:
        with failing_as_input(f"Cannot write {arguments.output}"):
            write_atomically(Path(arguments.output).expanduser(), kubernetes.as_yaml(manifests))
        print(f"Wrote {arguments.output}. Next: kubectl apply -f {shlex.quote(arguments.output)}")
    elif not arguments.json:
        print(kubernetes.as_yaml(manifests), end="")
    emit({"apiVersion": "v1", "kind": "List", "items": manifests})


def _store(arguments: Namespace) -> Store:
    return Store(Workspace.at(arguments.workspace))


def _run_flags(arguments: Namespace) -> list[str]:
    """The flags of `schedule add` that are passed on to `run`."""
    options = experiment_options(arguments, "families")
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if key != "timezone"]
    return flags + [f"--set={text}" for text in arguments.set]


def _experiment(source: str, flags: Sequence[str]) -> Experiment:
    """The experiment that `run` would build from these arguments in the working directory."""
    add_race(parser := ArgumentParser("seqarena run"))
    arguments = parser.parse_args([*flags, "--", source])
    return Experiment.build(source, experiment_options(arguments, "families"), assignments(arguments))


def _stopping() -> Callable[[], bool]:
    """Return a check for Ctrl-C or SIGTERM. The handlers do not raise, so each firing ends cleanly and is recorded."""
    asked = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: asked.set())
    return asked.is_set


def _remind_of_daemon(store: Store, arguments: Namespace) -> None:
    if not store.has_daemon:
        flag = f" --workspace {shlex.quote(arguments.workspace)}" if arguments.workspace else ""
        print(f"Nothing fires until a daemon runs:\n  seqarena schedule daemon{flag}")


def _stamp(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
