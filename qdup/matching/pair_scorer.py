"""Prepares `find` for scoring: encodes its texts, and wraps a matcher or a run as a pair scorer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd

from qdup.inference.pair_model import PairModel
from qdup.matching.encoded_texts import EncodedTexts, apply_score_overrides
from qdup.matching.matcher import Matcher
from qdup.matching.store import open_collection_store, open_store

PROBABILITY_EPSILON = 1e-9  # keeps a run's logits finite

type PairScorer = Callable[[np.ndarray], np.ndarray]  # (pairs, 2) text indices -> (pairs,) logits


@contextmanager
def encode_queries_and_collection(
    matcher: Matcher,
    query_texts: Sequence[str],
    collection_texts: Sequence[str] | None,
    collection_source: object,
) -> Iterator[tuple[EncodedTexts, EncodedTexts]]:
    """Encodes the queries into a temporary store, and the collection into the matcher's index.

    Args:
        matcher: The matcher that encodes the texts.
        query_texts: Preprocessed texts.
        collection_texts: Preprocessed texts to search. None searches `query_texts`.
        collection_source: The collection's path or in-memory value; see `open_collection_store`.

    Yields:
        The encoded queries and collection, which are one object if `collection_texts` is None.
    """
    with open_store() as query_store:
        queries = matcher.encode(query_texts, query_store)
        if collection_texts is None:
            matcher.log_encoder_limits(queries)
            yield queries, queries
            return
        store_keys = [*map(matcher.get_store_key, collection_texts)]
        with open_collection_store(matcher.index_path, store_keys, collection_source) as store:
            collection = matcher.encode(collection_texts, store)
            matcher.log_encoder_limits(queries, collection)
            yield queries, collection


def create_pair_scorer(
    model: PairModel,
    encoded_a: EncodedTexts,
    encoded_b: EncodedTexts,
    raw_texts_a: Sequence[str],
    raw_texts_b: Sequence[str],
) -> PairScorer:
    """Creates a symmetric scorer for pairs of indices into `encoded_a` and `encoded_b`.

    Args:
        model: The matcher that encoded the texts, or a run with duplicate labels.
        encoded_a: The first texts.
        encoded_b: The second texts.
        raw_texts_a: The texts of `encoded_a` before preprocessing, which are a run's input.
        raw_texts_b: The same for `encoded_b`.

    Returns:
        The scorer. A run's probabilities are averaged over both orders of each pair.
    """
    if isinstance(model, Matcher):
        return partial(model.compute_logits, encoded_a, encoded_b)

    def score_with_run(pair_indices: np.ndarray) -> np.ndarray:
        if not len(pair_indices):
            return np.empty(0)
        texts_a = [raw_texts_a[index] for index in pair_indices[:, 0]]
        texts_b = [raw_texts_b[index] for index in pair_indices[:, 1]]
        pairs = pd.DataFrame({"question1": texts_a + texts_b, "question2": texts_b + texts_a})
        probabilities = model.predict_probabilities(pairs).reshape(
            2, -1, 2
        )  # (orders, pairs, classes)
        negative, positive = probabilities.mean(axis=0).T + PROBABILITY_EPSILON
        logits = np.log(positive / negative).astype(float)
        return apply_score_overrides(encoded_a, encoded_b, pair_indices, logits)

    return score_with_run
