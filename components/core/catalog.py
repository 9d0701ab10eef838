"""The tables of tasks and families. An entry is imported only when it is asked for."""

from __future__ import annotations

import inspect
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from seqarena.components.base.errors import InputError, offer

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from seqarena.components.core.estimator import Estimator
    from seqarena.components.core.family import Family
    from seqarena.components.core.layout import Layout
    from seqarena.components.core.task import Kind, Learner, Task

    _Plugin: TypeAlias = Family[Any] | type[Estimator[Any, Any]]

TASKS = {
    "forecast": "tasks.forecast.task:Forecast",
    "classify": "tasks.classify.task:Classify",
    "multilabel": "tasks.multilabel.task:Multilabel",
    "regress": "tasks.regress.task:Regress",
    "tag": "tasks.tag.task:Tag",
    "translate": "tasks.rewrite.task:Translate",
    "summarize": "tasks.rewrite.task:Summarize",
    "generate": "tasks.generate.task:Generate",
    "respond": "tasks.respond.task:Respond",
    "answer": "tasks.answer.task:Answer",
    "fill": "tasks.fill.task:Fill",
    "embed": "tasks.embed.task:Embed",
    "classify_series": "tasks.classify_series.task:ClassifySeries",
    "regress_series": "tasks.regress_series.task:RegressSeries",
}

CHOICES = {
    "forecast": (
        "naive seasonal_naive tsb imapa theta ets mstl arima linear gbm chronos timesfm ensemble",
        "mase rmse mae smape wql wape rmsse",
    ),
    "classify": ("majority tfidf", "accuracy macro_f1 weighted_f1 log_loss roc_auc"),
    "multilabel": ("majority tfidf", "micro_f1 macro_f1"),
    "regress": ("mean tfidf", "rmse mae pearson spearman"),
    "classify_series": ("majority minirocket dtw", "accuracy macro_f1 weighted_f1 log_loss roc_auc"),
    "regress_series": ("mean minirocket dtw", "rmse mae pearson spearman"),
    "tag": ("lookup feature_crf", "f1 precision recall"),
    "translate": ("copy", "bleu chrf"),
    "summarize": ("lead", "rouge_l rouge_1 rouge_2"),
    "generate": ("ngram", "bits_per_byte"),
    "respond": ("nearest untuned", "chrf bleu exact_match"),
    "answer": ("overlap", "f1 exact_match"),
    "fill": ("unigram", "masked_loss masked_accuracy"),
}
"""Each task's own families and the metrics that can pick a winner, for `--help`, which has no time to import a task.

A test holds this to what the tasks say.
"""

_PARAMETERS = [
    "tasks.forecast.data.parameters:ForecastParameters",
    "labelling.parameters:LabelParameters",
    "text.schema:BeamParameters",
    "tasks.generate.schema:GenerateParameters",
    "tasks.fill.schema:FillParameters",
    "tasks.embed.schema:EmbedParameters",
]
"""The tasks' `Parameters`, whose fields are flags of `predict`. `--help` imports their modules, but no task."""

PRETRAINING_TASK, PRETRAINING_FAMILY = "fill", "bert"
"""The task that `seqarena pretrain` trains, and its family when it starts from scratch."""

# Simplest first: of two families that score alike, the earlier one wins.
FAMILIES = {
    "dense": "families.scratch.dense:Dense",
    "cnn": "families.scratch.cnn:Cnn",
    "rnn": "families.scratch.recurrent:Rnn",
    "gru": "families.scratch.recurrent:Gru",
    "lstm": "families.scratch.recurrent:Lstm",
    "block_cnn": "families.scratch.blocks:BlockCnn",
    "lightconv": "families.scratch.blocks:LightConv",
    "dynamicconv": "families.scratch.blocks:DynamicConv",
    "block_rnn": "families.scratch.blocks:BlockRnn",
    "transformer": "families.scratch.blocks:Transformer",
}

# Masked words are learnt with BERT's own embeddings and head, so a `masked` task races this in place of the others.
_MASKED_FAMILIES = {"bert": "families.bert.family:Bert"}

