"""Each mixer against a slower, plainer way to compute the same thing."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.testing import assert_close

from seqarena.components.families.mixers.attention import Attention
from seqarena.components.families.mixers.convolution import Convolution, DepthwiseConvolution
from tests.components.families.builders import WIDTH, backbone, padded


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("window", [1, 3, 4, 10, 11, 50, None])
def test_a_sliding_window_equals_masked_full_attention(window: int | None, causal: bool) -> None:
    ours, theirs = Attention(WIDTH, 4, window, causal=causal), nn.MultiheadAttention(WIDTH, 4, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.project_in.weight, ours.project_in.bias
    theirs.out_proj.load_state_dict(ours.project_out.state_dict())
    x, mask = padded(12, 7, 1)
    ahead = torch.arange(12) - torch.arange(12)[:, None]
    hidden = (ahead.abs() > (window or 12)) | ((ahead > 0) & causal)
    expected, weights = theirs(x, x, x, key_padding_mask=~mask, attn_mask=hidden, average_attn_weights=False)
    assert_close(ours(x, mask)[mask], expected[mask])
    assert_close(ours.weights(x, mask).transpose(1, 2)[mask], weights.transpose(1, 2)[mask])


@pytest.mark.parametrize("window", [4, None])
def test_a_relative_bias_adds_each_heads_value_for_the_clipped_offset(window: int | None) -> None:
    ours = Attention(WIDTH, 4, window, causal=False, relative_bias=2)
    theirs = nn.MultiheadAttention(WIDTH, 4, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.project_in.weight, ours.project_in.bias
    theirs.out_proj.load_state_dict(ours.project_out.state_dict())
    table = nn.init.normal_(ours.bias.table).detach()
    x, mask = padded(12)
    bias = torch.full((4, 12, 12), -torch.inf)
    for query, key in itertools.product(range(12), repeat=2):
        if abs(key - query) <= (window or 12):
            bias[:, query, key] = table[:, min(max(key - query, -2), 2) + 2]
    assert_close((ours(x, mask), ours.weights(x, mask)), theirs(x, x, x, attn_mask=bias, average_attn_weights=False))


def test_the_memory_of_a_sliding_window_is_linear_in_length() -> None:
    def allocated(length: int) -> int:
        x, mask = padded(length)
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            backbone("transformer", attention_window=8, layers=1)(x, mask).sum().backward()
        return sum(max(event.self_cpu_memory_usage, 0) for event in profile.function_events)

    long = allocated(8192)
    assert 6 < long / allocated(1024) < 8.5
    assert long < 2 * 8192**2  # half of one head's full attention matrix


@pytest.mark.parametrize(("causal", "padding"), [(False, (2, 2)), (True, (4, 0))])
def test_the_convolution_equals_torchs(causal: bool, padding: tuple[int, int]) -> None:
    ours = Convolution(WIDTH, kernel=3, dilation=2, causal=causal)
    x, mask = padded(9)
    weight = ours.filters.weight.unflatten(1, (3, WIDTH)).mT
    assert_close(ours(x, mask), F.conv1d(F.pad(x.mT, padding), weight, ours.filters.bias, dilation=2).mT)


@pytest.mark.parametrize("dynamic", [False, True])
def test_depthwise_kernels_are_normalised_and_shared_within_a_head(dynamic: bool) -> None:
    ours = DepthwiseConvolution(WIDTH, heads=2, kernel=3, dilation=1, causal=False, dynamic=dynamic)
    x, mask = padded(6)
    gated = F.glu(ours.project_in(x))
    kernels = ours.logits(gated).softmax(-1).expand(1, 6, 2, 3)[0].repeat_interleave(WIDTH // 2, dim=1)
    around = F.pad(gated[0], (0, 0, 1, 1))
    expected = torch.stack([(kernels[t] * around[t : t + 3].T).sum(-1) for t in range(6)])
    assert_close(ours(x, mask)[0], ours.project_out(expected))
    assert torch.equal(kernels[0], kernels[1]) != dynamic


@pytest.mark.parametrize(("name", "layer"), [("rnn", nn.RNN), ("gru", nn.GRU), ("lstm", nn.LSTM)])
def test_a_bidirectional_stack_equals_torchs_on_packed_sequences(name: str, layer: type[nn.GRU]) -> None:
    ours, theirs = backbone(name, layers=2), layer(WIDTH, WIDTH // 2, 2, batch_first=True, bidirectional=True)
    weights: dict[str, Tensor] = {}
    for key, value in ours.state_dict().items():
        _, depth, direction, part = key.split(".")
        weights[part.replace("l0", f"l{depth}") + "_reverse" * (direction == "backwards")] = value
    theirs.load_state_dict(weights)

    x, mask = padded(7, 4, 1)
    packed, final = theirs(nn.utils.rnn.pack_padded_sequence(x, mask.sum(1), batch_first=True))
    hidden = final[0] if name == "lstm" else final  # [layers * directions, batch, width / 2]
    states = ours(x, mask)
    assert_close(states[mask], nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)[0][mask])
    assert_close(ours.last(states, mask), torch.cat([hidden[-2], hidden[-1]], dim=-1))
