"""Which columns of a table hold the text, its pair and its label."""

from seqarena.components.core.errors import InputError
from seqarena.components.core.phrases import listed
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.column_profile import Survey
from seqarena.components.data.tables.dataset import Roles

_TOO_FEW_TO_RECUR = 20


def text_columns(survey: Survey, given: Roles, target: str | None) -> tuple[str, str | None]:
    """The column of text, and that of the second text if the rows are pairs."""
    columns = list(survey)
    text = headers.resolve(given.text_column, columns, "--text-column") if given.text_column else None
    pair = headers.resolve(given.text_pair_column, columns, "--text-pair-column") if given.text_pair_column else None
    if text:
        return text, pair
    free = {headers.key(name): name for name in columns if name != target}
    for first, second in headers.PAIRS:
        if first in free and second in free and pair in (None, free[second]):
            return free[first], free[second]
    if (text := guess_text(survey, [target, pair])) is None:
        raise InputError(f"Found no column of text among {listed(columns)}. Name it with --text-column.")
    return text, pair


def refuse_second_text(trained: Roles, given: Roles, columns: list[str]) -> None:
    """A model of single texts passes over other columns, but `text_pair` can only be meant for it to read."""
    is_single = trained.text_column and not (trained.text_pair_column or given.text_column or given.text_pair_column)
    if is_single and (pair := headers.lookup("text_pair", columns)) and pair != trained.text_column:
        raise InputError(
            f"The model is trained on single texts, and the data has a second text in '{pair}'. "
            "To read the first alone, name it with --text-column."
        )


def single_text(survey: Survey, given: Roles) -> str:
    """The column of text, for a task that reads one."""
    if len(survey) == 1 and not given.text_column:
        return next(iter(survey))
    return text_columns(survey, given, None)[0]


def guess_text(survey: Survey, taken: list[str | None]) -> str | None:
    free = [name for name in survey if name not in taken]
    if sure := headers.called(free, headers.TEXT[:1]):
        return sure
    texts = [name for name in free if survey[name].could_be_text and not headers.is_called(name, headers.LABEL)]
    named = [name for name in free if survey[name].kind in ("prose", "word") and headers.is_called(name, headers.TEXT)]
    if len(free) == 1 and survey[free[0]].kind in ("prose", "word") and not headers.is_called(free[0], headers.LABEL):
        return free[0]
    # Where no header settles it, the column with the most to say does.
    return headers.called(named, headers.TEXT[:2]) or max(
        survey.outermost([name for name in texts + named if survey[name].kind == "prose"]) or texts + named,
        key=lambda name: (survey[name].kind == "prose", len(set(" ".join(survey[name].sample).split()))),
        default=None,
    )


def label_candidates(survey: Survey, taken: list[str | None]) -> list[str]:
    """The column whose header says that it is the label, or else all that could be."""
    free = [name for name in survey if name not in taken]
    if named := headers.called(free, headers.LABEL):
        return [named]
    labels = [name for name in free if survey[name].could_be_label and not survey[name].is_bookkeeping]
    varied = survey.outermost([name for name in labels if survey[name].distinct > 1])
    return varied or labels or [name for name in free if name == "file"]


def guess_label(survey: Survey, taken: list[str | None]) -> str:
    others = [name for name in survey if name not in taken and not survey[name].is_bookkeeping]
    labels = label_candidates(survey, taken)
    if not labels and len(others) == 1 and len(survey[others[0]].sample) < _TOO_FEW_TO_RECUR:
        labels = others
    if not labels:
        raise InputError(f"Found no column of labels among {listed(list(survey))}. Name it with --target.")
    if len(labels) > 1:
        raise InputError(f"Any of {listed(labels)} could be the label. Choose with --target.")
    return labels[0]
