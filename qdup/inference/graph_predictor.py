"""Runs a model on batches in a TensorFlow graph, with the CPU rewrites for large inputs."""

from collections.abc import Callable, Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from qdup.cpu_rewrites.runner import call_model, call_with_rewrites, deduplicate_word_ids
from qdup.data.batches import make_dataset
from qdup.data.tokens import Tokens
from qdup.inference.padding import get_length_multiple

MIN_REWRITE_PAIR_COUNT = 4096  # below this, tracing the CPU rewrites costs more than they save


class GraphPredictor:
    """Traces `model` once for all shapes. `cpu_rewrites` is as for `Predictor`."""

    def __init__(self, model: keras.Model, *, cpu_rewrites: bool) -> None:
        self._model, self._cpu_rewrites = model, cpu_rewrites

    def predict_batches(
        self, embeddings: tf.Tensor, tokens: Tokens, batches: Sequence[np.ndarray]
    ) -> Iterator[tf.Tensor]:
        """Yields the outputs of each of `batches`, for `embeddings` of `tokens.words`."""
        embeddings = tf.convert_to_tensor(embeddings)
        iterator = iter(make_dataset(tokens, batches, get_length_multiple(self._model)))
        use_rewrites = self._cpu_rewrites and sum(map(len, batches)) >= MIN_REWRITE_PAIR_COUNT
        forward_pass = call_with_rewrites if use_rewrites else call_model
        # The vocabulary size is unspecified, so that one trace serves every vocabulary.
        embedding_spec = tf.TensorSpec([None, embeddings.shape[1]], embeddings.dtype)
        predict_batch = self._predict_batch.get_concrete_function(
            embedding_spec, iterator, forward_pass
        )
        for _ in batches:
            yield predict_batch(embeddings, iterator, forward_pass)

    @tf.function(autograph=False)
    def _predict_batch(
        self,
        embeddings: tf.Tensor,
        iterator: tf.data.Iterator,
        forward_pass: Callable[..., tf.Tensor],
    ) -> tf.Tensor:
        unique_ids, batch = deduplicate_word_ids(next(iterator))
        word_vectors = tf.cast(tf.gather(embeddings, unique_ids), tf.float32)
        return forward_pass(self._model, word_vectors, batch, training=False)
