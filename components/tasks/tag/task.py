"""The `tag` task."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import some
from seqarena.components.core.task import Calibration, EvaluationSet, Prediction
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.labelling.drift import PREDICTED, tally
from seqarena.components.tasks.tag.evaluation import TagEvaluator, TagScorecard
from seqarena.components.tasks.tag.layout import TagLayout
from seqarena.components.tasks.tag.report import PredictedEntities, TagReport
from seqarena.components.tasks.tag.schema import SEGMENTED, Sentence, Tagging, TagRequest, Tags, TagSpec, entity_tags
from seqarena.components.tasks.tag.words import WordRules, has_unspaced_word
from seqarena.components.text.task import Lengths, TextTask

_STOPS = ".,!?;:。，！？；："
_RARE = 10  # mentions of a type


class Tag(TextTask[TagSpec, Sentence, Tags]):
    """Finds typed spans of words."""

    name = "tag"
    layout = TagLayout()
    Spec = TagSpec
    Request = TagRequest
    Response = Tagging
    Evaluator = TagEvaluator
    Report = TagReport
    drift = (*TextTask.drift, PredictedEntities)
    metrics = {
        "f1": Metric(True, words=PlainWords("was {} right, counting both missed and false entities", "share")),
        "precision": Metric(True),
        "recall": Metric(True),
    }
    naive = {"lookup": "baselines:Lookup"}
    baselines = {"feature_crf": "baselines:FeatureCrf"}
    network = "head:TaggerHead"
    imported = "imported:Tagger"
    cased = True
    label_noun = "entity type"

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        return [" ".join(tokens) for tokens in frame["tokens"]]

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        return Counter(kind for tags in frame["tags"] for kind, _, _ in entities(tags))

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [cls.texts(frame)]

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[TagSpec, list[str]]:
        counts, texts = cls.count_labels(train), cls.texts(train)
        if not counts:
            raise InputError(f"The {len(train):,} training sentences have no entity to learn from: every tag is O.")
        warnings = []
        ranked = counts.most_common()
        commonest, most = ranked[0]
        if rare := [f"'{kind}' ({count})" for kind, count in reversed(ranked) if count < min(_RARE, most / _RARE)]:
            warnings.append(
                f"Class imbalance: '{commonest}' has {most:,} training mentions, and these have few: {some(rare)}."
            )
        words = [word for tokens in train["tokens"] for word in tokens]
        if segmented := sum(map(has_unspaced_word, words)) > 0.1 * len(words):
            warnings.append(SEGMENTED)
        sentences = zip(train["tokens"], train["tags"], strict=True)
        ends = {tokens[i] for tokens, tags in sentences for _, first, stop in entities(tags) for i in (first, stop - 1)}
        spec = TagSpec(
            rows=len(train),
            lengths=Lengths.of(texts),
            types=tuple(sorted(counts)),
            words=WordRules.learn(train["tokens"]),
            lowercase=all(text == text.lower() for text in texts),
            stops=tuple(stop for stop in _STOPS if stop not in ends),
            segmented=segmented,
        )
        return spec, warnings

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Sentence]:
        sentences = [self.spec.joined(list(tokens)) for tokens in frame["tokens"]]
        return EvaluationSet(sentences, [list(tags) for tags in frame["tags"]])

    def prediction(self, instance: Sentence, output: Tags) -> Prediction:
        tags, found = [OUTSIDE] * len(instance.tokens), []
        for kind, first, stop in self.spec.trim(instance.tokens, output):
            tags[first:stop] = entity_tags(kind, stop - first)
            start, end = instance.spans[first][0], instance.spans[stop - 1][1]
            found.append({"type": kind, "text": instance.text[start:end], "start": start, "end": end})
        return {"tokens": list(instance.tokens), "tags": tags, "entities": found}

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Sentence]) -> TagScorecard:
        return TagScorecard([prediction["tags"] for prediction in predictions], cases.truth)

    def calibrate(self, outputs: Sequence[Tags], cases: EvaluationSet[Sentence]) -> Calibration:
        predictions = self.postprocess(cases.instances, outputs, {})
        return {PREDICTED: tally([found["type"] for found in own["entities"]] for own in predictions)}
