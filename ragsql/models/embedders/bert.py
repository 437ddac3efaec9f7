"""A BERT's weights, and an ONNX graph built from them.

Building it here means that one download, the model's own, serves chunks, queries and SQL, and
that a model needs no ONNX export.
"""

from pathlib import Path

import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.
import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ragsql.aliases import Json

Weights = dict[str, NDArray[np.float32]]

WORDS = "embeddings.word_embeddings.weight"
_POSITIONS = "embeddings.position_embeddings.weight"


def read_weights(file: Path, first_position: int) -> Weights:
    """The vocabulary's vectors stay as they are stored, since they may be nine tenths of it."""
    weights = {
        name.removeprefix("bert.").removeprefix("roberta."): (
            tensor if name.endswith(WORDS) else tensor.astype(np.float32, copy=False)
        )
        for name, tensor in load_file(file).items()
    }
    return weights | {_POSITIONS: weights[_POSITIONS][first_position:]}


def positions(weights: Weights) -> NDArray[np.float32]:
    """What is added to the token at each position of a single text."""
    first_segment = weights["embeddings.token_type_embeddings.weight"][0]
    return weights[_POSITIONS] + first_segment  # type: ignore[no-any-return]


def graph(config: Json, weights: Weights, quantized: bool) -> bytes:
    """A model from the vectors of one text's words, and `position_ids`, to its token vectors.

    The vocabulary stays outside, as a graph is copied several times on its way into the runtime.
    """
    build = _Builder(weights, config["layer_norm_eps"], quantized)
    x = build.add_and_norm(
        "embeddings.LayerNorm",
        "word_vectors",
        build.node("Gather", build.constant(positions(weights)), "position_ids"),
    )
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        y = build.node(
            "com.microsoft.MultiHeadAttention",
            *(build.linear(f"{layer}.attention.self.{p}", x) for p in ("query", "key", "value")),
            num_heads=config["num_attention_heads"],
        )
        y = build.linear(f"{layer}.attention.output.dense", y)
        x = build.add_and_norm(f"{layer}.attention.output.LayerNorm", x, y)
        y = build.node("com.microsoft.Gelu", build.linear(f"{layer}.intermediate.dense", x))
        y = build.linear(f"{layer}.output.dense", y)
        x = build.add_and_norm(f"{layer}.output.LayerNorm", x, y)
    return build.model(x)


class _Builder:
    def __init__(self, weights: Weights, epsilon: float, quantized: bool) -> None:
        self.weights, self.epsilon, self.quantized = weights, epsilon, quantized
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: NDArray[np.generic]) -> str:
        self.constants.append(onnx.numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, **attributes: float) -> str:
        domain, _, kind = operator.rpartition(".")
        output = f"n{len(self.nodes)}"
        self.nodes.append(
            onnx.helper.make_node(kind, inputs, [output], None, None, domain, None, **attributes)
        )
        return output

    def linear(self, name: str, x: str) -> str:
        matrix, bias = self.weights[f"{name}.weight"].T, self.constant(self.weights[f"{name}.bias"])
        if not self.quantized:
            return self.node("Add", self.node("MatMul", x, self.constant(matrix)), bias)
        # Seven bits, since with eight the sums overflow on processors that lack VNNI.
        scale = np.abs(matrix).max(axis=0).clip(1e-12) / 63
        integers = self.constant(np.rint(matrix / scale).astype(np.int8))
        return self.node(
            "com.microsoft.DynamicQuantizeMatMul", x, integers, self.constant(scale), "", bias
        )

    def add_and_norm(self, name: str, x: str, y: str) -> str:
        scale, shift = (self.constant(self.weights[f"{name}.{p}"]) for p in ("weight", "bias"))
        return self.node(
            "LayerNormalization", self.node("Add", x, y), scale, shift, epsilon=self.epsilon
        )

    def model(self, output: str) -> bytes:
        tensor = onnx.helper.make_tensor_value_info
        inputs = [
            tensor("word_vectors", onnx.TensorProto.FLOAT, [1, "n", self.weights[WORDS].shape[1]]),
            tensor("position_ids", onnx.TensorProto.INT64, [1, "n"]),
        ]
        outputs = [tensor(output, onnx.TensorProto.FLOAT, [1, "n", "size"])]
        model = onnx.helper.make_model(
            onnx.helper.make_graph(self.nodes, "bert", inputs, outputs, self.constants),
            opset_imports=[
                onnx.helper.make_opsetid("", 17),
                onnx.helper.make_opsetid("com.microsoft", 1),
            ],
            ir_version=8,
        )
        return bytes(model.SerializeToString())
