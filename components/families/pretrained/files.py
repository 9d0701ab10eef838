"""Reading a Hugging Face model's folder: safetensors only, and never the code that comes with it.

Transformers is never shown that folder, since its files can direct it to others. It gets the weights as tensors, and
the settings after `sanitize_config`.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.core.family import Mode
from seqarena.components.hub import snapshots
from seqarena.components.hub.quiet import quiet
from seqarena.components.hub.safety import sanitize_config
from seqarena.components.training.cpu_kernels import use_onednn

CONFIG, TOKENIZER = "config.json", "tokenizer.json"

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
_TOKENIZER_SETTINGS = (CONFIG, "tokenizer_config.json", "special_tokens_map.json")
_ADAPTER_CONFIG = "adapter_config.json"
_KINDS = {"encode": "BERT-style encoders", "causal": "GPT-style language models", "seq2seq": "encoder-decoders"}
_RATES = ("dropout", "attention_dropout", "activation_dropout")  # which some layers keep as plain numbers
_UNSTATED_POSITIONS = 512  # T5's positions are relative, and this is the length that it was trained on


@dataclass(frozen=True)
class Checkpoint:
    """A model's folder, and the `name` by which error messages refer to it."""

    name: str
    folder: Path

    @classmethod
    def fetch(cls, name: str, commit: str | None) -> Self:
        """The model `name`, downloaded if need be. A `commit` takes the place of any revision in the name."""
        return cls(name, snapshots.download(snapshots.at_commit(name, commit)))

    def document(self, file: str) -> Any:
        """One of its JSON files; None if it has no such file."""
        try:
            return json.loads((self.folder / file).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise InputError(f"The {file} of the model '{self.name}' is not JSON.") from None

    @cached_property
    def config(self) -> dict[str, Any]:
        """Its config.json, without what would make Transformers run code or read other files."""
        return self._settings(CONFIG)

    def weights(self) -> dict[str, Tensor]:
        """All its tensors, by name. Refuses a model that is quantized, has an adapter or names other weight files."""
        stated, files = self.document(CONFIG), snapshots.weight_files(self.folder)
        if (named := stated.get("transformers_weights")) not in (None, snapshots.SHARD_INDEX, *files):
            raise InputError(
                f"The {CONFIG} of the model '{self.name}' names {named!r} as its 'transformers_weights'. Only "
                f"{snapshots.WEIGHTS}, or the shards in {snapshots.SHARD_INDEX}, are read: "
                "pickled weights can run code."
            )
        if any(isinstance(part, dict) and part.get("quantization_config") for part in (stated, *stated.values())):
            raise InputError(
                f"The model '{self.name}' is quantized (its {CONFIG} has a 'quantization_config'), which takes code "
                "from outside Transformers. Use the model that it was made from."
            )
        if (self.folder / _ADAPTER_CONFIG).exists():
            raise InputError(
                f"The model '{self.name}' has an adapter, which would not be applied. Merge it into the weights, and "
                f"remove {_ADAPTER_CONFIG}."
            )
        with self._loading():
            return {name: tensor for file in files for name, tensor in load_file(self.folder / file).items()}

    @property
    def mode(self) -> Mode | None:
        """What its architecture is for; None unless it is a text model that is built into Transformers."""
        from transformers.models.auto import modeling_auto as auto

        kind = self.config.get("model_type")
        if kind in auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
            return "seq2seq"
        if kind in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not self.config.get("is_decoder"):
            return "encode"
        return "causal" if kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES else None

    @property
    def prefixes(self) -> dict[str, str]:
        """The prefixes that it was trained with, by Transformers' name of the task."""
        tasks = self.config.get("task_specific_params") or {}
        return {task: options["prefix"] for task, options in tasks.items() if (options.get("prefix") or "").strip()}

    def require(self, *modes: Mode) -> None:
        if self.mode not in modes:
            raise InputError(
                f"The model '{self.name}' is of type '{self.config.get('model_type')}'. Only "
                f"{' or '.join(_KINDS[mode] for mode in modes)} that are built into Transformers can be used for this "
                "task; code that comes with a model is never run."
            )

    def architecture(self, layers: int | None = None) -> Any:
        """The library's own config class for it, cut to `layers`."""
        from transformers import CONFIG_MAPPING

        architecture = CONFIG_MAPPING[self.config["model_type"]].from_dict(dict(self.config))
        if layers is not None:
            if layers > (depth := architecture.num_hidden_layers):
                raise InputError(f"'layers' is {layers}, but the model '{self.name}' has only {depth}.")
            architecture.num_hidden_layers = layers
            if getattr(architecture, "layer_types", None):
                architecture.layer_types = architecture.layer_types[:layers]
        return architecture

    def model(self, auto_class: str, layers: int | None = None, spare: tuple[str, ...] = ()) -> Any:
        """The network with its weights, of which only those whose names start with `spare` may be missing."""
        weights = self.weights()
        with self._loading():
            with torch.device("meta"):  # an auto class takes only a folder, so it is just asked which class to use
                outline = self.blank_model(auto_class, layers)
            model, report = type(outline).from_pretrained(
                None,
                config=outline.config,
                state_dict=weights,
                dtype=torch.float32,
                use_kernels=False,
                output_loading_info=True,
                **_LOCAL,
            )
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(spare)):
            raise InputError(f"The model '{self.name}' has no weights for '{missing[0]}'.")
        use_onednn(model)
        return model

    def blank_model(self, auto_class: str, layers: int | None = None) -> Any:
        """The network, ready to take weights from elsewhere."""
        import transformers
        from transformers.initialization import no_init_weights

        with quiet(), no_init_weights():
            auto = getattr(transformers, auto_class)
            model = auto.from_config(self.architecture(layers), dtype=torch.float32, trust_remote_code=False)
        use_onednn(model)
        return model

    @cached_property
    def wrapped_tokenizer(self) -> Any:
        """The tokenizer as Transformers has it, which knows the role of each special token."""
        from transformers import AutoTokenizer

        unfit = f"The model '{self.name}' has no fast tokenizer, which is the only kind that a Bundle can hold."
        if self.config.get("model_type") == "marian" and not (self.folder / TOKENIZER).exists():
            raise InputError(unfit)  # before it fails for want of a library that would not help
        present = [file for file in (CONFIG, *snapshots.TOKENIZER_FILES) if (self.folder / file).is_file()]
        settings = {file: self._settings(file) for file in present if file in _TOKENIZER_SETTINGS}
        for kind in (str(own.get("tokenizer_class") or "Tokenizer") for own in settings.values()):
            # Transformers would call `from_pretrained` on whichever of its classes is named here.
            if "Tokenizer" not in kind and not kind.endswith("Backend"):
                raise InputError(
                    f"The 'tokenizer_class' of the model '{self.name}' is {kind!r}, which is no fast tokenizer."
                )
        with tempfile.TemporaryDirectory() as scratch, self._loading():
            for file in present:
                content = json.dumps(settings[file]).encode() if file in settings else (self.folder / file).read_bytes()
                Path(scratch, file).write_bytes(content)
            tokenizer = AutoTokenizer.from_pretrained(scratch, **_LOCAL)
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(unfit)
        return tokenizer

    def tokenizer(self) -> Tokenizer:
        """Its tokenizer, without padding or truncation."""
        tokenizer: Tokenizer = self.wrapped_tokenizer.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def saved_tokenizer(self) -> Tokenizer:
        """Load the tokenizer that `save_config_and_tokenizer` wrote to this folder."""
        return Tokenizer.from_file(str(self.folder / TOKENIZER))

    def copy_weights(self, target: Path) -> None:
        files = snapshots.weight_files(self.folder)
        for file in (*files, *([] if (self.folder / snapshots.WEIGHTS).is_file() else [snapshots.SHARD_INDEX])):
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / file, target / file)

    def _settings(self, file: str) -> dict[str, Any]:
        if not isinstance(settings := sanitize_config(self.document(file)), dict):
            raise InputError(f"The {file} of the model '{self.name}' is not a JSON object.")
        return settings

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            with quiet():
                yield
        except (OSError, ImportError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"The model '{self.name}' cannot be loaded: {cause}") from error


