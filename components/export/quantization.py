"""Matrix products in 8-bit integers.

ONNX Runtime's own dynamic quantization takes one scale for a whole batch, so that one client's text would change
another's answer. Here each token has its own scale, which is also more accurate.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

_CONTRIBUTED = "com.microsoft"
_WEIGHT_LEVELS = 63  # without VNNI instructions, products of larger weights overflow their 16-bit sums
_CONSTANTS: dict[str, NDArray[Any]] = {
    "int8/step": np.array(1 / 127, dtype=np.float32),
    "int8/zero": np.array(128, dtype=np.uint8),
    "int8/least": np.array(1e-12, dtype=np.float32),
}


def quantize(source: Path, target: Path) -> None:
    """Copy the graph `source` to `target`, with every product by a weight matrix quantized to int8."""
    model = onnx.load(source)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    added, nodes, rounded = dict(_CONSTANTS), [], set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights or len(weights[node.input[1]].dims) != 2:
            nodes.append(node)
            continue
        (x, w), [y] = node.input, node.output
        if x not in rounded:  # queries, keys and values share their input
            rounded.add(x)
            nodes += _rounding(x)
        added[f"{w}/int8"], added[f"{w}/scale"] = _by_column(numpy_helper.to_array(weights[w]))
        factors = [f"{x}/int8", f"{w}/int8", "int8/step", f"{w}/scale", "int8/zero"]
        nodes += [
            helper.make_node("MatMulIntegerToFloat", factors, [f"{y}/unit"], domain=_CONTRIBUTED),
            helper.make_node("Mul", [f"{y}/unit", f"{x}/scale"], [y]),
        ]
    used = {name for node in nodes for name in node.input}
    tensors = [weights[name] for name in weights if name in used]
    tensors += [numpy_helper.from_array(array, name) for name, array in added.items()]
    quantized = helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors),
        opset_imports=[*model.opset_import, helper.make_opsetid(_CONTRIBUTED, 1)],
        ir_version=model.ir_version,
    )
    data = target.with_name(f"{target.name}.data")  # a graph's own file cannot exceed 2 GB
    onnx.save(quantized, target, save_as_external_data=True, location=data.name)
    shutil.copymode(target, data)  # onnx creates the data file readable by its owner only


def _rounding(x: str) -> list[NodeProto]:
    """Nodes that divide each token's vector by its largest magnitude, and round it."""
    return [
        helper.make_node("Abs", [x], [f"{x}/size"]),
        helper.make_node("ReduceMax", [f"{x}/size"], [f"{x}/peak"], axes=[-1]),
        helper.make_node("Max", [f"{x}/peak", "int8/least"], [f"{x}/scale"]),
        helper.make_node("Div", [x, f"{x}/scale"], [f"{x}/scaled"]),
        helper.make_node("QuantizeLinear", [f"{x}/scaled", "int8/step", "int8/zero"], [f"{x}/int8"]),
    ]


def _by_column(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scale = np.maximum(np.abs(weight).max(0), _CONSTANTS["int8/least"]) / _WEIGHT_LEVELS
    return np.rint(weight / scale).astype(np.int8), scale
