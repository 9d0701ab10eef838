"""Fit each covariate's encoding on the training part, and warn of covariates that are of little use."""

from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import listed
from seqarena.components.data.tables.canonical import COVARIATE, is_categorical
from seqarena.components.data.tables.dataset import CovariateKind, Roles
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.series import encoded
from seqarena.components.tasks.forecast.data.spec import Covariate
from seqarena.components.tasks.forecast.reading.covariates import truth_value

MAX_CATEGORIES = 100

_KINDS = {"known": "known in advance", "past": "past only", "static": "static"}
_MOSTLY = 0.5


def fit_covariates(train: pd.DataFrame, roles: Roles, diagnostics: Diagnostics) -> tuple[Covariate, ...]:
    if not roles.covariates:
        return ()
    once = train.drop_duplicates("id")  # each series counts once for a static covariate, whatever its length
    covariates = []
    for name, kind in roles.covariates:
        covariate = _fit((once if kind == "static" else train)[COVARIATE + name], name, kind, diagnostics)
        covariates.append(_with_blanks(covariate, train) if kind == "known" else covariate)
    groups = {words: [one.name for one in covariates if one.kind == kind] for kind, words in _KINDS.items()}
    summary = "; ".join(f"{listed(names)} ({words})" for words, names in groups.items() if names)
    diagnostics.notes.append(f"Covariates: {summary}.")
    return tuple(covariates)


def describe(covariate: Covariate, train: pd.DataFrame) -> dict[str, Any]:
    """What `inspect` shows of a covariate. `missing` is a share of the training rows."""
    return {
        "name": covariate.name,
        "kind": covariate.kind,
        "type": "number" if covariate.categories is None else "category",
        "categories": None if covariate.categories is None else list(covariate.categories),
        "missing": 0.0 if covariate.holidays else float(train[COVARIATE + covariate.name].isna().mean()),
    }


def _fit(column: pd.Series, name: str, kind: CovariateKind, diagnostics: Diagnostics) -> Covariate:
    covariate = Covariate(name=name, kind=kind)
    if column.dtype.kind not in "iufb" and not are_booleans(column):
        counts = column.value_counts()
        words = sorted(counts.index[counts > 0], key=lambda word: (-counts[word], word))
        if len(words) > MAX_CATEGORIES:
            diagnostics.warnings.append(
                f"The covariate '{name}' has {len(words):,} different words. The commonest {MAX_CATEGORIES} are told "
                "apart, and the rest count as missing."
            )
        # A model needs at least one category, and the empty string matches no real word.
        covariate = Covariate(name=name, kind=kind, categories=tuple(words[:MAX_CATEGORIES]) or ("",))
    numbers = encoded(column, covariate)
    seen = numbers[~np.isnan(numbers)]
    if not len(seen):
        diagnostics.warnings.append(f"The covariate '{name}' is empty in the training part, so it teaches nothing.")
        return covariate
    varies = seen.min() < seen.max()
    if not varies and len(seen) == len(numbers):
        diagnostics.warnings.append(
            f"The covariate '{name}' never changes in the training part, so it teaches nothing."
        )
    if covariate.categories is not None:
        return covariate
    scale, bounds = float(varies and seen.std()) or 1.0, (float(seen.min()), float(seen.max()))
    return Covariate(name=name, kind=kind, centre=float(seen.mean()), scale=scale, bounds=bounds)


def are_booleans(column: pd.Series) -> bool:
    """Whether the column holds only booleans. As for numbers, the whole file decides this, not the training part."""
    words = column.cat.categories if is_categorical(column) else column.dropna().unique()
    values = [truth_value(word) for word in words]
    return None not in values and (0 in values or 1 in values)


def _with_blanks(covariate: Covariate, train: pd.DataFrame) -> Covariate:
    """Mark a known covariate as required, except where it is mostly blank, as the names of holidays are."""
    column, observed = train[COVARIATE + covariate.name], train["value"].notna()
    blank = column.isna() if covariate.categories else pd.Series(np.isnan(encoded(column, covariate)), column.index)
    if blank[observed].mean() > _MOSTLY:
        return covariate
    shares = blank[observed].groupby(train["id"][observed], observed=True).mean()
    return covariate.model_copy(update={"required": True, "optional_in": tuple(shares.index[shares > _MOSTLY])})
