"""The parameters of a task that gives one label. `--help` imports this module, so it imports no NumPy."""

from pydantic import Field

from seqarena.components.core.requests import Parameters


class LabelParameters(Parameters):
    """When to give no label."""

    min_confidence: float | None = Field(
        None, ge=0, le=1, description="Give no label below this confidence; 0 always gives one (the model's own)."
    )
