"""Imported question-answering models, which predict where an answer starts and ends."""

from collections.abc import Callable, Sequence

from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.task import Calibration
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import UNTRAINED, Scores, WindowModel, require_head
from seqarena.components.tasks.answer.reading import QuestionTokenizer, bert_span
from seqarena.components.tasks.answer.schema import AnswerSpec, Question, Span
from seqarena.components.text.windows import Template, Window

_WINDOW = 384  # tokens: BERT's recipe for SQuAD, which most such models follow


class Answerer(WindowModel[Question, Span]):
    """An imported answerer. It always answers, since a model's files do not say whether it was trained to abstain."""

    auto_class = "AutoModelForQuestionAnswering"
    fields = ("start_logits", "end_logits")

    def __init__(self, source: Checkpoint, encoder: PretrainedEncoder, spec: AnswerSpec) -> None:
        super().__init__(source, encoder, spec)
        self.reader = QuestionTokenizer(Template(encoder.tokenizer, min(_WINDOW, encoder.max_length), pair=True))

    @classmethod
    def describe(cls, source: Checkpoint) -> AnswerSpec:
        require_head(source, "answer", "ForQuestionAnswering")
        return AnswerSpec(**UNTRAINED)

    def read(self, instance: Question) -> tuple[Sequence[Window], Callable[[list[Scores]], Span]]:
        example = self.reader.read(instance)
        return example.windows, lambda logits: bert_span(example, logits)

    def exportable(self, calibration: Calibration) -> ExportableEncoder:
        return self.reader.exportable(self.encoder, min(_WINDOW, self.encoder.max_length))
