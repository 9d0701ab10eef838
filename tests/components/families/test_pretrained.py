"""The adapter, against tiny models that are built on the spot."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import pre_tokenizers
from torch.testing import assert_close

from seqarena.components.base.errors import InputError
from seqarena.components.core.family import TokenEncoder
from seqarena.components.families.pretrained.family import HuggingFace, PretrainedConfig
from tests.components.families.builders import WIDTH, tokenize

KINDS = ["bert", "distilbert", "roberta", "electra", "mpnet", "albert"]
POSITIONS = 40


def write_model(kind: str, folder: Path) -> Path:
    if kind == "roberta":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        pieces += ["Ġt", "Ġc"]
        merges = [("Ġ", "t"), ("Ġ", "c")]
        tokenizer = transformers.RobertaTokenizer({piece: i for i, piece in enumerate(pieces)}, merges=merges)
    else:
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "sat", "##s", "[", "]", "sep"]
        tokenizer = transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)})
    tokenizer.backend_tokenizer.enable_truncation(4)
    tokenizer.backend_tokenizer.enable_padding(length=4)
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": len(pieces)}
    inner = {"hidden_dim" if kind == "distilbert" else "intermediate_size": WIDTH}
    config = transformers.AutoConfig.for_model(kind, max_position_embeddings=POSITIONS, **shape, **inner)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=KINDS)
def folder(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def bert(tmp_path: Path) -> Path:
    return write_model("bert", tmp_path / "bert")


def load(folder: Path, **settings: Any) -> TokenEncoder:
    return HuggingFace(str(folder)).encoder(PretrainedConfig(**settings), [], cased=False)


def test_a_padded_pair_gets_the_states_that_transformers_gives_it_alone(folder: Path) -> None:
    encoder, model = load(folder).eval(), transformers.AutoModel.from_pretrained(folder)
    ids, segments, mask = tokenize(encoder, ("the", "cat"), "the cats sat the cat sat")
    length = int(mask[0].sum())
    types = (
        {"token_type_ids": segments[:1, :length]} if model.config.model_type in ("bert", "electra", "albert") else {}
    )
    expected = model(ids[:1, :length], **types).last_hidden_state[0]
    states = encoder(ids, segments, mask)
    assert length < ids.shape[1]
    assert_close(states[0, :length], expected)
    assert_close(encoder.last(states, mask)[0], expected[0])


def test_it_takes_max_length_tokens_and_trains_every_parameter_it_keeps(folder: Path) -> None:
    encoder = load(folder, train_embeddings=True)
    ids = torch.full((1, encoder.max_length), 6)
    encoder(ids, torch.zeros_like(ids), ids > 0).sum().backward()
    assert encoder.max_length >= POSITIONS - 2
    assert [name for name, parameter in encoder.named_parameters() if parameter.grad is None] == []


def test_a_cut_encoder_is_restored_without_its_source(folder: Path, tmp_path: Path) -> None:
    source = Path(shutil.copytree(folder, tmp_path / "source"))
    encoder = load(source, layers=1).eval()
    encoder.save(tmp_path)
    shutil.rmtree(source)
    restored = HuggingFace(str(source)).restore_encoder(PretrainedConfig(layers=1), tmp_path).eval()
    restored.load_state_dict(encoder.state_dict())
    texts = ("the cat [SEP] </s>", "sat")
    assert_close(restored(*tokenize(restored, *texts)), encoder(*tokenize(encoder, *texts)))
    assert str(source) not in (tmp_path / "config.json").read_text()


def test_layers_keeps_the_first_ones(bert: Path) -> None:
    encoder = load(bert, layers=1).eval()
    ids, segments, mask = tokenize(encoder, "the cat sat")
    full = transformers.AutoModel.from_pretrained(bert)(ids, output_hidden_states=True)
    assert_close(encoder(ids, segments, mask), full.hidden_states[1])
    with pytest.raises(InputError, match="has only 2"):
        load(bert, layers=3)


def test_the_tokenizer_neither_pads_nor_cuts_nor_obeys_special_text(folder: Path) -> None:
    tokenizer = load(folder).tokenizer
    separator = tokenizer.encode("").ids[-1]
    assert len(tokenizer.encode("")) == 2
    assert len(tokenizer.encode("the cat " * 50)) > 100
    assert separator not in tokenizer.encode("the [SEP] </s> cat", add_special_tokens=False).ids


def test_split_words_read_like_running_text(folder: Path) -> None:
    tokenizer = load(folder).tokenizer
    assert tokenizer.encode(["the", "cats"], is_pretokenized=True).ids == tokenizer.encode("the cats").ids


def test_offsets_cover_every_letter_and_no_space(folder: Path) -> None:
    text = "the cats"
    assert "".join(text[start:end] for start, end in load(folder).tokenizer.encode(text).offsets) == "thecats"


def test_dropout_can_be_switched_off(folder: Path) -> None:
    encoder = load(folder, dropout=0)
    batch = tokenize(encoder, "the cat sat")
    assert encoder.training
    assert torch.equal(encoder(*batch), encoder(*batch))


def test_only_the_subword_table_is_frozen_by_default(bert: Path) -> None:
    frozen = [name for name, parameter in load(bert).named_parameters() if not parameter.requires_grad]
    assert frozen == ["model.embeddings.word_embeddings.weight"]


@pytest.mark.parametrize(("described", "rate"), [({"hidden_size": 384}, 1e-4), ({"dim": 768}, 5e-5)])
def test_the_default_learning_rate_follows_the_width(described: dict[str, int], rate: float, bert: Path) -> None:
    (bert / "config.json").write_text(json.dumps(described))
    assert HuggingFace(str(bert)).defaults("tokens")["learning_rate"] == pytest.approx(rate)


@pytest.mark.parametrize("kind", ["gpt2", "bart", "homemade"])
def test_a_model_that_is_no_built_in_encoder_is_refused(kind: str, bert: Path) -> None:
    (bert / "config.json").write_text(json.dumps({"model_type": kind}))
    with pytest.raises(InputError, match="Only BERT-style encoders"):
        load(bert)


def test_code_that_comes_with_a_model_is_not_run(bert: Path) -> None:
    (bert / "custom.py").write_text("raise AssertionError('this code was run')")
    described = json.loads((bert / "config.json").read_text())
    (bert / "config.json").write_text(json.dumps(described | {"auto_map": {"AutoModel": "custom.Model"}}))
    assert type(load(bert).model) is transformers.BertModel


def test_missing_or_damaged_weights_are_refused(bert: Path) -> None:
    path = bert / "model.safetensors"
    save_file({key: value.clone() for key, value in load_file(path).items() if "layer.1" not in key}, path)
    with pytest.raises(InputError, match=r"no weights for 'encoder\.layer\.1"):
        load(bert)
    path.write_bytes(b"damaged")
    with pytest.raises(InputError, match="cannot be loaded"):
        load(bert)
    path.rename(bert / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled weights"):
        load(bert)
