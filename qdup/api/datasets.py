"""`qdup.make_datasets`: a row's batches as tf.data datasets, for a plain `model.fit`."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qdup.data.bucketing import split_into_batches
from qdup.data.padding import pad_batch
from qdup.data.pairs import TableSource
from qdup.data.tasks import collect_column_names
from qdup.runtime.startup import start_tensorflow
from qdup.training.data import TrainingData
from qdup.training.job import plan_job


class Datasets(NamedTuple):
    """A corpus's splits, as `tf.data.Dataset`s of `((a_ids, b_ids), class_ids)`.

    Attributes:
        train: The batches of `qdup.train`. Each iteration is the next epoch, in a new order.
        dev: The dev pairs, in a fixed order.
        test: The test pairs, in a fixed order.
        vocabulary: The token of each id. Id 0 is padding, for `Embedding(mask_zero=True)`.
        embeddings: The initial word vectors, (vocabulary_size, embedding_dim).
        labels: The name of each class id.
    """

    train: Any
    dev: Any
    test: Any
    vocabulary: list[str]
    embeddings: np.ndarray
    labels: tuple[str, ...]


def make_datasets(
    row: str,
    data: TableSource | None = None,
    vectors: str | os.PathLike[str] | None = None,
    *,
    encoding: str | None = None,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    **overrides: Any,
) -> Datasets:
    """Loads, splits, tokenizes and batches a corpus as `qdup.train` does.

    Args:
        row: Provides the task and the batching settings, such as `"quora/bow"`.
        data: The labelled pairs, as for `qdup.train`.
        vectors: The word vectors, as for `qdup.train`.
        encoding: The text encoding of `data`. None detects it.
        text_columns: The columns of `data` with the first and the second text. None detects them.
        label_column: The column of `data` with the label. None detects it.
        **overrides: New values for fields of the row's `Config`.

    Returns:
        The datasets, the vocabulary and its vectors.

    Raises:
        QdupError: An argument is invalid.
    """
    column_names = collect_column_names(text_columns, label_column)
    job = plan_job(
        row, data, vectors, None, overrides, encoding=encoding, column_names=column_names
    )
    corpus, inputs = job.corpus, job.read_inputs()
    # `fit` needs the same batch count in every epoch, so no batch is split.
    config = job.config.replace(batch_tokens=sys.maxsize)
    start_tensorflow()
    import tensorflow as tf

    from qdup.runtime.strategy import FIT_BATCH_SPEC

    def build_dataset(pair_indices: np.ndarray, *, shuffle: bool) -> Any:
        epochs, fixed_batches = (
            itertools.count(1),
            split_into_batches(pair_indices, config.batch_size),
        )
        split = TrainingData(inputs.tokens, corpus.label_ids, pair_indices)

        def generate_batches() -> Iterator[Any]:
            for batch in split.make_batches(config, next(epochs)) if shuffle else fixed_batches:
                yield pad_batch(split.tokens, batch, round_length=False), split.class_ids[batch]

        return (
            tf.data.Dataset.from_generator(generate_batches, output_signature=FIT_BATCH_SPEC[:2])
            .apply(tf.data.experimental.assert_cardinality(len(fixed_batches)))
            .prefetch(tf.data.AUTOTUNE)
        )

    return Datasets(
        build_dataset(corpus.train, shuffle=True),
        build_dataset(corpus.dev, shuffle=False),
        build_dataset(corpus.test, shuffle=False),
        inputs.tokens.words,
        inputs.vectors.lookup(inputs.tokens.words),
        corpus.labels.names,
    )
