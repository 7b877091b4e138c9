"""An SQLite store for embeddings, because the token vectors of a large collection exceed memory."""

import hashlib
import itertools
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from qdup.errors import QdupError
from qdup.io.cache import get_cache_directory
from qdup.io.cache_files import (
    delete_entry,
    evict_entries,
    get_expiry_cutoff,
    list_entries,
    mark_entry_used,
)
from qdup.io.cache_sources import (
    SourceRecord,
    prune_source_records,
    read_source_record,
    write_source_record,
)
from qdup.io.hashing import hash_file
from qdup.io.serialization import check_format_version
from qdup.matching.temporary_store import open_temporary_store

FORMAT_VERSION = 1
DIGEST_BYTES = 16
ROWS_PER_TRANSACTION = 1024  # bounds the work that an interruption discards
# The table `unclaimed` lists the rows of an index that predates source records. Each row is
# retained until a collection references it or it expires.
SCHEMA_SQL = f"""
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS texts (digest UNIQUE, length, vector, tokens, checksum);
    CREATE TABLE IF NOT EXISTS unclaimed AS SELECT digest, strftime('%s') + 0 AS since FROM texts;
    PRAGMA user_version = {FORMAT_VERSION};
"""
UPSERT_SQL = """
    INSERT INTO texts VALUES (?1, ?2, ?3, ?4, ?5)
    ON CONFLICT DO UPDATE SET length = ?2, vector = ?3, tokens = ?4, checksum = ?5
"""
PURGE_SQL = """
    DELETE FROM texts WHERE rowid IN (
        SELECT rowid FROM texts
        WHERE NOT is_referenced(digest) AND digest NOT IN (SELECT digest FROM unclaimed)
    )
"""


class EmbeddingStore(Protocol):
    """Where a matcher keeps serialized embeddings, keyed by their text."""

    def find_entries(self, texts: Sequence[str]) -> Iterator[tuple[int, int, bytes] | None]:
        """Yields the row id, sequence length and sentence vector of each of `texts`, or None."""

    def add_entries(self, entries: Iterable[tuple[str, int, bytes, bytes]]) -> None:
        """Stores `entries`: a text, its sequence length, sentence vector and token vectors."""

    def read_token_vectors(self, row_ids: Iterable[int]) -> list[bytes]:
        """Returns the serialized token vectors for each of `row_ids`."""


