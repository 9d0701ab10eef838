"""Folders of tiny models with random weights, as the Hub would give them."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import pre_tokenizers

WORDS = ["the", "cat", "dog", "sat", "ran", "on", "a", "mat", "in", "paris", "who", "where", "##s", ".", "?"]
POSITIONS = 32
_SHAPES: dict[str, dict[str, Any]] = {
    "bert": {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16},
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": POSITIONS, "bos_token_id": 0, "eos_token_id": 0},
    "llama": {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0},
    "bart": {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "encoder_layers": 1, "decoder_layers": 2},
}


def tokenizer_of(kind: str) -> Any:
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    if kind == "bert":
        return transformers.BertTokenizer(_numbered("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS))
    if kind == "gpt2":
        return transformers.GPT2Tokenizer(_numbered("<|endoftext|>", *letters), merges=[])
    if kind == "t5":
        pieces = ["<pad>", "</s>", "<unk>", *"▁abcdefghijklmnopqrstuvwxyz:."]
        return transformers.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0)
    if kind == "llama":
        pieces = _numbered("<unk>", "<s>", "</s>", *"▁abcdefghijklmnopqrstuvwxyz:.")
        return transformers.LlamaTokenizer(pieces, merges=[], add_bos_token=True)
    return transformers.RobertaTokenizer(_numbered("<s>", "<pad>", "</s>", "<unk>", "<mask>", *letters), merges=[])


def write_model(folder: Path, kind: str, auto_class: str, seed: int = 0, **settings: Any) -> Path:
    tokenizer = tokenizer_of(kind)
    tokenizer.save_pretrained(folder)
    shape = _SHAPES[kind] | ({} if kind in ("t5", "gpt2") else {"max_position_embeddings": POSITIONS})
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **shape | settings)
    torch.manual_seed(seed)
    model = getattr(transformers, auto_class).from_config(config)
    for parameter in model.parameters():
        if parameter.ndim > 1:  # at the usual scale every input would give nearly the same output
            torch.nn.init.normal_(parameter, std=0.5)
    if kind == "bart" and model.can_generate():
        model.generation_config.forced_bos_token_id, model.generation_config.forced_eos_token_id = 0, None
    model.save_pretrained(folder)
    return folder


def write_writer(folder: Path, kind: str) -> Path:
    taught = {"summarization": {"prefix": "summarize: "}, "translation_en_to_de": {"prefix": "to german: "}}
    auto_class = "AutoModelForCausalLM" if kind in ("gpt2", "llama") else "AutoModelForSeq2SeqLM"
    return write_model(folder, kind, auto_class, **({"task_specific_params": taught} if kind == "t5" else {}))


def edit(file: Path, **changes: Any) -> None:
    """Change some keys of a JSON file, which is made if need be."""
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))


def _numbered(*pieces: str) -> dict[str, int]:
    return {piece: i for i, piece in enumerate(pieces)}