PUBLIC = {
    "Forecaster": "tasks.forecast.models.local.forecaster",
    "ForecastSpec": "tasks.forecast.data.spec",
    "Series": "tasks.forecast.data.series",
    "Classifier": "tasks.classify.classifier",
    "Backbone": "core.family",
    **dict.fromkeys(["ScratchConfig", "ScratchFamily"], "families.scratch.base"),
    **dict.fromkeys(["BlockConfig", "BlockFamily"], "families.scratch.stack"),
}
"""The module of each class that `seqarena.extending` offers to other packages."""

ENSEMBLE = "ensemble"
PRETRAINED_PREFIX = "hf:"
"""Starts the family name of a Hugging Face model that is fine-tuned under our own head."""
IMPORTED_PREFIX = "imported:"
"""Starts the family name of a Hugging Face model that is served without training."""
_PRETRAINED = "families.pretrained.family:HuggingFace"
_PRETRAINED_MASKED = "families.bert.family:PretrainedMaskedLM"
_IMPORTED = "imported.learner:Imported"
_ROOT = "seqarena.components."
_ENTRY_POINTS = "seqarena.families"
_ABILITIES = {"encode": "read a whole text", "causal": "continue a text", "seq2seq": "write one text from another"}


class UnknownFamilyError(InputError):
    """Neither seqarena nor any installed package has a family of that name."""


def task_class(name: str) -> type[Task[Any, Any, Any]]:
    if name not in TASKS:
        raise InputError(f"Unknown task '{name}'. {offer(name, TASKS)}")
    found: type[Task[Any, Any, Any]] = _load(TASKS[name])
    return found


def layout(task: str) -> Layout:
    """How the task called `task` reads and checks its data."""
    return task_class(task).layout


def parameter_fields() -> list[tuple[str, FieldInfo]]:
    """The fields of all the tasks' parameters. A name that several tasks use comes once for each."""
    return [field for entry in _PARAMETERS for field in _load(entry).model_fields.items()]


def public_class(name: str) -> Any:
    return _load(f"{PUBLIC[name]}:{name}")


def family_names(task: Task[Any, Any, Any]) -> list[str]:
    """Every fixed name that can race at `task`, simplest first. Other packages' families follow ours of their kind."""
    # All of ours can encode, and asking one for its modes imports torch.
    ours = [name for name, entry in _ours(task).items() if task.mode == "encode" or task.mode in _load(entry).modes]
    added = {name: found for name, found in _added(task).items() if not (isinstance(found, str) or _lack(found, task))}
    estimators = [name for name, found in added.items() if isinstance(found, type)]
    networks = [name for name in added if name not in estimators]
    return [*task.naive, *task.baselines, *estimators, *ours, *networks, *task.zero_shot, *_ensemble(task)]


def broken_families(task: Task[Any, Any, Any]) -> dict[str, str]:
    """Other packages' families that cannot be used, each with the reason. `family_names` leaves them out."""
    broken = {name: found for name, found in _added(task).items() if isinstance(found, str)}
    for point in _entry_points(task):
        if _is_ours(task, point.name):
            broken[f"{point.name} ({point.value})"] = f"{_source(point)} has the name of one of seqarena's own families"
    return broken


def learner(task: Task[Any, Any, Any], name: str) -> Learner[Any, Any]:
    """The learner of the family `name` for `task`."""
    from seqarena.components.core.estimator import Estimator, EstimatorLearner

    if name.startswith(IMPORTED_PREFIX):
        imported: Learner[Any, Any] = _load(_IMPORTED)(task, name.removeprefix(IMPORTED_PREFIX))
        return imported
    if entry := _own(task).get(name):
        own = load_own(type(task), entry)
        kind: Kind = "naive" if name in task.naive else "baseline"
        return EstimatorLearner(task, own, kind) if issubclass(own, Estimator) else cast("Learner[Any, Any]", own(task))
    if name.startswith(PRETRAINED_PREFIX):
        family = _load(_PRETRAINED_MASKED if task.masked else _PRETRAINED)(name.removeprefix(PRETRAINED_PREFIX))
        # It checks its own modes when it is entered for a race: a stored Bundle must not depend on its source.
        lack = _lack(family, task, check_mode=False)
    else:
        lack = _lack(family := _family(task, name), task)
    if lack:
        raise InputError(f"The family '{name}' {lack}. Choose from: {', '.join(family_names(task))}.")
    return EstimatorLearner(task, family, "baseline") if isinstance(family, type) else task.neural(family)


