"""Which labels are one class, and which mean that a row has none. Both are decided from all of a file's rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed
from seqarena.components.base.unicode import normalized
from seqarena.components.data.files.lines import FASTTEXT_PREFIX
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.data.values.numbers import is_number
from seqarena.components.data.values.spellings import is_same_name, report_spellings, usual_spellings

_UNLABELLED = "-1"


def label_classes(
    written: Counter[str], missing: Sequence[str] | None, known: Collection[str], diagnostics: Diagnostics
) -> dict[str, str | None]:
    """The class of each label as it is `written`, or None if it stands for no label.

    `missing` is the value of --missing. `known` are the classes of the training file, if this is another file.
    """
    plain = {label: _plain(label) for label in written}
    counts: Counter[str] = Counter()
    for label, count in written.items():
        counts[plain[label]] += count
    del counts[""]
    if missing is None:
        missing = [_UNLABELLED] if _marks_unlabelled(counts, known) else []
    absent = {label for label in counts if any(is_same_name(label, _plain(value)) for value in missing)}
    # A model that learnt from a fastText file as if it were a table has the prefix in its labels.
    prefixed = {
        name.removeprefix(FASTTEXT_PREFIX): name for name in known if name.removeprefix(FASTTEXT_PREFIX) not in known
    }
    usual = usual_spellings(Counter({label: count for label, count in counts.items() if label not in absent}), known)
    report_spellings(usual, "labels", diagnostics)
    classes = {"": "", **{label: prefixed.get(name, name) for label, name in usual.items()}}
    return {label: classes.get(plain[label]) for label in written}


def relabelled(dataset: Dataset, classes: dict[str, str | None]) -> Dataset:
    """Map the labels to the `classes` from `label_classes`, and drop the rows whose class is None."""
    frame = dataset.frame.assign(label=dataset.frame["label"].map(classes).astype(object))
    if not (absent := frame["label"].isna()).any():
        return replace(dataset, frame=frame)
    warning = (
        f"Set aside {counted(absent.sum(), 'row')} labelled {listed(dataset.frame['label'][absent].unique())}, which "
        f"stands for no label: {at_lines(frame['line'][absent].tolist())}. --missing none keeps it as a class."
    )
    return replace(dataset, frame=frame[~absent].reset_index(drop=True), warnings=[*dataset.warnings, warning])


def _plain(label: str) -> str:
    """Normalise a label to NFC and drop a final .0, which pandas adds to a column of integers that has a gap."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", normalized("NFC", label))


def _marks_unlabelled(counts: Counter[str], known: Collection[str]) -> bool:
    """Whether -1 means no label. It does beside classes numbered 0, 1, 2 and on, but beside 0 and 1 it is a class."""
    if _UNLABELLED not in counts or _UNLABELLED in known:
        return False
    others = counts.keys() - {_UNLABELLED}
    if not known and _are_numbered(others) and counts[_UNLABELLED] > counts.total() / 2:
        raise InputError(
            f"Most rows have the label -1, beside {listed(sorted(others))}. Give --missing -1 if it stands for no "
            "label, or --missing none if it is a class."
        )
    return _are_numbered(others) or _are_numbered(known)


def _are_numbered(labels: Collection[str]) -> bool:
    """Whether the labels are class numbers, stray words aside. A number such as -2 or 0.5 implies a scale with -1."""
    rest = [label for label in labels if not label.isdecimal()]
    return len(labels) - len(rest) > max(2, len(rest)) and not any(map(is_number, rest))
