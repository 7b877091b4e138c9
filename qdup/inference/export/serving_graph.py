"""Writes a model and its embeddings as a TensorFlow SavedModel whose inputs are token ids."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf


def write_serving_graph(model: keras.Model, embeddings: np.ndarray, directory: Path) -> None:
    """Traces and saves the endpoint `serve`, which is also the default signature.

    Args:
        model: A model whose inputs are embedded tokens and masks.
        embeddings: One row per word of the training vocabulary.
        directory: Receives saved_model.pb and the variables.

    Raises:
        OSError: A file can't be written.
    """
    vocabulary_size, width = embeddings.shape
    table = tf.Variable(embeddings, trainable=False, name="embeddings")

    def serve(
        a_ids: tf.Tensor, b_ids: tf.Tensor, unknown_vectors: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        padded_vectors = tf.pad(unknown_vectors, [[1, 0], [0, 0]])  # known ids select row 0
        inputs: list[tf.Tensor] = []
        for ids in a_ids, b_ids:
            is_known = ids < vocabulary_size
            known = tf.gather(table, tf.where(is_known, ids, 0))
            unknown = tf.gather(padded_vectors, tf.where(is_known, 0, ids - vocabulary_size + 1))
            inputs += tf.where(is_known[..., None], known, unknown), tf.not_equal(ids, 0)
        return {"probabilities": model(inputs, training=False)}

    signature = [
        tf.TensorSpec([None, None], tf.int32, "a_ids"),
        tf.TensorSpec([None, None], tf.int32, "b_ids"),
        tf.TensorSpec([None, width], tf.float32, "unknown_vectors"),
    ]
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, signature)
    try:
        with _disable_cudnn(model):
            archive.write_out(str(directory), verbose=False)
    except tf.errors.OpError as error:  # TensorFlow raises this instead of OSError
        raise OSError(errno.EIO, error.message) from error


@contextmanager
def _disable_cudnn(model: keras.Model) -> Iterator[None]:
    """Keeps GPU-only operations out of a graph that is traced on a machine with a GPU."""
    layers = [layer for layer in model._flatten_layers() if hasattr(layer, "use_cudnn")]
    previous_values = [layer.use_cudnn for layer in layers]
    try:
        for layer in layers:
            layer.use_cudnn = False
        yield
    finally:
        for layer, value in zip(layers, previous_values, strict=True):
            layer.use_cudnn = value
