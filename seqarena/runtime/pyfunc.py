"""A Bundle as an MLflow pyfunc."""

import re
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, get_args
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import mlflow
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric
from mlflow.models import Model, ModelSignature
from mlflow.models.model import MLMODEL_FILE_NAME
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types import ParamSchema, ParamSpec

from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.task import Prediction
from seqarena.components.reading.inputs import frame_instances

# MLflow stores this script with each model in place of a pickle, so this module and `BundleModel` cannot be renamed.
SCRIPT = """\
import sys
from pathlib import Path

from mlflow.models import set_model

if "seqarena" not in sys.modules:
    sys.path.insert(0, str(Path(__file__).absolute().parent / "code" / "seqarena.zip"))

from seqarena.runtime.pyfunc import BundleModel

set_model(BundleModel())
"""

_TYPES: dict[object, str] = {bool: "boolean", int: "long", float: "double"}
_NOT_FOR_PREDICTING = {
    *("alembic", "cronsim", "dvc", "fastapi", "great-expectations", "jinja2", "matplotlib", "onnx", "onnxruntime"),
    *("optuna", "pillow", "prometheus-client", "psutil", "ray", "sqlalchemy"),
}


def log(client: MlflowClient, bundle: Path, run_id: str) -> LoggedModel:
    """Log the Bundle in the folder `bundle` as a model of the run, along with our code.

    `mlflow.pyfunc.log_model` takes no client. It would use the caller's active run and store, and record the caller's
    script and Git repository.
    """
    run = client.get_run(run_id)
    logged = client.create_logged_model(run.info.experiment_id, "model", run_id, params=run.data.params)
    with tempfile.TemporaryDirectory() as scratch:
        _save(bundle, folder := Path(scratch) / "model", Model(run_id=run_id, model_id=logged.model_id))
        client.log_model_artifacts(logged.model_id, str(folder))
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    now, scores = int(1000 * time.time()), run.data.metrics.items()
    client.log_batch(run_id, [Metric(key, value, now, 0, model_id=logged.model_id) for key, value in scores])
    return client.finalize_logged_model(logged.model_id, "READY")


def _save(bundle: Path, folder: Path, description: Model) -> None:
    # MLflow warns that it cannot infer the input schema, which is left open on purpose, and overrides any filter.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(record=True):
        (script := Path(scratch) / "model.py").write_text(SCRIPT)
        # The whole package is included, since it shadows an installed one in the process that loads the model.
        # It is zipped, since an artifact store needs one request for each file.
        # Its entries have no date, so that the archive is the same each time and a workspace stores it once.
        with ZipFile(code := Path(scratch) / "seqarena.zip", "w") as archive:
            for name, file in _source_files(resources.files("seqarena"), "seqarena"):
                archive.writestr(ZipInfo(name), file.read_bytes(), ZIP_DEFLATED)
        mlflow.pyfunc.save_model(
            str(folder),
            mlflow_model=description,
            python_model=str(script),
            code_paths=[str(code)],
            artifacts={"bundle": str(bundle)},
            signature=signature(bundle),
            pip_requirements=_requirements(),
            uv_project_path=scratch,  # which has no project; by default the working folder's would be uploaded
        )
    # MLflow records the local paths of these files, and needs neither to load the model.
    description.flavors["python_function"]["artifacts"]["bundle"]["uri"] = "bundle"
    description.flavors["python_function"]["model_code_path"] = script.name
    description.save(str(folder / MLMODEL_FILE_NAME))


def _source_files(package: Traversable, prefix: str) -> Iterator[tuple[str, Traversable]]:
    """The package's source files with their paths. A checkout may also hold the user's files, which are left out."""
    for entry in package.iterdir():
        if entry.name.endswith((".py", ".html")) and entry.is_file():
            yield f"{prefix}/{entry.name}", entry
        elif (entry / "__init__.py").is_file():
            yield from _source_files(entry, f"{prefix}/{entry.name}")


def _requirements() -> list[str]:
    """Our dependencies that predicting may import, at the installed versions."""
    pinned = []
    for requirement in metadata.requires("seqarena") or ():
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra ==" not in requirement and name not in _NOT_FOR_PREDICTING:
            with suppress(metadata.PackageNotFoundError):  # the Bundle has loaded without it
                pinned.append(f"{name}=={metadata.version(name).partition('+')[0]}")  # PyPI has no torch 2.9+cpu
    return pinned


def signature(bundle: Path) -> ModelSignature | None:
    """Declare the task's parameters, since MLflow passes on only declared `params`. The default None is "not given"."""
    fields = catalog.task_class(Manifest.read(bundle).task).Parameters.model_fields
    kinds = {name: (get_args(field.annotation) or [field.annotation])[0] for name, field in fields.items()}
    specs = [ParamSpec(name, _TYPES.get(kind, "string"), None) for name, kind in kinds.items()]
    return ModelSignature(params=ParamSchema(specs)) if specs else None


class BundleModel(PythonModel):
    """Takes a list of instances, the body of an HTTP request or a table, and returns the list of predictions."""

    _skip_type_hint_validation = True  # the Bundle checks its own input, with better messages

    def load_context(self, context: PythonModelContext) -> None:
        self.bundle = Bundle.load(Path(context.artifacts["bundle"]))

    def predict(self, context: Any, model_input: Any, params: dict[str, Any] | None = None) -> list[Prediction]:
        manifest = self.bundle.manifest
        parameters = {name: value for name, value in (params or {}).items() if value is not None}
        if is_table := isinstance(model_input, pd.DataFrame):
            model_input = frame_instances(model_input, manifest.task, manifest.roles)
        elif isinstance(model_input, dict):
            parameters |= model_input.get("parameters") or {}
            model_input = model_input.get("instances", [model_input])
        elif isinstance(model_input, str):
            model_input = [model_input]
        return self.bundle.predict(self.bundle.without_missing(model_input), parameters, extend=is_table)
