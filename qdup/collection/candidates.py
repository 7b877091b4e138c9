"""Reads the part of a collection that some queries could match, for `find --against`."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from qdup.clustering.constraints import Constraints
from qdup.collection.database import Transaction
from qdup.collection.items import TEXT_ID_CONDITION, iterate_items
from qdup.collection.labels import get_label_digest, read_labels
from qdup.collection.text_index import TextIndex, list_unique_texts
from qdup.collection.texts import CollectionStore
from qdup.console import track_progress
from qdup.search.neighbours import DEFAULT_TOP_K


class CandidateItems(NamedTuple):
    """Some items of a collection, in order of insertion, and the labels that concern them."""

    texts: list[str]
    ids: list[str]
    row_numbers: list[int]
    labels: list[tuple[str, str, int]]


def read_candidate_items(
    transaction: Transaction,
    index: TextIndex,
    store: CollectionStore,
    queries: Sequence[str],
    extra_labels: Sequence[tuple[str, str, int]],
) -> CandidateItems:
    """Retrieves each query's nearest items, and those that are labelled Same as it.

    Args:
        transaction: A read transaction.
        index: The index within `transaction`.
        store: Receives the queries' embeddings.
        queries: Raw texts.
        extra_labels: Labels that extend and override the collection's.

    Returns:
        The items. A row number is an item's position among all items, from 1.
    """
    texts = list_unique_texts(map(index.reduce_text, queries))
    search_vectors = index.space.transform(index.matcher.encode(texts, store).vectors, texts)
    text_ids: set[int] = set()
    for vector in track_progress(search_vectors, "Searching", "questions"):
        neighbour_ids, _ = index.find_neighbours(transaction, vector, DEFAULT_TOP_K)
        text_ids.update(neighbour_ids[:DEFAULT_TOP_K].tolist())

    labels = {
        (min(digests), max(digests)): label
        for label in [*read_labels(transaction), *extra_labels]
        for digests in [[*map(get_label_digest, label[:2])]]
    }
    constraints = Constraints({digests: label[2] for digests, label in labels.items()})
    same_digests = {
        digest for query in queries for digest in constraints.get_same_keys(get_label_digest(query))
    }
    query = "SELECT text_id FROM items WHERE label_digest = ?"
    text_ids.update(*(transaction.fetch_column(query, digest) for digest in same_digests))
    items = list(iterate_items(transaction, TEXT_ID_CONDITION, json.dumps(list(text_ids))))

    digests = same_digests.union(*(constraints.get_same_keys(item.label_digest) for item in items))
    all_ids = transaction.fetch_column("SELECT id FROM items ORDER BY position")
    row_numbers = {item_id: number for number, item_id in enumerate(all_ids, 1)}
    return CandidateItems(
        [item.record.text for item in items],
        [item.id for item in items],
        [row_numbers[item.id] for item in items],
        [label for pair, label in labels.items() if digests.issuperset(pair)],
    )
