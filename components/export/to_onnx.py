"""Export an encoder with its head as one ONNX graph."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.export import checking, tokenizer_files
from seqarena.components.export.encoder import open_session
from seqarena.components.export.tracing import trace_module
from seqarena.components.families.pretrained.files import CONFIG

_GRAPH = "model.onnx"


class _StartAndEnd(checking.Logits):
    """An answerer's graph has two outputs, as Transformers' models do."""

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        logits = super().forward(input_ids, attention_mask, token_type_ids)
        return logits[..., 0], logits[..., 1]


def write_encoder(bundle: Bundle, model: ExportableEncoder, folder: Path) -> tuple[float, list[str]]:
    """Write the graph, its tokenizer and its labels. Returns the largest difference in the check, and no notes."""
    if bundle.manifest.settings.get("attention_window"):
        raise InputError("A sliding 'attention_window' cannot be traced for texts of any length. Train without it.")
    spans = model.kind == "QuestionAnswering"
    names = ["start_logits", "end_logits"] if spans else ["logits"]
    axes = ("batch",) if model.kind == "SequenceClassification" else ("batch", "length")
    try:
        network = (_StartAndEnd if spans else checking.Logits)(model)
        trace_module(network, checking.random_inputs(model, [7, 5, 4]), dict.fromkeys(names, axes), folder / _GRAPH)
        session = open_session(folder / _GRAPH, torch.get_num_threads())
        inputs = [given.name for given in session.get_inputs()]  # without those that the network ignores

        def run(batch: Mapping[str, Tensor]) -> Tensor:
            outputs = list(map(torch.from_numpy, session.run(names, {name: batch[name].numpy() for name in inputs})))
            return torch.stack(outputs, dim=-1) if spans else outputs[0]

        tokenizer_files.write_encoder_tokenizer(model, inputs, folder, batches=True)
        tokenizer_files.write_json(folder / CONFIG, tokenizer_files.label_settings(model))
        return checking.encoder_difference(bundle, model, tokenizer_files.load_tokenizer(folder), run), []
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # an unsupported architecture can raise anything in the exporter or the runtime
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Its network does not trace ({type(error).__name__}: {cause:.200}).") from error
