"""Whether a table is one of texts, for the tasks that tell themselves from plain classification by their target."""

from seqarena.components.base.errors import InputError
from seqarena.components.core.layout import Confidence
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time
from seqarena.components.data.columns.texts import text_columns
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions


def input_columns(profile: ColumnProfile, options: ReadOptions) -> list[str]:
    """The columns that cannot be the target: the text, its pair, and those that the user gave another role."""
    columns = list(profile)
    texts = text_columns(profile, options, headers.lookup(options.target, columns))
    given = [names for names in (*texts, options.time, options.id) if names]
    found = (headers.lookup(name, columns) for names in given for name in (names, *names.split(",")))
    return list(dict.fromkeys(filter(None, found)))


def confidence_in_texts(profile: ColumnProfile, options: ReadOptions, *, may_be_series: bool) -> int:
    """The `Confidence` of a task whose kind of target the table has. It is just above that of classifying the texts.

    A target that `may_be_series` needs more evidence beside a column of times, since series come with remarks too.
    """
    try:
        text = profile[input_columns(profile, options)[0]]
    except InputError:
        return Confidence.NONE
    if options.text_column or options.text_pair_column:
        return Confidence.NAMED_COLUMN + 1 if text.could_be_text or not may_be_series else Confidence.NONE
    is_plainly_named = headers.is_called(text.name, [headers.TEXT[0], frozenset(first for first, _ in headers.PAIRS)])
    if may_be_series and guess_time(profile, []):
        is_text = is_plainly_named and text.distinct > len(text.sample) / 2
    else:
        is_text = is_plainly_named or text.kind == "prose" or headers.is_called(text.name, headers.TEXT)
    return Confidence.LIKELY + 1 if is_text else Confidence.NONE
