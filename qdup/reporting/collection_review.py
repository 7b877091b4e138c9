"""Builds the review page's content from a stored collection."""

import numpy as np

from qdup.collection.groups import get_first_nodes
from qdup.collection.stored_collection import StoredCollection
from qdup.matching.logistic import sigmoid
from qdup.matching.matcher import MIN_CANDIDATE_LOGIT
from qdup.reporting.review_page import ReviewData

# Bounds the page's size. The merged pairs are first, and then those that are likely missed.
SCORED_PAIRS_SQL = """
    SELECT text_a, text_b, logit FROM edges WHERE logit > ?
    ORDER BY level IS NULL, logit DESC LIMIT 300000
"""


def build_collection_review(collection: StoredCollection) -> ReviewData:
    """Returns the current groups, scored pairs and labels of `collection`, by item."""
    grouped = collection.compute_groups()
    nodes = get_first_nodes(grouped.items)
    with collection.database.read() as transaction:
        edges = transaction.execute(SCORED_PAIRS_SQL, [MIN_CANDIDATE_LOGIT]).fetchall()
    scores = sigmoid(np.array([logit for _, _, logit in edges])).round(4).tolist()
    return ReviewData(
        title=collection.directory.absolute().name,
        texts=[item.record.text for item in grouped.items],
        merges=grouped.merges,
        threshold=grouped.threshold,
        scored_pairs=[
            (nodes[text_a], nodes[text_b], score)
            for (text_a, text_b, _), score in zip(edges, scores, strict=True)
            if text_a in nodes and text_b in nodes
        ],
        representatives={},
        ids=[item.id for item in grouped.items],
        labels=collection.read_labels(),
        group_numbers=grouped.group_numbers,
    )