def save_config_and_tokenizer(config: dict[str, Any], tokenizer: Tokenizer, folder: Path) -> None:
    """Write a model's config and tokenizer, but not its weights."""
    (folder / CONFIG).write_text(json.dumps(sanitize_config(config), indent=2))
    tokenizer.save(str(folder / TOKENIZER), pretty=False)


def positions(model: Any, side: Literal["encoder", "decoder"] = "encoder") -> int:
    """The most tokens that `model` can read in one pass. An encoder-decoder may have a limit for each `side`."""
    # RoBERTa and related models number their positions from just after the padding id.
    padding = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", None)
    reserved = 0 if padding is None else padding + 1
    configs = (getattr(model.config, side, None), model.config, getattr(model.config, "text_config", None))
    keys = (f"max_{side}_position_embeddings", "max_position_embeddings", "n_positions", "max_seq_len")
    stated = (getattr(config, key, None) for config in configs for key in keys)
    return int(next(filter(None, stated), _UNSTATED_POSITIONS) - reserved)


def set_dropout(model: nn.Module, rate: float | None) -> None:
    """Set every dropout in `model` to `rate`. None leaves them unchanged."""
    for module in model.modules() if rate is not None else ():
        for name in ("p",) if isinstance(module, nn.Dropout) else _RATES:
            if isinstance(getattr(module, name, None), int | float):
                setattr(module, name, rate)


@contextmanager
def eager_attention(model: Any) -> Iterator[None]:
    """Temporarily switch to eager attention, because the fused kernels never form the attention weights."""
    parts = [part for part in model.modules() if hasattr(part, "set_attn_implementation")]
    usual = [part.config._attn_implementation for part in parts]
    try:
        for part in parts:
            part.set_attn_implementation("eager")
        with torch.no_grad():
            yield
    finally:
        for part, implementation in zip(parts, usual, strict=True):
            part.set_attn_implementation(implementation)
