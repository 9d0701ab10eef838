"""What `evaluate` returns."""

from collections.abc import Mapping, Sequence
from typing import Any


class Evaluation(dict[str, float]):
    """The task's metrics by name, with what they were measured on."""

    def __init__(
        self, metrics: Mapping[str, float], used: int, dropped: int, notes: Sequence[str], warnings: Sequence[str] = ()
    ) -> None:
        super().__init__(metrics)
        self.scored = {"used": used, "dropped": dropped}
        """The rows, values or characters that were scored, and those left out because the model had seen them."""
        self.notes = list(notes)
        self.warnings = list(warnings)
        """Why it cannot be known what the model has seen, if it cannot."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `seqarena evaluate --json` prints, less the model's name and version."""
        return {"metrics": dict(self), "scored": self.scored, "notes": self.notes, "warnings": self.warnings}
