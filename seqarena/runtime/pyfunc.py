"""A Bundle as an MLflow pyfunc."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from seqarena.components.bundle import Bundle
from seqarena.components.data.reader import frame_instances
from seqarena.components.task import Prediction

# MLflow stores this script with each model in place of a pickle, so these two names can never move.
SCRIPT = """\
from mlflow.models import set_model

from seqarena.runtime.pyfunc import BundleModel

set_model(BundleModel())
"""


class BundleModel(PythonModel):
    """Takes a list of instances, `{"instances": [...]}` or a table, and returns the list of predictions."""

    _skip_type_hint_validation = True  # the Bundle checks its own input, with better messages

    def load_context(self, context: PythonModelContext) -> None:
        self.bundle = Bundle.load(Path(context.artifacts["bundle"]))

    def predict(self, context: Any, model_input: Any, params: dict[str, Any] | None = None) -> list[Prediction]:
        manifest = self.bundle.manifest
        if isinstance(model_input, pd.DataFrame):
            model_input = frame_instances(model_input, manifest.task, manifest.roles)
        elif isinstance(model_input, dict):
            model_input = model_input.get("instances", [model_input])
        elif isinstance(model_input, str):
            model_input = [model_input]
        return self.bundle.predict(list(model_input))
