"""A Bundle as an MLflow pyfunc."""

from pathlib import Path
from typing import Any, get_args

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types import ParamSchema, ParamSpec

from seqarena.components import catalog
from seqarena.components.bundle import Bundle, Manifest
from seqarena.components.data.reader import frame_instances
from seqarena.components.task import Prediction

# MLflow stores this script with each model in place of a pickle, so these two names can never move.
SCRIPT = """\
from mlflow.models import set_model

from seqarena.runtime.pyfunc import BundleModel

set_model(BundleModel())
"""

_TYPES: dict[object, str] = {bool: "boolean", int: "long", float: "double"}


def signature(bundle: Path) -> ModelSignature | None:
    """MLflow passes on only the `params` that a signature names. Each defaults to None, which is "not given"."""
    fields = catalog.task_class(Manifest.read(bundle).task).Parameters.model_fields
    kinds = {name: (get_args(field.annotation) or [field.annotation])[0] for name, field in fields.items()}
    specs = [ParamSpec(name, _TYPES[kind], None) for name, kind in kinds.items()]
    return ModelSignature(params=ParamSchema(specs)) if specs else None


class BundleModel(PythonModel):
    """Takes a list of instances, the body of an HTTP request or a table, and returns the list of predictions."""

    _skip_type_hint_validation = True  # the Bundle checks its own input, with better messages

    def load_context(self, context: PythonModelContext) -> None:
        self.bundle = Bundle.load(Path(context.artifacts["bundle"]))

    def predict(self, context: Any, model_input: Any, params: dict[str, Any] | None = None) -> list[Prediction]:
        manifest = self.bundle.manifest
        parameters = {name: value for name, value in (params or {}).items() if value is not None}
        if isinstance(model_input, pd.DataFrame):
            model_input = frame_instances(model_input, manifest.task, manifest.roles)
        elif isinstance(model_input, dict):
            parameters |= model_input.get("parameters") or {}
            model_input = model_input.get("instances", [model_input])
        elif isinstance(model_input, str):
            model_input = [model_input]
        return self.bundle.predict(list(model_input), parameters)
