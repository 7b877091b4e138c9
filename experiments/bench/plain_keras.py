"""The benchmark's baseline: a row's model, trained as in the Keras guides."""

import time

import keras
import numpy as np

from qdup.data.tokens import Tokens
from qdup.models.config import Config
from qdup.training.adam import EPSILON


class PlainKerasTrainer:
    """Trains with an `Embedding` layer, fixed-length padding, stock Adam and `Model.fit`.

    Args:
        model: The builder's model, which takes word vectors and masks.
        embedding_matrix: The initial word vectors, of shape (vocabulary size, embedding_dim).
        tokens: The tokenized corpus.
        classes: Each pair's class index.
        config: The hyperparameters.
        sequence_length: The length to which every question is padded.
    """

    def __init__(
        self,
        model: keras.Model,
        embedding_matrix: np.ndarray,
        tokens: Tokens,
        classes: np.ndarray,
        config: Config,
        sequence_length: int,
    ) -> None:
        self.classes, self.batch_size = classes, config.batch_size
        self.padded_ids = [  # one array per side of the pairs
            keras.utils.pad_sequences(sequences, sequence_length, padding="post")
            for sequences in zip(*map(tokens.get_pair_ids, range(len(classes))), strict=True)
        ]
        ids_a, ids_b = (keras.Input((sequence_length,), dtype="int32") for _ in range(2))
        embedding = keras.layers.Embedding(*embedding_matrix.shape, weights=embedding_matrix)
        embedding.trainable = config.tune_embeddings
        outputs = model([embedding(ids_a), ids_a > 0, embedding(ids_b), ids_b > 0])
        self.model = keras.Model([ids_a, ids_b], outputs)
        adam = keras.optimizers.Adam(config.learning_rate, config.beta_1, config.beta_2, EPSILON)
        self.model.compile(adam, "sparse_categorical_crossentropy", metrics=["accuracy"])

    def time_epoch(self, pair_indices: np.ndarray) -> float:
        """Trains for one epoch.

        Args:
            pair_indices: The pairs to train on.

        Returns:
            The seconds from the first step's start to the last step's end. That excludes the
            shutdown of tf.data, which can double the time of a short `fit`.
        """
        timestamps: list[float] = []

        def record_timestamp(*_: object, **__: object) -> None:
            timestamps.append(time.perf_counter())

        timer = keras.callbacks.LambdaCallback(
            on_train_batch_begin=record_timestamp, on_train_batch_end=record_timestamp
        )
        inputs = [token_ids[pair_indices] for token_ids in self.padded_ids]
        targets = self.classes[pair_indices]
        self.model.fit(inputs, targets, self.batch_size, verbose=0, callbacks=timer)
        return timestamps[-1] - timestamps[0]
