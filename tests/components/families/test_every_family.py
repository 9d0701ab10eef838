"""What must hold for every from-scratch family, in every mode."""

import itertools
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from seqarena.components.base.settings import Range
from seqarena.components.core import catalog
from seqarena.components.core.family import Inputs, Mode
from seqarena.components.training.context import TrainConfig
from tests.components.families.builders import TEXTS, WIDTH, backbone, config, family, padded, tokenize

VARIANTS: list[tuple[str, dict[str, Any]]] = [
    *((name, {}) for name in catalog.FAMILIES),
    ("cnn", {"kernel": 4, "dilation": 2, "layers": 3}),
    ("gru", {"bidirectional": False}),
    ("block_rnn", {"cell": "gru"}),
    ("lightconv", {"kernel": 1, "heads": 1}),
    ("dynamicconv", {"kernel": 6, "dilation": 3}),
    ("transformer", {"attention_window": 2}),
    ("transformer", {"relative_bias": 3}),
    ("transformer", {"relative_bias": 2, "attention_window": 3}),
    ("transformer", {"norm": "post", "positions": "learned"}),
    ("transformer", {"norm": "none", "positions": "none", "residual": False, "feed_forward": 0, "heads": 1}),
]
HEAD_SETTINGS = {"pooling", "label_smoothing", "head_dropout"}
every_variant = pytest.mark.parametrize(("name", "settings"), VARIANTS, ids=str)
every_family = pytest.mark.parametrize("name", catalog.FAMILIES)
every_mode = pytest.mark.parametrize("mode", ["encode", "causal"])


@every_mode
@every_variant
def test_padding_and_neighbours_change_nothing(name: str, settings: dict[str, Any], mode: Mode) -> None:
    network, lengths = backbone(name, mode, **settings), (11, 1, 6, 2)
    x, mask = padded(*lengths)
    states = network(x.masked_fill(~mask[..., None], torch.nan), mask)
    assert states.shape == x.shape
    for row, length in enumerate(lengths):
        own = mask[row : row + 1, :length]
        alone = network(x[row : row + 1, :length], own)
        assert_close(states[row, :length], alone[0])
        assert_close(network.last(states, mask)[row], network.last(alone, own)[0])


@every_variant
def test_the_future_cannot_change_a_causal_state(name: str, settings: dict[str, Any]) -> None:
    network = backbone(name, "causal", **settings)
    x, mask = padded(12)
    states = network(x, mask)
    for cut in (1, 4, 5, 11):
        changed = network(torch.cat([x[:, :cut], -x[:, cut:]], dim=1), mask)
        assert_close(changed[:, :cut], states[:, :cut])
        assert not torch.allclose(changed[:, cut], states[:, cut])


@every_family
def test_an_encoder_reads_both_ways_if_it_mixes_positions(name: str) -> None:
    network = backbone(name)
    x, mask = padded(5)
    changed = x.clone()
    changed[0, 2] *= -1
    moved = (network(changed, mask) - network(x, mask)).abs().amax(-1)[0] > 1e-5
    assert moved[[1, 3]].tolist() == [family(name).mixes_positions] * 2


@every_mode
@every_variant
def test_every_parameter_gets_a_finite_gradient_under_bfloat16(name: str, settings: dict[str, Any], mode: Mode) -> None:
    network = backbone(name, mode, **settings)
    x, mask = padded(11, 2)
    with torch.autocast("cpu", torch.bfloat16):
        states = network(x, mask).float()
    assert_close(states[mask], network(x, mask)[mask], atol=0.1, rtol=0.05)
    (states * x)[mask].sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in network.parameters())


@every_mode
@every_variant
def test_a_forward_pass_never_reads_a_value_on_the_host(
    name: str, settings: dict[str, Any], mode: Mode, monkeypatch: pytest.MonkeyPatch
) -> None:
    # Tensors on the meta device have no values, so anything that would make a GPU wait raises here.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which has no meta mode
    network = backbone(name, mode, **settings).to("meta")
    x, mask = (tensor.to("meta") for tensor in padded(4, 2))
    assert network.last(network(x, mask), mask).shape == (2, WIDTH)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@every_mode
@every_variant
def test_cuda_agrees_with_the_cpu(name: str, settings: dict[str, Any], mode: Mode) -> None:
    network = backbone(name, mode, dropout=0, **settings).train()  # cuDNN has no backward pass in eval mode
    x, mask = padded(19, 1, 6)
    expected = network(x, mask)[mask]
    network, x, mask = network.cuda(), x.cuda(), mask.cuda()
    assert_close(network(x, mask)[mask].cpu(), expected, atol=5e-3, rtol=5e-3)
    with torch.autocast("cuda", torch.bfloat16):
        states = network(x, mask)[mask].float()
    assert_close(states.cpu(), expected, atol=0.1, rtol=0.05)
    (states * x[mask]).sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in network.parameters())


@every_mode
@pytest.mark.parametrize("name", [name for name in catalog.FAMILIES if name != "dense"])
def test_it_learns_to_repeat_the_previous_token(name: str, mode: Mode) -> None:
    network = backbone(name, mode, layers=1, dropout=0).train()
    embed, read = nn.Embedding(3, WIDTH), nn.Linear(WIDTH, 3)
    nn.init.normal_(embed.weight, std=0.1)
    optimizer = torch.optim.Adam(nn.ModuleList([embed, network, read]).parameters(), 0.02, fused=True)
    ids = torch.cartesian_prod(*[torch.arange(3)] * 3)
    for _ in range(150):
        logits = read(network(embed(ids), ids >= 0))[:, 1:]
        if (logits.argmax(-1) == ids[:, :-1]).all():
            break
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits.transpose(1, 2), ids[:, :-1]).backward()
        optimizer.step()
    assert (logits.argmax(-1) == ids[:, :-1]).all()


@every_family
def test_a_restored_encoder_agrees(name: str, tmp_path: Path) -> None:
    encoder = family(name).encoder(config(name), TEXTS, cased=True).eval()
    encoder.save(tmp_path)
    restored = family(name).restore_encoder(config(name), tmp_path).eval()
    restored.load_state_dict(encoder.state_dict())
    texts = ("The cats sat [SEP] 好吃", "", ("a dog", "the Mat"))
    assert_close(restored(*tokenize(restored, *texts)), encoder(*tokenize(encoder, *texts)))


@pytest.mark.parametrize("inputs", ["tokens", "values"])
@every_family
def test_the_defaults_and_every_corner_of_the_space_are_valid(name: str, inputs: Inputs) -> None:
    defaults, space, own = family(name).defaults(inputs), family(name).space(inputs), family(name).Config
    assert {*defaults, *space} <= {*own.model_fields, *TrainConfig.model_fields, *HEAD_SETTINGS}
    for settings in (own, TrainConfig):
        fixed = {key: value for key, value in defaults.items() if key in settings.model_fields}
        ends = {key: [v.low, v.high] if isinstance(v, Range) else v for key, v in space.items()}
        varied = [key for key in ends if key in settings.model_fields]
        for values in itertools.product(*(ends[key] for key in varied)):
            settings.parse(fixed | dict(zip(varied, values, strict=True)))
