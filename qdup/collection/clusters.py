"""Keeps a collection's dendrogram up to date, by clustering only the region that has changed.

The region is the new texts, the clusters to which they have a strong edge, and the clusters that
have lost a member. It is clustered from scratch by `cluster_texts`, on its stored edges.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

import numpy as np

from qdup.clustering.anchoring import anchor_merges
from qdup.clustering.candidates import CandidateSearch, make_pair_array
from qdup.clustering.constraints import UnionFind
from qdup.clustering.grouping import (
    MIN_PRIOR_LOGIT,
    CachedScorer,
    build_dendrogram,
    get_min_prior_logit,
)
from qdup.collection.database import Database, Transaction
from qdup.collection.items import TEXT_ID_CONDITION, iterate_items
from qdup.collection.text_index import TextIndex
from qdup.collection.texts import STALE_CLUSTER_ID, CollectionStore, read_search_vectors
from qdup.console import track_progress
from qdup.matching.logistic import compute_logit, sigmoid
from qdup.matching.matcher import MIN_CANDIDATE_LOGIT
from qdup.search.neighbours import DEFAULT_TOP_K

MAX_INCREMENTAL_FRACTION = 1 / 3  # of the texts; with more new ones, all are clustered
DEFAULT_MIN_LEVEL = 0.5  # `build_dendrogram` always merges down to this probability
REGION_SQL = """
    SELECT text_id FROM texts WHERE cluster_id IN (
        SELECT cluster_id FROM texts WHERE text_id IN (SELECT value FROM json_each(?1))
        UNION SELECT ?2
    )
"""
REGION_EDGE_CONDITION = "text_a IN (SELECT value FROM json_each(?))"
UPSERT_EDGE_SQL = """
    REPLACE INTO edges SELECT ?1, ?2, ?3, ?4
    WHERE (SELECT count(*) FROM texts WHERE text_id IN (?1, ?2)) = 2
