"""Imported writers write what Transformers' `generate` writes under the settings that they were published with."""

import shutil
from pathlib import Path
from typing import Any

import pytest
import transformers

from seqarena.components.base.errors import InputError
from tests.components.imported.test_models import imported
from tests.components.imported.tiny import edit, write_writer

TEXTS = ["the cat sat", "a dog", "on the mat."]
RULES = [
    {"min_length": 13, "no_repeat_ngram_size": 2, "eos_token_id": list(range(2, 256, 3))},
    {"min_new_tokens": 3, "repetition_penalty": 1.7, "eos_token_id": list(range(2, 256, 2))},
    {
        "suppress_tokens": list(range(5, 256, 2)),
        "begin_suppress_tokens": list(range(4, 200)),
        "forced_eos_token_id": 40,
    },
    {"bad_words_ids": [[i, i] for i in range(3, 256)], "sequence_bias": [[[7], 3.0], [[7, 8], 9.0]]},
    {"encoder_repetition_penalty": 3.0, "encoder_no_repeat_ngram_size": 2, "renormalize_logits": True},
    {"exponential_decay_length_penalty": [2, 1.8], "forced_bos_token_id": 11},
]
ENDINGS = {"eos_token_id": list(range(2, 256, 5))}
BEAMS = [
    {"early_stopping": True, "length_penalty": 2.0},
    {"early_stopping": False, "length_penalty": 2.0},
    {"early_stopping": "never", "length_penalty": 1.5},
    {"length_penalty": -0.5},
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    return {kind: write_writer(tmp_path_factory.mktemp(kind), kind) for kind in ("bart", "t5", "gpt2", "llama")}


def published(source: Path, scratch: Path, **settings: Any) -> Path:
    folder = Path(shutil.copytree(source, scratch / "published"))
    edit(folder / "generation_config.json", **settings)
    return folder


def generated(folder: Path, task: str, texts: list[str] = TEXTS, **settings: Any) -> list[str]:
    auto = transformers.AutoModelForCausalLM if task == "generate" else transformers.AutoModelForSeq2SeqLM
    model, tokenizer = auto.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
    outputs = []
    for text in texts:
        inputs = tokenizer(text, return_tensors="pt")
        ids = model.generate(**inputs, **settings)[0]
        output = tokenizer.decode(ids, skip_special_tokens=True)
        outputs.append((output.removeprefix(text) if task == "generate" else output).strip())
    return outputs


def written(folder: Path, task: str, scratch: Path, prefix: str | None = None, **parameters: Any) -> list[str]:
    return [found["text"].strip() for found in imported(folder, task, scratch, prefix).predict(TEXTS, parameters)]


@pytest.mark.parametrize(
    ("kind", "task"), [("bart", "summarize"), pytest.param("gpt2", "generate", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    "settings",
    [*RULES, *(own | {"num_beams": 3} for own in (*RULES[:3], *(ENDINGS | beam for beam in BEAMS)))],
    ids=lambda settings: "-".join(settings),
)
def test_each_published_setting_is_kept(kind, task, settings, folders, tmp_path):
    folder = published(folders[kind], tmp_path, max_length=17, **settings)
    assert written(folder, task, tmp_path) == generated(folder, task)


def test_a_start_token_counts_in_a_prompts_length_and_a_beam_streams(folders, tmp_path):
    folder = published(folders["llama"], tmp_path, max_length=17, num_beams=2, no_repeat_ngram_size=1)
    bundle = imported(folder, "generate", tmp_path)
    assert ["".join(bundle.stream(text)).strip() for text in TEXTS] == generated(folder, "generate")


def test_a_request_overrides_what_was_published(folders, tmp_path):
    folder = published(folders["bart"], tmp_path, max_length=5, num_beams=3, no_repeat_ngram_size=2)
    ours = written(folder, "translate", tmp_path, max_new_tokens=9, beam_size=1)
    assert ours == generated(folder, "translate", max_new_tokens=9, num_beams=1)


def test_an_older_model_keeps_its_settings_in_its_config(folders, tmp_path):
    (folder := published(folders["bart"], tmp_path)).joinpath("generation_config.json").unlink()
    edit(folder / "config.json", max_length=9, no_repeat_ngram_size=1, forced_bos_token_id=40)
    assert written(folder, "translate", tmp_path) == generated(folder, "translate")


def test_the_prefix_chooses_the_language_among_the_tasks(folders, tmp_path):
    german = {"max_length": 9, "forced_bos_token_id": 7}
    french = {"max_length": 7, "forced_bos_token_id": 9, "decoder_start_token_id": 2, "no_repeat_ngram_size": 1}
    tasks = {"translation_en_to_de": german | {"prefix": "de: "}, "translation_en_to_fr": french | {"prefix": "fr: "}}
    edit((folder := published(folders["t5"], tmp_path)) / "config.json", task_specific_params=tasks)
    expected = generated(folder, "translate", [f"fr: {text}" for text in TEXTS], **french)
    assert written(folder, "translate", tmp_path, "fr: ") == expected
    with pytest.raises(InputError, match=r"several languages.*--prefix"):
        written(folder, "translate", tmp_path / "again")


def test_a_tokenizer_of_many_languages_must_name_the_target(folders, tmp_path):
    folder = published(folders["bart"], tmp_path, forced_bos_token_id=None, max_length=6)
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *"▁abcdefghijklmnopqrstuvwxyz."]
    tokenizer = transformers.NllbTokenizer({piece: i for i, piece in enumerate(pieces)}, merges=[])
    tokenizer.save_pretrained(folder)
    with pytest.raises(InputError, match=r"several languages.*forced_bos_token_id"):
        written(folder, "translate", tmp_path)
    edit(folder / "tokenizer_config.json", tgt_lang="deu_Latn")
    expected = generated(folder, "translate", forced_bos_token_id=tokenizer.convert_tokens_to_ids("deu_Latn"))
    assert written(folder, "translate", tmp_path / "again") == expected


@pytest.mark.parametrize("setting", [{"guidance_scale": 2.0}, {"stop_strings": ["a"]}, {"num_beams": 40}])
def test_a_setting_that_cannot_be_kept_is_refused(setting, folders, tmp_path):
    with pytest.raises(InputError, match=next(iter(setting))):
        written(published(folders["gpt2"], tmp_path, **setting), "generate", tmp_path)
