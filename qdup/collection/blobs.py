"""Byte strings that can be erased in constant time, without a trace.

When SQLite rebalances a B-tree, it leaves stale copies of the rows that it moves, even with
`secure_delete`. Only VACUUM removes those, by rewriting the whole file. A table that is only
appended to is never rebalanced, so `blobs` is a slab allocator: a row has a fixed capacity, and is
overwritten in place. It contains a 4-byte big-endian length, the bytes, and zero padding.
"""

import hashlib

from qdup.collection.database import Transaction

HEADER_SIZE = 4
SIZE_CLASS_BITS = 4  # a capacity's significant bits, so padding is at most an eighth
DIGEST_SIZE = 16
TAKE_FREE_BLOB_SQL = """
    DELETE FROM free_blobs
    WHERE capacity = ?1 AND blob_id = (SELECT min(blob_id) FROM free_blobs WHERE capacity = ?1)
    RETURNING blob_id
"""


def write_blob(transaction: Transaction, content: bytes) -> int:
    """Stores `content` within `transaction`, and returns its blob id."""
    data = len(content).to_bytes(HEADER_SIZE) + content
    granularity = 1 << max(len(data).bit_length() - SIZE_CLASS_BITS, SIZE_CLASS_BITS)
    data += bytes(-len(data) % granularity)
    for blob_id in transaction.fetch_column(TAKE_FREE_BLOB_SQL, len(data)):
        with transaction.blobopen("blobs", "data", blob_id) as blob:
            blob.write(data)
        return blob_id
    return transaction.execute("INSERT INTO blobs (data) VALUES (?)", [data]).lastrowid or 0


def read_blob(transaction: Transaction, blob_id: int) -> bytes:
    """Returns the content of `blob_id` within `transaction`."""
    return unpack_blob(transaction.fetch_value("SELECT data FROM blobs WHERE blob_id = ?", blob_id))


def unpack_blob(data: bytes) -> bytes:
    """Returns the content of `data`, a value of the column `blobs.data`."""
    return data[HEADER_SIZE : HEADER_SIZE + int.from_bytes(data[:HEADER_SIZE])]


def erase_blobs(transaction: Transaction, *blob_ids: int) -> None:
    """Overwrites each of `blob_ids` with zeros within `transaction`, and frees it for reuse."""
    for blob_id in blob_ids:
        with transaction.blobopen("blobs", "data", blob_id) as blob:
            capacity = len(blob)
            blob.write(bytes(capacity))
        transaction.execute("INSERT INTO free_blobs VALUES (?, ?)", [capacity, blob_id])
        transaction.has_erased = True


def hash_text(text: str) -> bytes:
    """Returns the digest of `text`, which stands for it outside the table `blobs`."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=DIGEST_SIZE).digest()
