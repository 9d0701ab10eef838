"""Evaluate a text model on the rows that are not copies or near copies of its training or validation rows."""

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import CORPUS_TASKS, Dataset
from seqarena.components.imported.labels import match_labels
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.overlap import unseen_rows
from seqarena.pipelines.evaluating.result import Evaluation
from seqarena.pipelines.evaluating.training_data import TrainingData
from seqarena.pipelines.intake.datasets import data_version


def evaluate_text(bundle: Bundle, data: Dataset, training: TrainingData) -> Evaluation:
    task, rows, warnings = bundle.task, data.frame, []
    is_corpus = task.layout in CORPUS_TASKS
    try:
        # The test part of a Bundle of format 1 was split off without regard to near copies.
        test = None if is_corpus or bundle.manifest.format_version == 1 else training.test()
        for seen in training.seen():
            if len(rows):
                rows = unseen_text(rows, [seen]) if is_corpus else unseen_rows(rows, [seen], test)
    except InputError as unknown:
        if data_version({"path": data}) == bundle.manifest.data_version:
            raise InputError(
                f"This is the data that the model was trained on, and which rows were held out cannot be known. "
                f"{unknown} Give new data, or the model's own workspace with --workspace."
            ) from None
        warnings.append(f"{unknown} Whether it has seen these rows cannot be known; if so, the scores are too good.")

    unit = "character" if is_corpus else "row"
    given, used = (sum(map(len, one["text"])) if is_corpus else len(one) for one in (data.frame, rows))
    if not used:
        raise InputError(
            f"The model was trained or chosen on all {counted(given, unit)} of this data, or on near copies of them. "
            "Give data that it has not seen."
        )
    dropped, cases = given - used, task.cases(match_labels(bundle.manifest, rows), None)
    if not cases.instances:
        raise InputError("The data has no row that can be scored.")
    used = used if is_corpus else min(used, len(cases.instances))  # a row without a label is not scored
    left_out = f", and left out {dropped:,} that the model was trained or chosen on, near copies included"
    note = f"Scored {counted(used, unit)}{left_out if dropped else ''}."
    return Evaluation(task.score(bundle.predict(cases.instances), cases).metrics, used, dropped, [note], warnings)
