"""Check whether one version of a model can replace another: both must have the same inputs and targets."""

from collections.abc import Iterator

from seqarena.components.core import catalog
from seqarena.components.core.bundle import Manifest
from seqarena.components.data.tables.headers import lookup
from seqarena.components.splitting.evaluator import evaluator_of

_COLUMNS = {
    "text_column": "text column",
    "text_pair_column": "second text column",
    "target": "target",
    "id": "id column",
    "time": "time column",
}
_BY_POSITION = "column "


def input_changes(new: Manifest, old: Manifest) -> list[str]:
    """How `new` differs from `old`, a model of the same task, in what it takes and predicts. Each is a clause."""
    return [*_column_changes(new, old), *evaluator_of(catalog.task_class(new.task)).spec_changes(new, old)]


def _column_changes(new: Manifest, old: Manifest) -> Iterator[str]:
    """Compare column roles. A model without columns (imported, or trained on a format such as CoNLL) is skipped."""
    for role, noun in _COLUMNS.items():
        ours, theirs = getattr(new.roles, role), getattr(old.roles, role)
        # A position in a file without a header may well be the column that another file names.
        comparable = ours and theirs and ours.startswith(_BY_POSITION) == theirs.startswith(_BY_POSITION)
        if comparable and lookup(ours, [theirs]) is None:
            yield f"its {noun} is '{ours}', in place of '{theirs}'"
