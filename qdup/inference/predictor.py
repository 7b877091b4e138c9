"""Batched inference with a Keras model, on any backend."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from qdup.console import track_progress
from qdup.data.bucketing import sort_by_length, split_into_batches
from qdup.data.padding import pad_batch
from qdup.data.tokens import Tokens
from qdup.runtime.devices import is_tensorflow_backend

BATCH_SIZE = 256


class Predictor:
    """Runs a model in inference mode on length-sorted batches.

    Args:
        model: A model whose inputs are embedded tokens and masks, and whose output is 2D.
        cpu_rewrites: Whether TensorFlow applies the CPU rewrites to large inputs.
    """

    def __init__(self, model: keras.Model, *, cpu_rewrites: bool = True) -> None:
        self.model = model
        self._predict_batches = self._predict_fixed_shapes
        if is_tensorflow_backend():
            from qdup.inference.graph_predictor import GraphPredictor

            self._predict_batches = GraphPredictor(model, cpu_rewrites=cpu_rewrites).predict_batches

    def __call__(self, embeddings: Any, tokens: Tokens, pair_indices: np.ndarray) -> np.ndarray:
        """Computes the model's outputs.

        Args:
            embeddings: One row per word of `tokens.words`.
            tokens: The token ids of every pair.
            pair_indices: The pairs to score.

        Returns:
            The outputs in the order of `pair_indices`, (pair_count, output_dim).
        """
        outputs = np.empty((len(tokens.lengths), self.model.output.shape[1]), np.float32)
        if batches := split_into_batches(sort_by_length(tokens, pair_indices), BATCH_SIZE):
            batch_outputs = self._predict_batches(embeddings, tokens, batches)
            for batch_indices in track_progress(batches, "Scoring", "batches"):
                outputs[batch_indices] = next(batch_outputs)
        return outputs[pair_indices]

    def _predict_fixed_shapes(
        self, embeddings: Any, tokens: Tokens, batches: Sequence[np.ndarray]
    ) -> Iterator[Any]:
        """Yields the outputs of `batches`, which are padded to few shapes for XLA."""
        embeddings = ops.convert_to_tensor(embeddings, "float32")
        for pair_indices in batches:
            padded_indices = np.resize(pair_indices, len(batches[0]))
            inputs: list[Any] = []
            for token_ids in pad_batch(tokens, padded_indices, round_length=True):
                inputs += ops.take(embeddings, token_ids, axis=0), token_ids != 0
            yield self.model.predict_on_batch(inputs)[: len(pair_indices)]
