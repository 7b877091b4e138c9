"""Converts a static encoder (Model2Vec), which is a table of token vectors, to an ONNX graph."""

from collections.abc import Mapping

import numpy as np
import onnx

from qdup.matching.graph_builder import GraphBuilder

TOKEN_VECTOR_NORM = 12.0  # of the median token; the head's projection is tuned to this scale


def build_static_graph(weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Builds a graph with the input and the outputs of `build_bert_graph`.

    A token's norm is its weight in the sentence's mean, and is low for words such as "not". The
    output `middle`, which the head compares, has the square root of that norm.

    Args:
        weights: Has `embeddings`, (vocabulary_size, dimension).

    Returns:
        A model that maps `ids`, (batch, tokens), to `middle` and `last`.
    """
    table, builder = weights["embeddings"].astype(np.float32), GraphBuilder()
    norms = np.linalg.norm(table, axis=1, keepdims=True).clip(1e-6)
    scales = TOKEN_VECTOR_NORM / np.sqrt(norms * np.median(norms))
    vectors = builder.add_node("Gather", table, "ids")
    middle = builder.add_node("Mul", vectors, builder.add_node("Gather", scales, "ids"))
    return builder.build_model(middle=middle, last=vectors)
