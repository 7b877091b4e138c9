"""Converts a BERT encoder's weights to an ONNX graph with 8-bit matrix multiplications.

ONNX Runtime's dynamic quantization uses one activation scale per batch, which makes a text's
embedding depend on the rest of its batch. This graph uses one scale per token instead. It has no
attention mask, so all sequences in a batch must have the same length.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from qdup.matching.graph_builder import GraphBuilder

MAX_QUANTIZED_WEIGHT = 63  # larger weights overflow the 16-bit accumulators of CPUs without VNNI
MAX_QUANTIZED_ACTIVATION = np.float32(127)
ACTIVATION_ZERO_POINT = np.uint8(128)
UNIT_SCALE = np.float32(1)


def build_bert_graph(
    weights: Mapping[str, np.ndarray], config: Mapping[str, Any], *, quantize: bool = True
) -> onnx.ModelProto:
    """Builds the encoder.

    Args:
        weights: The parameters of a Hugging Face `BertModel`, by name. An additional
            `attention_bias`, (1, heads, max_tokens, max_tokens), is added in every layer.
        config: The contents of its `config.json`.
        quantize: Whether to multiply in 8 bits. CUDA has no kernel for that, so it needs False.

    Returns:
        A model that maps `ids`, (batch, tokens), to the hidden states of the `middle` and `last`
        layers, each (batch, tokens, hidden_size).
    """
    builder = _BertBuilder(weights, config["layer_norm_eps"], quantize)
    hidden_states = [builder.add_embeddings("ids")]
    # The operator's inputs `bias` and `key_padding_mask`, which precede it, are omitted.
    bias_inputs = ["", "", builder.add_attention_bias("ids")] if "attention_bias" in weights else []
    for layer_index in range(config["num_hidden_layers"]):
        prefix, hidden = f"encoder.layer.{layer_index}", hidden_states[-1]
        quantized = builder.add_quantization(hidden)
        query, key, value = (
            builder.add_dense(quantized, f"{prefix}.attention.self.{name}")
            for name in ("query", "key", "value")
        )
        context = builder.add_node(
            "MultiHeadAttention",
            *(query, key, value, *bias_inputs),
            num_heads=config["num_attention_heads"],
        )
        hidden = builder.add_output_block(hidden, context, f"{prefix}.attention.output")
        quantized = builder.add_quantization(hidden)
        intermediate = builder.add_dense(quantized, f"{prefix}.intermediate.dense")
        intermediate = builder.add_node("Gelu", intermediate)
        hidden_states.append(builder.add_output_block(hidden, intermediate, f"{prefix}.output"))
    return builder.build_model(
        middle=hidden_states[len(hidden_states) // 2], last=hidden_states[-1]
    )


class _QuantizedTensor(NamedTuple):
    values: str  # uint8, (batch, tokens, features)
    scales: str  # float32, (batch, tokens, 1)


class _BertBuilder(GraphBuilder):
    def __init__(
        self, weights: Mapping[str, np.ndarray], layer_norm_epsilon: float, quantize: bool
    ) -> None:
        super().__init__()
        self.weights, self.layer_norm_epsilon, self.quantize = weights, layer_norm_epsilon, quantize

    def add_embeddings(self, token_ids: str) -> str:
        """Returns the normalized sum of the word, position and type embeddings of `token_ids`."""
        word_table, position_table, type_table = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        words = self.add_node("Gather", word_table.astype(np.float16), token_ids)
        words = self.add_node("Cast", words, to=TensorProto.FLOAT)
        length = self.add_node("Shape", token_ids, start=1)
        positions = self.add_node("Slice", position_table + type_table[0], np.array([0]), length)
        return self._add_layer_norm(self.add_node("Add", words, positions), "embeddings")

    def add_attention_bias(self, token_ids: str) -> str:
        """Returns the weight `attention_bias`, sliced to the length of `token_ids`."""
        length = self.add_node("Shape", token_ids, start=1)
        ends = self.add_node("Concat", length, length, axis=0)
        table = self.weights["attention_bias"]
        return self.add_node("Slice", table, np.array([0, 0]), ends, np.array([2, 3]))

    def add_quantization(self, tensor: str) -> _QuantizedTensor | str:
        """Returns `tensor`; if `quantize`, quantized symmetrically with one scale per token."""
        if not self.quantize:
            return tensor
        max_magnitudes = self.add_node("ReduceMax", self.add_node("Abs", tensor), np.array([-1]))
        scales = self.add_node("Div", max_magnitudes, MAX_QUANTIZED_ACTIVATION)
        scaled = self.add_node("Mul", tensor, self.add_node("Reciprocal", scales))
        values = self.add_node("QuantizeLinear", scaled, UNIT_SCALE, ACTIVATION_ZERO_POINT)
        return _QuantizedTensor(values, scales)

    def add_dense(self, inputs: _QuantizedTensor | str, layer_name: str) -> str:
        """Returns the float output of dense layer `layer_name`. Int8 weights are per channel."""
        kernel, bias = self.weights[f"{layer_name}.weight"].T, self.weights[f"{layer_name}.bias"]
        if isinstance(inputs, str):
            return self.add_node("Add", self.add_node("MatMul", inputs, kernel), bias)
        kernel_scales = np.abs(kernel).max(axis=0).clip(1e-12) / MAX_QUANTIZED_WEIGHT
        product = self.add_node(
            "MatMulIntegerToFloat",
            inputs.values,
            np.rint(kernel / kernel_scales).astype(np.int8),
            UNIT_SCALE,
            kernel_scales,
            ACTIVATION_ZERO_POINT,
        )
        product = self.add_node("Mul", product, inputs.scales)
        return self.add_node("Add", product, bias)

    def add_output_block(self, residual: str, inputs: str, block_name: str) -> str:
        """Returns LayerNorm(`residual` + Dense(`inputs`)), with the weights of `block_name`."""
        projected = self.add_dense(self.add_quantization(inputs), f"{block_name}.dense")
        return self._add_layer_norm(self.add_node("Add", residual, projected), block_name)

    def _add_layer_norm(self, tensor: str, block_name: str) -> str:
        gamma, beta = (
            self.weights[f"{block_name}.LayerNorm.{name}"] for name in ("weight", "bias")
        )
        return self.add_node(
            "LayerNormalization", tensor, gamma, beta, epsilon=self.layer_norm_epsilon
        )
