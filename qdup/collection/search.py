"""Finds the items that are most similar to queries, and scores them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qdup.clustering.constraints import Constraints
from qdup.collection.database import Transaction
from qdup.collection.items import Item, iterate_items
from qdup.collection.labels import get_label_digest
from qdup.collection.text_index import TextIndex, list_unique_texts
from qdup.collection.texts import CollectionStore
from qdup.matching.logistic import sigmoid

SAME_SIMILARITY = np.inf  # of an item that is labelled Same as the query
MIN_SCORED_COUNT = 5  # items per query, so that the first result is not a near miss


class SearchResult(NamedTuple):
    """An item, and the probability that it duplicates the query."""

    id: str
    text: str
    score: float


def search_items(
    transaction: Transaction,
    index: TextIndex,
    constraints: Constraints[bytes],
    queries: Sequence[str],
    top_k: int,
) -> list[list[SearchResult]]:
    """Retrieves items by fused similarity, scores them, and orders them by the sum of both logits.

    The similarity alone would rank a near miss first, and the score alone is worse on bug reports.
    Items that are labelled Same as a query are first and score 1. Those labelled Different are
    omitted.

    Args:
        transaction: A read transaction.
        index: The index within `transaction`.
        constraints: The labels within `transaction`.
        queries: Raw texts.
        top_k: The maximum number of results per query.

    Returns:
        Each query's results, best first. A blank query has none.
    """
    store = CollectionStore(transaction)
    query_texts = [*map(index.preprocess, queries)]
    stripped_texts = [*map(index.templates.strip, query_texts)]
    unique_texts = list_unique_texts(stripped_texts)
    vectors = index.space.transform(index.matcher.encode(unique_texts, store).vectors, unique_texts)
    search_vectors = dict(zip(unique_texts, vectors, strict=True))

    candidate_count, candidates_by_query = max(top_k, MIN_SCORED_COUNT), []
    for query, text in zip(queries, stripped_texts, strict=True):
        candidates: list[tuple[Item, float]] = []
        if text:
            neighbours = index.find_neighbours(transaction, search_vectors[text], candidate_count)
            items = _generate_items(transaction, constraints, get_label_digest(query), *neighbours)
            candidates += itertools.islice(items, candidate_count)
        candidates_by_query.append(candidates)

    text_pairs = [
        (query_text, index.preprocess(item.record.text))
        for query_text, candidates in zip(query_texts, candidates_by_query, strict=True)
        for item, _ in candidates
    ]
    all_logits, results = iter(compute_pair_logits(index, store, text_pairs)), []
    for candidates in candidates_by_query:
        similarities = np.array([similarity for _, similarity in candidates])
        logits = np.fromiter(all_logits, float, len(candidates))
        scores = np.where(similarities == SAME_SIMILARITY, 1, sigmoid(logits)).tolist()
        order = np.argsort(
            -logits - index.matcher.settings.cosine_slope * similarities, stable=True
        )
        ranked = ((candidates[i][0], scores[i]) for i in order[:top_k])
        results.append([SearchResult(item.id, item.record.text, score) for item, score in ranked])
    return results


def compute_pair_logits(
    index: TextIndex, store: CollectionStore, text_pairs: Sequence[tuple[str, str]]
) -> np.ndarray:
    """Scores pairs, as `qdup.compare` does.

    Args:
        index: Provides the matcher.
        store: Provides stored embeddings.
        text_pairs: Preprocessed texts, with their templates.

    Returns:
        The logit that each pair is a duplicate.
    """
    indices: dict[str, int] = {}
    flat_indices = [indices.setdefault(text, len(indices)) for pair in text_pairs for text in pair]
    encoded = index.matcher.encode(list(indices), store)
    pair_indices = np.array(flat_indices, int).reshape(-1, 2)
    return index.matcher.compute_logits(encoded, encoded, pair_indices)


def _generate_items(
    transaction: Transaction,
    constraints: Constraints[bytes],
    digest: bytes,
    text_ids: np.ndarray,
    similarities: np.ndarray,
) -> Iterator[tuple[Item, float]]:
    """Yields the items labelled Same as `digest`, then the unlabelled items of `text_ids`."""
    for same_digest in sorted(constraints.get_same_keys(digest), key=lambda key: key != digest):
        for item in iterate_items(transaction, "label_digest = ?", same_digest):
            yield item, SAME_SIMILARITY
    for text_id, similarity in zip(text_ids.tolist(), similarities.tolist(), strict=True):
        for item in iterate_items(transaction, "text_id = ?", text_id):
            if constraints.get_label(digest, item.label_digest) is None:
                yield item, similarity
