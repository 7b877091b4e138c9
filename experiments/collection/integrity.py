"""Checks that a collection's derived tables agree with its items."""

import numpy as np

from qdup.collection.blobs import read_blob
from qdup.collection.items import iterate_items
from qdup.collection.stored_collection import StoredCollection
from qdup.collection.texts import CollectionStore, find_text_id

MIN_SELF_SIMILARITY = 0.999  # search vectors are stored as float16
BLOB_REFERENCES_SQL = """
    SELECT record_blob FROM items UNION ALL SELECT text_blob FROM label_texts
    UNION ALL SELECT sentence_blob FROM texts UNION ALL SELECT tokens_blob FROM texts
    UNION ALL SELECT search_blob FROM texts
    UNION ALL SELECT value FROM settings WHERE name = 'statistics_blob'
    UNION ALL SELECT blob_id FROM free_blobs
    ORDER BY 1
"""


def find_inconsistencies(collection: StoredCollection) -> list[str]:
    """Returns a description of each inconsistency within `collection`."""
    with collection.read_index() as (transaction, index):
        problems = [*{transaction.fetch_value("PRAGMA integrity_check")} - {"ok"}]
        blob_ids = transaction.fetch_column("SELECT blob_id FROM blobs ORDER BY 1")
        if transaction.fetch_column(BLOB_REFERENCES_SQL) != blob_ids:
            problems.append("a blob is leaked or shared")
        free_ids = transaction.fetch_column("SELECT blob_id FROM free_blobs")
        if any(read_blob(transaction, blob_id) for blob_id in free_ids):
            problems.append("a free blob is not erased")

        texts_by_id = {}
        for item in iterate_items(transaction):
            text = index.reduce_text(item.record.text)
            if item.text_id != find_text_id(transaction, text) or (text and not item.text_id):
                problems.append(f"item {item.id} is not indexed by its text")
            elif item.text_id:
                texts_by_id[item.text_id] = text
        if texts_by_id.keys() != {*transaction.fetch_column("SELECT text_id FROM texts")}:
            problems.append("a text has no item")
        texts = list(texts_by_id.values())
        encoded = index.matcher.encode(texts, CollectionStore(transaction))
        search_vectors = index.space.transform(encoded.vectors, texts)
        for text_id, vector in zip(texts_by_id, search_vectors, strict=True):
            text_ids, similarities = index.find_neighbours(transaction, vector, 1)
            if not np.any(similarities[text_ids == text_id] > MIN_SELF_SIMILARITY):
                problems.append(f"text {text_id} is not retrieved by its own vector")
    return problems