class SqliteStore:
    """An `EmbeddingStore` in the cache.

    Args:
        connection: An open connection with the schema of `SCHEMA_SQL`.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def find_entries(self, texts: Sequence[str]) -> Iterator[tuple[int, int, bytes] | None]:
        """Looks up texts, and verifies their checksums.

        Args:
            texts: The texts as they were added.

        Yields:
            Each text's row id, sequence length and sentence vector; None if absent or corrupt.
        """
        query = "SELECT rowid, length, vector, tokens, checksum FROM texts WHERE digest = ?"
        for digest in map(_hash_text, texts):
            match self.connection.execute(query, [digest]).fetchone():
                case row_id, int(length), bytes(vector), bytes(token_vectors), checksum:
                    is_valid = checksum == _compute_checksum(digest, length, vector, token_vectors)
                    yield (row_id, length, vector) if is_valid else None
                case _:
                    yield None

    def add_entries(self, entries: Iterable[tuple[str, int, bytes, bytes]]) -> None:
        """Inserts or replaces entries.

        Args:
            entries: Each has a text, its sequence length, sentence vector and token vectors.
        """
        rows = (
            (_hash_text(text), length, vector, token_vectors)
            for text, length, vector, token_vectors in entries
        )
        for batch in itertools.batched(rows, ROWS_PER_TRANSACTION, strict=False):
            with self.connection:
                self.connection.executemany(
                    UPSERT_SQL, [(*row, _compute_checksum(*row)) for row in batch]
                )

    def read_token_vectors(self, row_ids: Iterable[int]) -> list[bytes]:
        """Returns the serialized token vectors for each of `row_ids`."""
        query = "SELECT tokens FROM texts WHERE rowid = ?"
        return [self.connection.execute(query, [row_id]).fetchone()[0] for row_id in row_ids]


@contextmanager
def open_store(index_path: Path | None = None) -> Iterator[EmbeddingStore]:
    """Opens a persistent or temporary store.

    Args:
        index_path: The SQLite file. If it is None or not writable, the store is temporary.

    Yields:
        The store.

    Raises:
        QdupError: If the disk is full, or the file is corrupt or of a newer format. A corrupt
            file is deleted.
    """
    if not index_path or not (connection := _connect_to_index(index_path)):
        with open_temporary_store() as store:
            yield store
        return
    try:
        with closing(connection):
            yield SqliteStore(connection)
    except sqlite3.OperationalError as error:
        raise QdupError(
            f"{index_path.parent}: {error}; free disk space, or set QDUP_CACHE to another directory"
        ) from error
    except sqlite3.DatabaseError as error:
        index_path.unlink(missing_ok=True)
        raise QdupError(
            f"{index_path}: was corrupt and has been deleted; repeat the command"
        ) from error


@contextmanager
def open_collection_store(
    index_path: Path, texts: Sequence[str], source: object
) -> Iterator[EmbeddingStore]:
    """Opens an index for a collection. On exit, purges the rows that no collection references.

    Args:
        index_path: The SQLite file.
        texts: All of the collection's texts, as they are passed to the store.
        source: The collection's path. Any other value, such as a DataFrame or a list, replaces the
            previous in-memory collection.

    Yields:
        The store.
    """
    _record_collection(texts, source)
    evict_entries(get_cache_directory())  # expired records must not retain their rows
    try:
        with open_store(index_path) as store:
            yield store
    finally:
        _purge_indexes()
        evict_entries(get_cache_directory())


def _record_collection(texts: Sequence[str], source: object) -> None:
    digests, path, checksum = set(map(_hash_text, texts)), None, ""
    if isinstance(source, str | os.PathLike) and (file := Path(source).expanduser()).is_file():
        path, checksum = str(file.absolute()), hash_file(file)
        previous_record = read_source_record("collection", path)
        # The record of an unchanged file may describe another sheet or column.
        if previous_record and previous_record.checksum == checksum:
            digests.update(_split_digests(previous_record))
    write_source_record("collection", SourceRecord(path, checksum, b"".join(digests)))


def _purge_indexes() -> None:
    """Purges every matcher's index. An index that is in use is purged when its user closes it."""
    records, _ = prune_source_records("collection")
    referenced_digests = {digest for record in records for digest in _split_digests(record)}
    for entry in list_entries(get_cache_directory(), ["indexes"]):
        try:
            _purge_index(entry.paths[0].with_suffix(".sqlite"), referenced_digests)
        except QdupError:  # an index of a newer format must not be modified
            continue
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                with suppress(OSError):  # a full disk or corruption must not preserve deleted text
                    delete_entry(entry)


def _purge_index(index_path: Path, referenced_digests: set[bytes]) -> None:
    with closing(sqlite3.connect(index_path, timeout=0.1)) as connection:
        # Fails while any other connection is open, so row ids never change during a read.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        _initialize_schema(connection, index_path)
        connection.execute("PRAGMA secure_delete = ON")  # the process may be killed before VACUUM
        connection.create_function("is_referenced", 1, referenced_digests.__contains__)
        with connection:
            connection.execute(
                "DELETE FROM unclaimed WHERE is_referenced(digest) OR since < ?",
                [get_expiry_cutoff()],
            )
            deleted_count = connection.execute(PURGE_SQL).rowcount
        if deleted_count:
            connection.execute("VACUUM")  # rebalanced pages retain stale copies of moved rows


def _split_digests(record: SourceRecord) -> Iterator[bytes]:
    for start in range(0, len(record.digests), DIGEST_BYTES):
        yield record.digests[start : start + DIGEST_BYTES]


def _connect_to_index(index_path: Path) -> sqlite3.Connection | None:
    """Returns None if `index_path` is not writable. Recreates a corrupt index."""
    mark_entry_used(index_path)
    with suppress(OSError):
        # Owner-only permissions, because the texts can be reconstructed from their token vectors.
        index_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for _attempt in range(2):
            try:
                return _connect_to_database(index_path)
            except sqlite3.OperationalError:  # a read-only or network file system
                return None
            except sqlite3.DatabaseError:
                index_path.unlink()
    return None


def _connect_to_database(path: Path) -> sqlite3.Connection:
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(closing(sqlite3.connect(path, timeout=60)))
        _initialize_schema(connection, path)
        on_failure.pop_all()
    return connection


def _initialize_schema(connection: sqlite3.Connection, path: Path) -> None:
    [version] = connection.execute("PRAGMA user_version").fetchone()
    check_format_version(version, FORMAT_VERSION, path)
    connection.executescript(SCHEMA_SQL)


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=DIGEST_BYTES).digest()


def _compute_checksum(digest: bytes, length: int, vector: bytes, token_vectors: bytes) -> int:
    """Returns a row's CRC-32. SQLite detects corruption only in its own page structure."""
    return zlib.crc32(token_vectors, zlib.crc32(b"%b%d%b" % (digest, length, vector)))
