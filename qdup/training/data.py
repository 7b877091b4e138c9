"""The pairs that a `Trainer` trains and evaluates on."""

from typing import NamedTuple, Self

import numpy as np

from qdup.data.bucketing import make_mixed_batches, make_shuffled_batches, split_oversized_batches
from qdup.data.corpus import Corpus
from qdup.data.tokens import Tokens
from qdup.models.config import Config


class TrainingData(NamedTuple):
    """Tokenized pairs with their labels and splits.

    Attributes:
        tokens: The token ids of every pair.
        class_ids: The label of every pair, (pair_count,).
        train_indices: The pairs of one epoch; an index may repeat.
        dev_indices: The pairs that are evaluated after each epoch, or None to skip evaluation.
        question_ids: For answer selection, the question of every pair, (pair_count,).
    """

    tokens: Tokens
    class_ids: np.ndarray
    train_indices: np.ndarray
    dev_indices: np.ndarray | None = None
    question_ids: np.ndarray | None = None

    @classmethod
    def from_corpus(cls, corpus: Corpus, tokens: Tokens) -> Self:
        """Returns the train and dev splits of `corpus`, whose pairs `tokens` encodes."""
        return cls(tokens, corpus.label_ids, corpus.train, corpus.dev, corpus.question_ids)

    def make_batches(self, config: Config, epoch: int) -> list[np.ndarray]:
        """Shuffles `train_indices` into the batches of one epoch.

        Args:
            config: The batching settings and the seed.
            epoch: The epoch number, from 1. With `config.seed`, it determines the order.

        Returns:
            The pair indices of each batch, in training order.
        """
        rng = np.random.default_rng([config.seed, epoch])
        if config.bucket and config.mix_lengths:
            batches = make_mixed_batches(self.tokens, self.train_indices, config.batch_size, rng)
        else:
            batches = make_shuffled_batches(
                self.tokens, self.train_indices, config.batch_size, rng, bucket=config.bucket
            )
        return split_oversized_batches(self.tokens, batches, config.batch_tokens)
