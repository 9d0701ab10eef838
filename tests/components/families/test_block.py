"""The block's parts switch off one by one."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from seqarena.components.base.errors import InputError
from seqarena.components.families.scratch.stack import Block, BlockConfig
from tests.components.families.builders import TEXTS, WIDTH, backbone, config, family, padded


class Doubling(nn.Module):
    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return 2 * x


def test_norms_and_residuals_sit_where_the_settings_say() -> None:
    x, mask = padded(5)

    def block(**settings: object) -> torch.Tensor:
        return Block(Doubling(), BlockConfig.parse({"width": WIDTH, "feed_forward": 0, **settings})).eval()(x, mask)

    assert_close(block(norm="none"), 3 * x)
    assert_close(block(norm="none", residual=False), 2 * x)
    assert_close(block(norm="pre"), x + 2 * nn.functional.layer_norm(x, [WIDTH]))
    assert_close(block(norm="post"), nn.functional.layer_norm(3 * x, [WIDTH]))


def test_a_part_that_is_off_leaves_no_parameters() -> None:
    def parts(**settings: object) -> str:
        return " ".join(backbone("transformer", "encode", **settings).state_dict())

    assert all(part in parts() for part in ("feed_forward", "before", "positions"))
    assert "feed_forward" not in parts(feed_forward=0)
    assert "positions" not in parts(positions="none")
    assert not any(isinstance(module, nn.LayerNorm) for module in backbone("transformer", norm="none").modules())


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "none"])
def test_attention_knows_order_through_positions_alone(positions: str) -> None:
    network = backbone("transformer", positions=positions)
    x, mask = padded(6)
    blind = torch.allclose(network(x.flip(1), mask).flip(1), network(x, mask), atol=1e-5)
    assert blind == (positions == "none")


def test_learned_positions_bound_the_length() -> None:
    settings = config("transformer", positions="learned", max_positions=8)
    assert family("transformer").encoder(settings, TEXTS, cased=False).max_length == 8
    with pytest.raises(InputError, match="Raise 'max_positions'"):
        family("transformer").backbone(settings, "encode")(*padded(9))


@pytest.mark.parametrize("name", ["transformer", "lightconv", "dynamicconv"])
def test_heads_that_do_not_divide_the_width_are_refused(name: str) -> None:
    with pytest.raises(InputError, match=r"width \(16\) must be a multiple of heads \(3\)"):
        config(name, heads=3)


def test_an_odd_width_works_with_sinusoids_and_two_directions() -> None:
    x, mask = padded(4, 2, width=7)
    assert backbone("block_rnn", width=7)(x, mask).shape == x.shape
