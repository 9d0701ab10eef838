"""Text embeddings from any encoder's hidden states, pooled as sentence-transformers pools them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from tokenizers import Encoding

from seqarena.components.base.errors import InputError
from seqarena.components.core.responses import Prediction
from seqarena.components.core.task import Calibration
from seqarena.components.data.values.words import word_spans
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.files import CONFIG, Checkpoint
from seqarena.components.hub import snapshots
from seqarena.components.imported.model import Scores, WindowModel
from seqarena.components.tasks.embed.schema import EmbedSpec, Passage, Pooling
from seqarena.components.text.windows import Template, Window, tokenize

# Each takes [time, width]. They are listed in the order in which sentence-transformers concatenates them.
_POOLS: dict[Pooling, Callable[[Scores], Any]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}


class Embedder(WindowModel[Passage, Prediction]):
    """A long text gets the mean of its windows' vectors, and a word the mean of its subwords' states."""

    auto_class = "AutoModel"
    fields = ("last_hidden_state",)
    spare = ("pooler.",)
    spec: EmbedSpec

    def __init__(self, source: Checkpoint, encoder: PretrainedEncoder, spec: EmbedSpec) -> None:
        super().__init__(source, encoder, spec)
        length = min(spec.max_length or encoder.max_length, encoder.max_length)
        self.template = Template(encoder.tokenizer, length, pair=False)

    @classmethod
    def download(cls, name: str) -> Path:
        folder = snapshots.download(name)
        snapshots.download_pooling(name)
        return folder

    @classmethod
    def describe(cls, source: Checkpoint) -> EmbedSpec:
        source.require("encode", "causal")
        stated = source.document("sentence_bert_config.json") or {}
        spec = {"max_length": stated.get("max_seq_length"), "lowercase": stated.get("do_lower_case", False)}
        for module in source.document("modules.json") or ():
            match module["type"].rpartition(".")[2]:
                case "Transformer":
                    pass
                case "Pooling":
                    spec["pooling"] = _pooling(source, f"{module['path']}/{CONFIG}")
                case "Normalize":
                    spec["normalize"] = True
                case other:
                    raise InputError(
                        f"The model '{source.name}' passes its vectors through a {other} module. Of "
                        "sentence-transformers' modules, only Pooling and Normalize can be imported."
                    )
        return EmbedSpec.parse(spec)

    def read(self, instance: Passage) -> tuple[Sequence[Window], Callable[[list[Scores]], Prediction]]:
        # Letter by letter, so that the offsets stay those of the text as it was given.
        text = "".join(letter.lower()[0] for letter in instance.text) if self.spec.lowercase else instance.text
        tokens = tokenize(self.encoder.tokenizer, text)
        windows, window, position = self.template.slide(tokens.ids, overlap=8)

        def conclude(states: list[Scores]) -> Prediction:
            vector = np.mean([np.concatenate([_POOLS[how](own) for how in self.spec.pooling]) for own in states], 0)
            if self.spec.normalize:
                vector /= max(np.linalg.norm(vector), 1e-12)
            prediction: Prediction = {"vector": vector.tolist()}
            if instance.parameters.words:
                prediction["words"] = list(_words(instance.text, text, tokens, np.stack(states)[window, position]))
            return prediction

        return windows, conclude

    def exportable(self, calibration: Calibration) -> NoReturn:
        raise InputError("It is unchanged since it was imported. Load its source in sentence-transformers.")


def _words(given: str, read: str, tokens: Encoding, states: Scores) -> Iterator[dict[str, Any]]:
    """Yield each word's vector from the [tokens, width] `states`. A word with no subword is skipped."""
    starts, ends = np.reshape(tokens.offsets, (-1, 2)).T
    for start, end in word_spans(read):
        if len(own := states[np.searchsorted(ends, start, side="right") : np.searchsorted(starts, end)]):
            yield {"text": given[start:end], "start": start, "end": end, "vector": own.mean(0).tolist()}


def _pooling(source: Checkpoint, file: str) -> list[str]:
    """Read the pooling modes. Older files have a flag for each mode, and newer ones have a `pooling_mode` key."""
    stated = source.document(file) or {}
    named = stated.get("pooling_mode") or [
        how for how in _POOLS if any(stated.get(f"pooling_mode_{how}{end}") for end in ("", "_token", "_tokens"))
    ]
    if not named:
        raise InputError(f"The model '{source.name}' has a Pooling module, but no {file} that says how it pools.")
    return [named] if isinstance(named, str) else named
