"""LoRA and gradient checkpointing, for every kind of `hf:` model."""

import copy

import pytest
import torch
from safetensors.torch import load_file

from seqarena.components import fitting
from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Range
from seqarena.components.core.bundle import Bundle
from seqarena.components.families.pretrained.family import HuggingFace, PretrainedConfig
from seqarena.components.training import checkpoints
from seqarena.components.training.context import FitContext
from seqarena.components.training.early_stopping import EarlyStopping
from seqarena.components.training.lora import merge_adapters
from seqarena.pipelines.search.candidates import candidate_family
from tests.components.families.builders import tokenize
from tests.components.imported.tiny import write_model, write_writer
from tests.components.text.toys import dataset, fit, prepare, reviews
from tests.components.training.test_resuming import dying
from tests.components.writing.toys import counting, echoes

PROBLEMS = {
    "bert": lambda: reviews(41),
    "masked": lambda: dataset("fill", text=[f"the cat sat on a mat in paris {i} ." for i in range(60)]),
    "gpt2": lambda: echoes(60),
    "t5": lambda: counting(41),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_model(folder / "bert", "bert", "AutoModel")
    write_model(folder / "masked", "bert", "AutoModelForMaskedLM")
    for kind in ("gpt2", "t5"):
        write_writer(folder / kind, kind)
    return folder


def encoder(models, **settings):
    torch.manual_seed(0)
    return HuggingFace(str(models / "bert")).encoder(PretrainedConfig(**settings), [], cased=False)


@pytest.mark.parametrize("kind", PROBLEMS)
def test_a_bundle_holds_plain_weights_that_moved_by_a_matrix_of_low_rank(models, kind, tmp_path):
    prepared = prepare(PROBLEMS[kind]())
    settings = {"lora": 2, "epochs": 1, "learning_rate": 0.01, "gradient_checkpointing": True}
    bundle = fit(prepared, f"hf:{models / kind}", validate=False, **settings).bundle
    bundle.save(tmp_path / "bundle")
    [file] = (tmp_path / "bundle").rglob("*.safetensors")
    before, after = load_file(models / kind / "model.safetensors"), load_file(file)
    assert not [name for name in after if "lora" in name or "base_layer" in name]
    moves = {name: new - old for name, old in before.items() for own, new in after.items() if own.endswith(name)}
    ranks = {name: int(torch.linalg.matrix_rank(torch.atleast_2d(move), atol=1e-5)) for name, move in moves.items()}
    assert max(ranks.values()) == 2
    assert not any(rank for name, rank in ranks.items() if "embed" in name or "bias" in name or "wte" in name)
    instances = prepared.task.cases(prepared.validation, prepared.train).instances[:2]
    assert repr(Bundle.load(tmp_path / "bundle").model.predict(instances)) == repr(bundle.model.predict(instances))


def test_merging_changes_no_output(models):
    network = encoder(models, lora=4).eval()
    for parameter in network.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, std=0.1)
    inputs = tokenize(network, "the cat sat", "a dog")
    adapted = network(*inputs)
    merge_adapters(network)
    torch.testing.assert_close(network(*inputs), adapted, atol=1e-4, rtol=0)
    assert network.state_dict().keys() == encoder(models).state_dict().keys()


def test_gradient_checkpointing_keeps_fewer_activations_and_gives_the_same_gradients(models):
    def step(network):
        kept = []
        torch.manual_seed(0)
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
            states = network(*tokenize(network, "the cat sat on a mat", "a dog"))
        states[..., 0].sum().backward()
        return sum(kept), [parameter.grad for parameter in network.parameters() if parameter.requires_grad]

    # A copy, as FSDP makes, must run its own layers.
    usual, lean = step(encoder(models)), step(copy.deepcopy(encoder(models, gradient_checkpointing=True)))
    assert lean[0] < usual[0] / 4
    torch.testing.assert_close(lean[1], usual[1])


def test_a_training_resumes_exactly_from_a_checkpoint_without_frozen_weights(models, tmp_path, monkeypatch):
    prepared, save, saved = prepare(reviews(41)), checkpoints.CheckpointManager.save, []

    def run(**fit_context):
        cases, settings = prepared.task.cases(prepared.validation, None), {"lora": 2, "epochs": 3, "batch_size": 16}
        family, fit_context = f"hf:{models / 'bert'}", FitContext("accuracy", **fit_context)
        return fitting.fit(prepared.task, family, settings, prepared.train, cases, fit_context).bundle.model

    def save_and_die(saver):
        save(saver)
        [best] = [part for part in saver.parts if isinstance(part, EarlyStopping)]
        if best.weights and not saved:
            saved.extend([*saver.parts[0].state_dict(), *best.weights])
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "_SAVING_SHARE", 1)
    monkeypatch.setattr(checkpoints.CheckpointManager, "save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        run(checkpointing=dying(tmp_path, None))
    resumed, whole = run(checkpointing=dying(tmp_path, None)), run()
    assert resumed.history.resumed_at
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)
    assert not [name for name in saved if "base_layer" in name or "word_embeddings" in name]


def test_the_learning_rate_and_the_search_space_follow_from_lora(models):
    def candidate(**overrides):
        return candidate_family(task, f"hf:{models / 'bert'}", overrides)

    task = prepare(reviews(41)).task
    full, fixed, searched, either = (candidate(lora=lora) for lora in (0, 4, True, [0, 4]))
    assert (full.first["learning_rate"], fixed.first["learning_rate"]) == pytest.approx((2e-4, 1e-3))
    assert candidate(lora=4, learning_rate=3e-4).first["learning_rate"] == 3e-4
    assert (fixed.first["lora"], searched.first["lora"], searched.space["lora"]) == (4, 16, [8, 16, 32])
    assert "lora" not in fixed.space | candidate().space
    low, high = full.space["learning_rate"].low, fixed.space["learning_rate"].high
    assert either.space["learning_rate"] == Range(low=low, high=high, log=True)
    with pytest.raises(InputError, match="either 'lora' or 'frozen: true'"):
        candidate(lora=4, frozen=True)
    with pytest.raises(InputError, match=r"Unknown key 'families\.cnn\.lora'"):
        candidate_family(task, "cnn", {"lora": 4})
