import copy
import io

import pytest
import torch
from torch import nn

from seqarena.components.training import cpu_kernels
from seqarena.components.training.context import TrainConfig
from seqarena.components.training.stepper import autocasts

CPU = torch.device("cpu")


def test_onednn_changes_neither_outputs_nor_gradients_nor_the_names_of_the_weights():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 3))
    cpu_kernels.use_onednn(quick := copy.deepcopy(plain))
    for rows in (torch.randn(256), torch.randn(9, 5, 256).transpose(0, 1)):
        for network in (plain, quick):
            network(rows).square().mean().backward()
        torch.testing.assert_close(quick(rows), plain(rows))
    torch.testing.assert_close(*({k: v.grad for k, v in one.named_parameters()} for one in (quick, plain)))


@pytest.mark.filterwarnings("ignore")
def test_a_trace_holds_a_plain_linear_layer():
    cpu_kernels.use_onednn(layer := nn.Linear(256, 512))
    torch.onnx.export(layer, (torch.ones(8, 256),), file := io.BytesIO(), dynamo=False)
    assert b"Gemm" in file.getvalue()


@pytest.mark.parametrize(
    ("layers", "is_native", "mixed_precision", "expected"),
    [
        (["large"], True, True, True),
        (["large"], False, True, False),
        (["large"], True, False, False),
        (["small", "table"], True, True, False),
        (["large", "recurrent"], True, True, False),
    ],
)
def test_a_cpu_trains_in_bfloat16_only_where_that_is_quicker(monkeypatch, layers, is_native, mixed_precision, expected):
    monkeypatch.setattr(cpu_kernels, "has_native_bfloat16", lambda: is_native)
    with torch.device("meta"):
        parts = {"large": nn.Linear(2048, 2048), "small": nn.Linear(8, 8), "table": nn.Embedding(50_000, 256)}
        parts["recurrent"] = nn.LSTM(8, 8)
    network = nn.ModuleList(parts[name] for name in layers)
    assert autocasts(network, TrainConfig(mixed_precision=mixed_precision), CPU) == expected
