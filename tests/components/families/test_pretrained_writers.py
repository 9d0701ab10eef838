"""The `hf:` writers, against what Transformers itself gives for tiny models."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from seqarena.components.base.errors import InputError
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.decoding.search import Decoding, decode
from seqarena.components.decoding.writer import Writer
from seqarena.components.families.pretrained.family import HuggingFace
from seqarena.components.tasks.rewrite.task import SUMMARIZATION, TRANSLATION
from tests.components.imported.tiny import write_writer

MODES = {"gpt2": "causal", "llama": "causal", "t5": "seq2seq", "bart": "seq2seq"}
TEXTS = ["the cat sat", "a dog", "on the mat."]
every_kind = pytest.mark.parametrize("kind", MODES)


@pytest.fixture(scope="module")
def folders(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    return {kind: write_writer(tmp_path_factory.mktemp(kind), kind) for kind in MODES}


def load(folder: Path, kind: str, task: PublishedTask | None = None, **settings: Any) -> Writer:
    family = HuggingFace(str(folder))
    return family.writer(family.writer_config(MODES[kind])(**settings), MODES[kind], [], task).eval()


def padded(rows: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=-1)
    return ids.clamp(min=0), ids >= 0


def batch(writer: Writer, kind: str, texts: list[str]) -> tuple[Any, ...]:
    sources = padded(writer.source_tokens(texts)) if MODES[kind] == "seq2seq" else (None, None)
    return *padded([[writer.start, *tokens] for tokens in writer.tokens(texts)]), *sources


@every_kind
@pytest.mark.parametrize("beams", [1, 3])
def test_our_decoder_writes_what_generate_writes(kind: str, beams: int, folders: dict[str, Path]) -> None:
    writer, causal = load(folders[kind], kind), MODES[kind] == "causal"
    auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
    model, tokenizer = auto.from_pretrained(folders[kind]), transformers.AutoTokenizer.from_pretrained(folders[kind])
    prompts, sources = (writer.tokens(TEXTS), None) if causal else ([[]] * 3, writer.source_tokens(TEXTS))
    written = decode(writer, prompts, sources, Decoding(max_new_tokens=6, beam_size=beams, length_penalty=0))
    forced = int(kind == "bart")
    for text, ours in zip(TEXTS, written, strict=True):
        inputs = tokenizer(text, return_tensors="pt")
        beam = {"num_beams": beams, "length_penalty": 0.0} if beams > 1 else {}
        theirs = model.generate(**inputs, max_new_tokens=6 + forced, **beam)[0].tolist()
        theirs = theirs[inputs.input_ids.shape[1] if causal else 1 + forced :]
        assert ours == [token for token in theirs if token != writer.end]
    assert any(written)


@every_kind
@pytest.mark.parametrize("at_first", [1, 3])
def test_cached_steps_equal_the_padded_full_pass(kind: str, at_first: int, folders: dict[str, Path]) -> None:
    writer = load(folders[kind], kind)
    ids, mask, source, source_mask = batch(writer, kind, TEXTS)
    full = writer(ids, mask, source, source_mask).split(mask.sum(1).tolist())
    rows = torch.tensor([2, 0, 0, 1])
    logits, cache = writer.step(ids[:, :at_first], writer.begin(source, source_mask))
    assert_close(logits, torch.stack([row[at_first - 1] for row in full]), atol=1e-3, rtol=1e-3)
    cache = cache.select(rows)
    for time in range(at_first, 6):
        logits, cache = writer.step(ids[rows, time : time + 1], cache)
        assert_close(logits, torch.stack([full[row][time] for row in rows]), atol=1e-3, rtol=1e-3)
    assert_close(writer(*batch(writer, kind, TEXTS[1:2])), full[1], atol=1e-3, rtol=1e-3)


@every_kind
def test_attention_has_a_distribution_for_each_token_and_changes_nothing(kind: str, folders: dict[str, Path]) -> None:
    writer = load(folders[kind], kind)
    ids, _, source, _ = inputs = batch(writer, kind, TEXTS[:1])
    before = writer(*inputs)
    layers = writer.attention(ids[0], None if source is None else source[0])
    assert len(layers) == 2
    for layer in layers:
        assert layer.shape[1:] == (ids.shape[1], (ids if source is None else source).shape[1])
        assert_close(layer.sum(-1), torch.ones(layer.shape[:2]))
    assert torch.equal(writer(*inputs), before)
    assert all(writer.pieces(ids[0].tolist()))


@every_kind
def test_it_is_restored_without_its_source(kind: str, folders: dict[str, Path], tmp_path: Path) -> None:
    source = Path(shutil.copytree(folders[kind], tmp_path / "source"))
    if kind == "t5":  # as in T5 1.1, whose output layer is its own
        weights = load_file(source / "model.safetensors")
        save_file(weights | {"lm_head.weight": weights["shared.weight"].flip(0)}, source / "model.safetensors")
    writer, family = load(source, kind, SUMMARIZATION), HuggingFace(str(source))
    writer.save(tmp_path)
    shutil.rmtree(source)
    restored = family.restore_writer(family.writer_config(MODES[kind])(), MODES[kind], tmp_path).eval()
    restored.load_state_dict(writer.state_dict())
    assert_close(restored(*batch(restored, kind, TEXTS)), writer(*batch(writer, kind, TEXTS)))
    assert len(list(restored.parameters())) == len(list(writer.parameters()))


@every_kind
def test_fine_tuning_moves_all_but_the_subword_tables(kind: str, folders: dict[str, Path]) -> None:
    writer = load(folders[kind], kind, dropout=0).train()
    inputs = batch(writer, kind, TEXTS)
    logits = writer(*inputs)
    assert torch.equal(logits, writer(*inputs))
    logits.sum().backward()
    assert all((p.grad is None) == (p.shape == (logits.shape[1], 16)) for p in writer.parameters())


def test_a_summarizer_takes_its_own_prefix_and_a_translator_the_users(folders: dict[str, Path]) -> None:
    def source(task: str, **settings: Any) -> str:
        writer = load(folders["t5"], "t5", task, **settings)
        return writer.text(writer.source_tokens(["a cat"])[0])

    assert source(SUMMARIZATION) == "summarize: a cat"
    assert source(SUMMARIZATION, prefix="") == source(TRANSLATION) == "a cat"
    assert source(TRANSLATION, prefix="to german: ") == "to german: a cat"


def test_a_long_source_is_not_cut_and_has_one_end_token(folders: dict[str, Path]) -> None:
    writer, text = load(folders["bart"], "bart", max_source_length=8), "the </s> cat " * 20
    (tokens,) = writer.source_tokens([text])
    assert (writer.text(tokens), tokens.index(writer.end)) == (text, len(tokens) - 1)


@every_kind
def test_modes_follow_the_architecture(kind: str, folders: dict[str, Path]) -> None:
    family = HuggingFace(str(folders[kind]))
    assert family.modes == {MODES[kind]}
    with pytest.raises(InputError, match="Only BERT-style encoders"):
        family.defaults("tokens")
    with pytest.raises(InputError, match=f"is of type '{kind}'"):
        family.writer_defaults("causal" if MODES[kind] == "seq2seq" else "seq2seq")


def test_a_model_without_a_fast_tokenizer_is_refused(folders: dict[str, Path], tmp_path: Path) -> None:
    shutil.copy(folders["bart"] / "model.safetensors", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "marian"}))
    (tmp_path / "vocab.json").write_text("{}")
    with pytest.raises(InputError, match="no fast tokenizer"):
        load(tmp_path, "bart")
