"""The job's entry point on the head node. Its output is the job's log, which the submitter follows."""

import json
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.base.settings import Settings
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.project import LOG
from seqarena.pipelines.jobs.job_package import EXPERIMENT
from seqarena.pipelines.running.runner import run_experiment
from seqarena.runtime.workspace import Workspace

SUBMITTER = "SEQARENA_SUBMITTER"
RESULT_MARK = "seqarena: result: "
ERROR_MARK = "seqarena: error: "

_LOG_LINES = 60


class Submitter(Settings):
    """The submitter's workspace and tracking URI. The URI is used only if the cluster sets none itself."""

    tracking_uri: str | None
    needs_tracking_uri: bool
    """Whether the submitter has a tracking URI, even if it was not sent because it holds a secret."""
    workspace: str
    witness: str
    """A marker file in that workspace. If the head node sees it, the two share the workspace."""


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how Ray stops a job
    with ExitStack() as stack:
        log = None
        try:
            workspace, experiment = _workspace(stack), Experiment.build(EXPERIMENT, {})
            log = workspace.experiment(experiment.name) / LOG
            result = run_experiment(experiment, workspace, "run", _echo)
        except InputError as error:
            _echo(f"{ERROR_MARK}{error}")
            return 2
        except StageError as error:
            if log and log.exists():  # the log is deleted with a temporary workspace
                _echo("\n".join(log.read_text(encoding="utf-8").splitlines()[-_LOG_LINES:]))
            _echo(f"{ERROR_MARK}{str(error).replace(str(log), 'the lines above')}")
            return 1
        except KeyboardInterrupt:
            return 1
    _echo(f"{RESULT_MARK}{json.dumps(result)}")
    return 0


def _workspace(stack: ExitStack) -> Workspace:
    submitter = Submitter.model_validate_json(os.environ[SUBMITTER])
    witness = Path(submitter.workspace) / submitter.witness
    if submitter.tracking_uri:
        os.environ.setdefault("MLFLOW_TRACKING_URI", submitter.tracking_uri)
    if submitter.needs_tracking_uri and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise InputError("MLFLOW_TRACKING_URI holds a secret, so it was not sent with the job. Set it on the cluster.")
    if witness.exists():
        return Workspace.at(submitter.workspace)
    if not Workspace(Path(submitter.workspace)).has_server:
        raise InputError(
            f"The head cannot see the workspace {submitter.workspace}, so the winner would be lost with the job. "
            "Set MLFLOW_TRACKING_URI to an MLflow server, here or on the cluster."
        )
    return Workspace.at(stack.enter_context(tempfile.TemporaryDirectory(prefix="seqarena-job-")))


def _echo(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    sys.exit(main())
