"""Which columns of a table hold the text, its pair and its label."""

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Roles

_TOO_FEW_TO_RECUR = 20


def text_columns(profile: ColumnProfile, given: Roles, target: str | None) -> tuple[str, str | None]:
    """The column of text, and that of the second text if the rows are pairs."""
    columns = list(profile)
    text = headers.resolve(given.text_column, columns, "--text-column") if given.text_column else None
    pair = headers.resolve(given.text_pair_column, columns, "--text-pair-column") if given.text_pair_column else None
    if text:
        return text, pair
    free = {headers.key(name): name for name in columns if name != target}
    for first, second in headers.PAIRS:
        if first in free and second in free and pair in (None, free[second]):
            return free[first], free[second]
    if (text := guess_text(profile, [target, pair])) is None:
        raise InputError(f"Found no column of text among {listed(columns)}. Name it with --text-column.")
    return text, pair


def refuse_second_text(trained: Roles, given: Roles, columns: list[str]) -> None:
    """Refuse a `text_pair` column for a model of single texts. Unlike other columns, it is clearly meant as input."""
    is_single = trained.text_column and not (trained.text_pair_column or given.text_column or given.text_pair_column)
    if is_single and (pair := headers.lookup("text_pair", columns)) and pair != trained.text_column:
        raise InputError(
            f"The model is trained on single texts, and the data has a second text in '{pair}'. "
            "To read the first alone, name it with --text-column."
        )


def single_text(profile: ColumnProfile, given: Roles) -> str:
    """The column of text, for a task that reads one."""
    if len(profile) == 1 and not given.text_column:
        return next(iter(profile))
    return text_columns(profile, given, None)[0]


def guess_text(profile: ColumnProfile, taken: list[str | None]) -> str | None:
    free = [name for name in profile if name not in taken]
    if sure := headers.called(free, headers.TEXT[:1]):
        return sure
    texts = [name for name in free if profile[name].could_be_text and not headers.is_called(name, headers.LABEL)]
    named = [name for name in free if profile[name].kind in ("prose", "word") and headers.is_called(name, headers.TEXT)]
    if len(free) == 1 and profile[free[0]].kind in ("prose", "word") and not headers.is_called(free[0], headers.LABEL):
        return free[0]
    # If no header decides it, take the column with the most distinct words, preferring prose.
    return headers.called(named, headers.TEXT[:2]) or max(
        profile.outermost([name for name in texts + named if profile[name].kind == "prose"]) or texts + named,
        key=lambda name: (profile[name].kind == "prose", len(set(" ".join(profile[name].sample).split()))),
        default=None,
    )


def label_candidates(profile: ColumnProfile, taken: list[str | None]) -> list[str]:
    """The column whose header says that it is the label, or else all that could be."""
    free = [name for name in profile if name not in taken]
    if named := headers.called(free, headers.LABEL):
        return [named]
    labels = [name for name in free if profile[name].could_be_label and not profile[name].is_bookkeeping]
    varied = profile.outermost([name for name in labels if profile[name].distinct > 1])
    return varied or labels or [name for name in free if name == "file"]


def guess_label(profile: ColumnProfile, taken: list[str | None]) -> str:
    others = [name for name in profile if name not in taken and not profile[name].is_bookkeeping]
    labels = label_candidates(profile, taken)
    if not labels and len(others) == 1 and len(profile[others[0]].sample) < _TOO_FEW_TO_RECUR:
        labels = others
    if not labels:
        raise InputError(f"Found no column of labels among {listed(list(profile))}. Name it with --target.")
    if len(labels) > 1:
        raise InputError(f"Any of {listed(labels)} could be the label. Choose with --target.")
    return labels[0]