def load_own(task: type[Task[Any, Any, Any]], entry: str) -> Any:
    """Import the class that `task` names as `module:Class`, relative to its own folder."""
    folder = task.__module__.removeprefix(_ROOT).rpartition(".")[0]
    return _load(f"{folder}.{entry}")


def _family(task: Task[Any, Any, Any], name: str) -> _Plugin:
    if name in _ours(task):
        ours: Family[Any] = _load(_ours(task)[name])()
        return ours
    if (found := _added(task, name).get(name)) is None:
        hint = offer(name, family_names(task))
        raise UnknownFamilyError(f"There is no family '{name}' for the task {task.name}. {hint}")
    if isinstance(found, str):
        raise InputError(f"The family '{name}' cannot be used: {found}.")
    return found


def _lack(family: _Plugin, task: Task[Any, Any, Any], *, check_mode: bool = True) -> str | None:
    """Why `family` cannot race at `task`, if it cannot."""
    if isinstance(family, type):
        return None if family.task_name == task.name else f"is for the task {family.task_name}, not {task.name}"
    if task.inputs is None:
        return f"is a network, and the task {task.name} takes none"
    if check_mode and task.mode not in family.modes:
        return f"cannot {_ABILITIES[task.mode]}, which the task {task.name} needs"
    return None if task.inputs in family.inputs else f"cannot read {task.inputs}, which the task {task.name} needs"


def _own(task: Task[Any, Any, Any]) -> dict[str, str]:
    return {**task.naive, **task.baselines, **task.zero_shot, **_ensemble(task)}


def _ensemble(task: Task[Any, Any, Any]) -> dict[str, str]:
    return {ENSEMBLE: task.ensemble} if task.ensemble else {}


def _ours(task: Task[Any, Any, Any]) -> dict[str, str]:
    return _MASKED_FAMILIES if task.masked else FAMILIES if task.inputs else {}


def _is_ours(task: Task[Any, Any, Any], name: str) -> bool:
    """No package can take over one of our names, or a stored Bundle would change its meaning."""
    return name in (*FAMILIES, *_own(task), ENSEMBLE) or name.startswith((PRETRAINED_PREFIX, IMPORTED_PREFIX))


def _entry_points(task: Task[Any, Any, Any]) -> list[EntryPoint]:
    return [] if task.masked else sorted(entry_points(group=_ENTRY_POINTS), key=lambda point: point.name)


def _added(task: Task[Any, Any, Any], only: str | None = None) -> dict[str, _Plugin | str]:
    """Other packages' families, or the one named `only`. Each is loaded, or else described by what is wrong with it."""
    added: dict[str, _Plugin | str] = {}
    for point in _entry_points(task):
        if point.name in added:
            added[point.name] = f"{_source(point)} has the same name as another package's family"
        elif only in (None, point.name) and not _is_ours(task, point.name):
            added[point.name] = _plug_in(point)
    return added


def _plug_in(point: EntryPoint) -> _Plugin | str:
    from seqarena.components.core.estimator import Estimator

    try:
        found = point.load()
        if inspect.isabstract(found):
            return f"{_source(point)} lacks the method {', '.join(sorted(found.__abstractmethods__))}"
        if isinstance(found, type) and issubclass(found, Estimator):
            found.check()
            return found
        from seqarena.components.core.family import Family  # imports torch, which an estimator does without

        family = found()
    except Exception as error:  # another package's code can raise anything
        return f"{_source(point)} failed to load ({type(error).__name__}: {error})"
    bases = "Forecaster, Classifier, BlockFamily nor ScratchFamily"
    return family if isinstance(family, Family) else f"{_source(point)} extends neither {bases}"


def _source(point: EntryPoint) -> str:
    return f"{point.value}, from the package {point.dist.name}," if point.dist else point.value


def _load(entry: str) -> Any:
    module, attribute = entry.split(":")
    return getattr(import_module(_ROOT + module), attribute)