"""

type Edges = dict[tuple[int, int], float]  # keyed by two text ids, the lower first
type IndexReader = Callable[[], AbstractContextManager[tuple[Transaction, TextIndex]]]


class ClusterUpdate(NamedTuple):
    """The new state of a region: its texts, each edge's logit, and each merge's level."""

    text_ids: list[int]
    logits: Edges
    levels: Edges


def update_clusters(database: Database, read_index: IndexReader) -> None:
    """Clusters what has changed. It computes on a snapshot, so writers continue meanwhile.

    Args:
        database: The collection.
        read_index: Provides a snapshot and its index.
    """
    while True:
        with read_index() as (transaction, index):
            version = transaction.get_setting("clustering_version", 0)
            min_level = min(index.get_threshold(transaction), DEFAULT_MIN_LEVEL)
            update = _compute_update(transaction, index, min_level)
        if update is None:
            return
        with database.write() as transaction:
            if transaction.get_setting("clustering_version", 0) == version:
                _write_update(transaction, update)
                transaction.set_settings(clustering_version=version + 1, min_level=min_level)
                return


def _compute_update(
    transaction: Transaction, index: TextIndex, min_level: float
) -> ClusterUpdate | None:
    new_ids = transaction.fetch_column("SELECT text_id FROM texts WHERE cluster_id IS NULL")
    text_count = transaction.fetch_value("SELECT count(*) FROM texts")
    logits: Edges = {}
    is_incremental = (
        len(new_ids) <= MAX_INCREMENTAL_FRACTION * text_count
        and transaction.get_setting("min_level") == min_level
    )
    if is_incremental:
        logits, linked_ids = _link_texts(transaction, index, new_ids, compute_logit(min_level))
        region = transaction.fetch_column(REGION_SQL, json.dumps(linked_ids), STALE_CLUSTER_ID)
        text_ids = sorted({*new_ids, *region})
    else:
        text_ids = transaction.fetch_column("SELECT text_id FROM texts ORDER BY text_id")
    if not text_ids:
        return None

    search = _prepare_search(transaction, index, text_ids)
    scorer = CachedScorer(partial(index.matcher.compute_logits, search.queries, search.queries))
    if is_incremental:
        query = f"SELECT text_a, text_b, logit FROM edges WHERE {REGION_EDGE_CONDITION}"
        logits |= {
            (a, b): logit for a, b, logit in transaction.execute(query, [json.dumps(text_ids)])
        }
        indices = {text_id: position for position, text_id in enumerate(text_ids)}
        scorer.logits = {
            (indices[a], indices[b]): logit
            for (a, b), logit in sorted(logits.items())
            if a in indices and b in indices
        }
    pair_indices = make_pair_array([*scorer.logits]) if is_incremental else search.retrieve_pairs()
    clustering = build_dendrogram(search, pair_indices, scorer, min_level)
    logits |= {(text_ids[a], text_ids[b]): logit for (a, b), logit in scorer.logits.items()}
    levels = {
        (text_ids[a], text_ids[b]): float(sigmoid(np.array(level)))
        for a, b, level in anchor_merges(clustering.merges, scorer.logits)
    }
    return ClusterUpdate(
        text_ids, logits, {pair: level for pair, level in levels.items() if level >= min_level}
    )


def _link_texts(
    transaction: Transaction, index: TextIndex, new_ids: Sequence[int], min_logit: float
) -> tuple[Edges, list[int]]:
    """Returns the edges to the nearest neighbours of `new_ids`, and the ends of the strong ones."""
    pairs: set[tuple[int, int]] = set()
    new_vectors = zip(
        *read_search_vectors(transaction, new_ids, index.space.dimension), strict=True
    )
    for text_id, vector in track_progress([*new_vectors], "Searching", "questions"):
        neighbour_ids, _ = index.find_neighbours(transaction, vector, DEFAULT_TOP_K + 1)
        pairs.update(
            (min(text_id, other_id), max(text_id, other_id))
            for other_id in neighbour_ids[: DEFAULT_TOP_K + 1]
            if other_id != text_id
        )
    if not pairs:
        return {}, []
    text_ids, flat_indices = np.unique(make_pair_array(sorted(pairs)), return_inverse=True)
    search = _prepare_search(transaction, index, text_ids.tolist())
    pair_indices = flat_indices.reshape(-1, 2)
    min_prior_logit = MIN_CANDIDATE_LOGIT if min_logit < 0 else get_min_prior_logit(index.matcher)
    pair_indices = pair_indices[search.add_evidence(pair_indices) >= min_prior_logit]
    logits = index.matcher.compute_logits(search.queries, search.queries, pair_indices)
    is_strong = search.add_evidence(pair_indices, logits) >= min_logit + MIN_PRIOR_LOGIT
    edges = dict(zip(map(tuple, text_ids[pair_indices].tolist()), logits.tolist(), strict=True))
    return edges, np.unique(text_ids[pair_indices[is_strong]]).tolist()


def _prepare_search(
    transaction: Transaction, index: TextIndex, text_ids: Sequence[int]
) -> CandidateSearch:
    items = iterate_items(transaction, TEXT_ID_CONDITION, json.dumps(text_ids))
    raw_texts = {item.text_id: item.record.text for item in items}
    texts = [index.reduce_text(raw_texts[text_id]) for text_id in text_ids]
    encoded = index.matcher.encode(texts, CollectionStore(transaction))
    return CandidateSearch(index.matcher, encoded, encoded, index.space)


def _write_update(transaction: Transaction, update: ClusterUpdate) -> None:
    """Skips texts that were removed after the snapshot, and marks their clusters as stale."""
    id_list = json.dumps(update.text_ids)
    transaction.execute(f"UPDATE edges SET level = NULL WHERE {REGION_EDGE_CONDITION}", [id_list])
    transaction.executemany(
        UPSERT_EDGE_SQL,
        ((*pair, logit, update.levels.get(pair)) for pair, logit in update.logits.items()),
    )
    clusters = UnionFind[int]()
    for pair in update.levels:
        clusters.merge(*pair)
    query = f"SELECT text_id FROM texts WHERE {TEXT_ID_CONDITION}"
    removed_ids = {*update.text_ids}.difference(transaction.fetch_column(query, id_list))
    stale_roots = {*map(clusters.find_root, removed_ids)}
    roots = zip(map(clusters.find_root, update.text_ids), update.text_ids, strict=True)
    transaction.executemany(
        "UPDATE texts SET cluster_id = ? WHERE text_id = ?",
        ((STALE_CLUSTER_ID if root in stale_roots else root, text_id) for root, text_id in roots),
    )
