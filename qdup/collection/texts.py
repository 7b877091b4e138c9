"""The table `texts`: the embeddings and the search vector of each unique text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qdup.collection.blobs import erase_blobs, hash_text, read_blob, unpack_blob, write_blob
from qdup.collection.database import Transaction
from qdup.search.binary_index import compute_codes

CODES_PER_BATCH = 8192
STALE_CLUSTER_ID = 0  # of a text whose cluster has lost a member


class Embedding(NamedTuple):
    """A matcher's serialized output for one text."""

    length: int
    sentence_vector: bytes
    token_vectors: bytes


class CollectionStore:
    """An `EmbeddingStore` that reads a collection, and keeps new embeddings only in memory.

    Args:
        transaction: Any transaction.
        new_embeddings: The embeddings that are not in the collection, by store key. It is extended.
    """

    def __init__(
        self, transaction: Transaction, new_embeddings: dict[str, Embedding] | None = None
    ) -> None:
        self._transaction = transaction
        self._new_embeddings = {} if new_embeddings is None else new_embeddings
        self._token_sources: list[bytes | int] = []  # by row id: token vectors, or their blob id

    def find_entries(self, texts: Sequence[str]) -> Iterator[tuple[int, int, bytes] | None]:
        """Yields the row id, length and sentence vector for each store key in `texts`, or None."""
        for key in texts:
            if entry := self._new_embeddings.get(key) or self._find_stored_entry(key):
                length, sentence_vector, token_source = entry
                self._token_sources.append(token_source)
                yield len(self._token_sources) - 1, length, sentence_vector
            else:
                yield None

    def add_entries(self, entries: Iterable[tuple[str, int, bytes, bytes]]) -> None:
        """Keeps `entries`, each a store key followed by the fields of `Embedding`."""
        for key, length, sentence_vector, token_vectors in entries:
            self._new_embeddings[key] = Embedding(length, sentence_vector, token_vectors)

    def read_token_vectors(self, row_ids: Iterable[int]) -> list[bytes]:
        """Returns the serialized token vectors for each of `row_ids`."""
        return [
            source if isinstance(source, bytes) else read_blob(self._transaction, source)
            for source in map(self._token_sources.__getitem__, row_ids)
        ]

    def _find_stored_entry(self, key: str) -> tuple[int, bytes, int] | None:
        query = """
            SELECT length, data, tokens_blob FROM texts JOIN blobs ON blob_id = sentence_blob
            WHERE store_digest = ?
        """
        row = self._transaction.execute(query, [hash_text(key)]).fetchone()
        return (row[0], unpack_blob(row[1]), row[2]) if row else None


def find_text_id(transaction: Transaction, text: str) -> int | None:
    """Returns the id of the preprocessed `text` within `transaction`, or None."""
    return transaction.fetch_value("SELECT text_id FROM texts WHERE digest = ?", hash_text(text))


def write_texts(
    transaction: Transaction,
    texts: Sequence[str],
    store_keys: Sequence[str],
    store: CollectionStore,
    search_vectors: np.ndarray,
) -> None:
    """Inserts texts, or replaces the search vectors of those that exist.

    Args:
        transaction: A write transaction.
        texts: Unique preprocessed texts.
        store_keys: Their keys in `store`.
        store: Has their embeddings.
        search_vectors: (texts, dimension).
    """
    rows = zip(texts, store_keys, search_vectors, compute_codes(search_vectors), strict=True)
    for text, store_key, search_vector, code in rows:
        digest = hash_text(text)
        query = "SELECT search_blob FROM texts WHERE digest = ?"
        if previous_blob_id := transaction.fetch_value(query, digest):
            erase_blobs(transaction, previous_blob_id)
        search_blob = write_blob(transaction, search_vector.astype("<f2").tobytes())
        if previous_blob_id:
            query = "UPDATE texts SET search_blob = ?, code = ? WHERE digest = ?"
            transaction.execute(query, [search_blob, code.tobytes(), digest])
            continue
        [(row_id, length, sentence_vector)] = filter(None, store.find_entries([store_key]))
        contents = sentence_vector, *store.read_token_vectors([row_id])
        blob_ids = [write_blob(transaction, content) for content in contents]
        transaction.execute(
            "INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [digest, hash_text(store_key), length, *blob_ids, search_blob, code.tobytes()],
        )


def erase_unused_texts(transaction: Transaction, text_ids: Iterable[int | None]) -> None:
    """Erases those of `text_ids` that no item has, within `transaction`.

    The other members of such a text's cluster are marked as stale.
    """
    query = """
        DELETE FROM texts WHERE text_id = ?1 AND NOT EXISTS (SELECT 1 FROM items WHERE text_id = ?1)
        RETURNING cluster_id, sentence_blob, tokens_blob, search_blob
    """
    for text_id in filter(None, text_ids):
        for cluster_id, *blob_ids in transaction.execute(query, [text_id]).fetchall():
            erase_blobs(transaction, *blob_ids)
            if cluster_id:
                transaction.execute(
                    "UPDATE texts SET cluster_id = ? WHERE cluster_id = ?",
                    [STALE_CLUSTER_ID, cluster_id],
                )


def read_codes(transaction: Transaction, after_id: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the ids above `after_id` and their binary codes within `transaction`, in batches."""
    # Concatenating in SQL is several times as fast as fetching rows.
    query = f"""
        SELECT json_group_array(text_id), CAST(group_concat(code, '') AS BLOB)
        FROM (SELECT text_id, code FROM texts WHERE text_id > ? ORDER BY 1 LIMIT {CODES_PER_BATCH})
    """
    while (row := transaction.execute(query, [after_id]).fetchone())[1]:
        text_ids = np.array(json.loads(row[0]))
        yield text_ids, np.frombuffer(row[1], np.uint8).reshape(len(text_ids), -1)
        after_id = int(text_ids.max())


def read_search_vectors(
    transaction: Transaction, text_ids: Sequence[int], dimension: int
) -> tuple[np.ndarray, np.ndarray]:
    """Reads search vectors.

    Args:
        transaction: Any transaction.
        text_ids: The texts to read. Those that don't exist are skipped.
        dimension: The length of a search vector.

    Returns:
        The existing ids in ascending order, and their vectors as float32.
    """
    query = """
        SELECT text_id, data FROM texts JOIN blobs ON blob_id = search_blob
        WHERE text_id IN (SELECT value FROM json_each(?)) ORDER BY text_id
    """
    rows = transaction.execute(query, [json.dumps(text_ids)]).fetchall()
    vectors = np.frombuffer(b"".join([unpack_blob(data) for _, data in rows]), "<f2")
    return np.array([row[0] for row in rows], int), vectors.reshape(-1, dimension).astype(
        np.float32
    )
