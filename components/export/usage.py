"""The Python program on a model card, which calls the export and leaves its answer in `result`."""

from seqarena.components.core.exportable import Exportable, ExportableEncoder, ExportableWriter
from seqarena.components.core.family import MaskedEncoder
from seqarena.components.families.pretrained.writers import PretrainedWriter

_PIPELINES = {
    "SequenceClassification": "text-classification",
    "TokenClassification": "token-classification",
    "QuestionAnswering": "question-answering",
    "MaskedLM": "fill-mask",
}
_TEXT, _SECOND_TEXT, _QUESTION = "Ann left Oslo at noon.", "Ann is in Oslo.", "Who left Oslo?"
_WORDS = ["Ann", "left", "Oslo", "at", "noon"]

_PIPELINE = """\
from transformers import pipeline

model = pipeline("{name}", model=".")
{call}"""

_SPAN = f"""\
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

tokenizer, model = AutoTokenizer.from_pretrained("."), AutoModelForQuestionAnswering.from_pretrained(".")
question, context = {_QUESTION!r}, {_TEXT!r}
inputs = tokenizer(question, context, truncation="only_second", return_tensors="pt")
with torch.no_grad():
    output = model(**inputs)
tokens = [place for place, side in enumerate(inputs.sequence_ids()) if side == 1]
spans = [(first, last) for first in tokens for last in tokens if first <= last < first + 30]
first, last = max(spans, key=lambda span: output.start_logits[0, span[0]] + output.end_logits[0, span[1]])
result = context[inputs.token_to_chars(first).start : inputs.token_to_chars(last).end].strip()"""

_WRITER = """\
from transformers import {auto_class}, AutoTokenizer

tokenizer, model = AutoTokenizer.from_pretrained("."), {auto_class}.from_pretrained(".")
{inputs}
tokens = model.generate(**inputs)[0{new}]
result = tokenizer.decode(tokens, skip_special_tokens=True)"""

_ONNX = """\
import json

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

tokenizer, session = Tokenizer.from_file("tokenizer.json"), onnxruntime.InferenceSession("model.onnx")
tokenizer.encode_special_tokens = {is_text}
with open("config.json", encoding="utf-8") as file:
    config = json.load(file)

encodings = tokenizer.encode_batch({batch})
fields = {{"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}}
inputs = {{
    given.name: np.array([getattr(encoding, fields[given.name]) for encoding in encodings], dtype=np.int64)
    for given in session.get_inputs()
}}
{reading}"""

_LOGITS = "[logits] = session.run(None, inputs)\n"
_BY_LABEL = 'result = {config["id2label"][str(index)]: float(score) for index, score in enumerate(scores)}'
_ONNX_READINGS = {
    "single_label_classification": f"{_LOGITS}scores = np.exp(logits[0] - np.logaddexp.reduce(logits[0]))\n{_BY_LABEL}",
    "multi_label_classification": (
        f"{_LOGITS}scores = 1 / (1 + np.exp(-logits[0]))\n{_BY_LABEL}\n"
        'labels = [label for label, score in result.items() if score >= config["thresholds"][label]]'
    ),
    "regression": f"{_LOGITS}result = float(logits[0, 0])",
    "TokenClassification": (
        f"{_LOGITS}firsts = [encodings[0].word_to_tokens(word)[0] for word in range({len(_WORDS)})]\n"
        'result = [config["id2label"][str(logits[0, first].argmax())] for first in firsts]'
    ),
    "QuestionAnswering": (
        "[starts], [ends] = session.run(None, inputs)\n"
        "tokens = [place for place, side in enumerate(encodings[0].sequence_ids) if side == 1]\n"
        "spans = [(first, last) for first in tokens for last in tokens if first <= last < first + 30]\n"
        "first, last = max(spans, key=lambda span: starts[span[0]] + ends[span[1]])\n"
        f"result = {_TEXT!r}[encodings[0].offsets[first][0] : encodings[0].offsets[last][1]].strip()"
    ),
}


def pipeline_name(model: Exportable) -> str:
    """The Hub's name for what the model does."""
    return _PIPELINES[model.kind] if isinstance(model, ExportableEncoder) else "text-generation"


def usage(model: Exportable, format: str) -> str:
    if isinstance(model, ExportableEncoder):
        program = _onnx(model) if format == "onnx" else _transformers(model)
    else:
        assert isinstance(model, ExportableWriter)
        program = _writer(model)
    return f"{program}\nprint(result)"


def _transformers(model: ExportableEncoder) -> str:
    text = {"text": _TEXT, "text_pair": _SECOND_TEXT} if model.pairs else _TEXT
    match model.kind:
        case "QuestionAnswering":  # Transformers 5 has no pipeline for it
            return _SPAN
        case "TokenClassification":
            call = f'[result] = model({_WORDS!r}, is_split_into_words=True, aggregation_strategy="first")'
        case "MaskedLM":
            call = 'result = model(f"Ann left {model.tokenizer.mask_token} at noon.")'
        case _ if model.config["problem_type"] == "regression":
            call = f'result = model({text!r}, top_k=None, truncation=True)[0]["score"]'
        case _:
            call = f'result = {{one["label"]: one["score"] for one in model({text!r}, top_k=None, truncation=True)}}'
            if "thresholds" in model.config:
                call += (
                    "\nlabels = [label for label in result if result[label] >= model.model.config.thresholds[label]]"
                )
    return _PIPELINE.format(name=_PIPELINES[model.kind], call=call)


def _onnx(model: ExportableEncoder) -> str:
    batch = repr([(_TEXT, _SECOND_TEXT) if model.pairs else _TEXT])
    reading = _ONNX_READINGS.get(model.config.get("problem_type", model.kind))
    match model.kind:
        case "QuestionAnswering":
            batch = repr([(_QUESTION, _TEXT)])
        case "TokenClassification":
            batch = f"{[_WORDS]!r}, is_pretokenized=True"
        case "MaskedLM":
            assert isinstance(model.encoder, MaskedEncoder)
            mask = model.encoder.mask
            batch = repr([f"Ann left {model.encoder.tokenizer.id_to_token(mask)} at noon."])
            reading = f"{_LOGITS}result = tokenizer.decode([logits[0, encodings[0].ids.index({mask})].argmax()])"
    return _ONNX.format(is_text=model.kind != "MaskedLM", batch=batch, reading=reading)


def _writer(model: ExportableWriter) -> str:
    writer = model.writer
    assert isinstance(writer, PretrainedWriter)
    if writer.has_chat_template:
        inputs = (
            f'messages = [{{"role": "user", "content": {_TEXT!r}}}]\n'
            "inputs = tokenizer.apply_chat_template(\n"
            '    messages, add_generation_prompt=True, sanitize_control_tokens=True, return_tensors="pt"\n)'
        )
    else:
        prefix = "model.config.prefix + " if writer.generation.prefix else ""
        inputs = f'inputs = tokenizer({prefix}{_TEXT!r}, truncation=True, return_tensors="pt")'
    new = "" if writer.model.config.is_encoder_decoder else ', inputs["input_ids"].shape[1] :'
    return _WRITER.format(auto_class=writer.auto_class, inputs=inputs, new=new)
